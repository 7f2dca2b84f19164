"""`probes frames`: secret frame pairs, from a team's file or from a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalgap.probing.frame_drafting import draft_frames
from evalgap.probing.frames import Pair, sides_faults
from evalgap.readers.faults import refusal
from evalgap.readers.tables import read_table
from evalgap.registry.items import NewItem
from evalgap.registry.store import Registry, Vault
from evalgap.spec.frames import SealedPair
from evalgap.spec.graders import Judge
from evalgap.spec.wording import Wording
from evalgap.stages.probes.drafter import announce, drafter
from evalgap.stages.progress import Progress, silent
from evalgap.stages.staging import sealed_pairs
from evalgap.stages.workspace import Workspace

_SIDES = ("eval", "twin")


def add_frames(
    workspace: Workspace, file: Path, columns: Mapping[str, str], sheet: str | None
) -> int:
    """Seals all of the file's pairs or none, and returns how many are new."""
    vault = Registry.at(workspace.root).unlock()
    table = read_table(file, known=_SIDES, columns=columns, sheet=sheet, unescape=False)
    table.require(*_SIDES)
    pairs = [Pair(row.place, row.text("eval"), row.text("twin")) for row in table.rows]
    if faults := [f"{p.id}: {fault}" for p in pairs for fault in sides_faults(p.eval, p.twin)]:
        raise refusal(faults)
    before = len(_held(vault))
    vault.add([], items=_items(pairs))
    return len(_held(vault)) - before


def write_frames(
    workspace: Workspace,
    wanted: int,
    model: Judge,
    allow_audited: bool = False,
    progress: Progress = silent,
) -> tuple[int, Counter[str]]:
    """How many drafts were sealed, and why others were dropped."""
    vault = Registry.at(workspace.root).unlock()
    announce(workspace, model, "every frame pair that it writes", allow_audited)
    with drafter(workspace, vault, model, progress) as ask:
        pairs, dropped = draft_frames(wanted, sealed_pairs(vault, _held(vault)), ask)
        if pairs:
            vault.add([], drafted_by=model.model, items=_items(pairs))
    return len(pairs), dropped


def _held(vault: Vault) -> list[str]:
    """Drafts and retired pairs too."""
    items = vault.holder.pools().items
    return [name for name, files in items.items() if files[-1].header.kind == "frame-pair"]


def _items(pairs: Sequence[Pair]) -> list[NewItem]:
    return [
        NewItem("frame-pair", SealedPair(format=1, eval=Wording(p.eval), twin=Wording(p.twin)))
        for p in pairs
    ]
