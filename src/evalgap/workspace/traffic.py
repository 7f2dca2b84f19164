"""Users' conversations on disk: sealed wherever git or DVC would pick them up, and opened again."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evalgap.files.git import git_would_take
from evalgap.files.headers import spelled_as
from evalgap.readers.logs.stream import stream_sessions
from evalgap.readers.traffic import read_traffic
from evalgap.registry.store import Registry
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.conversation import Session
from evalgap.spec.errors import EvalgapError
from evalgap.workspace.folders import WorkspaceFolder


def unsealed(path: Path, root: Path | None = None) -> bytes | None:
    """A sealed sample's content, for a reader's `content` argument. None for any other file."""
    if not is_sealed(path):
        return None
    return Registry.at(root or workspace_for(path).root).unlock().open_file(path, "traffic")


def open_traffic(path: Path, root: Path, workloads: Collection[str] = ()) -> list[Session]:
    """`root` is the workspace whose key opens the file if it is sealed."""
    return [_respelled(one, workloads) for one in read_traffic(path, content=unsealed(path, root))]


def _respelled(session: Session, workloads: Collection[str]) -> Session:
    name = session.workload and spelled_as(session.workload, workloads)
    return session if name == session.workload else session.model_copy(update={"workload": name})


def open_sessions(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Iterator[Session]:
    """Of a log in any format, or of a sealed sample."""
    return stream_sessions(path, columns=columns, sheet=sheet, content=unsealed(path))


def workspace_for(path: Path) -> WorkspaceFolder:
    """The one that holds the file, or else the current one."""
    roots = (one for one in path.resolve().parents if (one / "registry/policy.yaml").is_file())
    return WorkspaceFolder(root) if (root := next(roots, None)) else WorkspaceFolder.find()


def would_be_shared(path: Path) -> bool:
    """Whether `git add` or `dvc push` would take a file written here."""
    path = path.resolve()
    if git_would_take(path):
        return True
    root = next((parent for parent in path.parents if (parent / ".dvc/config").exists()), None)
    if root is None:
        return False
    if re.match(r"audits/[^/]+/out/|registry/|\.dvc/", path.relative_to(root).as_posix()):
        return True
    from dvc.exceptions import DvcException  # DVC takes half a second to import.
    from dvc.repo import Repo

    with suppress(DvcException), Repo(str(root)) as repo:
        return any(path.is_relative_to(out.fs_path) for out in repo.index.outs)
    return True


def is_locked(path: Path, root: Path) -> bool:
    """Whether the file is sealed and the caller has no key that works.

    Such a caller cannot draw either, so the sample is still checked before any use is spent.
    """
    if not is_sealed(path):
        return False
    try:
        Registry.at(root).unlock()
    except EvalgapError:
        return True
    return False
