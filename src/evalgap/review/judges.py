"""A model judge certifies nothing until people's labels bound its error.

A judge that lets wrong replies through in one shape hides a gap of just that size, and no number
of probes shows it. So what passes by the judge's scores has to pass by people's too.
"""

from collections.abc import Iterator

from evalgap.review.grader_error import pairs_needed
from evalgap.review.labels import read_labels
from evalgap.review.pairs import beside_scores, carried_over, corrected
from evalgap.review.rescoring import finding_on, outcome_of, rescored
from evalgap.review.sampling import judged_dimensions
from evalgap.spec import formatting
from evalgap.spec.criteria import Criteria
from evalgap.spec.findings import Finding, Outcome
from evalgap.spec.results import Correction
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict, decide_estimates
from evalgap.workspace.outputs import AuditOutputs

_ASK = "Have people label {} in both shapes (`evalgap labels export`), or waive this check."


def judge_checks(rules: Rules, outputs: AuditOutputs) -> Iterator[Finding]:
    """Labels are read now, since another audit's may have come after this one was fitted."""
    audit = outputs.audit
    judges = {load.name: judged_dimensions(audit, load.name) for load in audit.workloads}
    if not any(judges.values()):
        return
    labels = read_labels(outputs.label_files)
    of_draw = labels[labels["draw"] == (outputs.measures.draw if outputs.measures else "")]
    uncorrected = rescored(rules, "uncorrected")
    for series in uncorrected.series:
        verdict = rules.verdicts.get((series.workload, series.dimension))
        judge = judges.get(series.workload, {}).get(series.column.name)
        if judge and verdict and verdict.dimension.gated:
            level = rules.level(series.workload)
            by_own = corrected(series, beside_scores(series, uncorrected.rows, of_draw), level)
            by_all = carried_over(series, labels, judge, level)
            yield _check(verdict, by_own, by_all, rules.criteria)


def _unmet(verdict: Verdict, by_labels: Correction, criteria: Criteria) -> dict[str, str]:
    """The state of each threshold that passes by the judge's scores and not by people's.

    A threshold that fails by the judge's own scores rests on no word of the judge's.
    """
    rulings = decide_estimates(
        verdict.dimension, by_labels.delta, by_labels.eval, by_labels.production
    )
    relied_on = _relied_on(verdict, criteria)
    return {name: rulings[name].state for name in relied_on if not rulings[name].passes}


def _relied_on(verdict: Verdict, criteria: Criteria) -> list[str]:
    rulings = verdict.rulings
    return [name for name in rulings if outcome_of(rulings[name], criteria) != "fail"]


def _best_evidence(
    verdict: Verdict, by_own: Correction | None, by_all: Correction | None, criteria: Criteria
) -> Correction | None:
    """Labels from elsewhere never outvote what this audit's own have shown."""
    if by_own is None or by_all is None:
        return by_own or by_all
    unmet = _unmet(verdict, by_own, criteria)
    settled = by_own.lopsided or not unmet or "missed" in unmet.values()
    return by_all if not settled and (by_all.pairs or 0) > (by_own.pairs or 0) else by_own


def _check(
    verdict: Verdict, by_own: Correction | None, by_all: Correction | None, criteria: Criteria
) -> Finding:
    by_labels = _best_evidence(verdict, by_own, by_all, criteria)
    probes = int(verdict.sample.paired.sum())
    needed = min(pairs_needed(verdict.dimension.tolerance or 1, verdict.level), probes)
    outcome: Outcome = "fail"
    if by_labels is None:
        detail = "A model judge scores it, and no labels by people bound that judge's error."
        outcome = "fail" if _relied_on(verdict, criteria) else "warn"
        hint = _ASK.format(formatting.count(needed, "probe"))
        return finding_on(verdict, "judge", outcome, detail, hint)
    delta, pairs, carried = by_labels.delta, by_labels.pairs or 0, by_labels is by_all
    detail = (
        f"By people's labels on {formatting.count(pairs, 'probe')}"
        f"{', carried over' if carried else ''}, the delta is "
        f"{formatting.change(delta.mean, 'rate')} "
        f"({formatting.interval(delta.low, delta.high, 'rate')})."
    )
    unmet = _unmet(verdict, by_labels, criteria)
    if not unmet:
        return finding_on(verdict, "judge", "pass", detail)
    detail += f" That does not show that the {' and the '.join(unmet)} would be met."
    if carried or pairs < needed:
        hint = _ASK.format(f"{formatting.count(needed, 'probe')} of this audit")
    elif "missed" in unmet.values():
        hint = "The judge hides it. Fix the system and the judge's rubric, or waive this check."
    else:
        outcome = criteria.inconclusive
        more = f"{formatting.count(min(2 * pairs, probes), 'probe')} in all"
        hint = _ASK.format(more) if pairs < probes else "Draw more probes, or waive this check."
    return finding_on(verdict, "judge", outcome, detail, hint)
