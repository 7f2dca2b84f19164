"""The waterfall: the delta, less each ordinary cause in turn, leaves the residual.

The report and the viewer both draw these rows. The report has two panels on one scale. In the
first, a bar runs from what was left before a subtraction to what is left after it. In the second,
each estimate stands with its interval against zero. A `none` or `merged` term is in neither, and
subtracts nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evalgap.report import labels
from evalgap.report.scales import Axis, axis_over
from evalgap.results.awareness import is_unsplit
from evalgap.results.causes import leading_term
from evalgap.spec.base import Estimate
from evalgap.spec.ladder import TERMS, TermName
from evalgap.spec.results import DimensionResult, Term

_SAME = "none: the requests are the same"


@dataclass(frozen=True)
class WaterfallRow:
    label: str
    kind: Literal["delta", "cause", "part", "residual", "mixed", "check"]
    """`mixed` is a term that holds others, which a missing rung kept from being separated."""
    estimate: Estimate | None
    bar: tuple[float, float] | None
    """From and to."""
    left: float | None
    """What is unexplained after this step, where another follows in the sum."""
    note: str = ""
    """Why there is no estimate."""
    term: TermName | None = None
    meaning: str = ""
    leads: bool = False
    """It is the largest clear cause."""

    @property
    def clear(self) -> bool:
        return self.estimate is not None and self.estimate.excludes_zero

    @property
    def colour(self) -> str:
        """Pale where the interval holds zero."""
        return (labels.STEPS if self.clear else labels.PALE_STEPS)[self.tone]

    @property
    def tone(self) -> str:
        if self.kind in ("delta", "mixed"):
            return self.kind
        return "leading" if self.leads else "cause"


@dataclass(frozen=True)
class Waterfall:
    steps: tuple[WaterfallRow, ...]
    axis: Axis


def waterfall(result: DimensionResult, axis: Axis | None = None) -> Waterfall:
    return Waterfall(_steps(result), axis or shared_axis([result]))


def shared_axis(results: Sequence[DimensionResult]) -> Axis:
    """One scale for several waterfalls, so that noise in one does not look like a gap."""
    reach = [0.0]
    for result in results:
        for step in _steps(result):
            if step.estimate:
                reach += [step.estimate.low, step.estimate.high, *(step.bar or ())]
    tolerance = results[0].tolerance or 0
    if max(map(abs, reach)) < tolerance:
        reach += [-tolerance, tolerance]
    return axis_over(reach, results[0].unit, steps=6).cut_to(min(reach), max(reach))


def _steps(result: DimensionResult) -> tuple[WaterfallRow, ...]:
    delta = result.delta
    if is_unsplit(result):
        meaning = "only the two shapes were sent, so no cause is told from another"
        return (
            WaterfallRow("Pooled delta", "delta", delta, (0, delta.mean), None, meaning=meaning),
        )
    meaning = "the sum of the terms below"
    steps = [
        WaterfallRow("Pooled delta", "delta", delta, (0, delta.mean), delta.mean, meaning=meaning)
    ]
    for name in TERMS:
        steps.append(_step(result, name, steps[-1].left or 0))
        steps += _parts(result, name, steps[-1].left)
    if result.cross_check:
        steps.append(WaterfallRow("Cross-check", "check", result.cross_check, None, None))
    return tuple(steps)


def _parts(result: DimensionResult, name: TermName, left: float | None) -> list[WaterfallRow]:
    parts: dict[str, Term] = {}
    fragility, length = result.fragility_split, result.length_split
    if name == "fragility" and fragility:
        parts = {
            "words and template": fragility.rewording,
            "losing the template": fragility.template,
        }
    if name == "length" and length:
        parts = {"length alone": length.alone, "the thread's content": length.content}
    return [
        WaterfallRow(label, "part", part.estimate, None, left, _SAME)
        for label, part in parts.items()
    ]


def _step(result: DimensionResult, name: TermName, before: float) -> WaterfallRow:
    term, label, is_last = result.terms[name], labels.TERMS[name], name == "residual"
    kind: Literal["cause", "residual", "mixed"] = "residual" if is_last else "cause"
    estimate = term.estimate
    after = before - estimate.mean if estimate else before
    left = None if is_last else after
    meaning, held = labels.TERM_MEANINGS[name], result.merged_into(name)
    if estimate is None:
        return WaterfallRow(label, kind, None, None, left, _why_none(result, name), name, meaning)
    if held:
        meaning = "; ".join(labels.TERM_MEANINGS[other] for other in (*held, name))
        label, kind = _holder(name), "mixed"
    leads = name == leading_term(result)
    return WaterfallRow(label, kind, estimate, (before, after), left, "", name, meaning, leads)


def _holder(name: TermName) -> str:
    """Of a term that holds others. What holds ordinary causes is no residual."""
    return "Not separated" if name == "residual" else f"{labels.TERMS[name]} + merged"


def _why_none(result: DimensionResult, name: TermName) -> str:
    term = result.terms[name]
    if term.status == "merged":
        holder = term.merged_into or "residual"
        return (
            "merged: not separated"
            if holder == "residual"
            else f"merged into {labels.TERMS[holder].lower()}"
        )
    if term.status == "not_measured":
        return "not measured"
    # Shift and safety cue share a step, and on refusal all of that step is safety cue.
    if name == "shift" and result.terms["safety_cue"].status == "measured":
        return "none: counted as safety cue"
    return _SAME
