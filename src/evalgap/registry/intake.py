"""New probes: each gets an id, and none may repeat an id or a wording that the registry has had."""

import secrets
from collections.abc import Sequence
from typing import Protocol

from evalgap.registry.pools import Pools, refuse
from evalgap.registry.probe_file import ProbeFile, seal_probe
from evalgap.sealing.fingerprint import wording_tags
from evalgap.sealing.keyring import Keyring
from evalgap.spec.probe import Probe


class Offered(Protocol):
    """A probe and where the user wrote it."""

    @property
    def probe(self) -> Probe: ...

    @property
    def place(self) -> str: ...


def admit(keyring: Keyring, pools: Pools, offered: Sequence[Offered]) -> list[ProbeFile]:
    """The sealed files, or an error that lists every probe at fault."""
    ids = {probe_id.casefold(): "a probe in the registry" for probe_id in pools.versions}
    workloads = {file.header.workload.casefold(): file.header.workload for file in pools.files()}
    wordings = {
        tag: f'"{file.header.id}" in the registry'
        for file in pools.files()
        for tag in wording_tags(file.header.fingerprint)
    }
    files, faults = [], []
    for entry in offered:
        probe, place = entry.probe, entry.place
        probe_id = probe.id or f"p-{secrets.token_hex(8)}"
        file = seal_probe(keyring, probe, probe_id)
        tags = wording_tags(file.header.fingerprint)
        sides = zip(("eval", "production"), tags, strict=True)
        if repeated := next(((side, tag) for side, tag in sides if tag in wordings), None):
            faults.append(
                f"{place}: the {repeated[0]} wording is a duplicate of {wordings[repeated[1]]}, "
                "case and spacing aside. Leave this probe out."
            )
        elif probe_id.casefold() in ids:
            faults.append(
                f'{place}: the id "{probe_id}" is taken by {ids[probe_id.casefold()]}. '
                "Give another, or none."
            )
        # Names that differ only in case are one folder on macOS and Windows.
        spelling = workloads.setdefault(probe.workload.casefold(), probe.workload)
        if spelling != probe.workload:
            faults.append(f'{place}: write the workload as "{spelling}", as other probes do.')
        if probe.example and probe.regression:
            faults.append(f"{place}: an example is never drawn, so it cannot be `regression` too.")
        ids.setdefault(probe_id.casefold(), f"the probe at {place}")
        for tag in tags:
            wordings.setdefault(tag, f"the probe at {place}")
        files.append(file)
    refuse(faults, "No probe was added.")
    return files
