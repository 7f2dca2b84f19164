"""An audit's draw, decrypted in memory, with the replies collected for it."""

from dataclasses import dataclass
from functools import cached_property

from evalgap.probing.ladder import Staging, build_calls
from evalgap.registry.store import Registry, Vault
from evalgap.sealing.journal import Journal
from evalgap.spec.audit import Audit
from evalgap.spec.call import Call
from evalgap.spec.conversation import Reply
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.probe import Probe
from evalgap.stages.basis import draw_order
from evalgap.stages.inputs import load_audit
from evalgap.stages.staging import pinned_staging
from evalgap.stages.stored import read_record
from evalgap.stages.workspace import AuditFolder
from evalgap.systems.runner import recorded


@dataclass(frozen=True)
class OpenedDraw:
    folder: AuditFolder
    audit: Audit
    registry: Registry
    vault: Vault
    draw: Draw
    probes: dict[str, Probe]
    staging: Staging
    calls: list[Call]
    journal: Journal

    @cached_property
    def examples(self) -> list[Probe]:
        return self.registry.examples()

    def replies_so_far(self) -> dict[str, Reply]:
        """Refuses if replies that were once collected are gone: sending again is exposure."""
        replies = recorded(self.journal)
        finished = self.vault.collected(self.draw)
        if any(_mark(call) in finished and call.key not in replies for call in self.calls):
            raise RuleError(
                f'The ledger says that audit "{self.folder.name}" was collected, but '
                f"audits/{self.folder.name}/out/transcripts lacks its replies.\n"
                "Fetch them with `dvc pull`, or change `seed` in audit.yaml to spend another use."
            )
        return replies

    def mark_collected(self) -> None:
        marks = set(map(_mark, self.calls))
        if marks - self.vault.collected(self.draw):
            self.vault.mark_collected(self.draw, sorted(marks))

    def all_replies(self) -> dict[str, Reply]:
        replies = self.replies_so_far()
        missing = {call.key for call in self.calls} - replies.keys()
        if missing:
            raise InputError(
                f'Audit "{self.folder.name}" still lacks {len(missing):,} replies.\n'
                f"Run `evalgap collect {self.folder.name}`."
            )
        return replies


def _mark(call: Call) -> str:
    """By workload, since each can have its other rungs added at a time of its own."""
    return f"{call.workload}/{call.rung}"


def open_draw(folder: AuditFolder) -> OpenedDraw:
    audit = load_audit(folder)
    registry = Registry.at(folder.workspace.root)
    vault = registry.unlock()
    draw = read_record(folder.made_by(folder.draw, "draw"), Draw)
    if vault.find_draw(draw_order(folder.name, audit)) != draw:
        raise InputError(
            f"audits/{folder.name}/out/draw.json is not the ledger's draw for this audit.yaml.\n"
            f"Run `evalgap draw {folder.name}`. A changed system, harness or frame spends a use."
        )
    probes = vault.open_draw(draw)
    staging = pinned_staging(vault, draw)
    return OpenedDraw(
        folder=folder,
        audit=audit,
        registry=registry,
        vault=vault,
        draw=draw,
        probes={str(probe.id): probe for probe in probes},
        staging=staging,
        calls=build_calls(audit, probes, staging),
        journal=vault.journal(folder.transcripts / f"{draw.id}.jsonl", draw),
    )
