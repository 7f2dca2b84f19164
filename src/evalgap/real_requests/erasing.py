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

from evalgap.decisions.store import read_decisions, save_of
from evalgap.drafting.drafter import journal_folder
from evalgap.drafting.dropped import forget_dropped
from evalgap.drafting.near_copies import BLINDED
from evalgap.files.text import name_of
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
from evalgap.review.saving import reason_file
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Session, Turn
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.ledger import Drawn
from evalgap.spec.probe import Probe, Trajectory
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
    trajectories: list[str]
    """Those of `probes replay` that hold the conversation. They are not erased."""
    pools_in_git: bool


@dataclass(frozen=True)
class _Row:
    session: Session
    chain: Chain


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
    real = held_requests(vault)
    samples = {path: _rows_of(path) for path in _sealed_samples(workspace)}
    rows = list(chain.from_iterable(samples.values()))
    probe_chains = {str(probe.id): chain_of_probe(probe) for probe in real} | _drafts_chains(vault)
    trajectories = _trajectories_chains(vault)

    named = _named_probes(vault, real, probes, conversations)
    row_ids = {*conversations, *map(Redactor().text, conversations)}
    named += [row.chain for row in rows if row.session.id in row_ids]
    named += [row.chain for row in _rows_of(log)] if log else []
    known = [*probe_chains.values(), *trajectories.values(), *(row.chain for row in rows)]
    links = links_of_conversations(named, known)

    ids = sorted(name for name, turns in probe_chains.items() if turns[-1] in links)
    kept_rows = {}
    for path, sample in samples.items():
        kept = [row.session for row in sample if row.chain[-1] not in links]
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
        if Path(f"{path}.dvc").exists():
            _point_dvc_at(workspace, path)
    _delete_reasons(workspace, gone)
    if ids or kept_rows:
        # A writer may quote the traffic that it imitates, and no probe's id finds what it wrote.
        for path in journal_folder(workspace).glob("*.jsonl"):
            path.unlink()
        forget_dropped(workspace.root)
    if ids:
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
        trajectories=sorted(name for name, turns in trajectories.items() if turns[-1] in links),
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


def _named_probes(
    vault: Vault, real: Sequence[Probe], ids: Collection[str], conversations: Collection[str]
) -> list[Chain]:
    """The requests with these ids, the rest of their families, and those with these log ids."""
    tags = {id_tag(vault.holder.keyring, log_id) for log_id in conversations}
    families = {probe.family or probe.id for probe in real if probe.id in ids}
    return [
        chain_of_probe(probe)
        for probe in real
        if (probe.family or probe.id) in families
        or (probe.origin and tags & {*probe.origin.log_ids})
    ]


def _rows_of(log: Path) -> list[_Row]:
    """Each chain is as its probe would have it. Redacting a redacted row changes nothing."""
    rows = []
    for session in open_sessions(log):
        turns = chain_of(sendable(Redactor().session(session).messages))
        rows.append(_Row(session, turns or (b"no request",)))
    return rows


def _drafts_chains(vault: Vault) -> dict[str, Chain]:
    """Of the real conversations that drafting put in written probes, as a thread or a request."""
    chains = {}
    for name, (first, *_) in vault.holder.pools().versions.items():
        if first.header.drafted_by and not first.header.erased:
            probe = probe_file.open_probe(vault.holder.keyring, first)
            request = [Turn(role="user", content=probe.production)] if BLINDED in probe.tags else []
            chains[name] = chain_of(sendable([*probe.thread, *request]))
    return {name: turns for name, turns in chains.items() if turns}


def _trajectories_chains(vault: Vault) -> dict[str, Chain]:
    items = vault.holder.pools().items
    names = [name for name, versions in items.items() if versions[-1].header.kind == "trajectory"]
    trajectories = vault.open_items("trajectory", Trajectory, names)
    return {name: chain_of(trajectory.turns) for name, trajectory in trajectories.items()}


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


def _delete_reasons(workspace: WorkspaceFolder, probes: Collection[str]) -> None:
    """A reviewer's reason for a correction may quote the conversation. The correction stays."""
    for folder in map(workspace.audit, workspace.audits()):
        for correction in read_decisions(folder.correction_saves):
            if correction.probe in probes:
                reason_file(folder, save_of(correction)).unlink(missing_ok=True)


def _point_dvc_at(workspace: WorkspaceFolder, sample: Path) -> None:
    """Or the next `dvc checkout` would bring the old sample back."""
    from dvc.exceptions import DvcException  # DVC takes half a second to import.
    from dvc.repo import Repo

    try:
        with Repo(str(workspace.root)) as repo:
            repo.scm_context.quiet = True
            repo.add(str(sample))
    except DvcException as error:
        raise OutsideError(
            f"DVC cannot track {name_of(sample)} again: {error}\n"
            f"Put that right, run `dvc add {name_of(sample)}`, and then this command again."
        ) from None


def _empty_probes(vault: Vault, ids: Sequence[str]) -> None:
    holder = vault.holder
    with holder.sealing():
        versions = holder.pools().versions
        shells = [
            probe_file.erased(holder.keyring, file) for name in ids for file in versions[name]
        ]
        holder.folder.commit({probe_file.name_of(file): file.to_bytes() for file in shells})
