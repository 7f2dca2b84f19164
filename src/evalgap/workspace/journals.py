"""out/journals.dvc: the pointer through which `dvc push` carries an audit's sealed journals.

They are no stage's output. DVC records an output only when its own run of the stage succeeds, and
deletes or rolls back the rest; a pointer is moved after every command, however that ends.
"""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from evalgap.files.git import Git
from evalgap.files.write import write_whole
from evalgap.registry.replies import backup_of
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder

POINTER = "journals.dvc"
FOLDERS = ("transcripts", "judgements", "realism")
_CACHE = ".dvc/cache/files/md5"
"""Where DVC keeps files by default. With a cache elsewhere, they are only added again."""

_Entries = dict[str, dict[str, Any]]
"""DVC's description of each tracked path, from out/."""


def track_journals(folder: AuditFolder, *, rewritten: bool = False) -> None:
    """Puts new entries in DVC's cache. A journal that was not pulled keeps its pointer.

    So does one that is shorter than its pointer says, unless it was `rewritten` on purpose.
    """
    pointer = folder.out / POINTER
    entries = _pointed_at(pointer) if pointer.exists() else _locked(folder)
    _restore_missing(folder, entries)
    changed, uncached = False, dict[Path, str]()
    for path in sorted(path for name in FOLDERS for path in folder.out.glob(f"{name}/*.jsonl")):
        name, size = path.relative_to(folder.out).as_posix(), path.stat().st_size
        known = entries.get(name, {})
        if not size or (size < known.get("size", 0) and not rewritten):
            continue
        md5 = _md5(path)
        if md5 != known.get("md5"):
            entries.pop(path.parent.name, None)
            entries[name] = {"md5": md5, "size": size, "hash": "md5", "path": name}
            changed = True
        # `git clean` empties the cache and leaves the pointer, and `dvc push` then sends nothing.
        if not (folder.workspace.root / _CACHE / md5[:2] / md5[2:]).exists():
            uncached[path] = md5
    if uncached:
        _cache(folder.workspace.root, uncached)
    if changed or (entries and not pointer.exists()):
        text = io.StringIO()
        YAML().dump({"outs": [entries[name] for name in sorted(entries)]}, text)
        write_whole(pointer, text.getvalue())
        if "DVC_EXP_BASELINE_REV" in os.environ:  # An experiment keeps only what git tracks.
            Git(folder.out).run("add", "--", str(pointer))


def transcripts_digest(folder: AuditFolder) -> list[str]:
    """Known without a key and without the transcripts."""
    entries = _pointed_at(folder.out / POINTER)
    return [entry["md5"] for name, entry in entries.items() if name.startswith("transcripts")]


def _restore_missing(folder: AuditFolder, entries: _Entries) -> None:
    """From this clone's backups, also the journals that the command had no need to read."""
    for name in entries:
        path = folder.out / name
        if path.suffix == ".jsonl" and not path.exists():
            backup = backup_of(folder.workspace.root, name)
            if backup:
                write_whole(path, backup.read_bytes())


def _pointed_at(pointer: Path) -> _Entries:
    return {entry["path"]: entry for entry in _read(pointer).get("outs", ())}


def _locked(folder: AuditFolder) -> _Entries:
    """An older dvc.yaml had the folders as outputs, so its lock is all that points at them."""
    stages = _read(folder.path / "dvc.lock").get("stages", {}).values()
    outs = {Path(out["path"]).name: out for stage in stages for out in stage.get("outs", ())}
    return {n: outs[n] | {"path": n} for n in FOLDERS if n in outs and outs[n].get("nfiles")}


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(YAML(typ="safe").load(path) or {}) if path.exists() else {}
    except (YAMLError, ValueError, TypeError):
        raise InputError(
            f"{path} cannot be read.\nResolve its merge conflict, or restore it."
        ) from None


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _cache(root: Path, files: dict[Path, str]) -> None:
    """Not `dvc add`, which needs the locks that a `dvc repro` above us may hold."""
    from dvc.repo import Repo  # DVC takes half a second to import.

    with Repo(str(root)) as repo:
        cache = repo.cache.local
        for path, md5 in files.items():
            cache.add(str(path), cache.fs, md5)
