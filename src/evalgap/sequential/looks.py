"""The look after a wave: whether a workload's result is known, from its scores so far.

A look decides only when to stop. The gate judges the scores afterwards, with intervals that hold
wherever the audit stopped, so no mistake here can make a false pass.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from scipy import special

from evalgap.inference.sample import COLUMN, Sample
from evalgap.inference.score_test import critical_value, score_test
from evalgap.review.rescoring import READINGS, has_unsure, rescored
from evalgap.sequential.boundaries import among
from evalgap.spec.ladder import CROSS_CHECK
from evalgap.spec.scores import INFLATION
from evalgap.spec.sequential import Boundaries, Stop, StopReason
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Standard, Verdict, decide

State = Literal["pass", "fail", "futile", "open"]

_SUSPICIOUS = 2.0
"""The z of a response to signs of a test at which a workload that passes is diagnosed too."""


def look(rules: Rules, workload: str, bounds: Boundaries, number: int) -> Stop | None:
    """None while another wave could change the result. `number` counts the looks from 1."""
    rules = replace(rules, scores=rules.scores.assign(**{INFLATION: bounds.inflation}))
    futility = bounds.futility[number - 1]
    states = dict(_states(rules, workload, futility))
    if set(states.values()) == {"pass"} and has_unsure(rules.scores):
        # A pass that rests on unsure grades would fail the gate, so it is worth another wave.
        for reading in READINGS:
            reread = rescored(rules, reading)
            for check, state in _states(reread, workload, futility):
                if state == "open":
                    states[check] = "open"
    waived = {waiver.check for waiver in rules.audit.gate.waivers} if rules.audit else set()
    reason = stop_reason(states, waived, last=number == len(bounds.looks))
    if reason is None:
        return None
    diagnosed = reason != "pass" or any(map(responds, _ladders(rules, workload)))
    return Stop(reason=reason, look=number, diagnosed=diagnosed)


def states_of(verdict: Verdict, futility: float) -> dict[str, State]:
    """By the name of the gate's check. Below the z of `futility`, a pass is out of reach."""
    if all(ruling.passes for ruling in verdict.rulings.values()):
        return dict.fromkeys(verdict.rulings, "pass")
    hopeful = _at(verdict, max(futility, 0))
    strict = _at(verdict, among(critical_value(verdict.level), verdict.standard.tests))
    states: dict[str, State] = {}
    for name, ruling in verdict.rulings.items():
        if ruling.passes:
            states[name] = "pass"
        elif hopeful.rulings[name].passes:
            states[name] = "open"
        elif _misses(strict, name):
            states[name] = "fail"
        else:
            # Stopping here would leave a gap unnamed that a few more probes are likely to show.
            states[name] = "open" if _misses(hopeful, name) else "futile"
    return states


def _at(verdict: Verdict, critical: float) -> Verdict:
    """The verdict if it took just this z."""
    standard = Standard(level=2 * special.ndtr(critical) - 1, p_holm=verdict.p_holm)
    return decide(replace(verdict.sample, inflation=1), verdict.dimension, standard)


def _misses(verdict: Verdict, name: str) -> bool:
    if name != "tolerance":
        return verdict.rulings[name].sure
    side = "higher" if verdict.gap.mean > 0 else "lower"
    return verdict.gap.excludes_zero and side != verdict.dimension.excused_side


def stop_reason(
    states: dict[str, State], waived: Collection[str] = (), *, last: bool
) -> StopReason | None:
    """One failure decides a release, unless it is waived. Otherwise every check has to settle."""
    found = set(states.values())
    if any(state == "fail" and check not in waived for check, state in states.items()):
        return "fail"
    if found == {"pass"}:
        return "pass"
    if "open" in found and not last:
        return None
    if "fail" in found:
        return "fail"
    return "largest" if last else "futile"


def responds(sample: Sample) -> bool:
    """Whether the ladder so far hints at a residual, which another cause may be cancelling."""
    rungs = ("reworded", "unmarked", *CROSS_CHECK)
    rows = sample.has(*rungs)
    steps = sample.means[rows][:, [COLUMN[rung] for rung in rungs]] @ [-0.5, 0.5, -0.5, 0.5]
    if not steps.any():
        return False
    reach = max(sample.scale, float(abs(steps).max()))
    return abs(score_test(steps, sample.families[rows], reach).z(0)) >= _SUSPICIOUS


def _states(rules: Rules, workload: str, futility: float) -> Iterator[tuple[str, State]]:
    """By the id of the gate's check."""
    for verdict in rules.verdicts.values():
        dimension = verdict.dimension
        if dimension.workload == workload and dimension.gated:
            for name, state in states_of(verdict, futility).items():
                yield f"{workload}/{dimension.name}/{name}", state


def _ladders(rules: Rules, workload: str) -> Iterator[Sample]:
    for series in rules.series:
        if series.workload == workload and rules.gates(series) and series.sample.paired.any():
            yield series.sample
