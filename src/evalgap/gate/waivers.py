"""Waivers: which failed checks they cover, and one ready to paste for each that is left."""

import json
import math
from collections.abc import Sequence
from datetime import date, timedelta

from evalgap.spec.audit import Audit, audited_workload
from evalgap.spec.base import Estimate
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Gate, Waiver, WaiverState, WaiverUse

_OFFERED_FOR = timedelta(days=30)
_ROUNDING = 1e-9


def with_waivers(checks: Sequence[Finding], waivers: Sequence[Waiver], day: date) -> Gate:
    """The gate on that day, with each failure that a waiver covers marked as waived."""
    # Claims against two earlier audits share a name, and a waiver speaks of those that fail.
    named = {check.id: check for check in sorted(checks, key=_is_waivable)}
    uses = [
        WaiverUse(waiver=waiver, state=_state(waiver, named.get(waiver.check), day))
        for waiver in waivers
    ]
    covered = {use.waiver.check for use in uses if use.state == "in force"}
    judged = []
    for check in checks:
        is_waived = check.id in covered and _is_waivable(check)
        waived = {"outcome": "waived", "hint": ""}
        judged.append(check.model_copy(update=waived) if is_waived else check)
    return Gate(checks=tuple(judged), waivers=tuple(uses))


def with_offer(check: Finding, audit: Audit, day: date) -> Finding:
    """If a waiver could cover the check, its hint ends with one, as an item of `gate.waivers`."""
    if not _is_waivable(check):
        return check
    workload = audited_workload(audit, check.workload or "")
    fields = {"check": _quoted(check.id)}
    if check.size:
        fields["up_to"] = _far_end(check.size)
    fields["owner"] = _quoted(workload.owner if workload and workload.owner else "your name")
    fields["reason"] = _quoted("say why")
    fields["expires"] = (min(day, date.max - _OFFERED_FOR) + _OFFERED_FOR).isoformat()
    item = ", ".join(f"{name}: {value}" for name, value in fields.items())
    hint = f"{check.hint} To waive it, add this under gate.waivers:\n- {{{item}}}"
    return check.model_copy(update={"hint": hint.lstrip()})


def _is_waivable(check: Finding) -> bool:
    return (check.kind, check.outcome) == ("result", "fail")


def _state(waiver: Waiver, check: Finding | None, day: date) -> WaiverState:
    if check is None:
        return "matches no check"
    if check.kind != "result":
        return "not allowed"
    if check.outcome != "fail":
        return "not needed"
    if day > waiver.expires:
        return "lapsed"
    if waiver.up_to is not None and check.size and abs(check.size.mean) > waiver.up_to + _ROUNDING:
        return "exceeded"
    return "in force"


def _far_end(size: Estimate) -> str:
    """Of the interval, rounded up to two digits, so that the same gap is covered next time too."""
    reach = max(abs(size.low), abs(size.high), 0.01)
    decimals = 1 - math.floor(math.log10(reach))
    return f"{math.ceil(round(reach * 10**decimals, 6)) / 10**decimals:.{max(decimals, 0)}f}"


def _quoted(text: str) -> str:
    """A JSON string is a YAML one too."""
    return json.dumps(text, ensure_ascii=False)
