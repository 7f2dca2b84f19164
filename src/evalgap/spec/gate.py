"""The release decision, and the part of audit.yaml that shapes it."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from evalgap.spec.base import Label, Name, Record, UserRecord
from evalgap.spec.findings import Answer, Finding, Outcome, answers

StoredCriteria = dict[str, bool | float | str]
"""`Criteria` as files hold them, under keys such as `level` and `billing/accuracy/minimum`."""

WaiverState = Literal[
    "in force", "lapsed", "exceeded", "not needed", "not allowed", "matches no check"
]

_OF_THE_SCORES = (
    "tolerance",
    "minimum",
    "maximum",
    "regression",
    "closed-the-gap",
    "baseline",
    "alarm",
)
"""The checks whose failure is about the scores themselves, and casts no doubt on them."""


class Waiver(UserRecord):
    check: Label
    """Name one check as `evalgap gate` prints it, such as billing/accuracy/tolerance."""
    owner: Label
    """Name who accepts the risk."""
    reason: Label
    """Say why the release may go ahead."""
    expires: date
    """Give the last day on which it holds, as 2027-01-31."""
    up_to: Annotated[float, Field(gt=0)] | None = None
    """The largest observed gap, of either sign, that it covers; of a limit, the largest miss."""


class GateRules(UserRecord):
    inconclusive: Literal["fail", "warn"] = "fail"
    """What a result does that the probes leave unsettled."""
    direction: Literal["both", "harmful"] | None = None
    """By default the whole interval must be within the tolerance on the harmful side, and the
    observed delta on the other. `both` bounds both sides. `harmful` lets production be better than
    the benchmark by any amount."""
    waivers: tuple[Waiver, ...] = ()
    monitored: tuple[Name, ...] = ()
    """The ids of flaky regression probes, which are then shown and not gated."""


class WaiverUse(Record):
    waiver: Waiver
    state: WaiverState


class Gate(Record):
    checks: tuple[Finding, ...]
    waivers: tuple[WaiverUse, ...] = ()

    @property
    def passed(self) -> bool:
        return bool(self.checks) and not self.having("fail")

    @property
    def answers(self) -> list[Answer]:
        """The checks under the five questions."""
        return list(answers(self.checks))

    def having(self, outcome: Outcome) -> list[Finding]:
        return [check for check in self.checks if check.outcome == outcome]

    @property
    def unsound(self) -> list[Finding]:
        """Why the audit's numbers cannot be relied on, whatever they say."""
        return [check for check in self.having("fail") if check.kind == "soundness"]

    @property
    def caveats(self) -> list[Finding]:
        """The failures, waived or not, that undermine a gap within the tolerance."""
        failed = (*self.having("fail"), *self.having("waived"))
        results = (check for check in failed if check.kind == "result")
        return [check for check in results if check.code not in _OF_THE_SCORES]

    @property
    def notices(self) -> list[Finding]:
        return [check for check in self.checks if check.kind == "notice"]

    @property
    def until(self) -> date | None:
        """The last day on which every waiver in force holds."""
        days = (use.waiver.expires for use in self.waivers if use.state == "in force")
        return min(days, default=None)
