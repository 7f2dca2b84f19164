"""Systems side by side: how their gaps differ, and whether the benchmark ranks them as users would.

Only like is set against like: the same workload, dimension and unit, and for refusal the same
expectation.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import pandas as pd

from evalgap.inference.differences import Values, contrast, reversal, values_of
from evalgap.inference.table import Series, by_system
from evalgap.spec import formatting
from evalgap.spec.audit import Audit, audited_workload
from evalgap.spec.base import Estimate
from evalgap.spec.comparison import Comparison, Difference, SystemScores
from evalgap.spec.criteria import grading_settings
from evalgap.spec.dimensions import column_of
from evalgap.spec.ladder import PAIR, Rung
from evalgap.spec.parts import Part
from evalgap.spec.results import DimensionResult, Results
from evalgap.verdict.strata import weighted

_SURE = 0.995


@dataclass(frozen=True)
class Side:
    """One system on one dimension of one workload."""

    name: str
    series: Series
    result: DimensionResult

    @property
    def subject(self) -> tuple[str, str, bool, str]:
        series = self.series
        return series.workload, series.column.name, series.expect == "refuse", self.result.unit

    @property
    def deltas(self) -> Values:
        return self.values("production", less="eval")

    def values(self, shape: Rung, less: Rung | None = None) -> Values:
        """Where the probes are weighted, each value's distance from the weighted mean is scaled by
        its weight. The plain mean of those is the weighted mean, and their spread is its error."""
        plain, sample = values_of(self.series, shape, less), self.series.sample
        if sample.mix is None:
            return plain
        mean, relative = sample.weights @ plain.values, sample.weights * len(plain.values)
        noise = plain.noise * float((relative**2).mean())
        return replace(plain, values=mean + relative * (plain.values - mean), noise=noise)

    @property
    def reading(self) -> SystemScores:
        result = self.result
        return SystemScores(
            name=self.name,
            probes=result.probes,
            eval=result.shapes[0],
            production=result.shapes[1],
            delta=result.observed,
            residual=_residual(result),
        )


def sides_of(
    scores: pd.DataFrame, results: Results, parts: Mapping[str, Part] | None = None
) -> dict[str, list[Side]]:
    """By system, the one that decides the release first. With the `parts` that the draw
    registered, the probes are weighted as they are in the results."""
    systems = {results.system or "": results, **results.other_systems}
    sides: dict[str, list[Side]] = {name: [] for name in systems}
    for system in by_system(scores):
        for series in system.series():
            workload = systems[system.name].workloads[series.workload]
            if result := workload.dimensions.get(series.dimension):
                part = parts.get(series.workload) if parts else None
                sample = weighted(series, part) if part else series.sample
                sides[system.name].append(Side(system.name, replace(series, sample=sample), result))
    return sides


def with_comparisons(
    results: Results, scores: pd.DataFrame, parts: Mapping[str, Part] | None = None
) -> Results:
    """Of the systems on one draw."""
    if not results.other_systems:
        return results
    sides = [side for of_system in sides_of(scores, results, parts).values() for side in of_system]
    return results.model_copy(update={"comparisons": compare(sides, results.settings.level)})


def compare(sides: Sequence[Side], level: float) -> tuple[Comparison, ...]:
    groups: dict[tuple[str, str, bool, str], list[Side]] = {}
    for side in sides:
        groups.setdefault(side.subject, []).append(side)
    comparisons = (_comparison(group, level) for group in groups.values() if len(group) > 1)
    return tuple(
        sorted(
            comparisons,
            key=lambda comparison: (comparison.workload, comparison.dimension != "accuracy"),
        )
    )


def difference(first: Side, second: Side, level: float) -> Difference:
    level = max(side.series.sample.widened(level) for side in (first, second))
    benchmark, production = (contrast(first.values(shape), second.values(shape)) for shape in PAIR)
    delta = contrast(first.deltas, second.deltas)
    most = 1.0 if first.result.unit == "rate" else math.inf
    return Difference(
        first=first.name,
        second=second.name,
        shared=delta.shared,
        eval=benchmark.estimate(level).within(most),
        production=production.estimate(level).within(most),
        delta=delta.estimate(level).within(most),
        reversal=reversal(benchmark, production, delta),
    )


def residual_difference(first: Side, second: Side, level: float) -> Estimate | None:
    """None unless both sides sent the two rungs of the residual's step."""
    level = max(side.series.sample.widened(level) for side in (first, second))
    for side in (first, second):
        if _residual(side.result) is None or side.result.terms["residual"].status != "measured":
            return None
    steps = [values_of(side.series, "unmarked", "reworded") for side in (first, second)]
    most = 1.0 if first.result.unit == "rate" else math.inf
    return contrast(*steps).estimate(level).within(most)


def grading_of(audit: Audit, workload: str, dimension: str) -> object:
    """How a dimension is scored, in a form that is only good for telling whether two differ."""
    declared = audited_workload(audit, workload)
    column = column_of(dimension)
    rule = declared.dimensions.get(column) if declared else None
    name = declared.grader if declared and column == "accuracy" else rule and rule.grader
    return name and grading_settings(audit, name), audit.content_block


def rank_sentence(comparison: Comparison) -> str:
    count = formatting.count(len(comparison.readings), "system")
    if comparison.rank_correlation is None:
        return f"There is no rank correlation: the {count} tie in one shape."
    value = f"{comparison.rank_correlation:+.2f}".replace("-", "−")
    doubt = "" if comparison.enough_to_rank else ", which are too few for it to mean anything"
    return f"The two shapes' rank correlation is {value} over {count}{doubt}."


def chance(probability: float) -> str:
    """Never 0% or 100%, which no sample shows."""
    if 1 - _SURE < probability < _SURE:
        return f"{probability:.0%}"
    return "over 99%" if probability > 0.5 else "under 1%"


def pairing(change: Difference) -> str:
    return (
        f"paired on {formatting.count(change.shared, 'probe')}"
        if change.shared
        else "no shared probes"
    )


def _comparison(sides: Sequence[Side], level: float) -> Comparison:
    readings = tuple(side.reading for side in sides)
    # Rounded, so that the order of a sum cannot break a tie.
    ranks = (
        pd.DataFrame([(reading.eval, reading.production) for reading in readings]).round(12).rank()
    )
    varied = bool((ranks.nunique() > 1).all())
    return Comparison(
        workload=sides[0].series.workload,
        dimension=max((side.series.dimension for side in sides), key=len),
        unit=sides[0].result.unit,
        judged=any(side.result.tolerance is not None for side in sides),
        readings=readings,
        differences=tuple(difference(a, b, level) for a, b in combinations(sides, 2)),
        rank_correlation=round(float(ranks[0].corr(ranks[1])), 12) if varied else None,
        enough_to_rank=2 / math.factorial(len(sides)) < 1 - level,
    )


def _residual(result: DimensionResult) -> Estimate | None:
    term = result.terms["residual"]
    merged = (other for other in result.terms.values() if other.status == "merged")
    if term.mean is None or any(other.merged_into in (None, "residual") for other in merged):
        return None
    return Estimate(**term.model_dump(include={"mean", "low", "high"}))
