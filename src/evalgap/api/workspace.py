"""The one object behind every command on a workspace.

A method finds its audit, takes the lock if it writes, and calls the feature that does the work.
Features are imported on first use, so that a command loads only the libraries that it needs.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evalgap.api.fixes import Fixes
from evalgap.api.probes import Probes
from evalgap.api.stages import Stages, working_on
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.progress import Progress, silent
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

if TYPE_CHECKING:
    from evalgap.checks.suite.health import Health
    from evalgap.ci.check import Checked
    from evalgap.monitoring.monitor import MonitorUpdate
    from evalgap.planning.status import RegistryStatus
    from evalgap.registry.store import Registry
    from evalgap.releases.history import History
    from evalgap.scaffold.rendering import NewAudit
    from evalgap.spec.comparison import Comparisons
    from evalgap.spec.gate import Gate
    from evalgap.spec.plan import Plan
    from evalgap.spec.results import Results
    from evalgap.workspace.outputs import AuditOutputs

PathLike = str | os.PathLike[str]


class Workspace:
    """A folder made by `evalgap init`: a registry of probes, and the audits under audits/.

    Methods print nothing. Warnings go to the logger `evalgap`, and a failure raises
    `EvalgapError`. Wherever a method takes an `audit`, that is a folder's name under audits/.

    Args:
        path: The workspace, or any folder in it. Changing directory later makes no difference.
        progress: Called with a label as each long step begins. It returns a context manager
            that yields a function, which is told the steps done and the steps in all.

    Attributes:
        root: The workspace's top folder.
        probes: Adds, changes and retires probes.
        fixes: Finds what loses the answers, and tries and proves cures.
        stages: Runs one stage of an audit at a time.
    """

    def __init__(self, path: PathLike = ".", *, progress: Progress = silent) -> None:
        self.folder = WorkspaceFolder.find(Path(path))
        self.root = self.folder.root
        self.progress = progress
        self.probes = Probes(self.folder)
        self.fixes = Fixes(self.folder, progress)
        self.stages = Stages(self.folder, progress)

    def __repr__(self) -> str:
        return f"Workspace({str(self.root)!r})"

    @classmethod
    def init(cls, path: PathLike, name: str, *, dvc_pools: bool = False) -> Self:
        """Makes a workspace with an empty registry, and your key if you have none.

        Args:
            path: Where to make it.
            name: Your name in the roster of key holders.
            dvc_pools: Keep the sealed probes in DVC's cache and remote, in place of git.
        """
        from evalgap.scaffold.init import init_workspace

        return cls(init_workspace(Path(path), name, dvc_pools=dvc_pools).root)

    def audits(self) -> list[str]:
        """The audits' names, in alphabetical order."""
        return self.folder.audits()

    def audit(self, audit: str) -> AuditFolder:
        """Where an audit's files lie, such as its `spec`, `results` and `pdf`."""
        return self.folder.audit(audit)

    @contextmanager
    def working_on(self, audit: str) -> Iterator[AuditFolder]:
        """The audit's folder, with every other process kept out of it until the block ends."""
        with working_on(self.audit(audit)) as folder:
            yield folder

    @property
    def registry(self) -> "Registry":
        """The probes, their key holders and the ledger, as they are on disk now."""
        return self.probes.registry

    def new(self, audit: str, source: PathLike | None = None) -> "NewAudit":
        """Writes a commented audit.yaml to fill in.

        Args:
            audit: The new audit's name.
            source: A folder that `evalgap quick` wrote, an earlier audit or an Inspect log, to
                carry over what it knows.
        """
        from evalgap.scaffold.new import new_audit

        return new_audit(self.folder, audit, None if source is None else os.fspath(source))

    def plan(self, audit: str) -> "Plan":
        """The uses, calls and tokens that an audit will take. Spends nothing.

        Returns:
            The plan. Its `refusal` says why, if the pools do not allow the draw.
        """
        from evalgap.planning.plan import plan

        return plan(self.audit(audit))

    def run(self, audit: str) -> "Results":
        """Runs every stage, and writes the results and the report in the audit's out/.

        An interrupted run resumes, and a finished one spends no use and calls no model. Without
        a key, an audit whose scores are current is fitted and reported from them.

        Returns:
            What results.json holds. A gap raises nothing: `gate` decides on it.
        """
        from evalgap.pipeline.run import run_audit

        return run_audit(self.folder, audit, self.progress)

    def outputs(self, audit: str) -> "AuditOutputs":
        """A finished audit's `results`, `scores` and `measures`. Needs no key.

        Raises if they are older than a change to what they came from.
        """
        from evalgap.workspace.outputs import read_outputs

        folder = self.audit(audit)
        outputs = read_outputs(folder)
        if outputs.stale:
            hint = f"Run `evalgap run {folder.name}`."
            raise RuleError(f"The results are out of date. {' '.join(outputs.stale)}\n{hint}")
        return outputs

    def gate(self, audit: str, *, baseline: str | None = None, day: date | None = None) -> "Gate":
        """Decides whether a finished audit allows a release. Needs no key.

        Args:
            audit: The audit to judge.
            baseline: An earlier audit. The gate also fails if production is worse than it was
                there by more than the tolerance.
            day: The day on which waivers must hold; today by default.

        Returns:
            The decision: `passed`, and the `checks`, each with an `id`, `outcome` and `detail`.
        """
        from evalgap.gate.decision import gate_on, read_baseline
        from evalgap.monitoring.series import watched
        from evalgap.spec.base import today
        from evalgap.workspace.outputs import read_outputs

        folder = self.audit(audit)
        earlier = None if baseline is None else read_baseline(folder, baseline)
        outputs = read_outputs(folder)
        return gate_on(outputs, day or today(), earlier, watched(folder, outputs))

    def regressions(self, audit: str) -> "Gate":
        """Runs only the regression probes, on the system as audit.yaml has it now.

        It needs a key, draws nothing, spends no use and leaves the audit's outputs alone.

        Returns:
            A check for each probe that fails, and one for each workload's that pass.
        """
        from evalgap.pipeline.regressions import run_regressions
        from evalgap.spec.base import today

        return run_regressions(self.audit(audit), today(), self.progress)

    def history(self, audit: str) -> "History | None":
        """The scores of an audit and of the releases that it `follows`, if any. Needs no key."""
        from evalgap.releases.history import history_of
        from evalgap.workspace.outputs import read_earlier

        folder = self.audit(audit)
        return history_of(folder, read_earlier(folder))

    def compare(self, audits: Sequence[str]) -> "Comparisons":
        """Compares the gaps of finished audits, and how they rank their systems. Needs no key."""
        from evalgap.releases.compare import compare_audits

        return compare_audits(self.folder, audits)

    def monitor(
        self,
        audit: str,
        file: PathLike,
        *,
        traffic: bool = False,
        review: PathLike | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
    ) -> "MonitorUpdate":
        """Adds production samples to an audit's series, and says what the series shows.

        Args:
            audit: The audit of the release that served the samples.
            file: Scored samples: a timestamp, workload and scores in each row.
            traffic: `file` is a raw log, to be sampled and scored with the audit's graders.
            review: With `traffic`, a new file outside git for the share that people label.
            columns: The file's own header for a field, as in `{"workload": "Task type"}`.
            sheet: The sheet of a workbook.

        Returns:
            The counts of samples, and `monitored`, whose `alarmed` is true during an alarm.
        """
        if review and not traffic:
            raise InputError(
                "--review needs conversations to show.\nAdd --traffic, and name a log."
            )
        with self.working_on(audit) as folder:
            if not traffic:
                from evalgap.monitoring.monitor import monitor

                return monitor(folder, Path(file), columns, sheet)
            from evalgap.monitoring.traffic import monitor_traffic

            review_file = None if review is None else Path(review)
            return monitor_traffic(folder, Path(file), review_file, columns, sheet, self.progress)

    def status(self, audits: int = 4) -> "RegistryStatus":
        """Each pool's uses left, how long they last, and which probes drift. Needs no key.

        Args:
            audits: How many audits the probes to write should be enough for.
        """
        from evalgap.planning.status import status

        return status(self.folder, audits)

    def suite(self, audit: str | None = None) -> "Health":
        """The probes' coverage, flakiness and upkeep. Spends nothing.

        Args:
            audit: Keep to this audit's workloads. By default all, with the newest audit's scores.
        """
        from evalgap.checks.suite.health import health
        from evalgap.spec.base import today

        return health(self.folder, audit, today())

    def check(
        self,
        paths: Sequence[PathLike] = (),
        *,
        history: bool = False,
        staged: bool = False,
        require_key: bool = False,
    ) -> "Checked":
        """Checks the registry's integrity and rotation rules, and scans for leaked wording.

        Args:
            paths: Files or folders to scan, besides what git tracks.
            history: Also scan every file and message that any ref reaches.
            staged: Scan only what the next commit changes, offline.
            require_key: Fail, rather than skip what needs a key.

        Returns:
            The `errors`, `leaks` and `warnings`, and what was `skipped`.
        """
        from evalgap.ci.check import check

        files = [Path(path) for path in paths]
        return check(self.folder, files, history, staged=staged, require_key=require_key)
