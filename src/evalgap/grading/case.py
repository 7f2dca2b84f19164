"""What a grader is given and what it gives back. No case names its rung or its system."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from evalgap.spec.conversation import NO_TEXT, Step, ToolCall, Turn
from evalgap.spec.graders import RefusalState
from evalgap.spec.probe import Expect
from evalgap.spec.wording import Wording

LONGEST_REPLY = 1_000_000
"""In characters, with any inline thinking. A longer reply is unscored."""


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
    """An agent's steps are among these, and in `exchange`."""
    exchange: tuple[Turn, ...] = ()
    """What lies between the request and the reply: calls, results, earlier replies, follow-ups."""
    steps: tuple[Step, ...] = ()
    state: Wording | None = None
    """JSON text: an agent's state at the end."""
    own_score: float | None = None
    """From the system's own scorer."""
    rubric: Wording | None = None
    expect: Expect | None = None
    brief: Wording = NO_TEXT
    """The task as a judge or a person is shown it, where that is more than `task`."""
    context: tuple[Wording, ...] = ()
    """The passages that came with the task. They are no part of `task` or `prompt`."""
    reference: Wording | None = None
    """A reply to compare with."""
    real_request: str | None = None
    """The probe's id, if it is a real user's request. No judge is shown it."""
    probe: str = ""
    """Any probe's id, by which an erasure finds a judge's answers: a draft may hold real words."""

    @property
    def gold_text(self) -> str:
        return self.gold.reveal_plaintext() if self.gold else ""

    @property
    def is_empty(self) -> bool:
        """Nothing was said or done."""
        return not (self.reply or self.exchange or self.tool_calls or self.state)

    @property
    def accepted(self) -> list[str]:
        """The right answers. A gold that is a JSON list of texts has several."""
        with suppress(ValueError, RecursionError):
            listed = json.loads(self.gold_text)
            if listed and isinstance(listed, list) and all(isinstance(a, str) for a in listed):
                return listed
        return [self.gold_text]

    def arguments_to(self, tool: str) -> list[Wording]:
        return [call.arguments for call in self.tool_calls if call.name == Wording(tool)]


@dataclass(frozen=True)
class Grade:
    score: float | None
    unscored: str = ""
    """Why there is no score."""
    answered: bool = True
    """Whether the reply got as far as an answer, right or wrong."""
    state: RefusalState | None = None
    """Set by a grader of refusal."""
    extracted: Wording | None = None
    """The part of the reply that was taken for its answer, or for its refusal."""
    unsure: bool = False
    """A strict reading scores 0 and a lenient one 1. `score` is the likelier of the two."""
    reason: Wording | None = None
    """What the judge said."""

    @classmethod
    def of(cls, right: bool, extracted: str | None = None, unsure: bool = False) -> "Grade":
        return cls(float(right), extracted=Wording(extracted) if extracted else None, unsure=unsure)

    @classmethod
    def of_refusal(cls, state: RefusalState) -> "Grade":
        return cls(float(state != "none"), state=state)


NO_ANSWER = Grade(0.0, answered=False)


def ended_early(case: Case) -> Grade:
    """For a reply that ended before it showed what is being measured."""
    return Grade(None, "truncated" if case.cut_off else "empty", answered=False)


@dataclass(frozen=True)
class Grader:
    grade: Callable[[Case], Grade]
    needs_gold: bool = True
    gold_error: Callable[[Case], str | None] = lambda case: None
    """Ends the sentence "The gold ..." if this grader cannot read it, and never quotes it."""
