"""A task in the one wording that its owner has, before a model writes the others."""

from dataclasses import dataclass

from evalgap.spec.conversation import Turn
from evalgap.spec.probe import Expect
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class Item:
    place: str
    """As "file:line"."""
    line: int
    task: Wording
    thread: tuple[Turn, ...] = ()
    """The turns before the task."""
    gold: Wording | None = None
    """Where there are choices, the text of the right one."""
    choices: tuple[Wording, ...] = ()
    expect: Expect = "answer"
    stratum: str | None = None
    rubric: Wording | None = None
