"""One person's decision on one grade, and what several people's decisions come to.

A decision is never edited. A later one names those that it replaces, so the outcome does not depend
on the order in which clones are merged, or on anyone's clock.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import combinations
from typing import Literal

from evalgap.decisions.keys import ReplyKey
from evalgap.spec.base import Name, Record
from evalgap.spec.ladder import Rung
from evalgap.spec.results import PeoplesAgreement

GradeKey = tuple[ReplyKey, str]
"""A reply and a dimension."""


class JudgedAs(Record):
    """What a model judge made of a labelled reply, so that the label speaks for it elsewhere."""

    judge: str
    """A digest of the judge and its rubric."""
    score: float
    expect: str = ""
    family: str = ""


class Decision(Record):
    """A correction or a label. Its folder says which."""

    format: Literal[1] = 1
    id: Name
    draw: str
    workload: str = ""
    system: str
    probe: Name
    rung: Rung
    repeat: int
    dimension: Name
    score: float | None
    """None takes back the decisions that it replaces, and puts nothing in their place."""
    by: str
    """Empty for a label from before labels had authors."""
    at: datetime | None = None
    replaces: tuple[str, ...] = ()
    settles: bool = False
    """It was made in sight of a disagreement, so it is no independent opinion."""
    queue_start: float | None = None
    """Of an answer in the random queue of unsure grades: where its author's queue began."""
    judged: JudgedAs | None = None

    @property
    def reply(self) -> ReplyKey:
        return ReplyKey(self.system, self.probe, self.rung, self.repeat)

    @property
    def author(self) -> str:
        return self.by or "an unnamed labeller"


@dataclass(frozen=True)
class Opinions:
    """Every decision on one grade."""

    history: tuple[Decision, ...] = ()

    @cached_property
    def standing(self) -> list[Decision]:
        """Those that give a score, and that nothing has replaced."""
        return [decision for decision in self._unreplaced if decision.score is not None]

    @cached_property
    def _unreplaced(self) -> list[Decision]:
        replaced = {name for decision in self.history for name in decision.replaces}
        return [decision for decision in self.history if decision.id not in replaced]

    @cached_property
    def scores(self) -> list[float]:
        """The different scores that stand, lowest first."""
        return sorted({decision.score for decision in self.standing if decision.score is not None})

    @property
    def score(self) -> float | None:
        """None unless someone has decided, and all who did agree."""
        return self.scores[0] if len(self.scores) == 1 else None

    @property
    def disputed(self) -> bool:
        return len(self.scores) > 1

    @property
    def version(self) -> str:
        """Changes with every decision, so that a page can tell whether it is out of date."""
        return " ".join(sorted(decision.id for decision in self._unreplaced))

    @property
    def summary(self) -> str:
        """As in "ana gave 1 and ben gave 0"."""
        return " and ".join(f"{made.author} gave {made.score:g}" for made in self.standing)

    def of(self, person: str) -> list[Decision]:
        return [decision for decision in self.standing if decision.by == person]

    def independent_scores(self) -> dict[str, float]:
        """By person, the last score that they gave other than to settle a disagreement."""
        last: dict[str, float | None] = {}
        for decision in self.history:
            if decision.by and not decision.settles:
                last[decision.by] = decision.score
        return {person: score for person, score in last.items() if score is not None}


def ids_replacing(decisions: Iterable[Decision]) -> tuple[str, ...]:
    """With all that these replaced in turn, so that undoing one of them revives nothing."""
    return tuple(sorted({name for old in decisions for name in (old.id, *old.replaces)}))


def by_grade(
    decisions: Iterable[Decision], reply_of: Callable[[Decision], ReplyKey | None] | None = None
) -> dict[GradeKey, Opinions]:
    """Gathers the decisions of one draw.

    Args:
        decisions: Oldest first.
        reply_of: The reply to count a decision under, or None to leave it out. By default, its own.
    """
    histories: dict[GradeKey, list[Decision]] = {}
    for decision in decisions:
        reply = reply_of(decision) if reply_of else decision.reply
        if reply:
            histories.setdefault((reply, decision.dimension), []).append(decision)
    return {grade: Opinions(tuple(history)) for grade, history in histories.items()}


def peoples_agreement(grades: Iterable[Opinions]) -> PeoplesAgreement | None:
    """None if no grade was decided twice."""
    compared = agreed = disputed = 0
    for opinions in grades:
        disputed += opinions.disputed
        for first, second in combinations(opinions.independent_scores().values(), 2):
            compared += 1
            agreed += first == second
    if not (compared or disputed):
        return None
    return PeoplesAgreement(compared=compared, agreed=agreed, open=disputed)
