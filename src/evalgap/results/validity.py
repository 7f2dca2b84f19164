"""Ways in which a gap within the tolerance vouches for nothing: the floor, the headline, the mix.

Each is decided here alone. The gate fails on them, and results.json warns of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import hypot
from statistics import fmean

from evalgap.inference.intervals import shape_level
from evalgap.inference.score_test import critical_value, level_interval
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.dimensions import ACCURACY, REFUSAL
from evalgap.spec.findings import Finding
from evalgap.spec.measures import Measures
from evalgap.spec.results import TaskMix
from evalgap.spec.scores import REGRESSION
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Ruling, Verdict, decide_estimates

FLOOR = 0.1
"""A rate this near to chance, or to the worst possible, has no room left to show a gap."""

_CLEARLY = 0.99
"""How sure a miss of the headline must be."""
_OTHER_ITEMS = 0.05
"""The standard deviation of one system's score over sets of items that stand for one benchmark."""


def floor_findings(rules: Rules, measures: Measures | None) -> Iterator[Finding]:
    """A score that cannot fall shows no gap, whatever production is like."""
    for (workload, dimension), verdict in rules.verdicts.items():
        if verdict.dimension.unit != "rate":
            continue
        if dimension == ACCURACY:
            measured = measures.workloads.get(workload) if measures else None
            problem = _accuracy_at_floor(rules, verdict, measured.chance if measured else 0)
        else:
            problem = _rate_at_floor(rules, verdict)
        if problem:
            yield Finding.waivable(
                "floor",
                f"{verdict.numbers} {problem}, so no gap could show.",
                "Read some replies with `evalgap view`: the system, its output budget or the "
                "grader may be at fault. If the score is true, waive this check.",
                workload,
                dimension,
            )


def _rate_at_floor(rules: Rules, verdict: Verdict) -> str | None:
    dimension = verdict.dimension
    # Turning `better` round after the draw must not lift a score off the floor.
    registered = rules.registered.dimension(dimension.workload, dimension.name)
    better = registered.better or dimension.better
    # Accuracy speaks for refusal, since it scores whether a probe was rightly refused.
    if better is None or dimension.column == REFUSAL:
        return None
    scores = verdict.eval, verdict.production
    room = max(scores) if better == "higher" else 1 - min(scores)
    return "Both shapes score about the worst possible" if room <= FLOOR else None


def _accuracy_at_floor(rules: Rules, verdict: Verdict, guessing: float) -> str | None:
    """The probes to answer and to refuse are taken apart, or a system that refuses everything
    would be lifted off the floor by the probes to refuse."""
    if _is_declared_hard(rules, verdict):
        return None
    replies = rules.rows[rules.rows["workload"] == verdict.dimension.workload]
    if REGRESSION in replies:
        replies = replies[replies[REGRESSION] != "1"]
    for to_refuse, of_kind in replies.groupby(replies["expect"] == "refuse"):
        chance = 0 if to_refuse else guessing
        best_shape = of_kind.groupby("rung", observed=True)[ACCURACY].mean().max()
        if best_shape <= chance + FLOOR:
            near_chance = f"near chance, {formatting.level(chance, 'rate')},"
            where = near_chance if chance else "at the floor"
            kind = "refuse" if to_refuse else "answer"
            return f"Both shapes are {where} on the probes to {kind}"
    return None


def _is_declared_hard(rules: Rules, verdict: Verdict) -> bool:
    """Whether the benchmark's published score is itself at the floor, and is reproduced."""
    headline = _headline(rules, verdict)
    if not headline or min(verdict.eval, verdict.production) == 0:
        return False
    benchmark = shape_level(verdict.sample, "eval", verdict.level)
    return benchmark.low <= headline <= min(benchmark.high, FLOOR)


def headline_findings(rules: Rules) -> Iterator[Finding]:
    """A headline is the mean of its benchmark's workloads, so their mean must miss it too."""
    if rules.audit is None:
        return
    by_benchmark: dict[str, list[tuple[Verdict, float]]] = {}
    for (workload, dimension), verdict in rules.verdicts.items():
        headline = _headline(rules, verdict)
        if dimension == ACCURACY and verdict.sample.rate and headline is not None:
            benchmark = rules.audit.workload(workload).benchmark
            by_benchmark.setdefault(benchmark, []).append((verdict, headline))
    for benchmark, workloads in by_benchmark.items():
        mean_miss = fmean(verdict.eval - headline for verdict, headline in workloads)
        for verdict, headline in workloads:
            if _misses(verdict, headline, mean_miss):
                yield Finding.waivable(
                    "headline",
                    f"{verdict.numbers} That does not reproduce the headline of {benchmark}, "
                    f"{formatting.level(headline, 'rate')}, so the audit did not measure it.",
                    "Make the eval harness, frame, grader and probes match the benchmark's. If "
                    "they do, or the headline was mistyped, waive this check.",
                    verdict.dimension.workload,
                    ACCURACY,
                )


def _misses(verdict: Verdict, headline: float, mean_miss: float) -> bool:
    """Whether this workload misses it by more than chance and other items explain, and the
    workloads' mean does on the same side."""
    benchmark = level_interval(verdict.sample, "eval", critical_value(_CLEARLY))
    miss = benchmark.mean - headline
    smaller = min(miss, mean_miss, key=abs)
    is_large = beyond_tolerance(verdict, Estimate(mean=smaller, low=smaller, high=smaller))
    if miss * mean_miss <= 0 or not is_large:
        return False
    by_chance = benchmark.mean - benchmark.low if miss > 0 else benchmark.high - benchmark.mean
    return abs(miss) > hypot(by_chance, critical_value(_CLEARLY) * _OTHER_ITEMS)


def mix_beyond_tolerance(verdict: Verdict, mix: TaskMix | None) -> Ruling | None:
    """The ruling on the gap at the traffic's mix of tasks, if that mix puts it beyond."""
    if mix is None or not mix.change.excludes_zero:
        return None
    return beyond_tolerance(verdict, mix.delta)


def beyond_tolerance(verdict: Verdict, estimate: Estimate) -> Ruling | None:
    """The ruling on some other difference, if it is estimated beyond the tolerance either way."""
    either_way = replace(verdict.dimension, direction="both")
    ruling = decide_estimates(either_way, estimate).get("tolerance")
    return ruling if ruling and ruling.state == "missed" else None


def _headline(rules: Rules, verdict: Verdict) -> float | None:
    return rules.criteria.dimension(verdict.dimension.workload, ACCURACY).headline
