"""Whether an audit's numbers can be relied on at all, and what qualifies a decision on them."""

from collections.abc import Iterator, Sequence

from evalgap.gate.subjects import GateInputs
from evalgap.spec import formatting
from evalgap.spec.criteria import Criteria
from evalgap.spec.dimensions import REFUSAL, REFUSAL_WHEN_EXPECTED
from evalgap.spec.findings import Finding
from evalgap.spec.measures import Measures
from evalgap.spec.params import FitSettings
from evalgap.spec.results import SystemResults
from evalgap.verdict.rules import names_of
from evalgap.verdict.thresholds import Verdict
from evalgap.verdict.unscored import unscored_share

MOST_UNSCORED = 0.05


def soundness_checks(inputs: GateInputs, stale: Sequence[str]) -> Iterator[Finding]:
    audit, results, measures = inputs.audit, inputs.results, inputs.measures
    system = audit.audited[0].label
    problems = list(stale)
    if measures is None and not problems:
        problems.append("measures.json is missing.")
    if results.system != system:
        problems.append(f"results.json does not lead with {system}, which the gate decides on.")
    if not problems and _has_outdated_direction(inputs):
        problems.append("results.json was written under another `gate.direction`.")
    yield _sound("current", problems, "The outputs match their inputs.", "Run the audit again.")
    yield _diagnostics(results)
    if measures is None:
        return
    application = audit.harness.production.system
    yield _model_version(measures, [system, application.label] if application else [system])
    if not measures.canaries:
        yield _sound("canaries", ["No grader was tried on a canary."], "", "Run the audit again.")
    if Criteria.from_stored(measures.criteria).level is None:
        problem = "The ledger registered no criteria with this draw, so a change would not show."
        yield _sound("registered", [problem], "", "Change `seed`, and run the audit again.")


def _has_outdated_direction(inputs: GateInputs) -> bool:
    """The gate's rules are in no hash, and this is the one that can change a verdict's words."""
    if not inputs.registered.one_sided:
        return False
    return any(
        subject.verdict.within_tolerance != (subject.result.direction == "within_tolerance")
        for subject in inputs.subjects
        if subject.tolerance == subject.result.tolerance
    )


def other_system_checks(inputs: GateInputs, system: str) -> Iterator[Finding]:
    """Whether the numbers of a system that the gate does not decide on can be relied on."""
    yield _diagnostics(inputs.results.other_systems[system])
    if inputs.measures:
        yield _model_version(inputs.measures, [system])
    for verdict in inputs.for_system(system).verdicts.values():
        if verdict.dimension.tolerance is not None:
            yield _scored(verdict)


def _diagnostics(results: SystemResults) -> Finding:
    unconverged = [
        f"The fit of {formatting.dimension_phrase(name)} did not converge."
        for name, fit in results.diagnostics.items()
        if not fit.ok
    ]
    hint = "Raise `draws` or `target_accept` in params.yaml, and run the audit again."
    return _sound("diagnostics", unconverged, "Every fit converged.", hint)


def _model_version(measures: Measures, systems: Sequence[str]) -> Finding:
    changed = [
        f"The model changed in mid-audit: {', '.join(measures.model_versions[label])}."
        for label in systems
        if measures.model_changed(label)
    ]
    hint = "Pin one snapshot as `model`, and audit that."
    return _sound("model-version", changed, "The server reported no change of model.", hint)


def scored_checks(inputs: GateInputs) -> Iterator[Finding]:
    """Each gated dimension needs its scores."""
    verdicts = [subject.verdict for subject in inputs.gated]
    for check in (*_unmeasured(inputs), *map(_scored, verdicts)):
        ungated_late = inputs.ungated_late(check.workload or "", check.dimension or "")
        if check.outcome == "fail" and ungated_late:
            # Otherwise only a new draw could release a dimension that turns out not to apply.
            hint = "Score it, or waive this check."
            yield check.model_copy(update={"kind": "result", "hint": hint})
        else:
            yield check
    if not any(verdict.rulings for verdict in verdicts):
        problem = "No gated dimension was judged."
        yield _sound("gated", [problem], "", "Score and gate at least one.")


def unbound_limit_checks(inputs: GateInputs) -> Iterator[Finding]:
    """A limit on refusal that has no probe to bind."""
    for workload in inputs.criteria.workloads:
        refusal = inputs.criteria.dimension(workload, REFUSAL)
        drawn = {
            series.expect or "answer"
            for series in inputs.series
            if (series.workload, series.column.name) == (workload, REFUSAL)
        }
        for code, limit, side in (
            ("minimum", refusal.minimum, "refuse"),
            ("maximum", refusal.maximum, "answer"),
        ):
            if refusal.gate and limit is not None and side not in drawn:
                detail = f"A {code} on refusal binds the probes to {side}, and none was drawn."
                hint = f"Audit probes with `expect: {side}`, or waive this check."
                yield Finding.waivable(code, detail, hint, workload, REFUSAL)


def _unmeasured(inputs: GateInputs) -> Iterator[Finding]:
    any_to_refuse = any(series.expect == "refuse" for series in inputs.series)
    judged = {(subject.workload, subject.dimension) for subject in inputs.subjects}
    for workload in inputs.audit.workloads:
        its_series = [series for series in inputs.series if series.workload == workload.name]
        present = {name for series in its_series for name in names_of(series)}
        if any_to_refuse and REFUSAL_WHEN_EXPECTED not in workload.dimensions:
            present.add(REFUSAL_WHEN_EXPECTED)
        empty = [
            series.dimension
            for series in its_series
            if inputs.gates(series) and (workload.name, series.dimension) not in judged
        ]
        criteria = inputs.criteria.workloads[workload.name]
        absent = [name for name, rule in criteria.items() if rule.gate and name not in present]
        for name in (*empty, *absent):
            yield Finding(
                code="scored",
                workload=workload.name,
                dimension=name,
                outcome="fail",
                detail="It is gated, and no probe is scored on it in both shapes.",
                hint="See that this workload has a grader and probes for it, and that the replies "
                "are scored. If it does not apply here, give it `gate: false` and waive this "
                "check.",
            )


def _scored(verdict: Verdict) -> Finding:
    share, paired = unscored_share(verdict.sample), verdict.sample.paired
    too_many = share > MOST_UNSCORED
    hint = "The `unscored` column of scores.csv says why. Fix that, and run the audit again."
    return Finding(
        code="scored",
        workload=verdict.dimension.workload,
        dimension=verdict.dimension.name,
        outcome="fail" if too_many else "pass",
        detail=f"{formatting.level(share, 'rate')} is unscored, and "
        f"{formatting.level(MOST_UNSCORED, 'rate')} is allowed: {(~paired).sum():,} of "
        f"{formatting.count(len(paired), 'probe')} lack a shape altogether.",
        hint=hint if too_many else "",
    )


def notices(inputs: GateInputs) -> Iterator[Finding]:
    """Whatever makes a pass mean less than it does by default."""
    audit, criteria = inputs.audit, inputs.criteria
    first, *others = audit.audited
    if "simulated" in (first.provider, audit.endpoint_of(first.label, "production").provider):
        detail = "The replies are simulated, so the numbers describe no real model."
        yield Finding.notice("simulation", detail)
    registry = inputs.measures.registry if inputs.measures else None
    if registry and registry.example:
        detail = "The registry is an example, whose probes are not secret. Decide no release on it."
        yield Finding.notice("example-registry", detail)
    if registry and registry.loosened:
        yield Finding.notice("policy", " ".join(registry.loosened))
    if others:
        detail = f"The gate decides on {first.label} alone, the first of {len(others) + 1} systems."
        yield Finding.notice("systems", detail)
    if criteria.inconclusive == "warn":
        yield Finding.notice(
            "inconclusive",
            "An inconclusive result only warns in this audit, so a pass does not rule out a gap.",
        )
    if criteria.direction == "harmful":
        yield Finding.notice("direction", "This audit gates only the harmful direction of a gap.")
    level, usual = inputs.results.settings.level, FitSettings().level
    if level < usual:
        yield Finding.notice(
            "narrow-intervals",
            f"The intervals are {level * 100:g}% ones, narrower than the usual {usual * 100:g}%.",
        )


def _sound(code: str, problems: Sequence[str], otherwise: str, hint: str) -> Finding:
    if problems:
        return Finding(code=code, outcome="fail", detail=" ".join(problems), hint=hint)
    return Finding(code=code, outcome="pass", detail=otherwise)
