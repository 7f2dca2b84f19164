"""Changes to registry/ that happen whole or not at all, also under a kill, in git or in DVC.

Files are written to a staging folder, and one rename commits them. Whoever next takes the lock
finishes a committed change and discards any other. Only sealed or public bytes pass through.
Where DVC keeps the pools, moving its pointer is the last step of the change.
"""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from evalgap.files.git import Git
from evalgap.files.write import write_whole
from evalgap.spec.errors import OutsideError, RuleError

log = logging.getLogger(__name__)

POINTER = "pools.dvc"
_MERGE_DRIVER = "dvc git-hook merge-driver --ancestor %O --our %A --their %B"


class Folder:
    def __init__(self, root: Path) -> None:
        self.path = root / "registry"
        self._work = self.path / ".work"
        self._staged = self._work / "staged"
        self._committed = self._work / "committed"
        self._pointer = self.path / POINTER
        self._old_pointer = self._work / "old-pointer"
        self._lock = FileLock(self._work / "lock")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A read-only checkout can take no lock, and nobody changes it meanwhile."""
        if os.access(self._work if self._work.exists() else self.path, os.W_OK):
            with self.writing():
                yield
        else:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            ignore = self._work / ".gitignore"
            if not ignore.exists() or not ignore.stat().st_size:
                ignore.write_text("*\n")
            with self._lock:
                if self._lock.lock_counter == 1:
                    self._recover()
                yield
        except OSError as error:
            raise OutsideError(
                f"Cannot use {error.filename or self.path}: {error.strerror}.\n"
                "Put that right and run the command again; no change is ever left half made."
            ) from None

    def commit(self, files: Mapping[str, bytes]) -> None:
        """Writes every file, each named from registry/. Call it while `writing`."""
        if not files:
            return
        if self._pointer.exists() and any(name.startswith("pools/") for name in files):
            _refuse_other_pools(self.path.parent)
            write_whole(self._old_pointer, self._pointer.read_bytes())
        for parent in {name.rpartition("/")[0] for name in files}:
            (self._staged / parent).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self._staged / name).write_bytes(content)
        self._staged.rename(self._committed)
        self._finish()
        self._move_pointer()

    def _recover(self) -> None:
        self._finish()
        try:
            self._move_pointer()
        except OutsideError as error:  # DVC may be running this very command; reading can go on.
            log.warning(str(error))

    def _move_pointer(self) -> None:
        """Unless git or DVC has moved it since the change began."""
        if self._old_pointer.exists():
            old = self._old_pointer.read_bytes()
            if self._pointer.exists() and self._pointer.read_bytes() == old:
                _point_at_pools(self.path.parent)
            self._old_pointer.unlink()

    def _finish(self) -> None:
        shutil.rmtree(self._staged, ignore_errors=True)
        if self._committed.is_symlink() or not self._committed.is_dir():
            return
        for parent, _, names in os.walk(self._committed):
            source = Path(parent)
            target = self.path / source.relative_to(self._committed)
            target.mkdir(exist_ok=True)
            for name in names:
                (source / name).replace(target / name)
        shutil.rmtree(self._committed)


def keep_pools_in_dvc(root: Path) -> None:
    """For a new workspace, which has git and DVC and has committed no probe."""
    _point_at_pools(root)
    # With DVC's driver, the pointers of two branches that add probes merge.
    write_whole(root / "registry/.gitattributes", f"{POINTER} merge=dvc\n")
    Git(root).run("config", "merge.dvc.driver", _MERGE_DRIVER)


def _point_at_pools(root: Path) -> None:
    hint = "The probes are whole. Put that right, then run `dvc add registry/pools`."
    with _dvc(root, hint) as repo:
        repo.add(str(root.resolve() / "registry/pools"))


def _refuse_other_pools(root: Path) -> None:
    """After `git pull` alone, a new pointer to the old files would drop a colleague's probes."""
    with _dvc(root, "Nothing was changed. Put that right and run the command again.") as repo:
        differing = repo.status([str(root.resolve() / "registry" / POINTER)])
    if differing:
        raise RuleError(
            f"registry/pools is not what registry/{POINTER} names, so nothing was changed.\n"
            f"Run `dvc pull registry/{POINTER}`, or `dvc checkout` if there is no remote. "
            "To keep a change made by hand, run `dvc add registry/pools`."
        )


@contextmanager
def _dvc(root: Path, hint: str) -> Iterator[Any]:
    from dvc.exceptions import DvcException  # DVC takes half a second to import.
    from dvc.repo import Repo

    try:
        with Repo(str(root.resolve())) as repo:
            repo.scm_context.quiet = True
            yield repo
    except DvcException as error:
        raise OutsideError(f"DVC cannot use registry/{POINTER}: {error}\n{hint}") from None
