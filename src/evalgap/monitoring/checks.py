"""What the monitor tells the gate: an audit that production contradicts is no longer current."""

from collections.abc import Iterator

from evalgap.monitoring.alarm import WEEK
from evalgap.monitoring.findings import Monitored, Watch
from evalgap.spec.base import Estimate
from evalgap.spec.findings import Finding, Outcome


def alarm_checks(monitored: Monitored) -> Iterator[Finding]:
    for watch in monitored.watches:
        if watch.open_alarm:
            detail = f"{watch.open_alarm.finding} {watch.open_alarm.cause}"
            hint = "Fix production, and the alarm clears after seven days; or audit what is live."
            yield _check(watch, "fail", detail, hint).model_copy(update={"size": _move(watch)})
        elif watch.doubt:
            yield _check(watch, "warn", watch.doubt, "Audit again on more probes.")
        else:
            yield _check(watch, "pass", f"No alarm is open: {watch.latest}")


def _move(watch: Watch) -> Estimate:
    """From the baseline to the latest week, for a waiver's `up_to`."""
    days = len(watch.dates)
    move = float(watch.days.between(max(days - WEEK, 0), days).mean) - watch.history.baseline
    return Estimate(mean=move, low=move, high=move)


def _check(watch: Watch, outcome: Outcome, detail: str, hint: str = "") -> Finding:
    place = {"workload": watch.workload, "dimension": watch.dimension}
    return Finding(code="alarm", outcome=outcome, kind="result", detail=detail, hint=hint, **place)
