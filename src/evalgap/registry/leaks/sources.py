"""Plaintext left in the work tree: the files that probes were added from, or are yet to be."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from evalgap.readers.probes import read_probes
from evalgap.spec.errors import InputError

_TOOLS_OWN = {".git", ".dvc", ".work", "node_modules", "__pycache__", "site-packages"}
_SIGNS_OF_A_TOOL = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", ".git"}
_STAGES_OWN = re.compile(r"audits/[^/]+/out/(transcripts(/.*)?|posterior\.nc|report\.pdf)")
_TABLES = (".yaml", ".yml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
_FIELDS = [re.compile(rb"(?i)\b%s\b" % name) for name in (b"workload", b"eval", b"production")]
_LARGEST_PARSED = 1 << 20


def loose_files(root: Path, known: Collection[str]) -> Iterator[str]:
    """From `root`, each file not in `known`, outside caches, environments and sealed outputs."""
    for parent, folders, names in os.walk(root):
        prefix = "" if parent == str(root) else f"{Path(parent).relative_to(root).as_posix()}/"
        if prefix and _SIGNS_OF_A_TOOL.intersection([*folders, *names]):
            folders.clear()
            continue
        folders[:] = sorted(set(folders) - _TOOLS_OWN)
        for name in sorted(prefix + name for name in names):
            if name not in known and not _STAGES_OWN.fullmatch(name) and (root / name).is_file():
                yield name


def is_probe_source(path: Path) -> bool:
    """Whether `probes add` would take secret probes from it. Needs no key."""
    with suppress(InputError, OSError):
        if path.suffix.lower() not in _TABLES or path.stat().st_size > _LARGEST_PARSED:
            return False
        content = path.read_bytes().replace(b"\0", b"")
        if content.startswith(b"PK") or all(field.search(content) for field in _FIELDS):
            return not all(entry.probe.example for entry in read_probes([path]))
    return False
