"""What canaries and people's labels say about the graders, and what the gate makes of it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from evalgap.files.records import read_record
from evalgap.grading.corrections import as_graded
from evalgap.review import store
from evalgap.review.grader_error import agreement
from evalgap.review.pairs import beside_scores, corrected
from evalgap.spec import formatting
from evalgap.spec.audit import Audit
from evalgap.spec.dimensions import Dimension
from evalgap.spec.draw import Draw
from evalgap.spec.findings import Finding
from evalgap.spec.graders import CanaryOutcome
from evalgap.spec.ladder import PAIR, RUNGS
from evalgap.spec.measures import Measures
from evalgap.spec.results import Correction, GraderAudit, Results
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import decide_estimates
from evalgap.workspace.folders import AuditFolder

log = logging.getLogger(__name__)

LOW_AGREEMENT = 0.9


def audit_graders(rules: Rules, labels: pd.DataFrame) -> tuple[GraderAudit, ...]:
    """`labels` has a row for each reply and dimension, with its `label`."""
    if labels.empty:
        return ()
    # Correcting the sample's own errors must not make the grader look better than it is.
    graded = replace(rules, scores=as_graded(rules.scores))
    own = graded.scores[graded.scores["system"] == (graded.table.name if graded.table else None)]
    found = []
    for series in graded.series:
        both = beside_scores(series, own, labels)
        if series.column.binary and not both.empty:
            correction = corrected(series, both, graded.level(series.workload))
            rungs = {rung: both[both["rung"] == rung] for rung in RUNGS}
            agreed = {
                rung: agreement(rows["score"].to_numpy(float), rows["label"].to_numpy(float))
                for rung, rows in rungs.items()
                if not rows.empty
            }
            found.append(
                GraderAudit(
                    workload=series.workload,
                    dimension=series.dimension,
                    rungs=agreed,
                    correction=correction,
                    flagged=bool(correction and correction.lopsided),
                )
            )
    return tuple(sorted(found, key=lambda each: each.workload))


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
        detail=sentence(audit),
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
        f"production ones; corrected, the delta is {formatting.change(delta.mean, 'rate')} "
        f"({formatting.interval(delta.low, delta.high, 'rate')})."
    )


def grader_audits(
    folder: AuditFolder,
    audit: Audit,
    scores: pd.DataFrame,
    level: float,
    measures: Measures | None = None,
) -> tuple[GraderAudit, ...]:
    kept = store.read_labels([folder.labels])
    if kept.empty:
        return ()
    own = kept[kept["draw"] == read_record(folder.made_by(folder.draw, "draw"), Draw).id]
    if own.empty:
        log.warning("labels.csv has no label for the present draw, so it is not used.")
    return audit_graders(Rules.of(scores, level, audit, measures), own)
