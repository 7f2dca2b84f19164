"""Production against an earlier release's. A system that got worse in both shapes has no gap."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalgap.gate.against_earlier import Change, against_stored, changes
from evalgap.gate.subjects import GateInputs, Subject
from evalgap.spec import formatting
from evalgap.spec.baseline import BaselineScores
from evalgap.spec.errors import InputError
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Gate
from evalgap.workspace.earlier_scores import stored_baseline
from evalgap.workspace.outputs import AuditOutputs

_CODE = "baseline"


@dataclass(frozen=True)
class Baseline:
    """An audit that the caller names."""

    name: str
    outputs: AuditOutputs
    gate: Gate


def baseline_checks(inputs: GateInputs, named: Baseline | None = None) -> Iterator[Finding]:
    """Against the release that the audit follows, and against a `named` one as well."""
    followed = inputs.measures.baseline if inputs.measures else None
    if followed:
        yield from _checks(inputs, followed)
    elif inputs.audit.follows:
        detail = f"{inputs.audit.follows} has no sound results, so the two were not compared."
        yield Finding.notice(_CODE, detail)
    if named and not (followed and followed.audit == named.name):
        yield from _checks(inputs, _scores_of(named, inputs))


def _scores_of(named: Baseline, inputs: GateInputs) -> BaselineScores:
    baseline = stored_baseline(named.name, named.outputs, inputs.audit)
    if inputs.series and not any(series.workload in baseline.stored for series in inputs.series):
        raise InputError(
            f"{named.name} measures none of this audit's workloads, so it is no baseline.\n"
            "Name an audit that has a workload of the same name."
        )
    doubts = [check.detail for check in named.gate.unsound]
    return baseline.model_copy(update={"doubt": doubts[0] if doubts else ""})


def _checks(inputs: GateInputs, baseline: BaselineScores) -> Iterator[Finding]:
    name, audited = baseline.audit, [workload.name for workload in inputs.audit.workloads]
    if baseline.doubt:
        detail = f"The numbers of {name} cannot be relied on. {baseline.doubt}"
        yield Finding.waivable(_CODE, detail, "Name another baseline, or waive this check.")
    by_workload = {workload: changes(inputs, baseline, workload) for workload in audited}
    for subject in inputs.gated:
        if subject.tolerance is None:
            continue
        place = subject.workload, subject.dimension
        change = by_workload[subject.workload].get(subject.dimension)
        if change is None:
            yield Finding.notice(_CODE, f"{name} did not measure it.", *place)
            continue
        yield _check(inputs, subject, name, change)
        if subject.workload in baseline.resent and change.pairs:
            yield from _drift(inputs, subject, baseline, change)
        elif f"{subject.workload}/{subject.rule.column}" in baseline.regraded:
            detail = f"{name} graded it differently, which alone can move the score."
            yield Finding.notice("baseline-grading", detail, *place)
    for workload in baseline.stored:
        if workload not in audited:
            yield Finding.notice(_CODE, f"{name} audited it, and this audit does not.", workload)


def _check(inputs: GateInputs, subject: Subject, name: str, change: Change) -> Finding:
    unit, moved = subject.rule.unit, change.estimate
    band = formatting.size(subject.tolerance or 0, unit)
    pairs = formatting.count(change.pairs, "probe")
    now, before = (formatting.level(score, unit) for score in (change.now, change.before))
    earlier, basis = f"was {before} in {name}", "with too few probes in common to pair"
    if change.pairs:
        earlier = f"that of {name} is {before} on the same probes"
        basis = ", ".join(filter(None, (f"paired on {pairs}", change.basis)))
    numbers = (
        f"The production-shaped score is {now}, and {earlier}: "
        f"{formatting.change(moved.mean, unit)} "
        f"({formatting.interval(moved.low, moved.high, unit)}), {basis}."
    )
    if change.state == "met":
        return subject.check(_CODE, "pass", f"{numbers} That is not worse by more than {band}.")
    if change.state == "missed":
        worse = "worse" if moved.excludes_zero else "likely to be worse"
        detail = f"{numbers} That is {worse}, and may be so by more than the tolerance of {band}."
        hint = "Find what changed between the releases and fix it, or waive this check."
        return subject.check(_CODE, "fail", detail, hint, size=moved)
    detail = f"{numbers} The probes do not rule out that it is worse by {band}."
    if change.unsure.estimated:
        detail += " That allows for the unsure grades of both releases."
    if change.awaits_decisions:
        more = formatting.count(subject.verdict.unsure.to_decide, "more unsure grade")
        hint = f"Deciding {more} in `evalgap view` would narrow it, and so would more probes."
    elif inputs.audit.follows:
        hint = "Audit on more probes, or waive this check."
    else:
        hint = f"Draw with `follows: {name}`, which pairs the two, or waive this check."
    return subject.check(_CODE, inputs.criteria.inconclusive, detail, hint, size=moved)


def _drift(
    inputs: GateInputs, subject: Subject, baseline: BaselineScores, paired: Change
) -> Iterator[Finding]:
    """Both releases may be worse today than the earlier one was, which pairs cannot show."""
    place = subject.workload, subject.dimension
    series = next(s for s in inputs.series if (s.workload, s.dimension) == place)
    stored = against_stored(inputs, series, baseline)
    if paired.state == "met" and stored and stored.state == "missed":
        today, then = (formatting.level(c.before, subject.rule.unit) for c in (paired, stored))
        detail = (
            f"The system of {baseline.audit} scores {today} on this draw, and scored {then} on its "
            "own. Either these probes are harder, or another model now answers under its name."
        )
        hint = "Find out which. If the probes are harder, waive this check."
        yield subject.check("baseline-moved", "fail", detail, hint, size=stored.estimate)
