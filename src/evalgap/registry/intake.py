"""Seal files of probes, and warn of whatever would leave their wording in the open."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgap.readers.probes import read_probes
from evalgap.registry.adding import announce_new_pools
from evalgap.registry.store import Registry, Vault
from evalgap.spec.errors import EvalgapError
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Added:
    ids: list[str]
    by_workload: dict[str, int]
    examples: int
    """How many are marked `example`, and so readable by anyone."""
    held_out: list[str]


def add_files(
    registry: Registry,
    files: Sequence[Path],
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    hold: bool = False,
) -> Added:
    vault = registry.unlock()
    warn_of_published_key(registry)
    entries = read_probes(files, columns=columns, sheet=sheet)
    probes = [entry.probe for entry in entries]
    if hold:
        registry.events()  # An unreachable ledger should stop us before anything is sealed.
    pools_before = registry.pools()
    ids = vault.add(entries)
    announce_new_pools(pools_before, (probe.workload for probe in probes))
    _warn_of_golds_in_strata(probes)
    warn_of_plaintext(registry, files)
    return Added(
        ids=ids,
        by_workload=dict(sorted(Counter(probe.workload for probe in probes).items())),
        examples=sum(probe.example for probe in probes),
        held_out=_hold(vault, dict(zip(ids, probes, strict=True))) if hold else [],
    )


def warn_of_published_key(registry: Registry) -> None:
    if registry.policy.example:
        log.warning(
            "this is an example registry. Its key is published, so anyone can read a probe added "
            "here. Keep real probes in a workspace made by `evalgap init`."
        )


def warn_of_plaintext(registry: Registry, files: Iterable[Path]) -> None:
    for file in files:
        if file.is_file() and file.resolve().is_relative_to(registry.root.resolve()):
            log.warning(f"{file} is plaintext inside the workspace. Move it out before you commit.")


def _warn_of_golds_in_strata(probes: Sequence[Probe]) -> None:
    given_away = sum(probe.gold == Wording(probe.stratum or "") for probe in probes)
    if given_away:
        log.warning(
            f"the stratum is the gold answer in {given_away} of these, and an audit's scores.csv "
            "publishes each probe's stratum. Change it with `evalgap probes edit`."
        )


def _hold(vault: Vault, probes: Mapping[str, Probe]) -> list[str]:
    drawable = [name for name, probe in probes.items() if not (probe.example or probe.regression)]
    try:
        return vault.hold(drawable)
    except EvalgapError:
        log.warning("the probes are sealed but not held out. Use `evalgap probes hold` for that.")
        raise
