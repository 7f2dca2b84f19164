"""What the registry and its ledger can tell of a probe without opening it: ids, dates, counts."""

from datetime import date
from typing import Literal

from evalgap.spec.record import Record
from evalgap.spec.sealed import Status


class ProbeFacts(Record):
    id: str
    version: int
    workload: str
    status: Status
    written_on: date
    """As its author stated it, or else the day when its first version was sealed."""
    reviewed_on: date | None
    """When someone last confirmed its gold answer."""
    incident: str | None
    drafted_by: str | None
    """The model that wrote it."""
    example: bool
    regression: bool
    held_out: bool
    exposed: bool
    """A key that was since revoked opens its wording."""
    uses: int


class Touch(Record):
    """One time that a probe's wording left the registry."""

    kind: Literal["draw", "release", "endpoint"]
    what: str
    """The audit's name, the release's purpose, or the endpoint's role and model."""
    holder: str
    on: date
    commit: str


DRAFT_REVIEW = "draft review"
"""The purpose of reading a draft, which is part of writing it."""


class ProbeProof(Record):
    id: str
    workload: str
    reserved_on: date | None
    reserved_in: str | None
    """The ledger commit that reserved it; none if it was not held out."""
    earlier: tuple[Touch, ...]
    """Before the draw, under any id or version."""

    @property
    def untouched(self) -> bool:
        """Reserved, and neither drawn nor read since it was written."""
        return self.reserved_in is not None and all(
            touch.kind == "endpoint" or (touch.kind, touch.what) == ("release", DRAFT_REVIEW)
            for touch in self.earlier
        )


class HeldOutProof(Record):
    """Leaves out regression probes, which run in every audit and stay out of the gap."""

    draw: str
    ledger_tip: str
    probes: tuple[ProbeProof, ...]


class Leaver(Record):
    name: str
    revoked_on: date


class Exposure(Record):
    """What revoked keys still open, in git's history."""

    leavers: tuple[Leaver, ...]
    exposed: int
    probes: int
    """`exposed` is out of this many."""
    retired_by_policy: bool
