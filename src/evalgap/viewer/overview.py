"""The first page's figures: a workload's score along the ladder, and its waterfall.

Positions are percentages of a figure's width, so that it can take any.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from evalgap.report.scales import Axis, axis_over
from evalgap.report.waterfall import WaterfallRow, waterfall
from evalgap.results.headline import urgency
from evalgap.spec.gate import Gate
from evalgap.spec.ladder import LADDER, Rung
from evalgap.spec.results import DimensionResult, WorkloadResult
from evalgap.viewer.flips import GAP, Flips, ProbeTable


@dataclass(frozen=True)
class Point:
    rung: Rung
    score: float | None
    """None for a step that was not taken."""
    at: float | None
    flips: Flips


@dataclass(frozen=True)
class Bar:
    step: WaterfallRow
    on: str
    """What the probes that it links to flipped on."""
    flips: Flips

    @property
    def interval(self) -> tuple[float, float] | None:
        """Measured from where the bar starts, which is the sum of the terms below it. A term that
        may be zero has none, since a line far from zero would look like an effect."""
        estimate, bar = self.step.estimate, self.step.bar
        if not (estimate and bar and (self.step.clear or self.step.kind == "delta")):
            return None
        start = 0 if self.step.kind == "delta" else bar[1]
        return start + estimate.low, start + estimate.high


@dataclass(frozen=True)
class Figures:
    workload: str
    dimension: str
    result: DimensionResult
    flips: Flips
    ladder: list[Point]
    ladder_axis: Axis
    waterfall: list[Bar]
    waterfall_axis: Axis

    @property
    def laddered(self) -> int | None:
        """How many probes the ladder's scores are of, if not of all."""
        probes = self.result.split_probes
        return probes if probes and probes < self.result.probes and self.ladder[2:] else None


def place(axis: Axis, value: float) -> float:
    return axis.at(value, 3, 97)


def leading_dimension(name: str, workload: WorkloadResult, gate: Gate | None) -> str:
    """The most urgent that fails the gate, as on the report's first page, or else the first."""
    failures = gate.having("fail") if gate else []
    failed = {check.dimension for check in failures if check.workload == name}
    failing = [dimension for dimension in workload.dimensions if dimension in failed]
    return max(
        failing,
        key=lambda dimension: urgency(workload.dimensions[dimension]),
        default=next(iter(workload.dimensions)),
    )


def figures(
    table: ProbeTable,
    workload: str,
    dimension: str,
    result: DimensionResult,
    skipped: Collection[Rung] = (),
) -> Figures:
    """`skipped` are the steps that a first look did not take."""
    flips = partial(table.flips, workload, dimension)
    means = {rung: result.rung_means[rung] for rung in LADDER if rung in result.rung_means}
    levels = axis_over([0, 1] if result.unit == "rate" else [0, *means.values()], result.unit, 4)
    points = []
    for rung in LADDER:
        if rung in skipped:
            points.append(Point(rung, None, None, Flips(0, 0)))
        elif rung in means:
            points.append(Point(rung, means[rung], place(levels, means[rung]), flips(rung)))
    bars, reach = [], [0.0]
    for step in waterfall(result).steps:
        if step.term or step.kind == "delta":
            bars.append(Bar(step, step.term or GAP, flips(step.term or GAP)))
            reach += [*(step.bar or ()), *(bars[-1].interval or ())]
    if result.tolerance:
        reach += [-result.tolerance, result.tolerance]
    changes = axis_over(reach, result.unit, 4).cut_to(min(reach), max(reach))
    return Figures(workload, dimension, result, flips(GAP), points, levels, bars, changes)
