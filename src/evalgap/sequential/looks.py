"""The look after a wave: whether a workload's result is known, from its scores so far.

A look decides only when to stop. The gate judges the scores afterwards, with intervals that hold
wherever the audit stopped, so no mistake here can make a false pass on the harmful side.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from scipy import special

from evalgap.inference.sample import COLUMN, Sample
from evalgap.inference.score_test import critical_value, score_test
from evalgap.inference.table import Series
from evalgap.sequential.boundaries import RULED_OUT, among
from evalgap.spec.ladder import CROSS_CHECK
from evalgap.spec.scores import INFLATION
from evalgap.spec.sequential import Boundaries, Stop, StopReason
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict, decide

State = Literal["pass", "fail", "futile", "open"]
"""`fail` has its whole interval beyond the threshold, and `futile` is unlikely ever to meet it."""

LIKELY = 1.28
"""The z from which a gap beyond the tolerance is likely enough to be followed up."""

_SUSPICIOUS = 2.0
"""The z of a response to signs of a test at which a workload that passes is diagnosed too."""


def look(rules: Rules, workload: str, bounds: Boundaries, number: int) -> Stop | None:
    """None while another wave could change the result of any gated check.

    Args:
        rules: Over the scores so far.
        workload: Whose look this is.
        bounds: Its registered design.
        number: Which look this is, from 1.
    """
    last, futility = number == len(bounds.looks), bounds.futility[number - 1]
    scores = rules.scores.assign(**{INFLATION: bounds.inflation})
    rules = replace(rules, scores=scores, foresee_decisions=not last)
    gated, states = list(_gated(rules, workload)), set[State]()
    for series in gated:
        verdict = rules.verdict(series)
        states |= set(states_of(verdict, futility, rules.criteria.gated).values())
        if verdict.passes and not last and _is_pass_premature(rules, series):
            states.add("open")
    reason = stop_reason(states, last=last)
    if reason is None or (reason == "pass" and number < bounds.first_pass):
        return None
    diagnosed = reason != "pass" or any(responds(series.sample) for series in gated)
    return Stop(reason=reason, look=number, diagnosed=diagnosed)


def stop_reason(states: Collection[State], *, last: bool) -> StopReason | None:
    """A failure does not stop the rest: a check that it left open would need a waiver too."""
    if set(states) == {"pass"}:
        return "pass"
    if "open" in states and not last:
        return None
    if "fail" in states:
        return "fail"
    return "largest" if last else "futile"


def states_of(verdict: Verdict, futility: float, tests: int = 1) -> dict[str, State]:
    """By the name of the gate's check.

    Args:
        verdict: On the scores so far.
        futility: The z below which a pass is out of reach.
        tests: How many gaps the whole audit looks for, among which one has to stand out.
    """
    states: dict[str, State] = {}
    for name, ruling in verdict.rulings.items():
        if ruling.passes:
            states[name] = "pass"
        elif ruling.sure:
            states[name] = "fail"
        else:
            goes_on = _is_worth_a_wave(verdict, name, max(futility, 0), tests)
            states[name] = "open" if goes_on else "futile"
    return states


def _is_worth_a_wave(verdict: Verdict, name: str, futility: float, tests: int) -> bool:
    """While the threshold may yet be met, or a miss is likely to show with a few more probes."""
    hopeful = _at(verdict, futility)
    if hopeful.rulings[name].passes:
        return True
    if name != "tolerance":
        return hopeful.rulings[name].sure
    stands_out = _at(verdict, among(critical_value(verdict.level), tests)).gap.excludes_zero
    side = "higher" if verdict.gap.mean > 0 else "lower"
    is_observed_beyond = abs(verdict.gap.mean) > (verdict.dimension.tolerance or 0)
    if side == verdict.dimension.observed_side and is_observed_beyond:
        # A gain passes as soon as it is observed inside the tolerance.
        return not (stands_out and _at(verdict, LIKELY).rulings[name].sure)
    return hopeful.gap.excludes_zero and not stands_out


def _is_pass_premature(rules: Rules, series: Series) -> bool:
    """Whether stopping now would leave a large gain, or a stratum's gap, unseen.

    Only the observed delta is held on the better side, and each look is another chance for it to
    lie inside by luck.
    """
    verdict = rules.verdict(series)
    tolerance, side = verdict.dimension.tolerance, verdict.dimension.observed_side
    if tolerance is not None and side:
        gap = _at(verdict, RULED_OUT).gap
        if (gap.high if side == "higher" else -gap.low) > 2 * tolerance:
            return True
    strata = rules.strata(series) if rules.parts else []
    if any(stratum.surely_beyond for stratum in strata):
        return False
    critical = among(LIKELY, len(strata) or 1)
    return any(_at(stratum.verdict, critical).rulings["tolerance"].sure for stratum in strata)


def _at(verdict: Verdict, critical: float) -> Verdict:
    """The verdict if it took just this z."""
    standard = replace(verdict.standard, level=2 * special.ndtr(critical) - 1, draw=1)
    return decide(replace(verdict.sample, inflation=1), verdict.dimension, standard)


def responds(sample: Sample) -> bool:
    """Whether the ladder so far hints at a residual, which another cause may be cancelling."""
    rungs = ("reworded", "unmarked", *CROSS_CHECK)
    rows = sample.has(*rungs)
    steps = sample.means[rows][:, [COLUMN[rung] for rung in rungs]] @ [-0.5, 0.5, -0.5, 0.5]
    if not steps.any():
        return False
    reach = max(sample.scale, float(abs(steps).max()))
    return abs(score_test(steps, sample.families[rows], reach).z(0)) >= _SUSPICIOUS


def _gated(rules: Rules, workload: str) -> Iterator[Series]:
    for series in rules.series:
        if series.workload == workload and rules.gates(series) and series.sample.paired.any():
            yield series
