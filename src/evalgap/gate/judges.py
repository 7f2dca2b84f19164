"""A model judge certifies nothing until people's labels bound its error.

A judge that lets wrong replies through in one shape hides a gap of just that size, and no number
of probes shows it. So what passes by the judge's scores has to pass by people's too.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from evalgap.gate.subjects import GateInputs, Subject
from evalgap.gate.thresholds import threshold_checks
from evalgap.grading.corrections import as_graded
from evalgap.review.grader_error import pairs_needed
from evalgap.review.pairs import beside_scores, carried_over, corrected
from evalgap.review.sampling import judged_dimensions
from evalgap.review.store import read_labels
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.criteria import Criteria
from evalgap.spec.gate import Check, Outcome
from evalgap.spec.results import Correction

_ROUNDING = 1e-9


def judge_checks(inputs: GateInputs, label_files: Iterable[Path]) -> Iterator[Check]:
    """Labels are read now, since another audit's may have come after this one was fitted."""
    judges = {one.name: judged_dimensions(inputs.audit, one.name) for one in inputs.audit.workloads}
    if not any(judges.values()):
        return
    labels, graded = (
        read_labels(label_files),
        replace(inputs, scores=as_graded(inputs.scores)),
    )
    of_draw = labels[labels["draw"] == (inputs.measures.draw if inputs.measures else "")]
    series = {(one.workload, one.dimension): one for one in graded.series}
    for subject in inputs.gated:
        one, level = series[subject.workload, subject.dimension], inputs.level(subject.workload)
        if judge := judges[one.workload].get(one.column.name):
            own = corrected(one, beside_scores(one, graded.rows, of_draw), level)
            pooled = carried_over(one, labels, judge, level)
            yield _check(subject, own, pooled, inputs.criteria, level)


def _check(
    subject: Subject,
    own: Correction | None,
    pooled: Correction | None,
    rules: Criteria,
    level: float,
) -> Check:
    """A threshold that fails by the judge's own scores rests on no word of the judge's."""
    failed = {one.name for one in threshold_checks(subject, rules, level) if one.outcome == "fail"}
    relied_on = [
        name
        for name in ("tolerance", "minimum", "maximum")
        if getattr(subject, name) is not None and name not in failed
    ]

    def missed(found: Correction, surely: bool = True) -> list[str]:
        return [name for name in relied_on if not _meets(subject, name, found, rules, surely)]

    found = own
    # Labels from elsewhere never outvote what this audit's own have shown.
    settled = own is not None and (own.lopsided or missed(own, False) or not missed(own))
    if pooled and not settled and (pooled.pairs or 0) > ((own and own.pairs) or 0):
        found = pooled
    probes = subject.result.probes
    needed = min(pairs_needed(subject.tolerance or 1, level), probes)
    ask = "Have people label {} in both shapes (`evalgap labels export`), or waive this check."
    if found is None:
        detail = "A model judge scores it, and no labels by people bound that judge's error."
        hint = ask.format(formatting.count(needed, "probe"))
        return subject.check("judge", "fail" if relied_on else "warn", detail, hint)
    delta, pairs = found.delta, found.pairs or 0
    detail = (
        f"By people's labels on {formatting.count(pairs, 'probe')}"
        f"{', carried over' if found is pooled else ''}, the delta is "
        f"{formatting.change(delta.mean, 'rate')} "
        f"({formatting.interval(delta.low, delta.high, 'rate')})."
    )
    if not (unmet := missed(found)):
        return subject.check("judge", "pass", detail)
    detail += f" That does not show that the {' and the '.join(unmet)} would be met."
    outcome: Outcome = "fail"
    if found is pooled or pairs < needed:
        hint = ask.format(f"{formatting.count(needed, 'probe')} of this audit")
    elif missed(found, surely=False):
        hint = "The judge hides it. Fix the system and the judge's rubric, or waive this check."
    else:
        outcome = rules.inconclusive
        more = f"{formatting.count(min(2 * pairs, probes), 'probe')} in all"
        hint = ask.format(more) if pairs < probes else "Draw more probes, or waive this check."
    return subject.check("judge", outcome, detail, hint)


def _meets(subject: Subject, name: str, found: Correction, rules: Criteria, surely: bool) -> bool:
    """`surely` asks it of the whole interval. A limit of 0% or 100% is asked of the estimate."""
    limit: float = getattr(subject, name)

    def ends(estimate: Estimate | None) -> tuple[float, float]:
        assert estimate is not None
        whole = surely and limit not in (0, 1)
        return (estimate.low, estimate.high) if whole else (estimate.mean, estimate.mean)

    if name == "tolerance":
        (low, high), ungated = ends(found.delta), rules.direction == "harmful" and subject.better
        sizes = [size for side, size in (("lower", -low), ("higher", high)) if side != ungated]
        return max(sizes) <= limit + _ROUNDING
    lows, highs = zip(ends(found.eval), ends(found.production), strict=True)
    return min(lows) >= limit - _ROUNDING if name == "minimum" else max(highs) <= limit + _ROUNDING
