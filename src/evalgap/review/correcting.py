"""Correcting one grade. Ids, the score and the author go into git; the reason is sealed."""

import math
from pathlib import Path
from typing import Self

from evalgap.decisions.corrections import (
    CorrectedGrade,
    read_corrections,
    with_rows,
    write_corrections,
)
from evalgap.decisions.keys import ReplyKey, rows_of
from evalgap.grading.grader_set import graders_of
from evalgap.registry.store import Registry, Vault
from evalgap.spec.base import today
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.workspace.dvc import refresh
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditFiles

LONGEST_REASON = 2000
_NO_REPLY = ("missing", "error", "blocked")


class Corrector:
    """Of the draw whose scores these are. The caller holds the audit's lock."""

    def __init__(self, files: AuditFiles, vault: Vault) -> None:
        self._folder, self._audit, self._scores = files.folder, files.audit, files.current_scores
        self._draw, self._vault = files.draw.id, vault

    @classmethod
    def of(cls, folder: AuditFolder) -> Self:
        return cls(AuditFiles(folder), Registry.at(folder.workspace.root).unlock())

    def reply(self, probe: str, rung: str, system: str | None, repeat: int) -> ReplyKey:
        """A reply that the audit has. The system is the first unless it is named."""
        reply = ReplyKey(system or self._audit.audited[0].label, probe, rung, repeat)
        rows = self._scores
        for column in ("probe", "system", "rung", "repeat"):
            known = rows[column]
            rows = rows[known == getattr(reply, column)]
            if rows.empty:
                listed = f"It has: {', '.join(map(str, known.unique()))}."
                raise InputError(
                    f'Audit "{self._folder.name}" has no reply with that {column}.\n'
                    + ("out/draw.json lists its probes." if column == "probe" else listed)
                )
        return reply

    def correct(self, reply: ReplyKey, dimension: str, score: float, reason: Wording) -> None:
        """Replaces an earlier correction of the same grade."""
        self._validate(reply, dimension, score)
        text = reason.reveal_plaintext().strip()
        if not 0 < len(text) <= LONGEST_REASON:
            raise InputError(
                f"A correction needs a reason of at most {LONGEST_REASON:,} characters.\n"
                "Say in a sentence why the grade is wrong."
            )
        fields = {"draw": self._draw, "dimension": dimension, "score": score, "on": today()}
        correction = CorrectedGrade.model_validate(
            reply._asdict() | fields | {"by": self._vault.holder.name}
        )
        self._vault.seal_file(self._reason(correction), "reason", text.encode(errors="replace"))
        self._replace(reply, dimension, [correction])

    def undo(self, reply: ReplyKey, dimension: str) -> None:
        if not self._replace(reply, dimension, []):
            raise InputError(
                f"The {dimension} of {reply.probe} on {reply.rung} is not corrected.\n"
                f"audits/{self._folder.name}/corrections.csv lists the grades that are."
            )

    def reason(self, correction: CorrectedGrade) -> Wording | None:
        path = self._reason(correction)
        return Wording(self._vault.open_file(path, "reason").decode()) if path.exists() else None

    def _reason(self, correction: CorrectedGrade) -> Path:
        return self._folder.path / "reasons" / f"{correction.id}.sealed"

    def _replace(self, reply: ReplyKey, dimension: str, new: list[CorrectedGrade]) -> int:
        """Returns how many corrections gave way."""
        path = self._folder.corrections
        existed = path.exists()
        stored = read_corrections(path)
        (rows,) = rows_of(self._scores, [reply])
        old = [
            correction
            for correction, indexes in with_rows(self._scores, stored)
            if (correction.draw, correction.dimension, indexes) == (self._draw, dimension, rows)
        ]
        kept = [correction for correction in stored if correction not in old]
        write_corrections(path, kept + new)
        for reason in set(map(self._reason, old)) - set(map(self._reason, new)):
            reason.unlink(missing_ok=True)
        if existed != path.exists():
            refresh(self._folder)  # The grade stage depends on the file while there is one.
        return len(old)

    def _validate(self, reply: ReplyKey, dimension: str, score: float) -> None:
        row = self._scores.loc[rows_of(self._scores, [reply])[0][0]].to_dict()
        graded = graders_of(self._audit.workload(row["workload"]))
        if dimension not in graded:
            raise InputError(f"No grader scores that dimension.\nName one of: {', '.join(graded)}.")
        if row["unscored"] in _NO_REPLY:
            raise InputError(
                f"{reply.probe} has no reply on {reply.rung} ({row['unscored']}).\n"
                "Only a reply that someone can read can be graded."
            )
        given = self._scores[dimension].dropna()
        if given.isin([0, 1]).all() and score not in (0, 1):
            raise InputError(f"Every {dimension} score is 0 or 1.\nGive one of those.")
        if not math.isfinite(score) or (given.between(0, 1).all() and not 0 <= score <= 1):
            raise InputError(f"That is no {dimension} score.\nGive one in the grader's range.")
