"""Production against an earlier audit's. A system that got worse in both shapes has no gap."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalgap.gate.subjects import GateInputs, Subject
from evalgap.results.comparison import Side, difference, grading_of, sides_of
from evalgap.spec import formatting
from evalgap.spec.dimensions import is_amount
from evalgap.spec.errors import InputError
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Gate
from evalgap.workspace.outputs import AuditOutputs

_NAME = "baseline"


@dataclass(frozen=True)
class Baseline:
    name: str
    outputs: AuditOutputs
    gate: Gate


def baseline_checks(inputs: GateInputs, baseline: Baseline) -> Iterator[Finding]:
    then = baseline.outputs
    before = {s.subject: s for s in sides_of(then.scores, then.results)[then.results.system or ""]}
    sides = sides_of(inputs.scores, inputs.results)[inputs.results.system or ""]
    now = {(side.series.workload, side.series.dimension): side for side in sides}
    if sides and not any(side.subject in before for side in sides):
        raise InputError(
            f"{baseline.name} measures none of this audit's workloads, so it is no baseline.\n"
            "Name an audit that has a workload of the same name."
        )
    if unsound := baseline.gate.unsound:
        detail = f"The numbers of {baseline.name} cannot be relied on. {unsound[0].detail}"
        yield Finding.waivable(_NAME, detail, "Name another baseline, or waive this check.")
    for subject in inputs.gated:
        side = now.get((subject.workload, subject.dimension))
        if side is None or subject.tolerance is None:
            continue
        place = subject.workload, subject.dimension
        if side.subject not in before:
            yield Finding.notice(_NAME, f"{baseline.name} did not measure it.", *place)
            continue
        yield _against(
            inputs, subject, subject.tolerance, baseline.name, before[side.subject], side
        )
        if grading_of(then.audit, *place) != grading_of(inputs.audit, *place):
            detail = f"{baseline.name} graded it differently, which alone can move the score."
            yield Finding.notice("baseline-grading", detail, *place)
    for name in then.results.workloads:
        if name not in inputs.results.workloads:
            yield Finding.notice(
                _NAME, f"{baseline.name} audited it, and this audit does not.", name
            )


def _against(
    inputs: GateInputs, subject: Subject, tolerance: float, name: str, before: Side, now: Side
) -> Finding:
    change = difference(
        before, now, inputs.criteria.level or inputs.results.settings.level
    ).production
    unit, band = subject.result.unit, formatting.size(tolerance, subject.result.unit)
    better = subject.better or ("lower" if is_amount(subject.dimension) else None)
    # With no better side known, a move either way counts.
    worse = -1 if better == "higher" or (better is None and change.mean < 0) else 1
    numbers = (
        f"Production is {formatting.level(now.result.production.mean, unit)}, and was "
        f"{formatting.level(before.result.production.mean, unit)} in {name}: "
        f"{formatting.change(change.mean, unit)} "
        f"({formatting.interval(change.low, change.high, unit)})."
    )
    if round(worse * change.mean, 9) > tolerance:
        detail = f"{numbers} That is worse by more than the tolerance of {band}."
        if change.excludes_zero:
            hint = "Find what changed between the releases and fix it, or waive this check."
            return subject.check(_NAME, "fail", detail, hint)
        hint = "Chance could explain it. Audit on more probes, or waive this check."
        return subject.check(_NAME, inputs.criteria.inconclusive, detail, hint)
    if max(worse * change.low, worse * change.high) > tolerance:
        detail = f"{numbers} The probes are too few to rule out that it is worse by {band}."
        return subject.check(_NAME, "warn", detail)
    return subject.check(_NAME, "pass", f"{numbers} That is not worse by more than {band}.")
