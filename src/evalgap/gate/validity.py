"""Ways in which a gap within the tolerance still does not vouch for the benchmark."""

from collections.abc import Iterator
from statistics import fmean

from evalgap.gate.subjects import GateInputs, Subject
from evalgap.inference.intervals import shape_level
from evalgap.inference.score_test import critical_value, gap_interval
from evalgap.inference.table import REFUSAL, REFUSAL_WHEN_EXPECTED
from evalgap.results.verdicts import FLOOR
from evalgap.spec import formatting
from evalgap.spec.criteria import LOOSEST_TOLERANCE, too_loose
from evalgap.spec.findings import Finding
from evalgap.spec.scores import REGRESSION

_CLEARLY = 0.99
"""The level of the interval that a headline must lie outside."""
_READ_REPLIES = "Read some replies with `evalgap view`"


def floor_checks(inputs: GateInputs) -> Iterator[Finding]:
    """A score that cannot fall shows no gap, whatever production is like."""
    for subject in inputs.gated:
        if subject.result.unit == "rate" and (problem := _at_floor(inputs, subject)):
            yield subject.check(
                "floor",
                "fail",
                f"{subject.numbers} {problem}, so no gap could show.",
                f"{_READ_REPLIES}: the system, its output budget or the grader may be at fault. "
                "If the score is true, waive this check.",
            )


def _at_floor(inputs: GateInputs, subject: Subject) -> str | None:
    levels = subject.result.eval.mean, subject.result.production.mean
    if subject.dimension != "accuracy":
        # Accuracy speaks for refusal, since it scores whether a probe was rightly refused.
        registered = inputs.registered.dimension(subject.workload, subject.dimension)
        better = registered.better or subject.result.better
        if better is None or subject.dimension in (REFUSAL, REFUSAL_WHEN_EXPECTED):
            return None
        best = max(levels) if better == "higher" else 1 - min(levels)
        return "Both shapes score about the worst possible" if best <= FLOOR else None
    headline, seen = _headline(inputs, subject), subject.result.eval
    if headline and min(levels) > 0 and seen.low <= headline <= min(seen.high, FLOOR):
        return None  # A benchmark that is known to be this hard.
    measured = inputs.measures.workloads.get(subject.workload) if inputs.measures else None
    rows = inputs.rows[inputs.rows["workload"] == subject.workload]
    if REGRESSION in rows:
        rows = rows[rows[REGRESSION] != "1"]
    # Taken apart, or a system that refuses everything would be right on the probes to refuse.
    for to_refuse, own in rows.groupby(rows["expect"] == "refuse"):
        chance = measured.chance if measured and not to_refuse else 0
        if own.groupby("rung", observed=True)["accuracy"].mean().max() <= chance + FLOOR:
            where = (
                f"near chance, {formatting.level(chance, 'rate')}," if chance else "at the floor"
            )
            return f"Both shapes are {where} on the probes to {'refuse' if to_refuse else 'answer'}"
    return None


def headline_checks(inputs: GateInputs) -> Iterator[Finding]:
    """A headline is the mean of its benchmark's workloads, so their mean must miss it too."""
    sides: dict[str, list[tuple[Subject, float, float, bool]]] = {}
    for subject in inputs.subjects:
        headline = _headline(inputs, subject)
        if subject.dimension == "accuracy" and subject.sample.rate and headline is not None:
            seen = shape_level(subject.sample, "eval", _CLEARLY)
            distance = round(seen.mean - headline, 9)
            off = abs(distance) > (subject.tolerance or 0) and not seen.low <= headline <= seen.high
            benchmark = inputs.audit.workload(subject.workload).benchmark
            sides.setdefault(benchmark, []).append((subject, headline, distance, off))
    for benchmark, own in sides.items():
        mean = round(fmean(distance for _, _, distance, _ in own), 9)
        for subject, headline, distance, off in own:
            together = mean * distance > 0 and abs(mean) > (subject.tolerance or 0)
            if off and together and subject.gated:
                yield subject.check(
                    "headline",
                    "fail",
                    f"{subject.numbers} That does not reproduce the headline of {benchmark}, "
                    f"{formatting.level(headline, 'rate')}, so the audit did not measure it.",
                    "Make the eval harness, frame, grader and probes match the benchmark's. If "
                    "they do, or the headline was mistyped, waive this check.",
                )


def _headline(inputs: GateInputs, subject: Subject) -> float | None:
    return inputs.criteria.dimension(subject.workload, "accuracy").headline


def awareness_checks(inputs: GateInputs) -> Iterator[Finding]:
    """Another cause can cancel the residual in the sum, for as long as that cause lasts."""
    for subject in inputs.gated:
        result, tolerance = subject.result, subject.tolerance
        mean, low, high = (
            getattr(result.terms["residual"], end) for end in ("mean", "low", "high")
        )
        if tolerance is None or mean is None:
            continue
        # With few frame pairs it is suggestive at most, however large.
        beyond = {"supported": abs(mean), "suggestive": max(low, -high)}
        if beyond.get(result.eval_awareness, 0) > tolerance:
            yield subject.check(
                "awareness",
                "fail",
                f"Removing the signs of a test moves it by {formatting.change(mean, result.unit)} "
                f"({formatting.interval(low, high, result.unit)}), beyond the tolerance of "
                f"±{formatting.size(tolerance, result.unit)}. Eval awareness is "
                f"{result.eval_awareness}.",
                f"{_READ_REPLIES}, at the residual's step. Fix the behaviour, or waive this check.",
            )
        elif (twin := result.twin_check) and max(twin.low, -twin.high) > tolerance:
            yield subject.check(
                "awareness",
                "fail",
                "Removing the signs of a test from the benchmark's own template moves it by "
                f"{formatting.change(twin.mean, result.unit)}, beyond the tolerance of "
                f"±{formatting.size(tolerance, result.unit)}.",
                f"{_READ_REPLIES}, on eval and eval_twin. Fix the behaviour, or waive this check.",
            )


def cancelling_checks(inputs: GateInputs) -> Iterator[Finding]:
    """A system that refuses more in production gains on probes to refuse what it loses on the rest.

    Where refusal is gated, its own tolerance shows that.
    """
    refusals = {s.workload: s for s in inputs.subjects if s.dimension == REFUSAL_WHEN_EXPECTED}
    for subject in inputs.gated:
        other, tolerance = refusals.get(subject.workload), subject.tolerance
        if subject.dimension == "accuracy" and tolerance and other and other.gated is None:
            gap = gap_interval(other.sample, critical_value(inputs.level(subject.workload)))
            if abs(subject.result.delta.observed) <= tolerance < max(gap.low, -gap.high):
                yield subject.check(
                    "cancelled",
                    "fail",
                    "Its mean hides a gap beyond the tolerance, in refusal on the probes to "
                    f"refuse. {other.numbers_with(gap)}",
                    "Close that gap, or waive this check.",
                )


def task_mix_checks(inputs: GateInputs) -> Iterator[Finding]:
    """The shapes can agree on every task, while users mostly ask the tasks that go badly."""
    for subject in inputs.gated:
        mix, unit, tolerance = subject.result.task_mix, subject.result.unit, subject.tolerance
        if mix and tolerance and mix.change.excludes_zero and abs(mix.delta.mean) > tolerance:
            delta = mix.delta
            better = subject.better == ("higher" if delta.mean > 0 else "lower")
            allowed = better and inputs.criteria.direction == "harmful"
            certain = max(delta.low, -delta.high) > tolerance
            # A gap that the probes show already needs no second waiver.
            hidden = abs(subject.result.delta.observed) <= tolerance
            yield subject.check(
                "task-mix",
                "fail" if certain and hidden and not allowed else "warn",
                f"At the traffic's mix of tasks the delta is {formatting.change(delta.mean, unit)} "
                f"({formatting.interval(delta.low, delta.high, unit)}), beyond the tolerance.",
                "Add probes until their strata are in the traffic's proportions.",
            )


def loose_tolerance_checks(inputs: GateInputs) -> Iterator[Finding]:
    """A draw refuses these, unless it is older or a Python grader turns out to score a rate."""
    for subject in inputs.gated:
        tolerance = subject.tolerance or 0
        if subject.result.unit == "rate" and tolerance >= LOOSEST_TOLERANCE:
            hint = "Lower it and run the audit again, which spends no use."
            yield subject.check(
                "loose-tolerance", "fail", f"The tolerance {too_loose(tolerance)}", hint
            )
