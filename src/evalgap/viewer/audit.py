"""An audit that is being viewed, with people's decisions as they are now."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evalgap.api.workspace import Workspace
from evalgap.decisions.corrections import as_graded, corrections_by_grade, with_corrections
from evalgap.decisions.records import GradeKey, Opinions, by_grade
from evalgap.fixes.evidence import Evidence, evidence_for
from evalgap.fixes.experiment import Experiment
from evalgap.fixes.trials import Trials
from evalgap.grading.grader_set import graders_of
from evalgap.registry.store import Vault
from evalgap.report.labels import rung_meaning, skipped_steps
from evalgap.review.correcting import Corrector
from evalgap.review.questions import YES_OR_NO, question
from evalgap.spec.audit import Audit
from evalgap.spec.base import today
from evalgap.spec.errors import EvalgapError, InputError
from evalgap.spec.explanation import Culprit
from evalgap.spec.gate import Gate
from evalgap.spec.ladder import Rung
from evalgap.viewer.flips import ProbeTable
from evalgap.viewer.transcripts import Transcripts
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.outputs import AuditFiles, read_outputs


@dataclass(frozen=True)
class Scores:
    """With every correction so far, also those that no run has applied."""

    rows: pd.DataFrame
    corrections: dict[GradeKey, Opinions]
    """Under the rung whose request was really sent."""

    @cached_property
    def systems(self) -> dict[str, ProbeTable]:
        by_system = self.rows.groupby("system", sort=False)
        return {str(name): ProbeTable(rows) for name, rows in by_system}


class ViewedAudit:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.folder = workspace, workspace.audit(name)
        self._read_at = self._outputs_now()
        self._judged_at = self._decisions_now()
        self.files = AuditFiles(self.folder)
        self.outputs = self.files.outputs() if self.folder.results.exists() else None
        self.transcripts: Transcripts | None = None
        self.locked = "You hold no key, so you see ids and numbers."
        """Why there are no transcripts."""
        self._vault: Vault | None = None
        self._gate: Gate | None = None
        self._evidence: dict[Culprit, Evidence] = {}
        self._scores: tuple[object, Scores] | None = None
        self._labels: tuple[object, dict[GradeKey, Opinions]] | None = None

    @property
    def audit(self) -> Audit:
        return self.files.audit

    @property
    def first_look(self) -> bool:
        """`evalgap quick` made it, so it has no gate, and nothing of it is committed."""
        return bool(self.outputs and self.outputs.results.first_look)

    @property
    def skipped_rungs(self) -> Collection[Rung]:
        """The steps that a first look did not take."""
        return skipped_steps(self.outputs.results.first_look if self.outputs else None).keys()

    def rung_meaning(self, rung: Rung, workload: str) -> str:
        if not self.outputs:
            return rung_meaning(rung)
        results = self.outputs.results
        return rung_meaning(rung, results.workloads.get(workload), results.first_look)

    @property
    def how_to_update(self) -> str:
        """What to do once replies are decided, as the start of a sentence."""
        if self.first_look:
            return "Run the same `evalgap quick` command again"
        return f"Commit `audits/{self.folder.name}` and run `evalgap run {self.folder.name}`"

    def open(self, purpose: str, only: list[str] | None, vault: Vault | None = None) -> Transcripts:
        """Decrypts the replies, of all probes or `only` some. The ledger records the `purpose`."""
        self.files.require_current_scores()
        opened = decrypt_draw(self.folder, vault=vault)
        self.transcripts = Transcripts(opened, purpose, only)
        self._vault, self.locked = opened.vault, ""
        return self.transcripts

    def try_to_open(self, vault: Vault) -> None:
        try:
            self.open("view", None, vault)
        except EvalgapError as error:
            self.locked = f"The replies cannot be shown. {error}"

    @property
    def outdated(self) -> bool:
        return self._read_at != self._outputs_now()

    def _outputs_now(self) -> object:
        folder = self.folder
        outputs = [folder.spec, folder.draw, folder.scores, folder.measures, folder.results]
        explanation = folder.out / "explanation.json"
        return versions_of([*outputs, explanation, *sorted(folder.transcripts.glob("*"))])

    @cached_property
    def graded(self) -> pd.DataFrame:
        """The scores as the graders gave them."""
        return as_graded(self.files.scores)

    @cached_property
    def with_part_marks(self) -> set[str]:
        """The dimensions that a judge marks or compares, where 0 and 1 are not no and yes."""
        return {
            dimension
            for workload in self.audit.workloads
            for dimension in graders_of(workload)
            if question(self.audit, workload.name, dimension).answers != YES_OR_NO
        }

    @property
    def scores(self) -> Scores:
        version = _saved(self.folder.corrections, self.folder.correction_saves)
        if not self._scores or self._scores[0] != version:
            corrections = self.files.corrections
            rows = with_corrections(self.graded, corrections)
            self._scores = version, Scores(rows, corrections_by_grade(rows, corrections))
        return self._scores[1]

    @property
    def labels(self) -> dict[GradeKey, Opinions]:
        version = _saved(self.folder.labels, self.folder.label_saves)
        if not self._labels or self._labels[0] != version:
            self._labels = version, by_grade(self.files.labels)
        return self._labels[1]

    @cached_property
    def trials(self) -> Trials:
        """The replies that `explain` kept. Only for someone who can open the transcripts."""
        return Experiment(self.folder, vault=self._vault, sends=False).trials

    def evidence(self, culprit: Culprit) -> Evidence:
        """Kept, since it grades the whole draw twice."""
        if culprit not in self._evidence:
            self._evidence[culprit] = evidence_for(self.trials, culprit)
        return self._evidence[culprit]

    @property
    def corrector(self) -> Corrector:
        if not self._vault:
            raise InputError(self.locked)
        return Corrector(self.files, self._vault)

    def gate(self) -> Gate | None:
        """Read afresh after a correction or a label, which makes the results out of date."""
        if not self.outputs:
            return None
        now = self._decisions_now()
        if self._judged_at != now:
            self.outputs, self._judged_at, self._gate = read_outputs(self.folder), now, None
        self._gate = self._gate or self.workspace.gate(self.folder.name)
        return self._gate

    def _decisions_now(self) -> object:
        folder = self.folder
        corrections = _saved(folder.corrections, folder.correction_saves)
        series = versions_of(sorted(folder.path.glob("monitoring/*")))
        return corrections, _saved(folder.labels, folder.label_saves), series, today()


def _saved(old_file: Path, saves: Path) -> object:
    """A save never changes, so its name is its version."""
    return versions_of([old_file]), sorted(path.name for path in saves.glob("*"))


def versions_of(paths: Iterable[Path]) -> object:
    """Changes when any of these files does."""
    stats = [path.stat() for path in paths if path.exists()]
    return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]
