"""Drafts that wait for review, each beside what it was written from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from evalgap.registry import versions
from evalgap.registry.pools import refuse
from evalgap.registry.probe_file import ProbeFile, SealedFile, open_as, open_probe
from evalgap.registry.store import Vault
from evalgap.registry.usage import pin_of
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Probe, SealedPair
from evalgap.spec.registry import DRAFT_REVIEW, ItemHeader, ProbeHeader
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class Draft:
    id: str
    version: int
    drafted_by: str | None
    dispute: list[ProbeHeader | ItemHeader]
    """The decisions of people who differ on it."""
    source: tuple[str, Wording]
    written: list[tuple[str, Wording]]
    probe: Probe | None
    """None for a frame pair."""


class Drafts:
    """As the registry has them now."""

    def __init__(self, vault: Vault, recorded: set[tuple[str, int]]) -> None:
        """`recorded` gathers the versions whose reading this process has put in the ledger."""
        self._vault, self._recorded = vault, recorded
        self._pools = vault.holder.pools()
        refuse(self._pools.damage)
        self._every: dict[str, Sequence[SealedFile]] = {**self._pools.versions, **self._pools.items}
        self.waiting = {
            name: files for name, files in self._every.items() if files[-1].header.status == "draft"
        }

    @property
    def decided(self) -> list[ProbeHeader | ItemHeader]:
        """The drafts whose last change was to be approved or rejected, the latest first."""
        headers = [
            files[-1].header for files in self._every.values() if versions.was_decided(files)
        ]
        return sorted(headers, key=lambda header: (header.written_on, header.id), reverse=True)

    def queue(self, start: float) -> list[str]:
        """From `start` of the way through. Decided drafts keep their place, so it never shifts."""
        names = sorted([*self.waiting, *(header.id for header in self.decided)])
        first = int(start * len(names))
        return names[first:] + names[:first]

    def open(self, name: str) -> Draft:
        """The ledger has the reading before anyone has the text."""
        files, keyring = self.waiting[name], self._vault.holder.keyring
        header = files[-1].header
        differing = self._pools.disputes.get(name, [])
        facts = name, header.version, header.drafted_by, [file.header for file in differing]
        self._record()
        if not isinstance(header, ProbeHeader):
            pair = open_as(keyring, files[-1], SealedPair)
            return Draft(*facts, ("With signs of a test", pair.eval), [("Twin", pair.twin)], None)
        probe = open_probe(keyring, cast("ProbeFile", files[-1]))
        source, written = ("Benchmark item", probe.eval), ("User's wording", probe.production)
        if "blinded" in probe.tags:
            source, written = ("Real request", probe.production), ("Eval wording", probe.eval)
        paraphrases = [("Paraphrase", text) for text in probe.paraphrase]
        return Draft(*facts, source, [written, *paraphrases], probe)

    def _record(self) -> None:
        """All at once, so that a review is one event and not one for each draft."""
        reading = {(name, files[-1].header.version) for name, files in self.waiting.items()}
        if reading <= self._recorded:
            return
        probes = self.waiting.keys() & self._pools.versions.keys()
        pins = [pin_of(self._pools.versions[name]) for name in sorted(probes)]
        self._vault.access_log.release(DRAFT_REVIEW, pins, sorted(self.waiting.keys() - probes))
        self._recorded |= reading

    def verdict_on(self, name: str) -> str:
        return "approve" if self._every[name][-1].header.status == "active" else "reject"

    def decide(self, name: str, version: int | None, verdict: str) -> None:
        """Approves, rejects or reopens a draft, unless it is no longer at the `version` shown."""
        files = self._every.get(name)
        possible = files and (
            versions.was_decided(files) if verdict == "reopen" else name in self.waiting
        )
        if not (files and possible) or version not in (None, files[-1].header.version):
            raise InputError("This draft has changed since it was shown.\nOpen the drafts again.")
        if verdict == "approve":
            versions.approve(self._vault.holder, [name])
        elif verdict == "reject":
            versions.retire(self._vault.holder, [name])
        else:
            versions.reopen(self._vault.holder, [name])
