"""The workspace's files that a team's code opens, as Python's audit hooks report them.

A system is its data as much as its code, and only running it shows which files those are. What a
subprocess or a C library opens by itself is not seen.
"""

import os
import sys
import sysconfig
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from evalgap.files.git import Git, GitError
from evalgap.files.records import data_digest, file_digest

Use = Literal["read", "list", "connect", "write"]

_USES: dict[str, Use] = {
    "open": "read",
    "os.listdir": "list",
    "os.scandir": "list",
    "sqlite3.connect": "connect",
    "os.rename": "write",
    "os.remove": "write",
}
_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


@dataclass(frozen=True)
class Opening:
    path: Path
    use: Use
    stamp: object
    digest: str | None
    """Of the content at that moment. None for a write."""
    modules: frozenset[str]
    """Those whose code was running."""
    on_import: bool


openings: list[Opening] = []
"""In order, over the life of the process. An unchanged file is listed once for the same code."""

_folders: set[Path] = set()
_prefixes: list[str] = []
_calling: Counter[str] = Counter()
_stamps: dict[tuple[Path, Use, frozenset[str]], object] = {}
_in_hook = threading.local()


def watch(folders: Sequence[Path]) -> None:
    """From now on. Python cannot remove a hook, so only a process that runs such code gets one."""
    if not _folders:
        sys.addaudithook(_hook)
    _folders.update(folders)
    _prefixes[:] = [f"{folder}{os.sep}" for folder in _folders]


@contextmanager
def on_behalf_of(module: str) -> Iterator[None]:
    """While a function runs, its module also answers for what helper threads open."""
    _calling[module] += 1
    try:
        yield
    finally:
        _calling[module] -= 1


def digest_of(path: Path) -> str | None:
    """Of a file's content, or of the names in a folder that a clone would have too."""
    if path.is_file():
        return file_digest(path)
    if not path.is_dir():
        return None
    names = {entry.name for entry in path.iterdir()}
    names = {name for name in names if not name.startswith((".", "__pycache__"))}
    with suppress(GitError):  # Also raised where nothing is ignored.
        listed = b"\0".join(os.fsencode(path / name) for name in names)
        ignored = Git(path).run("check-ignore", "-z", "--stdin", stdin=listed).split(b"\0")
        names -= {Path(os.fsdecode(entry)).name for entry in ignored}
    return data_digest(sorted(names))


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _USES or getattr(_in_hook, "busy", False):
        return
    _in_hook.busy = True
    try:
        # Whatever a hook raises would come out of the team's own call to open().
        with suppress(OSError, ValueError, TypeError):
            _note(event, arguments, sys._getframe(1))
    finally:
        _in_hook.busy = False


def _note(event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
    use = _USES[event]
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        use = "write"
    path = _watched(arguments[1] if event == "os.rename" else arguments[0], use)
    searches_for_modules = use == "list" and "importlib" in caller.f_code.co_filename
    if path is None or searches_for_modules:
        return
    frames = [frame for frame in _stack(caller) if frame.f_globals.get("__name__") != "__main__"]
    modules = frozenset(str(frame.f_globals.get("__name__")) for frame in frames)
    if threading.current_thread() is not threading.main_thread():
        modules |= {module for module, calls in list(_calling.items()) if calls}
    stamp = stamp_of(path) if use != "write" else "written"
    if stamp is None or _stamps.get((path, use, modules)) == stamp or not _is_teams(modules):
        return
    _stamps[path, use, modules] = stamp
    on_import = any(frame.f_code.co_name == "<module>" for frame in frames)
    digest = None if use == "write" else digest_of(path)
    openings.append(Opening(path, use, stamp, digest, modules, on_import))


def _is_teams(modules: frozenset[str]) -> bool:
    """Spares hashing the journals and tables that evalgap opens for itself."""
    return any(_calling[module] or _is_in_workspace(module) for module in modules)


def _is_in_workspace(module: str) -> bool:
    file = str(getattr(sys.modules.get(module), "__file__", ""))
    ours = module.partition(".")[0] == "evalgap"
    return file.startswith(tuple(_prefixes)) and not (ours or file.startswith(_INSTALLED))


def _watched(given: Any, use: Use) -> Path | None:
    """The path, if it is in a workspace. A compiled module stands for its source."""
    if given is None or isinstance(given, int):
        return None
    name = os.fsdecode(given)
    if use == "connect" and name.startswith("file:"):
        name = unquote(urlsplit(name).path)
    if "__pycache__" in name:
        if use != "read":
            return None
        name = source_from_cache(name)
    # Not resolved, since DVC may have linked the file into its cache.
    name = os.path.normpath(Path(name).absolute())
    if name.startswith(_INSTALLED) or not name.startswith(tuple(_prefixes)):
        return None
    # Code that lists the audit's own folder would see evalgap's outputs come and go.
    return None if Path(name) in _folders else Path(name)


def stamp_of(path: Path) -> object:
    """Changes when the file does. None for one that is not there."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
