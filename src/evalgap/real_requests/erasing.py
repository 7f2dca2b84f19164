"""`probes erase`: a customer's conversation, taken out of all that this work tree holds.

Its probes become empty shells, which keep their place in old draws and keep the request from being
sealed again. They go last, so a run that was stopped finds the same conversation again. Git's
history, DVC's cache and other clones are out of reach, and the caller is told so.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from evalgap.drafting.drafter import journal_folder
from evalgap.readers.audit import read_audit
from evalgap.readers.redaction import Redactor
from evalgap.readers.traffic import reveal_plaintext_line
from evalgap.real_requests.conversations import (
    Chain,
    chain_of,
    chain_of_probe,
    links_of_conversations,
)
from evalgap.real_requests.from_traffic import held_requests
from evalgap.real_requests.journals import blank_replies
from evalgap.real_requests.probes import id_tag, sendable
from evalgap.registry import probe_file
from evalgap.registry.folder import POINTER
from evalgap.registry.store import Registry, Vault
from evalgap.registry.versions import find
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Session
from evalgap.spec.errors import InputError
from evalgap.spec.ledger import Drawn
from evalgap.spec.registry import ProbeHeader
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder
from evalgap.workspace.traffic import open_sessions


@dataclass(frozen=True)
class Erased:
    """What `probes erase` did, and what it could not reach."""

    probes: list[str]
    replies: int
    """Of systems and of judges."""
    traffic_rows: dict[str, int]
    """By sealed traffic sample, from the workspace's root."""
    realism_audits: list[str]
    """Those that lost all of the judge's answers on realism, and will ask for them again."""
    not_pulled: list[str]
    """Audits that drew an erased probe, and whose replies are not in this clone."""
    pools_in_git: bool


def erase_conversations(
    workspace: WorkspaceFolder,
    *,
    probes: Sequence[str] = (),
    conversations: Sequence[str] = (),
    log: Path | None = None,
) -> Erased:
    """`Workspace.probes.erase` documents the arguments."""
    if not (probes or conversations or log):
        raise InputError("No conversation is named.\nGive a probe's id, --conversation or --log.")
    registry = Registry.at(workspace.root)
    vault = registry.unlock()
    vault.holder.check_may_seal()
    _refuse_written_probes(vault, probes)
    held = {probe.id: probe for probe in held_requests(vault)}
    probe_chains = {str(name): chain_of_probe(probe) for name, probe in held.items()}
    samples = {path: list(open_sessions(path)) for path in _sealed_samples(workspace)}
    rows = [row for sample in samples.values() for row in sample]

    tags = {id_tag(vault.holder.keyring, log_id) for log_id in conversations}
    row_ids = {*conversations, *map(Redactor().text, conversations)}
    families = {held[name].family for name in probes if name in held} - {None}
    named = [_chain_of_row(row) for row in rows if row.id in row_ids]
    named += map(_chain_of_row, open_sessions(log)) if log else []
    for name, probe in held.items():
        has_tag = probe.origin is not None and not tags.isdisjoint(probe.origin.log_ids)
        if name in probes or probe.family in families or has_tag:
            named.append(probe_chains[str(name)])
    row_chains = {path: list(map(_chain_of_row, sample)) for path, sample in samples.items()}
    known = [*probe_chains.values(), *chain.from_iterable(row_chains.values())]
    links = links_of_conversations(named, known)

    ids = sorted(name for name, its_chain in probe_chains.items() if its_chain[-1] in links)
    kept_rows = {}
    for path, sample in samples.items():
        pairs = zip(sample, row_chains[path], strict=True)
        kept = [row for row, its_chain in pairs if its_chain[-1] not in links]
        if len(kept) < len(sample):
            kept_rows[path] = kept

    # Those of an earlier run too: their replies may have been pulled since.
    gone = {*ids, *(file.header.id for file in vault.holder.pools().files() if file.header.erased)}
    draws, drew_these = _draws_of(registry, gone), _draws_of(registry, ids)
    calibrated = _calibrated_on(workspace, registry, kept_rows)
    blanked = blank_replies(
        workspace, vault, draws | calibrated, gone, realism_of={*drew_these, *calibrated}
    )
    for path, kept in kept_rows.items():
        vault.seal_file(path, "traffic", b"".join(map(reveal_plaintext_line, kept)))
    if ids:
        # The writer's replies are kept only to save money, and no probe's id finds them.
        for path in journal_folder(workspace).glob("*.jsonl"):
            path.unlink()
        _empty_probes(vault, ids)
    return Erased(
        probes=ids,
        replies=blanked.replies,
        traffic_rows={
            path.relative_to(workspace.root).as_posix(): len(samples[path]) - len(kept)
            for path, kept in kept_rows.items()
        },
        realism_audits=sorted(blanked.realism_audits),
        not_pulled=sorted({draws[draw] for draw in draws.keys() - blanked.draws_reached}),
        pools_in_git=not (workspace.root / "registry" / POINTER).exists(),
    )


def _refuse_written_probes(vault: Vault, ids: Sequence[str]) -> None:
    for versions in find(vault.holder.pools(), ids):
        header = versions[0].header
        if not (isinstance(header, ProbeHeader) and header.consent):
            raise InputError(
                f'"{header.id}" is no real request, so nothing was erased.\n'
                "Keep it out of later draws with `evalgap probes retire`."
            )


def _chain_of_row(row: Session) -> Chain:
    """As its probe would have it. Redacting again changes nothing in a redacted row."""
    return chain_of(sendable(Redactor().session(row).messages)) or (b"",)


def _sealed_samples(workspace: WorkspaceFolder) -> list[Path]:
    """Every audit's, and any other that lies beside an audit.yaml."""
    paths = {folder.path / audit.traffic.file for folder, audit in _readable_audits(workspace)}
    paths.update(workspace.root.glob("audits/*/*"))
    inside = (path.resolve() for path in paths if path.resolve().is_relative_to(workspace.root))
    return sorted({path for path in inside if is_sealed(path) and _holds_traffic(path)})


def _holds_traffic(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"holds":"traffic"' in file.readline()


def _draws_of(registry: Registry, ids: Collection[str]) -> dict[str, str]:
    """The audit of each draw that had one of these probes, by the draw's id."""
    return {
        event.draw: event.order.audit
        for event in registry.events().values()
        if isinstance(event, Drawn) and any(pin.id in ids for pin in event.probes)
    }


def _calibrated_on(
    workspace: WorkspaceFolder, registry: Registry, samples: Collection[Path]
) -> dict[str, str]:
    """As `_draws_of`, for the audits that showed their judge one of these traffic samples."""
    audits = {
        folder.name
        for folder, audit in _readable_audits(workspace)
        if audit.realism and audit.realism.calibrate
        if (folder.path / audit.traffic.file).resolve() in samples
    }
    draws = (event for event in registry.events().values() if isinstance(event, Drawn))
    return {event.draw: event.order.audit for event in draws if event.order.audit in audits}


def _readable_audits(workspace: WorkspaceFolder) -> Iterator[tuple[AuditFolder, Audit]]:
    for folder in map(workspace.audit, workspace.audits()):
        with suppress(InputError):  # It is still being written.
            yield folder, read_audit(folder.spec)


def _empty_probes(vault: Vault, ids: Sequence[str]) -> None:
    holder = vault.holder
    with holder.sealing():
        versions = holder.pools().versions
        shells = [
            probe_file.erased(holder.keyring, file) for name in ids for file in versions[name]
        ]
        holder.folder.commit({probe_file.name_of(file): file.to_bytes() for file in shells})
