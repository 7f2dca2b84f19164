"""A registry as a git revision has it, read without a key and without touching the work tree."""

import hashlib
import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalgap.files.git import Entry, Git
from evalgap.files.write import write_whole
from evalgap.registry.chain import Chain, read_chain
from evalgap.registry.folder import POINTER
from evalgap.registry.policy import POLICY_FILE, read_policy
from evalgap.registry.pools import Pools
from evalgap.registry.probe_file import ITEM_SUFFIX, SUFFIX, name_of
from evalgap.sealing.encoding import DamageError
from evalgap.sealing.envelope import read_envelope
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.registry import ItemHeader, Policy, ProbeHeader


@dataclass(frozen=True)
class Snapshot:
    chain: Chain
    """Empty where there was no registry, or none that verifies."""
    policy: Policy | None
    pools: Pools
    unverified: bool = False
    """The policy or the access records are there, but cannot be read."""


def read_snapshot(repository: Git, root: Path, commit: str, now: Pools) -> Snapshot:
    """Files that are the same as in `now` are shared with it, and not read again."""
    folder = (root.resolve() / "registry").relative_to(repository.top).as_posix()
    entries = {e.path.removeprefix(f"{folder}/"): e for e in repository.tree(commit, f"{folder}/")}
    pools, probes = Pools({}, []), {name_of(file): file for file in now.files()}
    current = {name: file.to_bytes() for name, file in probes.items()}
    contents: Iterable[tuple[str, bytes]]
    if POINTER in entries:
        contents = _from_dvc(root, commit, current)
    else:
        contents = _from_git(repository, {n: e for n, e in entries.items() if _is_sealed(n)})
    for name, content in contents:
        try:
            if name.endswith(ITEM_SUFFIX):
                item = read_envelope(ItemHeader, content)
                pools.items.setdefault(item.header.id, []).append(item)
            else:
                same = name in probes and current[name] == content
                file = probes[name] if same else read_envelope(ProbeHeader, content)
                pools.versions.setdefault(file.header.id, []).append(file)
        except DamageError:
            pools.damage.append(name)
    pools.put_in_order()
    public = {n: e for n, e in entries.items() if n == POLICY_FILE or _is_record(n)}
    with tempfile.TemporaryDirectory() as copy:
        for name, content in _from_git(repository, public):
            write_whole(Path(copy, name), content)
        return snapshot_of(Path(copy), pools) if public else Snapshot(Chain(), None, pools)


def snapshot_of(folder: Path, pools: Pools) -> Snapshot:
    try:
        return Snapshot(read_chain(folder), read_policy(folder), pools)
    except InputError:
        return Snapshot(Chain(), None, pools, unverified=True)


def _is_sealed(name: str) -> bool:
    return name.startswith("pools/") and name.endswith((SUFFIX, ITEM_SUFFIX))


def _is_record(name: str) -> bool:
    return name.removeprefix("access/").removesuffix(".signed").isdecimal()


def _from_git(repository: Git, entries: Mapping[str, Entry]) -> Iterator[tuple[str, bytes]]:
    for _, name, _, content in repository.objects((e.blob, name) for name, e in entries.items()):
        yield name, content.read()


def _from_dvc(root: Path, commit: str, current: Mapping[str, bytes]) -> list[tuple[str, bytes]]:
    """From DVC's cache, or else its remote."""
    from dvc.api import DVCFileSystem

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    contents = []
    try:
        files = DVCFileSystem(str(root), rev=commit)
        listing = files.find("/registry/pools", detail=True, on_error="raise")
        for path, facts in listing.items():
            name = path.lstrip("/").removeprefix("registry/")
            if _is_sealed(name):
                content = current.get(name, b"")
                same = hashlib.md5(content, usedforsecurity=False).hexdigest() == facts.get("md5")
                contents.append((name, content if same else files.cat_file(path)))
        if listing:
            return contents
    except Exception:  # Each remote's driver has errors of its own, which may quote credentials.
        pass
    raise OutsideError(
        f"DVC has the pools of commit {commit[:12]} neither in its cache nor on its remote.\n"
        "Run `dvc push` where that commit was made, and check your access with `dvc fetch`."
    )
