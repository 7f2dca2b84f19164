"""Each grader against the labels that people gave to the audit's random sample."""

import logging

import pandas as pd

from evalgap.decisions.records import peoples_agreement
from evalgap.review.grader_error import agreement
from evalgap.review.labels import label_table
from evalgap.review.pairs import beside_scores, corrected_by, errors_of, labels_of
from evalgap.review.rescoring import rescored
from evalgap.spec.ladder import RUNGS, Rung
from evalgap.spec.results import Agreement, GraderAudit
from evalgap.verdict.rules import Rules
from evalgap.workspace.outputs import AuditFiles

log = logging.getLogger(__name__)


def grader_audits(files: AuditFiles) -> tuple[GraderAudit, ...]:
    """By the labels of the audit's present draw."""
    labels = files.labels
    if not labels:
        if files.folder.labels.exists() or files.folder.label_saves.exists():
            log.warning("None of the audit's labels is of its present draw, so none is used.")
        return ()
    rules = Rules.of(files.scores, files.settings.level, files.audit, files.measures)
    return audit_graders(rules, label_table(labels))


def audit_graders(rules: Rules, labels: pd.DataFrame) -> tuple[GraderAudit, ...]:
    """`labels` is a `label_table`. A label on which people disagree is left out."""
    # Correcting the sample's own errors must not make the grader look better than it is.
    graded = rescored(rules, "as graded")
    if graded.table is None:
        return ()
    scores = graded.scores[graded.scores["system"] == graded.table.name]
    audits = []
    for series in graded.series:
        labelled = beside_scores(series, scores, labels)
        if not labelled.empty:
            errors = errors_of(series, scores, labels)
            correction = corrected_by(series, errors, graded.level(series.workload))
            of_series = labels_of(series, labels[labels["probe"].isin(series.probes)])
            audit = GraderAudit(
                workload=series.workload,
                dimension=series.dimension,
                rungs=_agreement_by_rung(labelled),
                correction=correction,
                flagged=bool(correction and correction.lopsided),
                people=peoples_agreement(of_series["opinions"]),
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
