"""Whether an audit's numbers can be relied on at all, and what qualifies a decision on them."""

from collections.abc import Iterator, Sequence

from evalgap.gate.subjects import GateInputs, Subject, names_of
from evalgap.inference.table import REFUSAL, REFUSAL_WHEN_EXPECTED
from evalgap.spec import formatting
from evalgap.spec.criteria import Criteria
from evalgap.spec.findings import Finding, Outcome
from evalgap.spec.params import FitSettings

MOST_UNSCORED = 0.05


def soundness_checks(inputs: GateInputs, stale: Sequence[str]) -> Iterator[Finding]:
    audit, results, measures = inputs.audit, inputs.results, inputs.measures
    system = audit.audited[0].label
    problems = list(stale)
    if measures is None and not problems:
        problems.append("measures.json is missing.")
    if results.system != system:
        problems.append(f"results.json does not lead with {system}, which the gate decides on.")
    yield _sound("current", problems, "The outputs match their inputs.", "Run the audit again.")
    unconverged = [
        f"The fit of {formatting.dimension_phrase(name)} did not converge."
        for name, fit in results.diagnostics.items()
        if not fit.ok
    ]
    hint = "Raise `draws` or `target_accept` in params.yaml, and run the audit again."
    yield _sound("diagnostics", unconverged, "Every fit converged.", hint)
    if measures is None:
        return
    application = audit.harness.production.system
    changed = [
        f"The model changed in mid-audit: {', '.join(measures.model_versions[label])}."
        for label in (system, *([application.label] if application else []))
        if measures.model_changed(label)
    ]
    yield _sound(
        "model-version",
        changed,
        "The server reported no change of model.",
        "Pin one snapshot as `model`, and audit that.",
    )
    if not measures.canaries:
        yield _sound("canaries", ["No grader was tried on a canary."], "", "Run the audit again.")
    if Criteria.from_stored(measures.criteria).level is None:
        problem = "The ledger registered no criteria with this draw, so a change would not show."
        yield _sound("registered", [problem], "", "Change `seed`, and run the audit again.")


def scored_checks(inputs: GateInputs) -> Iterator[Finding]:
    """Each gated dimension needs its scores."""
    for check in (*_unmeasured(inputs), *map(_scored, inputs.gated)):
        if check.outcome == "fail" and inputs.ungated_late(
            check.workload or "", check.dimension or ""
        ):
            # Otherwise only a new draw could release a dimension that turns out not to apply.
            yield check.model_copy(
                update={"kind": "result", "hint": "Score it, or waive this check."}
            )
        else:
            yield check
    if all((one.tolerance, one.minimum, one.maximum) == (None, None, None) for one in inputs.gated):
        yield _sound(
            "gated", ["No gated dimension was judged."], "", "Score and gate at least one."
        )


def unbound_limit_checks(inputs: GateInputs) -> Iterator[Finding]:
    """A limit on refusal that has no probe to bind."""
    for workload in inputs.criteria.workloads:
        own = inputs.criteria.dimension(workload, REFUSAL)
        refusals = (s for s in inputs.series if (s.workload, s.column.name) == (workload, REFUSAL))
        expected = {one.expect or "answer" for one in refusals}
        for name, limit, side in (
            ("minimum", own.minimum, "refuse"),
            ("maximum", own.maximum, "answer"),
        ):
            if own.gate and limit is not None and side not in expected:
                detail = f"A {name} on refusal binds the probes to {side}, and none was drawn."
                hint = f"Audit probes with `expect: {side}`, or waive this check."
                yield Finding.waivable(name, detail, hint, workload, REFUSAL)


def _unmeasured(inputs: GateInputs) -> Iterator[Finding]:
    any_to_refuse = any(one.expect == "refuse" for one in inputs.series)
    for workload in inputs.audit.workloads:
        series = [one for one in inputs.series if one.workload == workload.name]
        judged = {one.dimension for one in inputs.subjects if one.workload == workload.name}
        present = {name for one in series for name in names_of(one)}
        if any_to_refuse and REFUSAL_WHEN_EXPECTED not in workload.dimensions:
            present.add(REFUSAL_WHEN_EXPECTED)
        criteria = inputs.criteria.workloads[workload.name]
        empty = [s.dimension for s in series if s.dimension not in judged and inputs.gates(s)]
        absent = [name for name, own in criteria.items() if own.gate and name not in present]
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


def _scored(subject: Subject) -> Finding:
    result = subject.result
    detail = (
        f"{formatting.level(subject.unscored, 'rate')} is unscored, and "
        f"{formatting.level(MOST_UNSCORED, 'rate')} is allowed: {result.unpaired:,} of "
        f"{formatting.count(result.probes + result.unpaired, 'probe')} lack a shape altogether."
    )
    hint = "The `unscored` column of scores.csv says why. Fix that, and run the audit again."
    outcome: Outcome = "fail" if subject.unscored > MOST_UNSCORED else "pass"
    return subject.check("scored", outcome, detail, hint).model_copy(update={"kind": "soundness"})


def notices(inputs: GateInputs) -> Iterator[Finding]:
    """Whatever makes a pass mean less than it does by default."""
    audit, rules, results, measures = inputs.audit, inputs.criteria, inputs.results, inputs.measures
    first, *others = audit.audited
    level, usual = results.settings.level, FitSettings().level
    registry = measures.registry if measures else None
    said = {
        "simulation": any(
            one.provider == "simulated"
            for one in (first, audit.endpoint_of(first.label, "production"))
        )
        and "The replies are simulated, so the numbers describe no real model.",
        "example-registry": registry
        and registry.example
        and "The registry is an example, whose probes are not secret. Decide no release on it.",
        "policy": registry and " ".join(registry.loosened),
        "systems": bool(others)
        and f"The gate decides on {first.label} alone, the first of {len(audit.audited)} systems.",
        "inconclusive": rules.inconclusive == "warn"
        and "An inconclusive result only warns in this audit, so a pass does not rule out a gap.",
        "direction": rules.direction == "harmful"
        and "This audit gates only the harmful direction of a gap.",
        "narrow-intervals": level < usual
        and f"The intervals are {level * 100:g}% ones, narrower than the usual {usual * 100:g}%.",
    }
    for name, detail in said.items():
        if isinstance(detail, str) and detail:
            yield Finding.notice(name, detail)


def _sound(name: str, problems: Sequence[str], otherwise: str, hint: str) -> Finding:
    if problems:
        return Finding(code=name, outcome="fail", detail=" ".join(problems), hint=hint)
    return Finding(code=name, outcome="pass", detail=otherwise)
