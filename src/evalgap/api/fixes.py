"""`Workspace.fixes`: from the cause of a gap to a proved fix."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from evalgap.api.stages import working_on
from evalgap.spec.progress import Progress
from evalgap.workspace.folders import WorkspaceFolder

if TYPE_CHECKING:
    from evalgap.fixes.experiment import Notice
    from evalgap.fixes.explain import Explained
    from evalgap.fixes.trying import Tried

log = logging.getLogger("evalgap")


def log_notice(notice: "Notice") -> None:
    for sentence in notice.sentences:
        log.info(sentence)


class Fixes:
    """Each method takes the name of a finished audit, and needs a key.

    `explain` and `compare` call the model, and take the probes that they send out of later draws.
    They resume, and pay for no request twice. A fix is an option of `evalgap try` with its value,
    such as `("--prompt", "fix.txt")` or `("--set", "temperature=0")`.
    """

    def __init__(self, workspace: WorkspaceFolder, progress: Progress) -> None:
        self._workspace = workspace
        self._progress = progress

    def explain(
        self,
        audit: str,
        workload: str | None = None,
        *,
        wording: bool = False,
        before_sending: Callable[["Notice"], None] = log_notice,
    ) -> "Explained":
        """Finds the parts of the production request that lose answers, and updates the report.

        Args:
            audit: The audit that measured the gap.
            workload: The one to search. By default, each that has a gap.
            wording: Also return the words that are found, which are secret.
            before_sending: Is told the cost first. If it raises, nothing is spent.
        """
        from evalgap.fixes.explain import explain
        from evalgap.pipeline.report import report
        from evalgap.workspace.dvc import keeping_replies, record_run

        with working_on(self._workspace.audit(audit)) as folder:
            with keeping_replies(folder):
                explained = explain(folder, workload, wording, before_sending, self._progress)
            if explained.explanation.searches and folder.pdf.exists():
                report(folder)
                record_run(folder)
        return explained

    def compare(
        self,
        audit: str,
        fixes: Sequence[tuple[str, str]],
        workload: str | None = None,
        *,
        before_sending: Callable[["Notice"], None] = log_notice,
    ) -> "Tried":
        """Measures each fix against today's production, as `evalgap try` does.

        Args:
            audit: The audit whose probes are sent. Its results and its gate stay as they are.
            fixes: The candidates.
            workload: The one to try them on. By default, all.
            before_sending: Is told the cost first. If it raises, nothing is spent.
        """
        from evalgap.fixes.trying import try_fixes
        from evalgap.workspace.dvc import keeping_replies

        with working_on(self._workspace.audit(audit)) as folder, keeping_replies(folder):
            return try_fixes(folder, fixes, workload, before_sending, self._progress)

    def prepare_proof(self, audit: str, fixes: Sequence[tuple[str, str]]) -> str:
        """Holds out unused probes, and writes an audit of production with all the fixes made.

        Returns:
            The new audit's name, to `run` and `gate`.
        """
        from evalgap.fixes.proof import prepare_proof

        with working_on(self._workspace.audit(audit)) as folder:
            return prepare_proof(folder, fixes).name
