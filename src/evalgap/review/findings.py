"""What canaries and people's labels say about the graders, and what the gate makes of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from evalgap.spec import formatting
from evalgap.spec.dimensions import Dimension
from evalgap.spec.findings import Finding
from evalgap.spec.graders import CanaryOutcome
from evalgap.spec.ladder import PAIR
from evalgap.spec.results import Correction, GraderAudit, Results
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import decide_estimates

LOW_AGREEMENT = 0.9


def grader_checks(
    canaries: Mapping[str, CanaryOutcome], results: Results, rules: Rules | None = None
) -> Iterator[Finding]:
    """Without `rules`, the tolerances are those that the results state."""
    yield from _canaries(canaries)
    for audit in results.grader_audits:
        if audit.correction:
            yield _labels(audit, audit.correction, _dimension_of(audit, results, rules))


def _dimension_of(audit: GraderAudit, results: Results, rules: Rules | None) -> Dimension:
    place = audit.workload, audit.dimension
    if rules and place in rules.verdicts:
        return rules.verdicts[place].dimension
    workload = results.workloads.get(audit.workload)
    result = workload.dimensions.get(audit.dimension) if workload else None
    return Dimension(*place, tolerance=result.tolerance if result else None)


def _canaries(outcomes: Mapping[str, CanaryOutcome]) -> Iterator[Finding]:
    missed = [
        f"{name} missed {len(o.misses)} of {o.tried}" for name, o in outcomes.items() if o.misses
    ]
    untried = [name for name, outcome in outcomes.items() if not outcome.tried]
    if missed:
        detail = f"Of the replies with a known grade, {', '.join(missed)}."
        hint = "Fix the grader or choose another, and run the audit again, which spends no use."
        yield Finding(code="canaries", outcome="fail", detail=detail, hint=hint)
    elif untried:
        detail = f"Nothing tests {', '.join(untried)}. Add `canaries` to audit.yaml."
        yield Finding(code="canaries", outcome="warn", detail=detail)
    elif outcomes:
        tried = sum(outcome.tried for outcome in outcomes.values())
        yield Finding(code="canaries", outcome="pass", detail=f"All {tried} got their known grade.")


def _labels(audit: GraderAudit, correction: Correction, dimension: Dimension) -> Finding:
    """Few labels make a wide interval, so width alone fails nothing: labelling must not cost."""
    limit = dimension.tolerance or 1.0
    ruling = decide_estimates(replace(dimension, tolerance=limit), correction.delta)["tolerance"]
    poor = any(audit.rungs[rung].agreement < LOW_AGREEMENT for rung in PAIR)
    doubtful = audit.flagged or poor or ruling.state == "missed"
    # A gap that the grader shows as well is the tolerance's to fail, and no error of the grader's.
    hidden = ruling.sure and abs(correction.observed) <= limit
    failed = hidden or (audit.flagged and not ruling.passes)
    return Finding(
        code="grader-against-people",
        workload=audit.workload,
        dimension=audit.dimension,
        outcome="fail" if failed else "warn" if doubtful else "pass",
        kind="result",
        detail=f"{sentence(audit)} {audit.people.sentence}" if audit.people else sentence(audit),
        hint="Fix the grader or correct its grades, or waive this check." if failed else "",
    )


def sentence(audit: GraderAudit) -> str:
    if audit.correction is None:
        return "The delta is not corrected: that needs probes with a label in both shapes."
    delta = audit.correction.delta
    on_eval, on_production = (
        formatting.level(audit.rungs[rung].agreement, "rate") for rung in PAIR
    )
    opening = "The grader errs differently on the two shapes. It" if audit.flagged else "The grader"
    return (
        f"{opening} matches people on {on_eval} of benchmark replies and {on_production} of "
        f"production-shaped ones; corrected, the delta is {formatting.change(delta.mean, 'rate')} "
        f"({formatting.interval(delta.low, delta.high, 'rate')})."
    )
