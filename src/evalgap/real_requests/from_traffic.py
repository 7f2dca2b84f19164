"""`probes from-traffic`: a log in, sealed probes out, ready to be drawn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgap.drafting.draft import check_workload
from evalgap.drafting.drafter import ROLE, announce, drafter
from evalgap.files.text import name_of
from evalgap.readers.logs.stream import stream_logged
from evalgap.readers.probes import SourcedProbe
from evalgap.readers.redaction import Redactor
from evalgap.real_requests.conversations import with_families
from evalgap.real_requests.formal import with_formal_wordings
from evalgap.real_requests.probes import as_probe
from evalgap.real_requests.sampling import LoggedRequest, Sample, sample_requests
from evalgap.registry.intake import warn_of_plaintext, warn_of_published_key
from evalgap.registry.probe_file import open_probe
from evalgap.registry.store import Registry, Vault
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.errors import InputError
from evalgap.spec.graders import Judge
from evalgap.spec.probe import Consent, Probe
from evalgap.spec.progress import Progress, silent
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.traffic import unsealed

MOST_AT_ONCE = 100_000
_SPARE = 100


@dataclass(frozen=True)
class Sampled:
    """What `probes from-traffic` did."""

    ids: list[str]
    conversations: int
    """That the new probes come from."""
    rows: int
    """Of the log."""
    left_out: dict[str, int]
    """Rows, by the reason in words."""
    known: int
    """Requests that were passed over, since the registry holds them."""
    with_reference: int
    repeated: int
    """New probes that the log has more than once, and that count once."""
    strata_withheld: int
    """New probes whose stratum is too rare to publish."""
    formal: int
    """New probes that the writer gave a formal wording."""
    redacted: dict[str, int]
    """Identifiers, by kind."""


def seal_requests(
    workspace: WorkspaceFolder,
    log: Path,
    workload: str,
    count: int,
    consent: Consent,
    *,
    seed: int = 0,
    with_reply: bool = False,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    writer: Judge | None = None,
    allow_audited: bool = False,
    progress: Progress = silent,
) -> Sampled:
    """Adds up to `count` new probes. `Workspace.probes.from_traffic` documents the arguments."""
    if consent not in ("opt-in", "shadow"):
        raise InputError("The consent is opt-in or shadow.\nSay how the log was obtained.")
    if not 1 <= count <= MOST_AT_ONCE:
        raise InputError(f"The count is from 1 to {MOST_AT_ONCE:,}.\nAsk for that many.")
    registry = Registry.at(workspace.root)
    vault = registry.unlock()
    check_workload(registry, workload)
    warn_of_published_key(registry)
    if writer:
        announce(workspace, writer, "these real requests, redacted", allow_audited)
    held = held_requests(vault)
    # Room for those that the registry holds, and for those that differ only in case or spacing.
    size = 2 * count + len(vault.holder.pools().versions) + _SPARE
    rows = stream_logged(log, columns, sheet, unsealed(log))
    sample = sample_requests(rows, workload, size, seed, with_reply=with_reply)
    if not sample.requests:
        raise InputError(_nothing_to_sample(log, workload, sample, with_reply))

    new, known = _new_requests(vault, sample, workload, consent, count)
    requests = [entry.request for entry in new]
    probes = [entry.probe for entry in new]
    if writer and probes:
        with drafter(workspace, vault, writer, progress) as ask:
            formal = with_formal_wordings(probes, ask)
        probes = _unless_repeated(vault, formal, probes)
    probes = with_families(probes, (probe for probe in held if probe.workload == workload))
    ids = vault.add([SourcedProbe(probe, name_of(log)) for probe in probes]) if probes else []
    if writer and ids:
        vault.record_endpoint(writer, ROLE, ids)
    warn_of_plaintext(registry, [] if is_sealed(log) else [log])
    labelled = sum(request.stratum is not None for request in requests)
    return Sampled(
        ids=ids,
        conversations=len({probe.family for probe in probes}),
        rows=sample.rows,
        left_out=dict(sample.left_out),
        known=known,
        with_reference=sum(probe.reference is not None for probe in probes),
        repeated=sum(request.times_asked > 1 for request in requests),
        strata_withheld=labelled - sum(probe.stratum is not None for probe in probes),
        formal=sum(probe.eval != probe.production for probe in probes),
        redacted=dict(sum((entry.redacted for entry in new), Counter())),
    )


def held_requests(vault: Vault) -> list[Probe]:
    """The first version of each real request in the registry, but for those that were erased."""
    originals = (versions[0] for versions in vault.holder.pools().versions.values())
    return [
        open_probe(vault.holder.keyring, file)
        for file in originals
        if file.header.consent and not file.header.erased
    ]


@dataclass(frozen=True)
class _New:
    request: LoggedRequest
    probe: Probe
    redacted: Counter[str]


def _new_requests(
    vault: Vault, sample: Sample, workload: str, consent: Consent, count: int
) -> tuple[list[_New], int]:
    """The first `count` that the registry lacks, and how many were passed over on the way."""
    candidates: list[_New] = []
    is_new: list[bool] = []
    # Redacting is the slow part, so the spare requests are only reached if they are needed.
    while sum(is_new) < count and len(candidates) < len(sample.requests):
        start = len(candidates)
        for request in sample.requests[start : start + max(count, start)]:
            redactor = Redactor()
            probe = as_probe(
                request, workload, consent, vault.holder.keyring, redactor, sample.public_strata
            )
            candidates.append(_New(request, probe, redactor.counts))
        is_new = [not held for held in vault.duplicates([entry.probe for entry in candidates])]
    chosen = [index for index in range(len(candidates)) if is_new[index]][:count]
    looked_at = chosen[-1] + 1 if len(chosen) == count else len(candidates)
    return [candidates[index] for index in chosen], looked_at - len(chosen)


def _unless_repeated(vault: Vault, formal: Sequence[Probe], plain: Sequence[Probe]) -> list[Probe]:
    """A formal wording that another probe has, in either shape, gives way to the user's own."""
    only_formal = [probe.model_copy(update={"production": probe.eval}) for probe in formal]
    repeats = vault.duplicates([*plain, *only_formal])[len(plain) :]
    return [
        unchanged if is_repeat else written
        for written, unchanged, is_repeat in zip(formal, plain, repeats, strict=True)
    ]


def _nothing_to_sample(log: Path, workload: str, sample: Sample, with_reply: bool) -> str:
    if with_reply and sample.left_out.total() < sample.rows:
        return f"{name_of(log)} holds no reply to any request.\nLeave out --with-reply."
    left_out = "".join(f" Left out {count:,} rows {why}." for why, count in sample.left_out.items())
    return (
        f'{name_of(log)} has no request for workload "{workload}".{left_out}\n'
        "Check --workload against the log's `workload` column."
    )
