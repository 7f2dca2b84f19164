"""A first look's items as sealed probes. A writer is paid only for the waves that go out."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalgap.drafting.drafter import drafter
from evalgap.drafting.probes import REASONS, Drafted, DraftSettings, as_probe, draft
from evalgap.registry import versions
from evalgap.registry.store import Registry
from evalgap.spec.conversation import Turn
from evalgap.spec.errors import RuleError
from evalgap.spec.graders import Judge
from evalgap.spec.probe import Item
from evalgap.spec.progress import Progress
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)

_FIRST_BATCH = 16
"""Enough to tell a writer that cannot do the job, before it is paid for a whole wave."""
_LEAST_KEPT = 0.2


@dataclass(frozen=True, repr=False)
class Candidate:
    id: str
    item: Item
    thread: tuple[Turn, ...]


class Pool:
    """Takes the candidates in their order. Filling it again after an interruption is free.

    Args:
        workspace: Whose registry holds the probes.
        store: Where the writer's replies are kept.
        candidates: In random order.
        settings: How the writer's wordings are made and checked.
        writer: Without one, an item's own wording stands on both sides.
        progress: Told of the writer's calls.
    """

    def __init__(
        self,
        workspace: WorkspaceFolder,
        store: WorkspaceFolder,
        candidates: Sequence[Candidate],
        settings: DraftSettings,
        writer: Judge | None,
        progress: Progress,
    ) -> None:
        self._vault = Registry.at(workspace.root).unlock()
        self._store = store
        self._waiting = list(candidates)
        self._settings = settings
        self._writer = writer
        self._progress = progress
        self.size = 0
        self.dropped: Counter[str] = Counter()
        """By the reason in words."""

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def fill_to(self, wanted: int) -> None:
        """Or as near as the items allow. With no writer to pay, it takes them all."""
        if self._writer is None:
            self._seal([self._as_it_is(candidate) for candidate in self._take(self.waiting)])
            return
        while self._waiting and self.size < wanted:
            is_first_batch = not (self.size or self.dropped)
            batch = self._take(min(wanted, _FIRST_BATCH) if is_first_batch else wanted - self.size)
            self._seal(self._written(batch, self._writer))
            self._refuse_weak_writer(self._writer)

    def _take(self, count: int) -> list[Candidate]:
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken

    def _as_it_is(self, candidate: Candidate) -> Drafted:
        item = candidate.item
        probe = as_probe(item, self._settings, {})
        probe = probe.model_copy(update={"needs_choices": bool(item.choices)})
        return _placed(Drafted(probe, item.place, item.line), candidate)

    def _written(self, batch: Sequence[Candidate], writer: Judge) -> list[Drafted]:
        vault = Registry.at(self._store.root).unlock()
        with drafter(self._store, vault, writer, self._progress) as ask:
            drafts, dropped = draft([candidate.item for candidate in batch], self._settings, ask)
        self.dropped.update(REASONS[reason] for _, reason, _ in dropped)
        by_id = {candidate.id: candidate for candidate in batch}
        return [_placed(entry, by_id[probe_id(entry.line)]) for entry in drafts]

    def _seal(self, entries: Sequence[Drafted]) -> None:
        sealed = self._vault.holder.pools().versions
        unsealed = [entry for entry in entries if entry.probe.id not in sealed]
        repeats = self._vault.duplicates([entry.probe for entry in unsealed]) if unsealed else []
        new = [entry for entry, repeat in zip(unsealed, repeats, strict=True) if not repeat]
        if any(repeats):
            self.dropped["it repeats another item"] += sum(repeats)
        if new:
            self._vault.add(new, drafted_by=self._writer.model if self._writer else None)
        if self._writer:
            versions.approve(self._vault.holder, None)
        self.size += len(entries) - sum(repeats)

    def _refuse_weak_writer(self, writer: Judge) -> None:
        tried = self.size + self.dropped.total()
        if self.size < _LEAST_KEPT * tried:
            reason, _ = self.dropped.most_common(1)[0]
            raise RuleError(
                f'"{writer.model}" reworded only {self.size} of {tried} items; mostly, {reason}.\n'
                "Name a stronger model with --writer, or leave that option out."
            )


def probe_id(line: int) -> str:
    """Says where in the file its item is."""
    return f"item-{line}"


def _placed(entry: Drafted, candidate: Candidate) -> Drafted:
    probe = entry.probe.model_copy(update={"id": candidate.id, "thread": candidate.thread})
    return replace(entry, probe=probe)
