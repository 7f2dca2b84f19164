"""A verdict's rulings as the gate's checks, each with its reason and what to do next."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from evalgap.gate.subjects import Subject
from evalgap.inference.power import POWER, SIZES
from evalgap.inference.score_test import critical_value, median_interval
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.criteria import Criteria
from evalgap.spec.findings import Finding
from evalgap.verdict.thresholds import MOST_SLOW, Limit, Verdict

_IMPROVE = "Improve the system, or waive this check."
_SCORE_THEM = "The `unscored` column of scores.csv says why replies have no score; fix that."


def threshold_checks(subject: Subject, rules: Criteria) -> Iterator[Finding]:
    if subject.tolerance is not None:
        yield _tolerance(subject, subject.tolerance, rules)
    elif subject.essential or (subject.minimum, subject.maximum) == (None, None):
        yield subject.check(
            "tolerance",
            "fail" if subject.essential else "warn",
            f"It is no rate and has no tolerance, so its gap is not judged. {subject.numbers}",
            "Give it a `tolerance` under `dimensions`, in its own unit.",
        )
    if subject.minimum is not None:
        yield _with_miss(_limit(subject, "minimum", subject.minimum, rules), subject)
    if subject.maximum is not None and subject.sample.time:
        yield _with_miss(_slow_share(subject, subject.maximum, rules), subject)
    elif subject.maximum is not None:
        yield _with_miss(_limit(subject, "maximum", subject.maximum, rules), subject)


def _tolerance(subject: Subject, tolerance: float, rules: Criteria) -> Finding:
    verdict, unit, numbers = subject.verdict, subject.rule.unit, subject.numbers
    ruling = verdict.rulings["tolerance"]
    band = f"the tolerance of ±{formatting.size(tolerance, unit)}"
    if ruling.state == "met":
        reason = _on_the_median(subject, band) if subject.sample.time else _within(verdict, band)
        return subject.check("tolerance", "pass", f"{numbers} {reason}")
    if ruling.state == "excused":
        reason = f"That may exceed {band} on the better side, which this audit does not gate."
        return subject.check("tolerance", "warn", f"{numbers} {reason}")
    if ruling.state == "missed":
        hint = "Find its cause with `evalgap explain` and close the gap, or waive this check."
        if abs(verdict.gap.mean) < tolerance:
            hint += " More probes may show that it is small enough."
        reason = f"The gap is real, and is not within {band}."
        return subject.check("tolerance", "fail", f"{numbers} {reason}", hint)
    reason = f"That is inconclusive against {band}."
    if subject.unscored:
        widened = formatting.interval(verdict.worst.low, verdict.worst.high, unit)
        reason += f" Unscored replies could widen it to {widened}."
    if verdict.awaits_scores:
        hint = _SCORE_THEM
    elif verdict.unsure.estimated:
        more = formatting.count(verdict.unsure.to_decide, "more unsure grade")
        hint = f"Deciding {more} in `evalgap view` would narrow it, and so would more probes."
    else:
        hint = _more_probes(verdict.probes_to_settle())
    return subject.check("tolerance", rules.inconclusive, f"{numbers} {reason}", hint)


def _within(verdict: Verdict, band: str) -> str:
    reach = max(-verdict.worst.low, verdict.worst.high)
    if verdict.dimension.observed_side is None or reach <= (verdict.dimension.tolerance or 0):
        return f"That is within {band}."
    return (
        f"That is within {band}: surely on the harmful side, and as observed on the better one, "
        "where a larger gap is not ruled out."
    )


def _on_the_median(subject: Subject, band: str) -> str:
    critical = critical_value(subject.verdict.level)
    median, unit = median_interval(subject.sample, critical), subject.result.unit
    return (
        f"The median difference, {formatting.change(median.mean, unit)} "
        f"({formatting.interval(median.low, median.high, unit)}), is within {band}. A time passes "
        "on its median, since a hang too rare to be seen could move the mean by any amount."
    )


def _more_probes(needed: int | None) -> str:
    if needed is None:
        return "It lies too near the threshold for any likely number of probes to settle it."
    return f"About {formatting.count(needed, 'probe')} would settle it."


def _limit(subject: Subject, name: Limit, limit: float, rules: Criteria) -> Finding:
    ruling, unit = subject.verdict.rulings[name], subject.rule.unit
    stated = f"the {name} of {formatting.level(limit, unit)}"
    if ruling.state == "met":
        return subject.check(name, "pass", f"{subject.numbers} Both shapes meet {stated}.")
    if ruling.by_unscored:
        detail = f"{subject.numbers} Only by leaving out unscored replies is {stated} met."
        return subject.check(name, "fail", detail, _SCORE_THEM)
    if ruling.state == "missed":
        detail = f"{subject.numbers} The worse shape misses {stated}."
        return subject.check(name, "fail", detail, _IMPROVE)
    worse = ruling.estimate
    bound = worse.low if name == "minimum" else worse.high
    detail = (
        f"{subject.numbers} That is inconclusive against {stated}: the worse shape's interval "
        f"reaches {formatting.level(bound, unit)}."
    )
    needed = _probes_for_limit(subject.verdict, worse, bound, limit, rate=subject.sample.rate)
    return subject.check(name, rules.inconclusive, detail, _more_probes(needed))


def _with_miss(check: Finding, subject: Subject) -> Finding:
    """A waiver's `up_to` is held against how far the worse shape is beyond the limit."""
    verdict, worse = subject.verdict, subject.verdict.rulings[check.code].estimate
    if check.code == "minimum":
        seen, most = (subject.minimum or 0) - worse.mean, (subject.minimum or 0) - worse.low
    elif subject.sample.time:  # The ruling's estimate is then a share of slow probes.
        seen = most = max(verdict.eval, verdict.production) - (subject.maximum or 0)
    else:
        seen, most = worse.mean - (subject.maximum or 0), worse.high - (subject.maximum or 0)
    miss = Estimate(mean=max(seen, 0), low=0, high=max(most, 0))
    return check.model_copy(update={"size": miss})


def _slow_share(subject: Subject, limit: float, rules: Criteria) -> Finding:
    verdict, ruling = subject.verdict, subject.verdict.rulings["maximum"]
    stated = f"the maximum of {formatting.level(limit, subject.rule.unit)}"
    if max(verdict.eval, verdict.production) > limit:
        detail = f"{subject.numbers} The worse shape misses {stated}."
        return subject.check("maximum", "fail", detail, _IMPROVE)
    slow = ruling.estimate
    detail = (
        f"{subject.numbers} In the worse shape {formatting.level(slow.mean, 'rate')} of probes "
        f"({formatting.interval(slow.low, slow.high, 'rate', signed=False)}) are unscored or "
        f"take longer than {stated}, which binds the 90th percentile."
    )
    if ruling.state == "met":
        return subject.check("maximum", "pass", detail)
    if ruling.state == "missed":
        return subject.check("maximum", "fail", detail, _IMPROVE)
    needed = _probes_for_limit(verdict, slow, slow.high, MOST_SLOW, rate=True)
    return subject.check(
        "maximum", rules.inconclusive, f"{detail} That is inconclusive.", _more_probes(needed)
    )


def _probes_for_limit(
    verdict: Verdict, seen: Estimate, bound: float, limit: float, *, rate: bool
) -> int | None:
    """The fewest that clear the limit four times in five, if the level seen is the true one."""
    probes, critical = len(verdict.sample.means), critical_value(verdict.next_level)
    width = abs(bound - seen.mean) * critical / critical_value(verdict.level)
    sizes, margin = SIZES[probes < SIZES], abs(seen.mean - limit)
    reach = width * np.sqrt(probes / sizes)
    if rate and seen.mean in (0, 1):
        reach = critical**2 / (sizes + critical**2)
    else:
        reach *= 1 + special.ndtri(POWER) / critical
    enough = sizes[reach <= margin]
    return int(enough[0]) if len(enough) else None
