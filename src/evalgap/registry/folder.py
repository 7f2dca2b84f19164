"""Changes to registry/ that happen whole or not at all, also under a kill.

Files are written to a staging folder, and one rename commits them. Whoever next takes the lock
finishes a committed change and discards any other. Only sealed or public bytes pass through.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from evalgap.spec.errors import OutsideError


class Folder:
    def __init__(self, root: Path) -> None:
        self.path = root / "registry"
        self._work = self.path / ".work"
        self._staged = self._work / "staged"
        self._committed = self._work / "committed"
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
                self._finish()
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
        for parent in {name.rpartition("/")[0] for name in files}:
            (self._staged / parent).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self._staged / name).write_bytes(content)
        self._staged.rename(self._committed)
        self._finish()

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
