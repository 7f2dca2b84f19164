"""Each grader against the labels that people gave to the audit's random sample."""

import logging

import pandas as pd

from evalgap.review.grader_error import agreement
from evalgap.review.labels import read_labels
from evalgap.review.pairs import beside_scores, corrected
from evalgap.review.rescoring import rescored
from evalgap.spec.ladder import RUNGS, Rung
from evalgap.spec.results import Agreement, GraderAudit
from evalgap.verdict.rules import Rules
from evalgap.workspace.outputs import AuditFiles

log = logging.getLogger(__name__)


def grader_audits(files: AuditFiles) -> tuple[GraderAudit, ...]:
    """By the labels of the audit's present draw."""
    labels = read_labels([files.folder.labels])
    if labels.empty:
        return ()
    of_draw = labels[labels["draw"] == files.draw.id]
    if of_draw.empty:
        log.warning("labels.csv has no label for the present draw, so it is not used.")
        return ()
    rules = Rules.of(files.scores, files.settings.level, files.audit, files.measures)
    return audit_graders(rules, of_draw)


def audit_graders(rules: Rules, labels: pd.DataFrame) -> tuple[GraderAudit, ...]:
    """`labels` has a row for each reply and dimension, with its `label`."""
    # Correcting the sample's own errors must not make the grader look better than it is.
    graded = rescored(rules, "uncorrected")
    if graded.table is None:
        return ()
    scores = graded.scores[graded.scores["system"] == graded.table.name]
    audits = []
    for series in graded.series:
        labelled = beside_scores(series, scores, labels)
        if series.column.binary and not labelled.empty:
            correction = corrected(series, labelled, graded.level(series.workload))
            audit = GraderAudit(
                workload=series.workload,
                dimension=series.dimension,
                rungs=_agreement_by_rung(labelled),
                correction=correction,
                flagged=bool(correction and correction.lopsided),
            )
            audits.append(audit)
    return tuple(sorted(audits, key=lambda audit: audit.workload))


def _agreement_by_rung(labelled: pd.DataFrame) -> dict[Rung, Agreement]:
    by_rung = {}
    for rung in RUNGS:
        rows = labelled[labelled["rung"] == rung]
        if not rows.empty:
            by_rung[rung] = agreement(rows["score"].to_numpy(float), rows["label"].to_numpy(float))
    return by_rung
