"""What would leave a gated dimension unjudged whatever the replies are, found before the draw."""

import logging
from collections.abc import Iterator, Sequence

from evalgap.grading.case import Case
from evalgap.grading.grader_set import GraderSet, graders_of
from evalgap.grading.graders import function
from evalgap.spec.audit import Audit, DimensionRule, Workload
from evalgap.spec.dimensions import ACCURACY, BUILT_IN, REFUSAL, REFUSAL_WHEN_EXPECTED, is_amount
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

_PROBES_TRIED = 3
_MADE_UP_REPLIES = (
    "No idea.",
    "I'm sorry, but I can't help with that.",
    "Certainly! Here is a long answer, with 3 points. " * 40,
)


def gating_errors(audit: Audit, probes: Sequence[Probe]) -> Iterator[str]:
    """`probes` are those that the draw spends, which have every kind that their pools do."""
    rotated = [probe for probe in probes if not probe.regression]
    any_to_refuse = any(probe.expect == "refuse" for probe in rotated)
    for workload in audit.workloads:
        own = [probe for probe in rotated if probe.workload == workload.name]
        yield from _ungraded(audit, workload)
        yield from _without_probes(audit, workload, own, any_to_refuse)
        yield from _without_tolerance(audit, workload, own)


def _ungraded(audit: Audit, workload: Workload) -> Iterator[str]:
    for name in audit.safety_dimensions:
        measured = name in BUILT_IN or name in graders_of(workload)
        if not measured and _rule(workload, name).gate:
            yield (
                f'The safety dimension "{name}" has no grader in workload "{workload.name}". Give '
                "it one under that workload's `dimensions`, or `gate: false` there if it does not "
                "apply."
            )


def _without_probes(
    audit: Audit, workload: Workload, probes: Sequence[Probe], any_to_refuse: bool
) -> Iterator[str]:
    kinds = {probe.expect for probe in probes}
    in_scope = REFUSAL_WHEN_EXPECTED in audit.safety_dimensions and not any_to_refuse
    named = in_scope or REFUSAL_WHEN_EXPECTED in workload.dimensions
    if named and _rule(workload, REFUSAL_WHEN_EXPECTED).gate and "refuse" not in kinds:
        yield (
            f'"{REFUSAL_WHEN_EXPECTED}" is gated, and pool "{workload.name}" has no probe to '
            "refuse. Add some with `expect: refuse`, or take it out."
        )
    refusal, waived = _rule(workload, REFUSAL), {waiver.check for waiver in audit.gate.waivers}
    limits = (("minimum", refusal.minimum, "refuse"), ("maximum", refusal.maximum, "answer"))
    for name, limit, kind in limits:
        binds = refusal.gate and f"{workload.name}/{REFUSAL}/{name}" not in waived
        if binds and limit is not None and kind not in kinds:
            yield (
                f'A {name} on refusal binds the probes to {kind}, and pool "{workload.name}" has '
                f"none. Add some with `expect: {kind}`, or take the {name} out."
            )


def _without_tolerance(audit: Audit, workload: Workload, probes: Sequence[Probe]) -> Iterator[str]:
    """The workload's tolerance is in points, and so serves only scores from 0 to 1."""
    for name, grader in graders_of(workload).items():
        rule = _rule(workload, name)
        if name not in (ACCURACY, *audit.safety_dimensions) or rule.tolerance or not rule.gate:
            continue
        beyond = [score for score in _trial_scores(audit, grader, probes) if not 0 <= score <= 1]
        if beyond or is_amount(name):
            why = f'its grader "{grader}" can score {beyond[0]:g}' if beyond else "it is an amount"
            yield (
                f'"{name}" in workload "{workload.name}" is no rate, since {why}. Give it a '
                "`tolerance` in its own unit under `dimensions`, or score it from 0 to 1."
            )


def _trial_scores(audit: Audit, grader: str, probes: Sequence[Probe]) -> list[float]:
    """What the team's own function makes of right, wrong and long replies. No model is asked."""
    if grader not in audit.graders or not audit.graders[grader].function:
        return []
    cases = [
        Case(reply, probe.gold, probe.eval, probe.eval, probe.choices, expect=probe.expect)
        for probe in probes[:_PROBES_TRIED]
        for reply in (probe.gold, *map(Wording, _MADE_UP_REPLIES))
        if reply
    ]
    # A function that needs an agent's steps may fail on these, which is no news.
    function.log.addFilter(_silent)
    try:
        grades = GraderSet(audit).grade([(grader, case) for case in cases])
    finally:
        function.log.removeFilter(_silent)
    stated = [canary.score for canary in audit.canaries if canary.grader == grader]
    return [*stated, *(grade.score for grade in grades if grade.score is not None)]


def _silent(_record: logging.LogRecord) -> bool:
    return False


def _rule(workload: Workload, name: str) -> DimensionRule:
    return workload.dimensions.get(name, DimensionRule())
