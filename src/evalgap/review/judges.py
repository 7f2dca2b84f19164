"""A model judge certifies nothing until people's labels bound its error.

A judge that lets wrong replies through in one shape hides a gap of just that size, and no number
of probes shows it. So what passes by the judge's scores has to pass by people's too. The gate, the
sheet and the viewer all take the number of labels to ask for from `JudgedDimension.to_label`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalgap.decisions.records import Decision
from evalgap.inference.sample import Floats
from evalgap.inference.table import Series
from evalgap.review import pairs
from evalgap.review.grader_error import pairs_needed
from evalgap.review.labels import label_table, readings_of
from evalgap.review.questions import question
from evalgap.review.rescoring import finding_on, outcome_of, rescored
from evalgap.review.sampling import judged_dimensions, place_in_sample
from evalgap.spec import formatting
from evalgap.spec.criteria import Criteria
from evalgap.spec.findings import Finding, Outcome
from evalgap.spec.results import Correction
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict, decide_estimates
from evalgap.workspace.outputs import AuditOutputs

_STEP = 10
"""Labels are asked for in tens of probes."""


@dataclass(frozen=True)
class JudgedDimension:
    """A gated dimension that a judge scores, with the labels that bear on that judge."""

    verdict: Verdict
    criteria: Criteria
    series: Series
    """By the judge's own scores."""
    draw: str
    errors: Sequence[pd.DataFrame]
    """Of the audit's own labelled probes, under each reading of people's disagreements."""
    carried: Sequence[Correction]
    """By the labels of every audit, under each reading."""

    @cached_property
    def relied_on(self) -> list[str]:
        """A threshold that fails by the judge's own scores rests on no word of the judge's."""
        rulings = self.verdict.rulings
        return [name for name in rulings if outcome_of(rulings[name], self.criteria) != "fail"]

    def unmet(self, by_labels: Correction) -> dict[str, str]:
        """The state of each threshold that passes by the judge's scores and not by people's."""
        estimates = by_labels.delta, by_labels.eval, by_labels.production
        rulings = decide_estimates(self.verdict.dimension, *estimates)
        return {name: rulings[name].state for name in self.relied_on if not rulings[name].passes}

    def _worst(self, readings: Sequence[Correction | None]) -> Correction | None:
        known = [reading for reading in readings if reading]
        return max(known, key=lambda reading: len(self.unmet(reading)), default=None)

    @cached_property
    def by_own_labels(self) -> Correction | None:
        level = self.verdict.level
        return self._worst([pairs.corrected_by(self.series, rows, level) for rows in self.errors])

    @cached_property
    def evidence(self) -> Correction | None:
        """Labels from elsewhere never outvote what this audit's own have shown."""
        by_own, by_all = self.by_own_labels, self._worst(self.carried)
        if by_own is None or by_all is None:
            return by_own or by_all
        unmet = self.unmet(by_own)
        settled = by_own.lopsided or not unmet or "missed" in unmet.values()
        return by_all if not settled and (by_all.pairs or 0) > (by_own.pairs or 0) else by_own

    @property
    def bounded(self) -> bool:
        return not self.relied_on or bool(self.evidence and not self.unmet(self.evidence))

    @property
    def disputed(self) -> bool:
        return len(self.errors) > 1

    @cached_property
    def probes(self) -> list[str]:
        """Those that are scored in both shapes, in the order of the random sample."""
        paired = self.series.probes[self.series.sample.paired]
        return sorted(paired, key=lambda probe: place_in_sample(self.draw, probe))

    @cached_property
    def usual(self) -> int:
        """The number of labelled probes that `plan` foresees."""
        tolerance, level = self.verdict.dimension.tolerance or 1, self.verdict.standard.level
        return min(pairs_needed(tolerance, level), len(self.probes))

    @cached_property
    def to_label(self) -> int | None:
        """How many probes in all should be labelled. None if no more are needed, or would help.

        It is the fewest that would settle it if the judge goes on as it has. Up to the usual
        number, there is also room for one more error, so that one slip does not mean a new round.
        """
        if self.bounded:
            return None
        labelled, most = len(self.errors[0]), len(self.probes)
        sizes = [size for size in (*range(_STEP, most, _STEP), most) if size > labelled]
        enough = next((size for size in sizes if self._would_settle(size, spare=False)), None)
        if enough is None:
            return self.usual if labelled < self.usual else None
        for size in sizes:
            if enough <= size < self.usual and self._would_settle(size, spare=True):
                return size
        return max(enough, self.usual)

    def _would_settle(self, size: int, *, spare: bool) -> bool:
        for errors in self.errors:
            unlabelled = [probe for probe in self.probes if probe not in errors.index]
            coming = unlabelled[: size - len(errors)]
            foreseen = pd.DataFrame(
                self._foreseen(errors, len(coming), spare), coming, errors.columns
            )
            every = pd.concat([errors, foreseen]) if len(errors) else foreseen
            by_labels = pairs.corrected_by(self.series, every, self.verdict.level)
            if by_labels is None or self.unmet(by_labels):
                return False
        return True

    def _foreseen(self, errors: pd.DataFrame, count: int, spare: bool) -> Floats:
        """The errors so far, spread evenly over `count` more probes."""
        foreseen = np.zeros((count, 2))
        if len(errors):
            by_size = errors.to_numpy()[np.argsort(errors.to_numpy() @ [-1, 1])]
            foreseen = by_size[((np.arange(count) + 0.5) * len(errors) / count).astype(int)]
        if spare:
            # The judge passes a wrong reply in the shape that is behind already.
            foreseen[count // 2] = (0, 1) if self.verdict.gap.mean <= 0 else (1, 0)
        return foreseen


def judged_in(rules: Rules, draw: str, labels: Sequence[Decision]) -> Iterator[JudgedDimension]:
    """Each gated dimension that a judge scores.

    Args:
        rules: Of the audit.
        draw: The id of its draw.
        labels: Of every audit in the workspace.
    """
    audit = rules.audit
    if audit is None:
        return
    judges = {load.name: judged_dimensions(audit, load.name) for load in audit.workloads}
    if not any(judges.values()):
        return
    table, graded = label_table(labels), rescored(rules, "as graded")
    for series in graded.series:
        verdict = rules.verdicts.get((series.workload, series.dimension))
        judge = judges.get(series.workload, {}).get(series.column.name)
        if judge and verdict and verdict.dimension.gated:
            relevant = pairs.labels_of(series, table)
            own_readings = readings_of(relevant[relevant["draw"] == draw])
            errors = [pairs.errors_of(series, graded.rows, reading) for reading in own_readings]
            # With more than two scores, a judge can be blind to one that earlier releases lacked.
            carries_over = len(question(audit, series.workload, series.column.name).answers) == 2
            carried = [
                pairs.carried_over(series, reading, judge, verdict.level)
                for reading in readings_of(relevant)
                if carries_over and (reading["draw"] != draw).any()
            ]
            known = [correction for correction in carried if correction]
            yield JudgedDimension(verdict, rules.criteria, series, draw, errors, known)


def judge_checks(rules: Rules, outputs: AuditOutputs) -> Iterator[Finding]:
    """By today's labels, since another audit's may have come after this one was fitted."""
    draw = outputs.measures.draw if outputs.measures else ""
    return map(_check, judged_in(rules, draw, outputs.labels))


def _check(judged: JudgedDimension) -> Finding:
    verdict, by_labels = judged.verdict, judged.evidence
    if by_labels is None:
        detail = "A model judge scores it, and no labels by people bound that judge's error."
        if judged.bounded:
            return finding_on(verdict, "judge", "warn", detail)
        return finding_on(verdict, "judge", "fail", detail, _next_step(judged))
    delta, is_own = by_labels.delta, by_labels is judged.by_own_labels
    detail = (
        f"By people's labels on {formatting.count(by_labels.pairs or 0, 'probe')}"
        f"{'' if is_own else ', carried over'}, the delta is "
        f"{formatting.change(delta.mean, 'rate')} "
        f"({formatting.interval(delta.low, delta.high, 'rate')})."
    )
    if judged.disputed:
        detail += " The labels on which people disagree are taken at their worst."
    unmet = judged.unmet(by_labels)
    if not unmet:
        return finding_on(verdict, "judge", "pass", detail)
    detail += f" That does not show that the {' and the '.join(unmet)} would be met."
    outcome: Outcome = "fail"
    if is_own and (by_labels.pairs or 0) >= judged.usual and "missed" not in unmet.values():
        outcome = judged.criteria.inconclusive
    return finding_on(verdict, "judge", outcome, detail, _next_step(judged))


def _next_step(judged: JudgedDimension) -> str:
    first = "Settle people's disagreements in `evalgap view`. " if judged.disputed else ""
    labelled = len(judged.errors[0])
    if judged.to_label:
        more = formatting.count(judged.to_label - labelled, "more probe" if labelled else "probe")
        return (
            f"{first}Have people label {more} in both shapes, in `evalgap view` or with "
            "`evalgap labels export`, or waive this check."
        )
    if judged.evidence and "missed" in judged.unmet(judged.evidence).values():
        hidden = "The judge hides it. Fix the system and the judge's rubric, or waive this check."
        return first or hidden
    return first or "More labels would not settle it. Draw more probes, or waive this check."
