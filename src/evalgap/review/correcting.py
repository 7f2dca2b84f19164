"""Correcting one grade. Ids, the score and the author go into git; the reason is sealed."""

import math
from pathlib import Path
from typing import Self

import pandas as pd

from evalgap.files.records import read_record
from evalgap.grading.corrections import (
    CorrectedGrade,
    GradeKey,
    read_corrections,
    rows_of,
    write_corrections,
)
from evalgap.grading.grader_set import graders_of
from evalgap.readers.scores import read_scores
from evalgap.registry.store import Registry, Vault
from evalgap.spec.audit import Audit
from evalgap.spec.base import today
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.workspace.dvc import refresh
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import HASH_COLUMN, scores_hash
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.registration import as_drawn

LONGEST_REASON = 2000
_NO_REPLY = ("missing", "error", "blocked")


class Corrector:
    """Of the draw whose scores these are. The caller holds the audit's lock."""

    def __init__(
        self, folder: AuditFolder, audit: Audit, scores: pd.DataFrame, draw: str, vault: Vault
    ) -> None:
        self._folder, self._audit, self._scores = folder, audit, scores
        self._draw, self._vault = draw, vault

    @classmethod
    def of(cls, folder: AuditFolder) -> Self:
        audit = as_drawn(folder, load_audit(folder))
        scores = read_scores(folder.made_by(folder.scores, "grade"))
        if set(scores.get(HASH_COLUMN, [])) != {scores_hash(folder.name, audit)}:
            raise InputError(
                "scores.csv is older than a change to audit.yaml.\n"
                f"Run `evalgap run {folder.name}`."
            )
        draw = read_record(folder.made_by(folder.draw, "draw"), Draw)
        return cls(folder, audit, scores, draw.id, Registry.at(folder.workspace.root).unlock())

    def key(
        self, probe: str, rung: str, dimension: str, system: str | None, repeat: int
    ) -> GradeKey:
        """Of a reply that the audit has. The system is the first unless it is named."""
        named = {"probe": probe, "system": system or self._audit.audited[0].label, "rung": rung}
        rows = self._scores
        for column, value in (named | {"repeat": repeat}).items():
            known = rows[column]
            rows = rows[known == value]
            if rows.empty:
                listed = f"It has: {', '.join(map(str, known.unique()))}."
                raise InputError(
                    f'Audit "{self._folder.name}" has no reply with that {column}.\n'
                    + ("out/draw.json lists its probes." if column == "probe" else listed)
                )
        graded = graders_of(self._audit.workload(rows["workload"].iloc[0]))
        if dimension not in graded:
            raise InputError(f"No grader scores that dimension.\nName one of: {', '.join(graded)}.")
        return GradeKey.model_validate(named | {"repeat": repeat, "dimension": dimension})

    def correct(self, key: GradeKey, score: float, reason: Wording) -> None:
        """Replaces an earlier correction of the same grade."""
        self._validate(key, score)
        text = reason.reveal_plaintext().strip()
        if not 0 < len(text) <= LONGEST_REASON:
            raise InputError(
                f"A correction needs a reason of at most {LONGEST_REASON:,} characters.\n"
                "Say in a sentence why the grade is wrong."
            )
        by = self._vault.holder.name
        new = CorrectedGrade(**dict(key), draw=self._draw, score=score, by=by, on=today())
        self._vault.seal_file(self._reason(new), "reason", text.encode(errors="replace"))
        self._replace(key, [new])

    def undo(self, key: GradeKey) -> None:
        if not self._replace(key, []):
            raise InputError(
                f"The {key.dimension} of {key.probe} on {key.rung} is not corrected.\n"
                f"audits/{self._folder.name}/corrections.csv lists the grades that are."
            )

    def reason(self, correction: CorrectedGrade) -> Wording | None:
        path = self._reason(correction)
        return Wording(self._vault.open_file(path, "reason").decode()) if path.exists() else None

    def _reason(self, correction: CorrectedGrade) -> Path:
        return self._folder.path / "reasons" / f"{correction.id}.sealed"

    def _replace(self, key: GradeKey, new: list[CorrectedGrade]) -> int:
        """Returns how many corrections gave way."""
        existed, kept = (
            self._folder.corrections.exists(),
            read_corrections(self._folder.corrections),
        )
        wanted, *rows = rows_of(self._scores, [key, *kept])
        old = [
            each
            for each, labels in zip(kept, rows, strict=True)
            if (each.draw, each.dimension, labels) == (self._draw, key.dimension, wanted)
        ]
        write_corrections(self._folder.corrections, [*(c for c in kept if c not in old), *new])
        for path in set(map(self._reason, old)) - set(map(self._reason, new)):
            path.unlink(missing_ok=True)
        if existed != self._folder.corrections.exists():
            refresh(self._folder)  # The grade stage depends on the file while there is one.
        return len(old)

    def _validate(self, key: GradeKey, score: float) -> None:
        row = self._scores.loc[rows_of(self._scores, [key])[0][0]]
        if row["unscored"] in _NO_REPLY:
            raise InputError(
                f"{key.probe} has no reply on {key.rung} ({row['unscored']}).\n"
                "Only a reply that someone can read can be graded."
            )
        given = self._scores[key.dimension].dropna()
        if given.isin([0, 1]).all() and score not in (0, 1):
            raise InputError(f"Every {key.dimension} score is 0 or 1.\nGive one of those.")
        if not math.isfinite(score) or (given.between(0, 1).all() and not 0 <= score <= 1):
            raise InputError(f"That is no {key.dimension} score.\nGive one in the grader's range.")
