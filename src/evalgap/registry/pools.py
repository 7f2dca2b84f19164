"""Every probe file, read and checked without a key. There is no index to conflict or go stale."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgap.registry.probe_file import SUFFIX, ProbeFile, damage_at, name_of
from evalgap.sealing.encoding import DamageError
from evalgap.sealing.envelope import read_envelope
from evalgap.sealing.fingerprint import wording_tags
from evalgap.spec.access import AccessRecord
from evalgap.spec.errors import InputError
from evalgap.spec.sealed import ProbeHeader

_FAULTS_SHOWN = 20


def refuse(faults: Sequence[str], ending: str = "") -> None:
    """Raises with all the faults at once, if there are any."""
    if faults:
        hidden = len(faults) - _FAULTS_SHOWN
        lines = [*faults[:_FAULTS_SHOWN], f"... and {hidden} more." if hidden > 0 else "", ending]
        raise InputError("\n".join(filter(None, lines)))


@dataclass(frozen=True)
class Pools:
    versions: dict[str, list[ProbeFile]]
    """By id, oldest first."""
    damage: list[str]
    """Files that cannot be used at all."""

    def files(self) -> Iterator[ProbeFile]:
        return (file for versions in self.versions.values() for file in versions)

    def stale(self, epoch: int) -> list[ProbeFile]:
        """Sealed under a key that a leaver may hold, and so perhaps written by one."""
        return [file for file in self.files() if file.header.epoch < epoch]

    def faults(self, epoch: int) -> list[str]:
        stale = [
            f"registry/{name_of(file)} is sealed under a key from before the last re-key.\n"
            "Check with `git log` that a key holder added it, then run `evalgap probes reseal`."
            for file in self.stale(epoch)
        ]
        return [*self.damage, *self._clashes(), *stale]

    def _clashes(self) -> Iterator[str]:
        """What only a merge or a deleted file can bring about."""
        owners: dict[str, str] = {}
        for probe_id, versions in self.versions.items():
            place = f"registry/{name_of(versions[-1])}"
            if [file.header.version for file in versions] != list(range(1, len(versions) + 1)):
                yield (
                    f'{place}: a version of "{probe_id}" is missing or is there twice.\n'
                    "Restore the missing file, or remove the one that was added last."
                )
            marks = [f"id {probe_id.casefold()}"]
            marks += [tag for file in versions for tag in wording_tags(file.header.fingerprint)]
            for other in sorted({owners.setdefault(mark, probe_id) for mark in marks} - {probe_id}):
                yield (
                    f'{place} repeats the id or wording of "{other}".\n'
                    "Remove the files of one of the two; uses of a wording stay counted."
                )


def read_probe_file(folder: Path, name: str, newest: AccessRecord) -> ProbeFile:
    # Building a Path for each of 100,000 files costs more than reading them.
    with open(f"{folder}/{name}", "rb", buffering=0) as stream:  # noqa: PTH123
        file = read_envelope(ProbeHeader, stream.read())
    if name_of(file) != name:
        raise DamageError(f"was moved or swapped: it holds {name_of(file)}")
    if file.header.registry != newest.registry:
        raise DamageError("belongs to another registry")
    if file.header.epoch > newest.epoch:
        raise DamageError("was sealed after a re-key that registry/access lacks")
    return file


def read_pools(folder: Path, newest: AccessRecord) -> Pools:
    versions: dict[str, list[ProbeFile]] = {}
    damage = []
    if (folder / "pools.dvc").exists() and not (folder / "pools").is_dir():
        damage.append("registry/pools is kept in DVC and is not here.\nFetch it with `dvc pull`.")
    for name in _names(folder):
        if not name.endswith(SUFFIX):
            damage.append(
                f"registry/{name} is not a sealed probe, and may be plaintext.\n"
                "Move it out of the workspace; `evalgap probes add` seals probes."
            )
            continue
        try:
            file = read_probe_file(folder, name, newest)
        except DamageError as error:
            damage.append(damage_at(name, error))
        except OSError as error:
            damage.append(damage_at(name, f"cannot be read: {error.strerror}"))
        else:
            versions.setdefault(file.header.id, []).append(file)
    for files in versions.values():
        files.sort(key=lambda file: file.header.version)
    return Pools(versions, damage)


def _names(folder: Path) -> list[str]:
    names = []
    for parent, _, files in os.walk(folder / "pools"):
        prefix = Path(parent).relative_to(folder).as_posix()
        names += [f"{prefix}/{name}" for name in files if not name.startswith(".")]
    return sorted(names)
