"""The folder that `quick` writes. Git ignores all of it, and all wording in it is sealed.

DIR/results.json, report.pdf, report.html
DIR/.evalgap/                 a workspace with no audit: the replies that were paid for
DIR/.evalgap/latest.json      names the run that the results come from
DIR/.evalgap/runs/DIGEST/     a workspace for each set of inputs, with one audit
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from evalgap.files.git import Git
from evalgap.files.records import read_record, write_record
from evalgap.files.text import name_of
from evalgap.files.write import write_whole
from evalgap.registry.policy import POLICY_FILE
from evalgap.registry.store import create_registry
from evalgap.registry.trust import mark_private
from evalgap.sealing.key_file import key_place, own_public_key
from evalgap.spec.base import Name, Record
from evalgap.spec.errors import InputError, NoKeyError, OutsideError, RuleError
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

log = logging.getLogger(__name__)

OUTPUTS = ("results.json", "report.html", "report.pdf")

_HOLDER = "you"
_POLICY = "format: 1\npool_factor: 1\nledger: local\n"
"""The items are public, so there is no pool to spare."""


class Latest(Record):
    """The last run that finished, with what `new --from` needs and its audit.yaml does not say."""

    format: Literal[1] = 1
    run: Name
    workload: Name
    items: str
    """The path of their file."""
    columns: dict[str, str]
    sheet: str | None
    has_traffic: bool
    has_prompt: bool
    tolerance_was_given: bool
    benchmark: dict[str, str | float]
    """What an Inspect log knew, as fields of an audit's benchmark."""


@dataclass(frozen=True)
class FirstLookFolder:
    path: Path

    @classmethod
    def at(cls, path: Path) -> "FirstLookFolder | None":
        """None unless `quick` has written there."""
        folder = cls(path.resolve())
        return folder if (folder._hidden / "runs").is_dir() else None

    @property
    def _hidden(self) -> Path:
        return self.path / ".evalgap"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes the folder if it is new, and keeps every other process out of it."""
        if shutil.which("git") is None:
            raise OutsideError("git is not installed, and evalgap needs it.\nInstall git.")
        is_taken = self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir()))
        if is_taken and not self._hidden.is_dir():
            raise InputError(
                f"{name_of(self.path)} holds files that `evalgap quick` did not write.\n"
                "Name a new folder with --out."
            )
        self._hidden.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(
            self.path / ".gitignore", "# Nothing that `evalgap quick` wrote is for git.\n*\n"
        )
        (self._hidden / "runs").mkdir(exist_ok=True)
        lock = FileLock(self._hidden / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise RuleError(
                f"Another process is writing {name_of(self.path)}.\nWait for it, or stop it."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def store(self) -> WorkspaceFolder:
        """Where the replies of every run are kept."""
        return _workspace(self._hidden)

    def run(self, digest: str, workload: str) -> AuditFolder:
        return AuditFolder(_workspace(self._hidden / "runs" / digest), workload)

    def latest(self) -> Latest:
        path = self._hidden / "latest.json"
        if not path.exists():
            raise self.unfinished()
        return read_record(path, Latest)

    def unfinished(self) -> InputError:
        return InputError(
            f"The first look in {name_of(self.path)} has not finished.\n"
            "Run the same `evalgap quick` again; it goes on where it stopped."
        )

    def latest_audit(self) -> AuditFolder:
        latest = self.latest()
        return AuditFolder(WorkspaceFolder(self._hidden / "runs" / latest.run), latest.workload)

    def publish(self, audit: AuditFolder, latest: Latest) -> None:
        """The report of other inputs goes first, so that it never stands beside these results."""
        for name in OUTPUTS:
            (self.path / name).unlink(missing_ok=True)
        write_record(self._hidden / "latest.json", latest)
        write_whole(self.path / "results.json", audit.results.read_bytes())


def _workspace(root: Path) -> WorkspaceFolder:
    """Has a repository of its own, so that its ledger never touches the one that DIR is in."""
    policy = root / "registry" / POLICY_FILE
    root.mkdir(exist_ok=True)
    if not (root / ".git" / "HEAD").exists():
        Git(root, init=True)
    mark_private(root)
    if not policy.exists():
        had_key = _has_key()
        create_registry(root, _HOLDER)
        if not had_key:
            log.info(f"Made a key to seal the replies with, in {key_place()}.")
    if policy.read_text("utf-8") != _POLICY:
        write_whole(policy, _POLICY)
    return WorkspaceFolder(root)


def _has_key() -> bool:
    try:
        own_public_key()
    except NoKeyError:
        return False
    return True
