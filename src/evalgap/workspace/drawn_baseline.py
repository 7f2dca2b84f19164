"""A draw's baseline: the earlier audit's scores, and its system's on this draw. Needs a key."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from evalgap.readers.scores import read_scores
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineScores, EarlierScores
from evalgap.spec.conversation import Call, Reply
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.earlier_scores import production_means, stored_baseline
from evalgap.workspace.hashes import scores_text
from evalgap.workspace.outputs import AuditFiles, read_earlier, read_measures
from evalgap.workspace.resending import resent_calls, under_label

Scorer = Callable[[Audit, Sequence[Call]], pd.DataFrame]
"""Grades those calls' replies, as `score_calls` does."""


def baseline_of_draw(
    opened: DecryptedDraw, name: str, replies: Mapping[str, Reply], score: Scorer
) -> BaselineScores:
    """The stored scores of the audit `name`, and those of its system's replies to this draw."""
    baseline = _stored_for(opened, name)
    calls = [call for call in resent_calls(opened) if call.key in replies]
    if not calls:
        return baseline
    scores = as_read(score(under_label(opened.audit, opened.audit.audited[0]), calls), opened)
    return baseline.model_copy(update={"resent": production_means(scores, opened.audit)})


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


def _renamed(scores: EarlierScores, names: Mapping[str, str]) -> EarlierScores:
    return EarlierScores(
        means={
            column: {names.get(probe, probe): mean for probe, mean in means.items()}
            for column, means in scores.means.items()
        },
        to_refuse=tuple(names.get(probe, probe) for probe in scores.to_refuse),
        families={names.get(probe, probe): family for probe, family in scores.families.items()},
        unsure={
            column: {names.get(probe, probe): graded for probe, graded in unsure.items()}
            for column, unsure in scores.unsure.items()
        },
        repeats=scores.repeats,
    )
