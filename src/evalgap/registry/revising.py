"""A probe's next version, from a file or from the user's editor."""

from collections.abc import Callable
from pathlib import Path

from evalgap.readers.probes import read_probes
from evalgap.registry import versions
from evalgap.registry.editing import plaintext_file, reveal_plaintext_yaml, run_editor
from evalgap.registry.intake import warn_of_plaintext
from evalgap.registry.pools import refuse
from evalgap.registry.probe_file import ProbeFile
from evalgap.registry.store import Registry, Vault
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Probe


def edit_from_file(registry: Registry, probe: str, file: Path) -> int | None:
    """The new version's number, or None if the file holds what the probe does."""
    # Read first, since `probes show` may be at the other end of the pipe.
    offered = _only_probe(file)
    vault = registry.unlock()
    number = versions.edit(vault.holder, _versions_of(vault, probe)[-1].header, offered)
    warn_of_plaintext(registry, [file])
    return number


def edit_in_editor(
    registry: Registry, probe: str, try_again: Callable[[InputError], bool] | None
) -> int | None:
    """`try_again` is told what is wrong with the saved text, and says whether to reopen it."""
    vault = registry.unlock()
    files = _versions_of(vault, probe)
    header = files[-1].header
    vault.holder.check_may_seal()
    with plaintext_file(f"{header.id}.yaml", reveal_plaintext_yaml(vault, [files], "edit")) as path:
        while True:
            run_editor(path)
            try:
                return versions.edit(vault.holder, header, _only_probe(path))
            except InputError as error:
                if try_again is None:
                    raise
                if not try_again(error):
                    raise InputError("Nothing was changed.") from None


def _versions_of(vault: Vault, probe: str) -> list[ProbeFile]:
    pools = vault.holder.pools()
    refuse(pools.damage)
    versions.find(pools, [probe])
    if probe not in pools.versions:
        raise InputError(f'"{probe}" is no probe, and never changes.\nRetire it and add another.')
    return pools.versions[probe]


def _only_probe(file: Path) -> Probe:
    first, *others = read_probes([file])
    if others:
        raise InputError(f"{others[0].place}: an edit takes one probe.\nLeave the others out.")
    return first.probe
