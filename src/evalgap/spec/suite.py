"""suite.yaml, and the health of the probes that is measured against it."""

from datetime import date
from typing import Literal

from evalgap.spec.base import Label, Name, Record, UserRecord

FailureKind = Literal["output", "behaviour", "edge-case", "integration"]
Priority = Literal["high", "medium", "low"]


class FailureMode(UserRecord):
    name: Name
    """Name the failure. A probe with this tag tests for it."""
    kind: FailureKind
    """Say which kind it is: output, behaviour, edge-case or integration."""
    priority: Priority
    """Say how urgent a missing test is: high, medium or low."""
    tags: tuple[Label, ...] = ()
    """Further tags that count."""
    adversarial: bool = False
    """Its probes count as adversarial."""


class Incident(UserRecord):
    id: Name
    """Give the id that its regression probe carries as `incident`."""
    note: Label | None = None


class SuiteFile(UserRecord):
    format: Literal[1] = 1
    failure_modes: tuple[FailureMode, ...] = ()
    incidents: tuple[Incident, ...] = ()


class ModeCount(Record):
    name: str
    kind: FailureKind
    priority: Priority
    probes: int
    steady: int
    flaky: int
    """With `steady`, those of `probes` whose repeats settle the matter."""


class Coverage(Record):
    modes: tuple[ModeCount, ...]
    adversarial: int


class GoldReview(Record):
    """A gold answer that was never reviewed dates from the day when it was written."""

    probes: int
    overdue: int
    before_prompt: int
    """Last confirmed while the system prompt was an earlier one."""
    around_prompt: int
    """Last confirmed between the two draws that enclose the change, so on an unknown side of it."""
    prompt_changed_by: date | None
    prompt_known: bool
    """The ledger holds a system prompt to compare with."""
    oldest: tuple[str, ...]
    """The first few ids of those that are due."""


class SuiteState(Record):
    coverage: Coverage | None
    """None where the tags could not be read."""
    golds: GoldReview
    incidents: int
    unguarded: tuple[str, ...]
    """The ids of the incidents that no regression probe guards against."""
    declared: bool = False
    """The workspace has a suite.yaml. Without one, the failure modes are only suggestions."""
