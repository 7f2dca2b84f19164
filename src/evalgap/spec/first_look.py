"""What `evalgap quick` adds to its results: what it was given, and what it could not measure."""

from typing import Literal

from evalgap.spec.base import Record

Step = Literal["tool", "length", "shift"]
"""The terms whose step of the ladder needs an input that a first look may lack."""


class SkippedStep(Record):
    what: str
    """The cause, in plain words."""
    option: str
    """What would measure it."""


class FirstLook(Record):
    model: str
    items_file: str
    """Its name, without the folder."""
    items: int
    """How many the file holds."""
    grader: str
    conversations: int = 0
    """How many real conversations the items were asked at the end of."""
    writer: str | None = None
    skipped: dict[Step, SkippedStep]
    audit_needs: tuple[str, ...]
    """The inputs that an audit would still need, a phrase each."""
