"""What declared mitigations did, from this audit and the earlier one that each names.

"Closed the gap" rests on this audit alone: held-out probes, and a delta within tolerance. The
earlier delta was picked for being large, so a fall from it is never taken as the proof.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from evalgap.gate.mitigations import BEFORE_TRAINING
from evalgap.inference.differences import narrowed
from evalgap.mitigations.warnings import movement, repeated
from evalgap.results.comparison import Side, difference, grading_of, residual_difference, sides_of
from evalgap.review.findings import grader_checks
from evalgap.spec import formatting
from evalgap.spec.audit import KINDS, Audit, Mitigation, MitigationKind, audited_workload
from evalgap.spec.comparison import MitigationOutcome, MitigationVerdict
from evalgap.spec.criteria import Criteria
from evalgap.spec.measures import Measures
from evalgap.spec.results import DimensionResult, Results
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict, decide
from evalgap.workspace.outputs import AuditOutputs

Subject = tuple[str, str]
"""A workload and a dimension."""


@dataclass(frozen=True)
class Audited:
    """What a mitigation asks of an audit. It concerns the system that decides the release."""

    audit: Audit
    scores: pd.DataFrame
    results: Results
    measures: Measures | None

    @classmethod
    def of(cls, outputs: AuditOutputs) -> "Audited":
        return cls(outputs.audit, outputs.scores, outputs.results, outputs.measures)

    @cached_property
    def sides(self) -> dict[Subject, Side]:
        first = sides_of(self.scores, self.results, self.rules.parts)[self.results.system or ""]
        return {(side.series.workload, side.series.dimension): side for side in first}

    @property
    def sound(self) -> bool:
        canaries = self.measures.canaries.values() if self.measures else ()
        fits = self.results.diagnostics.values()
        return all(fit.ok for fit in fits) and not any(one.misses for one in canaries)

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.scores, self.results.settings.level, self.audit, self.measures)

    @cached_property
    def registered(self) -> Criteria:
        return Criteria.from_stored(self.measures.criteria if self.measures else {})

    def tolerances(self, side: Side) -> list[float]:
        """As it stands, and as it was registered at the draw."""
        series, rate = side.series, side.result.unit == "rate"
        registered = self.registered.tolerance(series.workload, series.dimension, rate=rate)
        return [one for one in (side.result.tolerance, registered) if one is not None]

    def held_out_draws(self, workload: str) -> tuple[str, ...]:
        return self.measures.provenance.held_out_draws.get(workload, ()) if self.measures else ()


def outcomes(
    current: AuditOutputs, before: Mapping[str, AuditOutputs]
) -> tuple[MitigationOutcome, ...]:
    """`before` holds, by name, each audit that the mitigations of `current` name."""
    now = Audited.of(current)
    earlier = {name: Audited.of(outputs) for name, outputs in before.items()}
    places: dict[tuple[str, Subject], list[int]] = {}
    for place, mitigation in enumerate(now.audit.mitigations, 1):
        for subject in _subjects(mitigation, earlier[mitigation.before], now):
            places.setdefault((mitigation.before, subject), []).append(place)
    found = []
    for (name, subject), own in places.items():
        listed = sorted(p for (_, other), some in places.items() if other == subject for p in some)
        history = [
            kind
            for audited in earlier.values()
            for past in audited.results.mitigations
            if (past.workload, past.dimension) == subject
            for kind in past.tried
        ]
        kinds = [*history, *(now.audit.mitigations[place - 1].kind for place in listed)]
        trained = any(now.audit.mitigations[place - 1].kind == "post_train" for place in own)
        found.append(_outcome(name, subject, own, earlier[name], now, kinds, trained))
    return tuple(found)


def _subjects(mitigation: Mitigation, then: Audited, now: Audited) -> list[Subject]:
    """What it names. Where it names less, the gaps; failing those, what was open, or accuracy."""
    workloads = mitigation.workloads or [
        one.name for one in now.audit.workloads if audited_workload(then.audit, one.name)
    ]
    if mitigation.kind == "rewrite":
        workloads = [
            name
            for name in workloads
            if then.audit.workload(name).benchmark != now.audit.workload(name).benchmark
        ]
    workloads = list(dict.fromkeys(workloads))
    if mitigation.workloads and mitigation.dimensions:
        return [(name, one) for name in workloads for one in dict.fromkeys(mitigation.dimensions)]
    groups = [[name] for name in workloads] if mitigation.workloads else [workloads]
    found = []
    for group in groups:
        results = {
            (workload, dimension): side.result
            for (workload, dimension), side in then.sides.items()
            if workload in group and dimension in (mitigation.dimensions or [dimension])
        }
        found += (
            [subject for subject, result in results.items() if _is_gap(result)]
            or [subject for subject, result in results.items() if result.advice]
            or [(name, one) for name in group for one in mitigation.dimensions or ["accuracy"]]
        )
    return found


def _outcome(
    name: str,
    subject: Subject,
    places: Sequence[int],
    then: Audited,
    now: Audited,
    kinds: Sequence[MitigationKind],
    trained: bool,
) -> MitigationOutcome:
    level = now.results.settings.level
    before, after = then.sides.get(subject), now.sides.get(subject)
    if before and after and before.subject != after.subject:
        after = None
    tolerances = [
        t for a, side in ((then, before), (now, after)) if side for t in a.tolerances(side)
    ]
    tolerance = min(tolerances, default=None)
    untouched, drawn = _held_out_counts(now.measures, subject[0])
    reasons = [
        *_unproved(untouched, drawn),
        *_unsettled(now.rules.verdicts[subject] if after else None, tolerance),
    ]
    reasons += _unsound(now, subject, max(one.registered.level or 0 for one in (then, now)))
    tries = _tries(then, now, subject[0])
    change, residual, shrank, cautions = None, None, False, list[str]()
    if before and after:
        change = difference(before, after, level)
        residual = residual_difference(before, after, level)
        shrank = narrowed(before.deltas, after.deltas, _selection_threshold(before.result), level)
        cautions += movement(change, before.result, shrank=shrank, closed=not reasons)
    elif not before:
        reasons.append(f"{name} did not measure it.")
    if grading_of(then.audit, *subject) != grading_of(now.audit, *subject):
        cautions.append("The grader changed between the audits, which alone can move the scores.")
    if not then.sound:
        cautions.append(
            f"{name} failed its fit's or its graders' checks, so its numbers are unsure."
        )
    claimed = any(now.audit.mitigations[place - 1].claims for place in places)
    if claimed and not reasons:
        cautions += repeated(tries, name)
    original, current = (one.audit.workload(subject[0]).benchmark for one in (then, now))
    cheaper = kinds[: kinds.index("post_train")] if trained else KINDS
    return MitigationOutcome(
        before_audit=name,
        workload=subject[0],
        dimension=subject[1],
        unit=next((side.result.unit for side in (before, after) if side), "rate"),
        mitigations=tuple(places),
        rewritten=(original, current) if original != current else None,
        before=before.reading if before else None,
        after=after.reading if after else None,
        change=change,
        residual_change=residual,
        narrowed=shrank,
        tolerance=tolerance,
        untouched=untouched,
        drawn=drawn,
        held_out_draws=tries,
        verdict=_verdict(claimed, reasons, before),
        reasons=tuple(reasons),
        cautions=tuple(cautions),
        tried=tuple(kind for kind in KINDS if kind in kinds),
        skipped=tuple(kind for kind in BEFORE_TRAINING if kind not in cheaper),
    )


def _verdict(claimed: bool, reasons: Sequence[str], before: Side | None) -> MitigationVerdict:
    if not claimed:
        return "unclaimed"
    if reasons:
        return "refused"
    return "closed" if before and _is_gap(before.result) else "no_gap"


def _is_gap(result: DimensionResult) -> bool:
    return result.advice is not None and result.direction != "inconclusive"


def _selection_threshold(result: DimensionResult) -> float:
    """The least observed size at which the earlier audit would have drawn attention."""
    margin = (result.delta.high - result.delta.low) / 2
    return max(margin if _is_gap(result) else 0, (result.tolerance or 0) - margin)


def _held_out_counts(measures: Measures | None, workload: str) -> tuple[int, int]:
    if measures is None or workload not in measures.workloads:
        return 0, 0
    proof = measures.held_out
    probes = proof.probes if proof and proof.draw == measures.draw else ()
    untouched = sum(probe.untouched for probe in probes if probe.workload == workload)
    return untouched, measures.workloads[workload].drawn


def _unproved(untouched: int, drawn: int) -> Iterator[str]:
    if not untouched:
        yield "The ledger does not show that the probes were held out and untouched."
    elif untouched < drawn:
        yield f"The ledger shows only {untouched:,} of {drawn:,} probes held out and untouched."


def _tries(then: Audited, now: Audited, workload: str) -> tuple[str, ...]:
    """All of them count if the earlier audit was itself drawn again after this one."""
    earlier, through = then.held_out_draws(workload), now.held_out_draws(workload)
    return (through[len(earlier) :] or through) if now.measures and now.measures.held_out else ()


def _unsettled(own: Verdict | None, tolerance: float | None) -> Iterator[str]:
    """`own` is the verdict by this audit's tolerance, and `tolerance` may be stricter."""
    if own is None:
        yield "This audit did not measure it."
        return
    verdict = decide(own.sample, replace(own.dimension, tolerance=tolerance), own.standard)
    gap, unit = verdict.gap, verdict.dimension.unit
    if tolerance is None:
        yield "No tolerance is set for it."
    elif verdict.only_unscored:
        yield "Unscored replies could put the delta outside the tolerance."
    elif not verdict.within_tolerance:
        whose = "" if tolerance == own.dimension.tolerance else "earlier, stricter "
        yield (
            f"The delta's interval, {formatting.interval(gap.low, gap.high, unit)}, is not within "
            f"the {whose}tolerance of ±{formatting.size(tolerance, unit)}."
        )


def _unsound(now: Audited, subject: Subject, registered_level: float) -> Iterator[str]:
    results = now.results
    if not now.sound:
        yield "This audit failed its fit's or its graders' checks."
    if now.measures and now.measures.model_changed(results.system or ""):
        yield "The model changed in mid-audit."
    if any(
        (check.workload, check.dimension) == subject and check.outcome == "fail"
        for check in grader_checks({}, results, now.rules)
    ):
        yield "The delta as corrected by people's labels is not within the tolerance."
    if (level := results.settings.level) < registered_level:
        yield (
            f"The intervals are {level * 100:g}% ones, narrower than the "
            f"{registered_level * 100:g}% that was registered."
        )
