"""Every sealed file, read and checked without a key. There is no index to conflict or go stale."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from evalgap.registry.probe_file import (
    ITEM_SUFFIX,
    SUFFIX,
    ItemFile,
    ProbeFile,
    SealedFile,
    damage_at,
    name_of,
)
from evalgap.sealing.encoding import DamageError
from evalgap.sealing.envelope import read_envelope
from evalgap.sealing.fingerprint import wording_tags
from evalgap.spec.errors import InputError
from evalgap.spec.registry import AccessRecord, ItemHeader, ProbeHeader

_ERRORS_SHOWN = 20

File = TypeVar("File", ProbeFile, ItemFile)


def refuse(errors: Sequence[str], ending: str = "") -> None:
    """Raises with all the errors at once, if there are any."""
    if errors:
        hidden = len(errors) - _ERRORS_SHOWN
        lines = [*errors[:_ERRORS_SHOWN], f"... and {hidden} more." if hidden > 0 else "", ending]
        raise InputError("\n".join(filter(None, lines)))


@dataclass(frozen=True)
class Pools:
    versions: dict[str, list[ProbeFile]]
    """By id, oldest first."""
    damage: list[str]
    """Files that cannot be used at all."""
    items: dict[str, list[ItemFile]] = field(default_factory=dict)
    """Trajectories and frame pairs, by id, oldest first."""

    parallel: dict[tuple[str, int], list[Any]] = field(default_factory=dict)
    """By id and version, the decisions on a draft that a merge brought together. One of them
    stands for all in `versions` or `items`."""
    disputes: dict[str, list[SealedFile]] = field(default_factory=dict)
    """By id, the decisions on a draft that differ. It stays a draft until someone decides again."""

    def files(self) -> Iterator[ProbeFile]:
        return self._stored(self.versions)

    def _stored(self, by_id: Mapping[str, Sequence[File]]) -> Iterator[File]:
        for name, versions in by_id.items():
            for file in versions:
                yield from self.parallel.get((name, file.header.version), [file])

    def put_in_order(self) -> None:
        """Once every file is in: sorts the versions, and joins the decisions on each draft."""
        entries: list[list[Any]] = [*self.versions.values(), *self.items.values()]
        for versions in entries:
            if len(versions) > 1:
                versions.sort(key=lambda file: (file.header.version, file.header.review or ""))
                self._join_decisions(versions)

    def _join_decisions(self, versions: list[SealedFile]) -> None:
        name, joined = versions[0].header.id, []
        for number, group in groupby(versions, lambda file: file.header.version):
            files = list(group)
            same_draft = len({file.header.content for file in files}) == 1
            if len(files) > 1 and same_draft and all(file.header.review for file in files):
                self.parallel[name, number] = files
                files = files[:1]
            joined += files
        versions[:] = joined
        last_words = self._last_words(versions)
        if len({file.header.status for file in last_words}) > 1:
            newest = versions[-1]
            self.parallel.setdefault((name, newest.header.version), [newest])
            self.disputes[name] = last_words
            as_draft: Any = newest.header.model_copy(
                update={"status": "draft", "retired_for": None}
            )
            versions[-1] = replace(newest, header=as_draft)

    def _last_words(self, versions: Sequence[SealedFile]) -> list[SealedFile]:
        """Someone who undid a decision and made another has not thereby outvoted a colleague."""
        name, newest = versions[-1].header.id, versions[-1]
        words = list(self.parallel.get((name, newest.header.version), [newest]))
        reopened = len(versions) > 3 and versions[-2].header.status == "draft"
        if reopened and versions[-2].header.review and newest.header.review:
            undone = self.parallel.get((name, newest.header.version - 2), [])
            words += [file for file in undone if file.header.by != newest.header.by]
        return words

    def everything(self) -> Iterator[SealedFile]:
        yield from self.files()
        yield from self._stored(self.items)

    def stale(self, epoch: int) -> list[SealedFile]:
        """Sealed under a key that a leaver may hold, and so perhaps written by one."""
        return [file for file in self.everything() if file.header.epoch < epoch]

    def errors(self, epoch: int) -> list[str]:
        stale = [
            f"registry/{name_of(file)} is sealed under a key from before the last re-key.\n"
            "Check with `git log` that a key holder added it, then run `evalgap probes reseal`."
            for file in self.stale(epoch)
        ]
        return [*self.damage, *self._clashes(), *stale]

    def _clashes(self) -> Iterator[str]:
        """What only a merge or a deleted file can bring about."""
        owners: dict[str, Sequence[SealedFile]] = {}
        entries: list[Sequence[SealedFile]] = [*self.versions.values(), *self.items.values()]
        for versions in entries:
            name, place = versions[-1].header.id, f"registry/{name_of(versions[-1])}"
            if [file.header.version for file in versions] != list(range(1, len(versions) + 1)):
                yield (
                    f'{place}: a version of "{name}" is missing or is there twice.\n'
                    "Restore the missing file, or remove the one that was added last."
                )
            marks = [f"id {name.casefold()}"]
            for file in versions:
                if isinstance(file.header, ProbeHeader):
                    marks += wording_tags(file.header.fingerprint)
            first = (owners.setdefault(mark, versions) for mark in marks)
            for other in sorted({found[0].header.id for found in first if found is not versions}):
                yield (
                    f'{place} repeats the id or wording of "{other}".\n'
                    "Remove the files of one of the two; uses of a wording stay counted."
                )


def read_probe_file(folder: Path, name: str, newest: AccessRecord) -> ProbeFile:
    """Where `name` is a version that decided a draft, any person's file of it will do."""
    try:
        return _read_probe_file(folder, name, newest)
    except FileNotFoundError:
        marked = sorted(folder.glob(f"{glob.escape(name.removesuffix(SUFFIX))}+*{SUFFIX}"))
        if not marked:
            raise
        return _read_probe_file(folder, marked[0].relative_to(folder).as_posix(), newest)


def _read_probe_file(folder: Path, name: str, newest: AccessRecord) -> ProbeFile:
    file = read_envelope(ProbeHeader, _content(folder, name))
    _check_place(file, name, newest)
    return file


def _read_item_file(folder: Path, name: str, newest: AccessRecord) -> ItemFile:
    file = read_envelope(ItemHeader, _content(folder, name))
    _check_place(file, name, newest)
    return file


def _content(folder: Path, name: str) -> bytes:
    # Building a Path for each of 100,000 files costs more than reading them.
    with open(f"{folder}/{name}", "rb", buffering=0) as stream:  # noqa: PTH123
        return stream.read()


def _check_place(file: SealedFile, name: str, newest: AccessRecord) -> None:
    if name_of(file) != name:
        raise DamageError(f"was moved or swapped: it holds {name_of(file)}")
    if file.header.registry != newest.registry:
        raise DamageError("belongs to another registry")
    if file.header.epoch > newest.epoch:
        raise DamageError("was sealed after a re-key that registry/access lacks")


def read_pools(folder: Path, newest: AccessRecord, under: str = "pools") -> Pools:
    pools = Pools({}, [])
    if (folder / "pools.dvc").exists() and not (folder / "pools").is_dir():
        pools.damage.append(
            "registry/pools is kept in DVC and is not here.\nFetch it with `dvc pull`."
        )
    for name in _names(folder, under):
        try:
            if name.endswith(SUFFIX):
                file = read_probe_file(folder, name, newest)
                pools.versions.setdefault(file.header.id, []).append(file)
            elif name.endswith(ITEM_SUFFIX):
                item = _read_item_file(folder, name, newest)
                pools.items.setdefault(item.header.id, []).append(item)
            else:
                pools.damage.append(
                    f"registry/{name} is not a sealed probe, and may be plaintext.\n"
                    "Move it out of the workspace; `evalgap probes add` seals probes."
                )
        except DamageError as error:
            pools.damage.append(damage_at(name, error))
        except OSError as error:
            pools.damage.append(damage_at(name, f"cannot be read: {error.strerror}"))
    pools.put_in_order()
    return pools


def _names(folder: Path, under: str) -> list[str]:
    names = []
    for parent, _, files in os.walk(folder / under):
        prefix = Path(parent).relative_to(folder).as_posix()
        names += [f"{prefix}/{name}" for name in files if not name.startswith(".")]
    return sorted(names)
