"""The audit that is being viewed. It follows its files, so a run elsewhere shows on reload."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evalgap.files.records import read_record
from evalgap.gate.decision import gate_on
from evalgap.grading.corrections import CorrectedGrade, read_corrections, with_corrections
from evalgap.readers.scores import read_scores
from evalgap.registry.store import Vault
from evalgap.review.correcting import Corrector
from evalgap.spec.base import today
from evalgap.spec.draw import Draw
from evalgap.spec.errors import EvalgapError, InputError
from evalgap.spec.gate import Gate
from evalgap.viewer.flips import ProbeTable
from evalgap.viewer.transcripts import Transcripts
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import HASH_COLUMN, scores_hash
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import read_outputs
from evalgap.workspace.registration import as_drawn


@dataclass(frozen=True)
class Scores:
    """With every correction so far, also those that no run has applied."""

    rows: pd.DataFrame
    corrections: list[CorrectedGrade]

    @cached_property
    def systems(self) -> dict[str, ProbeTable]:
        return {str(name): ProbeTable(own) for name, own in self.rows.groupby("system", sort=False)}


class ViewedAudit:
    def __init__(self, folder: AuditFolder, vault: Vault | None) -> None:
        self.folder, self._vault = folder, vault
        self._read_at = self._outputs_now()
        self._verdict_at = self._judgements_now()
        self._gate: Gate | None = None
        self.outputs = read_outputs(folder) if folder.results.exists() else None
        if self.outputs:
            self.audit, self._stored = self.outputs.audit, self.outputs.scores
        else:
            self.audit = as_drawn(folder, load_audit(folder))
            self._stored = read_scores(folder.made_by(folder.scores, "grade"))
        self.draw = read_record(folder.made_by(folder.draw, "draw"), Draw).id
        self._scores: tuple[object, Scores] | None = None
        self.transcripts: Transcripts | None = None
        self.locked = "You hold no key, so you see ids and numbers."
        """Why there are no transcripts."""

    def open(self, purpose: str, only: list[str] | None = None) -> Transcripts:
        if set(self._stored.get(HASH_COLUMN, [])) != {scores_hash(self.folder.name, self.audit)}:
            raise InputError(
                "scores.csv is older than a change to audit.yaml.\n"
                f"Run `evalgap run {self.folder.name}`."
            )
        opened = decrypt_draw(self.folder, vault=self._vault)
        self.transcripts, self.locked = Transcripts(opened, purpose, only), ""
        return self.transcripts

    @classmethod
    def as_far_as_allowed(cls, folder: AuditFolder, vault: Vault | None) -> "ViewedAudit":
        viewed = cls(folder, vault)
        try:
            if vault:
                viewed.open("view")
        except EvalgapError as error:
            viewed.locked = f"The replies cannot be shown. {error}"
        return viewed

    @property
    def outdated(self) -> bool:
        return self._read_at != self._outputs_now()

    def _outputs_now(self) -> object:
        folder = self.folder
        return _versions([folder.spec, folder.draw, folder.scores, folder.measures, folder.results])

    @property
    def scores(self) -> Scores:
        version = _versions([self.folder.corrections])
        if not self._scores or self._scores[0] != version:
            corrections = read_corrections(self.folder.corrections, self.draw)
            self._scores = version, Scores(with_corrections(self._stored, corrections), corrections)
        return self._scores[1]

    @property
    def corrector(self) -> Corrector:
        if not (self._vault and self.transcripts):
            raise InputError(self.locked)
        return Corrector(self.folder, self.audit, self._stored, self.draw, self._vault)

    def gate(self) -> Gate | None:
        """Read afresh, since a correction or a label makes the results out of date."""
        if not self.outputs:
            return None
        if self._verdict_at != (now := self._judgements_now()):
            self.outputs, self._verdict_at, self._gate = read_outputs(self.folder), now, None
        self._gate = self._gate or gate_on(self.outputs, today())
        return self._gate

    def _judgements_now(self) -> object:
        return _versions([self.folder.corrections, self.folder.labels]), today()


def _versions(paths: Iterable[Path]) -> object:
    found = [path.stat() for path in paths if path.exists()]
    return [(each.st_ino, each.st_mtime_ns, each.st_size) for each in found]
