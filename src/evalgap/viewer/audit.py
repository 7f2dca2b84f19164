"""The audit that is being viewed. It follows its files, so a run elsewhere shows on reload."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evalgap.api.workspace import Workspace
from evalgap.decisions.corrections import CorrectedGrade, read_corrections, with_corrections
from evalgap.registry.store import Vault
from evalgap.review.correcting import Corrector
from evalgap.spec.audit import Audit
from evalgap.spec.base import today
from evalgap.spec.errors import EvalgapError, InputError
from evalgap.spec.gate import Gate
from evalgap.viewer.flips import ProbeTable
from evalgap.viewer.transcripts import Transcripts
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.outputs import AuditFiles, read_outputs


@dataclass(frozen=True)
class Scores:
    """With every correction so far, also those that no run has applied."""

    rows: pd.DataFrame
    corrections: list[CorrectedGrade]

    @cached_property
    def systems(self) -> dict[str, ProbeTable]:
        by_system = self.rows.groupby("system", sort=False)
        return {str(name): ProbeTable(rows) for name, rows in by_system}


class ViewedAudit:
    def __init__(self, workspace: Workspace, name: str, vault: Vault | None) -> None:
        folder = workspace.audit(name)
        self.workspace, self.folder, self._vault = workspace, folder, vault
        self._read_at = self._outputs_now()
        self._verdict_at = self._judgements_now()
        self._gate: Gate | None = None
        self.files = AuditFiles(folder)
        self.outputs = self.files.outputs() if folder.results.exists() else None
        self._scores: tuple[object, Scores] | None = None
        self.transcripts: Transcripts | None = None
        self.locked = "You hold no key, so you see ids and numbers."
        """Why there are no transcripts."""

    @property
    def audit(self) -> Audit:
        return self.files.audit

    def open(self, purpose: str, only: list[str] | None = None) -> Transcripts:
        """Decrypts the replies, of all probes or `only` some. The ledger records the `purpose`."""
        self.files.require_current_scores()
        opened = decrypt_draw(self.folder, vault=self._vault)
        self.transcripts, self.locked = Transcripts(opened, purpose, only), ""
        return self.transcripts

    @classmethod
    def as_far_as_allowed(
        cls, workspace: Workspace, name: str, vault: Vault | None
    ) -> "ViewedAudit":
        viewed = cls(workspace, name, vault)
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
            corrections = read_corrections(self.folder.corrections, self.files.draw.id)
            self._scores = (
                version,
                Scores(with_corrections(self.files.scores, corrections), corrections),
            )
        return self._scores[1]

    @property
    def corrector(self) -> Corrector:
        if not (self._vault and self.transcripts):
            raise InputError(self.locked)
        return Corrector(self.files, self._vault)

    def gate(self) -> Gate | None:
        """Read afresh, since a correction or a label makes the results out of date."""
        if not self.outputs:
            return None
        if self._verdict_at != (now := self._judgements_now()):
            self.outputs, self._verdict_at, self._gate = read_outputs(self.folder), now, None
        self._gate = self._gate or self.workspace.gate(self.folder.name)
        return self._gate

    def _judgements_now(self) -> object:
        return _versions([self.folder.corrections, self.folder.labels]), today()


def _versions(paths: Iterable[Path]) -> object:
    stats = [path.stat() for path in paths if path.exists()]
    return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]
