"""Find probes, trajectories and frame pairs, and say what is public about them. Needs no key."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import cast

from evalgap.registry.history import facts
from evalgap.registry.pools import Pools, refuse
from evalgap.registry.probe_file import ProbeFile, SealedFile
from evalgap.registry.store import Registry
from evalgap.registry.usage import Usage
from evalgap.registry.versions import find
from evalgap.spec.errors import InputError

Versions = Sequence[SealedFile]
"""Of one probe or item, the oldest first."""

_FLAGS = ("example", "regression", "held_out", "exposed")


@dataclass(frozen=True)
class Listed:
    id: str
    version: int
    status: str
    pool: str
    """For anything but a probe, its kind in brackets."""
    uses: int | None
    written_on: date
    reviewed_on: date | None
    notes: list[str]


def sound_pools(registry: Registry) -> Pools:
    pools = registry.pools()
    refuse(pools.damage)
    return pools


def in_pool(registry: Registry, workload: str | None) -> list[Versions]:
    """A workload's probes, or with none named, all that the registry holds."""
    pools = sound_pools(registry)
    if not workload:
        return [*pools.versions.values(), *pools.items.values()]
    probes = [files for files in pools.versions.values() if files[-1].header.workload == workload]
    if not probes:
        names = sorted({files[-1].header.workload for files in pools.versions.values()})
        raise InputError(f"No pool has that name.\nThe pools: {', '.join(names) or 'none'}.")
    return list(probes)


def named(registry: Registry, ids: Sequence[str] | None, version: int | None) -> list[Versions]:
    """These probes, or with none named, the drafts. Each ends at `version`, if that is given."""
    pools = sound_pools(registry)
    if ids:
        chosen = find(pools, ids)
    else:
        everything = find(pools, [*pools.versions, *pools.items])
        chosen = [files for files in everything if files[-1].header.status == "draft"]
    for files in chosen:
        last = files[-1].header
        if version and len(files) < version:
            raise InputError(f'"{last.id}" has no version {version}. Its last is {last.version}.')
    return [files[:version] for files in chosen]


def describe(registry: Registry, chosen: Sequence[Versions]) -> list[Listed]:
    usage = Usage(registry.events().values())
    return [_listed(versions, usage, registry.chain.exposed_through) for versions in chosen]


def _listed(versions: Versions, usage: Usage, exposed_through: int) -> Listed:
    header = versions[-1].header
    identity = header.id, header.version, header.status
    notes = [f"written by {header.drafted_by}"] if header.drafted_by else []
    if header.kind != "probe":
        return Listed(*identity, f"({header.kind})", None, header.written_on, None, notes)
    probe = facts(cast("Sequence[ProbeFile]", versions), usage, exposed_through)
    notes += [flag.replace("_", " ") for flag in _FLAGS if getattr(probe, flag)]
    if probe.incident:
        notes.append(f"incident {probe.incident}")
    return Listed(*identity, probe.workload, probe.uses, probe.written_on, probe.reviewed_on, notes)
