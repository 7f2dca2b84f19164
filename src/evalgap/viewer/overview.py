"""The first page's figures: a workload's score along the ladder, and its waterfall.

Positions are percentages of a figure's width, so that it can take any.
"""

from dataclasses import dataclass
from functools import partial

from evalgap.report.scales import Axis, axis_over
from evalgap.report.waterfall import WaterfallRow, waterfall
from evalgap.spec.gate import Gate
from evalgap.spec.ladder import LADDER, Rung
from evalgap.spec.results import DimensionResult, WorkloadResult
from evalgap.viewer.flips import GAP, Flips, ProbeTable


@dataclass(frozen=True)
class Point:
    rung: Rung
    score: float
    at: float
    flips: Flips


@dataclass(frozen=True)
class Bar:
    step: WaterfallRow
    on: str
    """What the probes that it links to flipped on."""
    flips: Flips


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
    """The first that fails the gate, or else the first."""
    failures = gate.having("fail") if gate else []
    failed = {check.dimension for check in failures if check.workload == name}
    return min(workload.dimensions, key=lambda dimension: dimension not in failed)


def figures(table: ProbeTable, workload: str, dimension: str, result: DimensionResult) -> Figures:
    flips = partial(table.flips, workload, dimension)
    means = {rung: result.rung_means[rung] for rung in LADDER if rung in result.rung_means}
    levels = axis_over([0, 1] if result.unit == "rate" else [0, *means.values()], result.unit, 4)
    points = [Point(rung, mean, place(levels, mean), flips(rung)) for rung, mean in means.items()]
    bars, reach = [], [0.0]
    for step in waterfall(result).steps:
        if step.term or step.kind == "delta":
            bars.append(Bar(step, step.term or GAP, flips(step.term or GAP)))
            if step.estimate and step.bar:
                reach += [*step.bar, step.estimate.low, step.estimate.high]
    if result.tolerance:
        reach += [-result.tolerance, result.tolerance]
    changes = axis_over(reach, result.unit, 4).cut_to(min(reach), max(reach))
    return Figures(workload, dimension, result, flips(GAP), points, levels, bars, changes)
