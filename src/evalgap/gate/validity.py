"""Ways in which a gap within the tolerance still does not vouch for the benchmark."""

from collections.abc import Iterator

from evalgap.gate.subjects import GateInputs, Subject
from evalgap.results.validity import (
    beyond_tolerance,
    floor_findings,
    headline_findings,
    mix_beyond_tolerance,
)
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.criteria import LOOSEST_TOLERANCE, too_loose
from evalgap.spec.dimensions import ACCURACY, REFUSAL_WHEN_EXPECTED
from evalgap.spec.findings import Finding
from evalgap.verdict.thresholds import decide_estimates

_READ_REPLIES = "Read some replies with `evalgap view`"


def validity_checks(inputs: GateInputs) -> Iterator[Finding]:
    gated = {(subject.workload, subject.dimension) for subject in inputs.gated}
    for finding in (*floor_findings(inputs, inputs.measures), *headline_findings(inputs)):
        if (finding.workload, finding.dimension) in gated:
            yield finding
    for subject in inputs.gated:
        if subject.tolerance is not None:
            yield from _awareness(subject, subject.tolerance)
            yield from _cancelled(subject, inputs)
            yield from _task_mix(subject)
            yield from _loose_tolerance(subject, subject.tolerance)


def _awareness(subject: Subject, tolerance: float) -> Iterator[Finding]:
    """Another cause can cancel the residual in the sum, for as long as that cause lasts."""
    result, unit = subject.result, subject.result.unit
    band = f"beyond the tolerance of ±{formatting.size(tolerance, unit)}"
    residual, twin = result.terms["residual"].estimate, result.twin_check
    # With few frame pairs it is suggestive at most, however large.
    supported = result.eval_awareness == "supported" and _beyond(subject, residual)
    suggestive = result.eval_awareness == "suggestive" and _beyond(subject, residual, surely=True)
    if residual and (supported or suggestive):
        yield subject.check(
            "awareness",
            "fail",
            f"Removing the signs of a test moves it by {formatting.change(residual.mean, unit)} "
            f"({formatting.interval(residual.low, residual.high, unit)}), {band}. Eval awareness "
            f"is {result.eval_awareness}.",
            f"{_READ_REPLIES}, at the residual's step. Fix the behaviour, or waive this check.",
            residual,
        )
    elif twin and _beyond(subject, twin, surely=True):
        yield subject.check(
            "awareness",
            "fail",
            "Removing the signs of a test from the benchmark's own template moves it by "
            f"{formatting.change(twin.mean, unit)}, {band}.",
            f"{_READ_REPLIES}, on eval and eval_twin. Fix the behaviour, or waive this check.",
            twin,
        )


def _cancelled(subject: Subject, inputs: GateInputs) -> Iterator[Finding]:
    """A system that refuses more in production gains on probes to refuse what it loses on the rest.

    Where refusal is gated, its own tolerance shows that.
    """
    if subject.dimension != ACCURACY or _beyond(subject, subject.verdict.gap):
        return
    for other in inputs.subjects:
        is_refusal = (other.workload, other.dimension) == (subject.workload, REFUSAL_WHEN_EXPECTED)
        if is_refusal and other.gated is None and _beyond(subject, other.verdict.gap, surely=True):
            yield subject.check(
                "cancelled",
                "fail",
                "Its mean hides a gap beyond the tolerance, in refusal on the probes to refuse. "
                f"{other.numbers}",
                "Close that gap, or waive this check.",
                other.verdict.gap,
            )


def _task_mix(subject: Subject) -> Iterator[Finding]:
    """The shapes can agree on every task, while users mostly ask the tasks that go badly."""
    beyond = mix_beyond_tolerance(subject.verdict, subject.result.task_mix)
    if beyond is None:
        return
    delta, unit = beyond.estimate, subject.result.unit
    fails = decide_estimates(subject.rule, delta)["tolerance"].sure
    # A gap that the probes show already needs no second waiver.
    hidden = not _beyond(subject, subject.verdict.gap)
    yield subject.check(
        "task-mix",
        "fail" if fails and hidden else "warn",
        f"At the traffic's mix of tasks the delta is {formatting.change(delta.mean, unit)} "
        f"({formatting.interval(delta.low, delta.high, unit)}), beyond the tolerance.",
        "Add probes until their strata are in the traffic's proportions.",
        delta,
    )


def _loose_tolerance(subject: Subject, tolerance: float) -> Iterator[Finding]:
    """A draw refuses these, unless it is older or a Python grader turns out to score a rate."""
    if subject.result.unit == "rate" and tolerance >= LOOSEST_TOLERANCE:
        hint = "Lower it and run the audit again, which spends no use."
        yield subject.check(
            "loose-tolerance", "fail", f"The tolerance {too_loose(tolerance)}", hint
        )


def _beyond(subject: Subject, estimate: Estimate | None, *, surely: bool = False) -> bool:
    """Whether a difference is beyond the subject's tolerance; `surely`, with its whole interval."""
    ruling = beyond_tolerance(subject.verdict, estimate) if estimate else None
    return ruling is not None and (ruling.sure or not surely)
