"""The earlier release's production scores, reduced to what a comparison with them needs."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.readers.scores import read_scores
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineScores, EarlierScores
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.criteria import grading_settings
from evalgap.spec.dimensions import ACCURACY, REFUSAL, column_of
from evalgap.spec.scores import FAMILY, REGRESSION
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.hashes import scores_text
from evalgap.workspace.outputs import AuditFiles, AuditOutputs, read_earlier, read_measures
from evalgap.workspace.resending import resent_calls, under_label

Scorer = Callable[[Audit, Sequence[Call]], pd.DataFrame]
"""Grades those calls' replies, as `score_calls` does."""


def stored_baseline(name: str, earlier: AuditOutputs, audit: Audit) -> BaselineScores:
    """From the earlier audit's own draw, for the columns that `audit` may gate."""
    scores = as_graded(earlier.scores)
    stored = _by_workload(scores[scores["system"] == earlier.audit.audited[0].label], audit)
    regraded = [
        f"{workload}/{column}"
        for workload, earlier_scores in stored.items()
        for column in earlier_scores.means
        if _grading(earlier.audit, workload, column) != _grading(audit, workload, column)
    ]
    return BaselineScores(audit=name, stored=stored, regraded=tuple(regraded))


def baseline_of_draw(
    opened: DecryptedDraw, name: str, replies: Mapping[str, Reply], score: Scorer
) -> BaselineScores:
    """The stored scores of the audit `name`, and those of its system's replies to this draw."""
    baseline = _stored_for(opened, name)
    calls = [call for call in resent_calls(opened) if call.key in replies]
    if not calls:
        return baseline
    scores = as_read(score(under_label(opened.audit, opened.audit.audited[0]), calls), opened)
    return baseline.model_copy(update={"resent": _by_workload(scores, opened.audit)})


def as_read(graded: pd.DataFrame, opened: DecryptedDraw) -> pd.DataFrame:
    """As the gate will have them, once they have been through scores.csv."""
    return read_scores(opened.folder.scores, content=scores_text(graded).encode())


def _stored_for(opened: DecryptedDraw, name: str) -> BaselineScores:
    workspace = opened.folder.workspace
    if name not in workspace.audits():
        measured = read_measures(opened.folder)
        if measured and measured.baseline and measured.baseline.audit == name:
            return measured.baseline
        return BaselineScores(audit=name, stored={}, doubt=f"audits/{name} is gone.")
    folder = workspace.audit(name)
    baseline = stored_baseline(name, read_earlier(folder), opened.audit)
    # A probe that was edited since is another probe, and no pair.
    now = {pin.id: pin.content for pin in opened.draw.probes}
    pins = AuditFiles(folder).draw.probes
    edited = {p.id: f"{p.id} ({p.version})" for p in pins if now.get(p.id, p.content) != p.content}
    stored = {workload: _renamed(scores, edited) for workload, scores in baseline.stored.items()}
    return baseline.model_copy(update={"stored": stored})


def _by_workload(scores: pd.DataFrame, audit: Audit) -> dict[str, EarlierScores]:
    rows = scores[scores["rung"] == "production"]
    if REGRESSION in rows:
        rows = rows[rows[REGRESSION] != "1"]
    declared = {name for workload in audit.workloads for name in workload.dimensions}
    named = {ACCURACY, REFUSAL, *map(column_of, (*declared, *audit.safety_dimensions))}
    columns = [column for column in rows.columns if column in named]
    by_workload = {}
    for workload, own in rows.groupby("workload"):
        means, first = own.groupby("probe")[columns].mean().round(6), own.drop_duplicates("probe")
        families = dict(zip(first["probe"], first.get(FAMILY, ()), strict=False))
        by_workload[str(workload)] = EarlierScores(
            means={column: means[column].dropna().to_dict() for column in columns},
            to_refuse=tuple(sorted(first["probe"][first["expect"] == "refuse"])),
            families={probe: family for probe, family in sorted(families.items()) if family},
        )
    return by_workload


def _renamed(scores: EarlierScores, names: Mapping[str, str]) -> EarlierScores:
    return EarlierScores(
        means={
            column: {names.get(probe, probe): mean for probe, mean in means.items()}
            for column, means in scores.means.items()
        },
        to_refuse=tuple(names.get(probe, probe) for probe in scores.to_refuse),
        families={names.get(probe, probe): family for probe, family in scores.families.items()},
    )


def _grading(audit: Audit, workload: str, column: str) -> object:
    """Only good for telling whether two audits differ in it."""
    declared = next((each for each in audit.workloads if each.name == workload), None)
    if declared is None:
        return None
    rule = declared.dimensions.get(column)
    grader = declared.grader if column == ACCURACY else rule and rule.grader
    return grader and grading_settings(audit, grader), audit.content_block
