"""`Workspace.stages`: an audit one stage at a time, as its dvc.yaml runs it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from evalgap.spec.errors import NoKeyError
from evalgap.spec.progress import Progress
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

if TYPE_CHECKING:
    from evalgap.spec.draw import Draw
    from evalgap.spec.results import Results

_Output = TypeVar("_Output")


class Stages:
    """Each method takes an audit's name, and needs the outputs of the stages before it."""

    def __init__(self, workspace: WorkspaceFolder, progress: Progress) -> None:
        self._workspace = workspace
        self._progress = progress

    def draw(self, audit: str) -> "Draw | None":
        """Chooses the probes and records their uses. A draw made before is replayed for free.

        Returns:
            The draw, or None where `dvc repro` passes over the stage for want of a key.
        """
        from evalgap.pipeline.draw import draw

        return self._with_key(audit, draw)

    def collect(self, audit: str) -> None:
        """Sends the drawn probes and seals the replies. An interrupted run resumes."""
        from evalgap.pipeline.collect import collect

        self._with_key(audit, lambda folder: collect(folder, self._progress))

    def grade(self, audit: str) -> None:
        """Writes scores.csv from the sealed replies."""
        from evalgap.pipeline.grade import grade

        self._with_key(audit, lambda folder: grade(folder, self._progress))

    def measure(self, audit: str) -> None:
        """Writes measures.json from the pools, the traffic sample and the replies."""
        from evalgap.pipeline.measure import measure

        self._with_key(audit, lambda folder: measure(folder, self._progress))

    def fit(self, audit: str) -> "Results":
        """Fits the model to scores.csv and writes results.json. Needs no key."""
        from evalgap.pipeline.fit import fit

        with working_on(self._workspace.audit(audit)) as folder:
            return fit(folder)

    def report(self, audit: str) -> Path:
        """Writes report.html and report.pdf, and returns the PDF's path. Needs no key."""
        from evalgap.pipeline.report import report

        with working_on(self._workspace.audit(audit)) as folder:
            report(folder)
        return folder.pdf

    def _with_key(self, audit: str, stage: Callable[[AuditFolder], _Output]) -> _Output | None:
        """Under `dvc repro`, a caller without a key passes a stage that has nothing to do."""
        from evalgap.pipeline.keyless import reuse_stored_scores
        from evalgap.workspace.dvc import keeping_replies, run_by_dvc

        with working_on(self._workspace.audit(audit)) as folder, keeping_replies(folder):
            if run_by_dvc() and reuse_stored_scores(folder):
                return None
            return stage(folder)


@contextmanager
def working_on(folder: AuditFolder) -> Iterator[AuditFolder]:
    """Keeps other processes out of the audit, and tells a caller with no key what still works."""
    with folder.alone():
        try:
            yield folder
        except NoKeyError as error:
            if not folder.scores.exists():
                raise
            hint = f"With no key, `evalgap run {folder.name}` rebuilds the report from scores.csv."
            raise NoKeyError(f"{error}\n{hint}") from None
