"""What a grader is given and what it gives back. No case names its rung or its system."""

from collections.abc import Callable
from dataclasses import dataclass

from evalgap.spec.conversation import NO_TEXT, ToolCall
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class Case:
    reply: Wording
    """What the user was told, without any thinking."""
    gold: Wording | None = None
    task: Wording = NO_TEXT
    """The question in all its wordings, so that its givens are the same on every rung."""
    prompt: Wording = NO_TEXT
    """Everything that was sent, to tell an echo from an answer."""
    choices: tuple[Wording, ...] = ()
    lists_choices: bool = False
    cut_off: bool = False
    declined: bool = False
    """The provider marked the reply as the model's own refusal."""
    tool_calls: tuple[ToolCall, ...] = ()
    rubric: Wording | None = None

    @property
    def gold_text(self) -> str:
        return self.gold.reveal_plaintext() if self.gold else ""


@dataclass(frozen=True)
class Grade:
    score: float | None
    unscored: str = ""
    """Why there is no score."""
    answered: bool = True
    """Whether the reply got as far as an answer, right or wrong."""

    @classmethod
    def of(cls, right: bool) -> "Grade":
        return cls(float(right))


NO_ANSWER = Grade(0.0, answered=False)


@dataclass(frozen=True)
class Grader:
    grade: Callable[[Case], Grade]
    needs_gold: bool = True
    gold_fault: Callable[[Case], str | None] = lambda case: None
    """Ends the sentence "The gold ..." if this grader cannot read it, and never quotes it."""
