"""A waiver lets one failed result through until its day, and nothing else."""

from collections.abc import Sequence
from datetime import date

from evalgap.spec.gate import Check, Gate, Waiver, WaiverUse


def with_waivers(checks: Sequence[Check], waivers: Sequence[Waiver], day: date) -> Gate:
    # Claims against two earlier audits share a name, and a waiver speaks of those that fail.
    named = {check.id: check for check in sorted(checks, key=_is_waivable)}
    uses = tuple(_use(waiver, named.get(waiver.check), day) for waiver in waivers)
    covered = {use.waiver.check for use in uses if use.state == "in force"}
    return Gate(
        checks=tuple(
            check.model_copy(update={"outcome": "waived", "cure": ""})
            if check.id in covered and _is_waivable(check)
            else check
            for check in checks
        ),
        waivers=uses,
    )


def _is_waivable(check: Check) -> bool:
    return (check.kind, check.outcome) == ("result", "fail")


def _use(waiver: Waiver, check: Check | None, day: date) -> WaiverUse:
    if check is None:
        return WaiverUse(waiver=waiver, state="matches no check")
    if check.kind != "result":
        return WaiverUse(waiver=waiver, state="not allowed")
    if check.outcome != "fail":
        return WaiverUse(waiver=waiver, state="not needed")
    return WaiverUse(waiver=waiver, state="in force" if day <= waiver.expires else "lapsed")
