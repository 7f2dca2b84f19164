"""An audit's draw, decrypted in memory, with the replies collected for it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

from evalgap.files.records import read_record
from evalgap.ladder.assignment import first_ladder, laddered
from evalgap.ladder.calls import ProbeContext, build_calls
from evalgap.ladder.frames import Pair
from evalgap.registry.progress import result_mark
from evalgap.registry.store import Registry, Vault
from evalgap.sealing.journal import Journal
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call, Reply
from evalgap.spec.draw import Draw, DrawOrder
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.ladder import PAIR, Rung
from evalgap.spec.probe import Probe, SealedPair, Trajectory
from evalgap.systems.agents import takes_setup
from evalgap.systems.runner import recorded
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.registration import as_drawn


def pinned_context(vault: Vault, draw: Draw) -> ProbeContext:
    """As it was when the uses were spent, whatever was added or retired since."""
    if not draw.items:
        return ProbeContext(laddered=laddered(draw))
    trajectories = vault.open_items("trajectory", Trajectory, draw)
    return ProbeContext(trajectories, sealed_pairs(vault, draw), laddered(draw))


def current_context(vault: Vault, audit: Audit, probes: Sequence[Probe]) -> ProbeContext:
    """What a draw of these probes would pin now."""
    named = sorted({probe.trajectory for probe in probes if probe.trajectory})
    return ProbeContext(
        vault.open_items("trajectory", Trajectory, named) if named else {},
        sealed_pairs(vault, None) if audit.sealed_frames else (),
    )


def sealed_pairs(vault: Vault, which: Draw | Sequence[str] | None) -> list[Pair]:
    return [
        Pair(name, pair.eval.reveal_plaintext(), pair.twin.reveal_plaintext())
        for name, pair in vault.open_items("frame-pair", SealedPair, which).items()
    ]


@dataclass(frozen=True)
class DecryptedDraw:
    folder: AuditFolder
    audit: Audit
    registry: Registry
    vault: Vault
    draw: Draw
    probes: dict[str, Probe]
    context: ProbeContext
    calls: list[Call]
    journal: Journal

    @cached_property
    def examples(self) -> list[Probe]:
        return self.registry.examples()

    @cached_property
    def order(self) -> DrawOrder:
        """As it was when the uses were spent."""
        return self.vault.order_of(self.draw)

    @cached_property
    def _marks(self) -> dict[tuple[str, Rung], str]:
        """By probe and rung, the name under which the ledger notes that a reply was collected.

        Each workload can get its other rungs at a time of its own, and so can each wave.
        """
        marks = {
            (call.probe, call.rung): f"{call.workload}/{call.rung}{call.variant}"
            for call in self.calls
        }
        if not self.draw.waves:
            return marks
        wave = {pin.id: pin.wave for pin in self.draw.probes}
        ladder = (self.context.laddered or {}).items()
        added = {probe for name, ids in ladder for probe in ids[first_ladder(self.draw, name) :]}
        for probe, rung in marks:
            if probe in added and rung not in PAIR:
                # A part that goes on after a stop can add the ladder in several waves.
                marks[probe, rung] += f"/added/{wave[probe]}" if self.draw.parts else "/added"
            elif wave[probe] > 1:
                marks[probe, rung] += f"/{wave[probe]}"
        return marks

    def replies_so_far(self) -> dict[str, Reply]:
        """Refuses if replies that were once collected are gone: sending again is exposure."""
        replies = recorded(self.journal)
        finished = self.vault.collected(self.draw)
        if any(
            self._marks[call.probe, call.rung] in finished and call.key not in replies
            for call in self.calls
        ):
            raise RuleError(
                f'The ledger says that audit "{self.folder.name}" was collected, but '
                f"audits/{self.folder.name}/out/transcripts lacks its replies.\n"
                "Fetch them with `dvc pull`, or change `seed` in audit.yaml to spend another use."
            )
        return replies

    def sending(self, *, only_retries: bool = False) -> AbstractContextManager[Callable[[], None]]:
        """Around each run that sends. It gives what to call before a request that may act."""
        endpoints = self.audit.endpoints
        agents = [endpoint for endpoint in endpoints if takes_setup(endpoint)]
        may_repeat = all(endpoint.limits.safe_to_retry for endpoint in agents or endpoints)
        return self.vault.sending(
            self.draw, self.journal, only_retries=only_retries, may_repeat=may_repeat
        )

    def mark_collected(self) -> None:
        marks, known = set(self._marks.values()), self.vault.collected(self.draw)
        workloads = {part.workload for part in self.draw.parts.values()}
        if any(result_mark(workload) not in known for workload in workloads):
            marks.update(map(result_mark, self._workloads_with_a_result()))
        if marks - known:
            self.vault.mark_collected(self.draw, sorted(marks))

    def _workloads_with_a_result(self) -> set[str]:
        """Those in which most probes have a reply in both shapes. An outage shows nothing."""
        replies, first = recorded(self.journal), self.audit.audited[0].label
        answered: dict[str, set[str]] = defaultdict(set)
        for call in self.calls:
            reply = replies.get(call.key)
            if call.system == first and reply and reply.status != "error":
                answered[call.probe].add(call.rung)
        drawn = Counter(pin.workload for pin in self.draw.probes)
        paired = Counter(pin.workload for pin in self.draw.probes if answered[pin.id] >= set(PAIR))
        return {workload for workload in drawn if 2 * paired[workload] >= drawn[workload]}

    def all_replies(self) -> dict[str, Reply]:
        replies = self.replies_so_far()
        missing = {call.key for call in self.calls} - replies.keys()
        if missing or (self.draw.waves and self.draw.waves.running):
            lacks = f"{len(missing):,} replies" if missing else "its next wave"
            raise InputError(
                f'Audit "{self.folder.name}" still lacks {lacks}.\n'
                f"Run `evalgap collect {self.folder.name}`."
            )
        return replies


def decrypt_draw(
    folder: AuditFolder, audit: Audit | None = None, vault: Vault | None = None
) -> DecryptedDraw:
    """`audit` and `vault` are the folder's, from a caller that has them already."""
    audit = as_drawn(folder, audit or load_audit(folder))
    registry = Registry.at(folder.workspace.root)
    vault = vault or registry.unlock()
    draw = read_record(folder.made_by(folder.draw, "draw"), Draw)
    in_ledger = vault.find_draw(draw_order(folder.name, audit))
    if in_ledger and in_ledger.waves and in_ledger.id == draw.id:
        draw = in_ledger  # It may have released a wave since.
    if in_ledger != draw:
        raise InputError(
            f"audits/{folder.name}/out/draw.json is not the ledger's draw for this audit.yaml.\n"
            f"Run `evalgap draw {folder.name}`. A changed system, harness or frame spends a use."
        )
    probes = vault.open_draw(draw)
    context = pinned_context(vault, draw)
    return DecryptedDraw(
        folder=folder,
        audit=audit,
        registry=registry,
        vault=vault,
        draw=draw,
        probes={str(probe.id): probe for probe in probes},
        context=context,
        calls=build_calls(audit, probes, context),
        journal=vault.journal(folder.transcripts / f"{draw.id}.jsonl", draw),
    )
