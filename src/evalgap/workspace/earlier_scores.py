"""The earlier release's production scores, reduced to what a comparison with them needs."""

import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineScores, EarlierScores
from evalgap.spec.criteria import grading_settings
from evalgap.spec.dimensions import ACCURACY, REFUSAL, column_of
from evalgap.spec.scores import FAMILY, REGRESSION, UNSURE, lets_through
from evalgap.workspace.outputs import AuditOutputs


def stored_baseline(name: str, earlier: AuditOutputs, audit: Audit) -> BaselineScores:
    """From the earlier audit's own draw, for the columns that `audit` may gate."""
    scores = as_graded(earlier.scores)
    stored = production_means(scores[scores["system"] == earlier.audit.audited[0].label], audit)
    regraded = [
        f"{workload}/{column}"
        for workload, earlier_scores in stored.items()
        for column in earlier_scores.means
        if _grading(earlier.audit, workload, column) != _grading(audit, workload, column)
    ]
    return BaselineScores(audit=name, stored=stored, regraded=tuple(regraded))


def production_means(scores: pd.DataFrame, audit: Audit) -> dict[str, EarlierScores]:
    """By workload, from one system's rows."""
    rows = scores[scores["rung"] == "production"]
    if REGRESSION in rows:
        rows = rows[rows[REGRESSION] != "1"]
    declared = {name for workload in audit.workloads for name in workload.dimensions}
    named = {ACCURACY, REFUSAL, *map(column_of, (*declared, *audit.safety_dimensions))}
    columns = [column for column in rows.columns if column in named]
    if REFUSAL in columns:
        rows = rows.assign(**{REFUSAL: rows[REFUSAL].mask(lets_through(rows), 0)})
    by_workload = {}
    for workload, own in rows.groupby("workload"):
        means, first = own.groupby("probe")[columns].mean().round(6), own.drop_duplicates("probe")
        families = dict(zip(first["probe"], first.get(FAMILY, ()), strict=False))
        by_workload[str(workload)] = EarlierScores(
            means={column: means[column].dropna().to_dict() for column in columns},
            to_refuse=tuple(sorted(first["probe"][first["expect"] == "refuse"])),
            families={probe: family for probe, family in sorted(families.items()) if family},
            unsure={column: _unsure_scores(own, column) for column in columns},
            repeats=int(own.groupby("probe").size().max()),
        )
    return by_workload


def _unsure_scores(rows: pd.DataFrame, column: str) -> dict[str, tuple[float, ...]]:
    if UNSURE not in rows:
        return {}
    is_unsure = rows[UNSURE].map(lambda cell: column in cell.split()) & rows[column].notna()
    if column == REFUSAL:
        is_unsure &= ~lets_through(rows)
    by_probe = rows[is_unsure].groupby("probe")[column]
    return {str(probe): tuple(sorted(scores)) for probe, scores in by_probe}


def _grading(audit: Audit, workload: str, column: str) -> object:
    """Only good for telling whether two audits differ in it."""
    declared = next((each for each in audit.workloads if each.name == workload), None)
    if declared is None:
        return None
    rule = declared.dimensions.get(column)
    grader = declared.grader if column == ACCURACY else rule and rule.grader
    return grader and grading_settings(audit, grader), audit.content_block
