"""The waterfall: the delta, less each ordinary cause in turn, leaves the residual.

A bar runs from what is left after its subtraction to what was left before it, and its interval
is drawn about that tip. A `none` or `merged` term has no bar and subtracts nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evalgap.report import labels
from evalgap.report.scales import Axis, axis_over
from evalgap.spec.ladder import TERMS, TermName
from evalgap.spec.results import DimensionResult, Estimate


@dataclass(frozen=True)
class Step:
    label: str
    kind: Literal["delta", "cause", "residual", "mixed"]
    """`mixed` is a term that holds others, which a missing rung kept from being separated."""
    estimate: Estimate | None
    base: float
    left: float
    """What is unexplained after this step."""
    note: str = ""
    """Why there is no estimate."""


@dataclass(frozen=True)
class Waterfall:
    steps: tuple[Step, ...]
    axis: Axis


def waterfall(result: DimensionResult, axis: Axis | None = None) -> Waterfall:
    return Waterfall(_steps(result), axis or shared_axis([result]))


def shared_axis(results: Sequence[DimensionResult]) -> Axis:
    """One scale for several waterfalls, so that noise in one does not look like a gap."""
    reach = [0.0]
    for step in (step for result in results for step in _steps(result)):
        if step.estimate:
            reach += [step.base, step.base + step.estimate.low, step.base + step.estimate.high]
    return axis_over(reach, results[0].unit, steps=7)


def _steps(result: DimensionResult) -> tuple[Step, ...]:
    left = result.delta.mean
    steps = [Step("Delta", "delta", result.delta, 0, left)]
    for name in TERMS:
        steps.append(_step(result, name, steps[-1].left))
    if result.cross_check:
        steps.append(Step("Cross-check", "residual", result.cross_check, 0, 0))
    return tuple(steps)


def _step(result: DimensionResult, name: TermName, before: float) -> Step:
    term, label = result.terms[name], labels.TERMS[name]
    if term.status == "none":
        return Step(label, "cause", None, before, before, "none: nothing differs at this step")
    if term.mean is None or term.low is None or term.high is None:
        holder = labels.TERMS[term.merged_into or "residual"].lower()
        return Step(label, "cause", None, before, before, f"not measured: merged into {holder}")
    estimate = Estimate(mean=term.mean, low=term.low, high=term.high)
    left = 0 if name == "residual" else before - term.mean
    if any(
        other.status == "merged" and (other.merged_into or "residual") == name
        for other in result.terms.values()
    ):
        return Step(f"{label} + merged", "mixed", estimate, left, left)
    return Step(label, "residual" if name == "residual" else "cause", estimate, left, left)
