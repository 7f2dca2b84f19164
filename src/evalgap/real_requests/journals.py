"""Takes what models said of erased probes out of the sealed journals, since a reply may quote."""

import csv
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from evalgap.checks.realism.audit import JOURNALS as REALISM
from evalgap.files.records import read_record
from evalgap.grading.erased import ERASED, stand_in
from evalgap.registry.replies import backup_folder
from evalgap.registry.store import Vault
from evalgap.sealing.journal import Journal
from evalgap.spec.draw import Draw
from evalgap.systems import runner
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.journals import track_journals

_Rows = dict[tuple[str, ...], dict[str, str]]
"""Of scores.csv, by system, probe, rung and repeat."""
_TRANSCRIPTS = "transcripts"


@dataclass
class Blanked:
    replies: int = 0
    draws_reached: set[str] = field(default_factory=set)
    """Those whose transcripts are in this clone."""
    realism_audits: set[str] = field(default_factory=set)
    """Those whose answers on realism all had to go."""


def blank_replies(
    workspace: WorkspaceFolder,
    vault: Vault,
    draws: Mapping[str, str],
    probes: Collection[str],
    *,
    realism_of: Collection[str],
) -> Blanked:
    """In the work tree, and in this clone's backups, which other branches' audits share.

    Args:
        workspace: Holds the audits.
        vault: Opens the journals and seals them again.
        draws: The audit of each draw to look in, by the draw's id.
        probes: The ids of the erased probes. A key that names one has it between slashes.
        realism_of: The draws whose answers on realism go whole, since no key names their probe.
    """
    blanked = Blanked()
    keyring = vault.holder.keyring
    backups = backup_folder(workspace.root, keyring.registry)
    for draw, audit in draws.items():
        out = workspace.root / "audits" / audit / "out"
        in_tree = _journals(out, draw)
        if f"{_TRANSCRIPTS}/{draw}.jsonl" in in_tree:
            blanked.draws_reached.add(draw)
        names = sorted(in_tree | _journals(backups, draw))
        on_realism = [name for name in names if name.startswith(f"{REALISM}/")]
        open_journal = partial(
            Journal, keyring=keyring, draw=draw, guard=vault.holder.check_may_seal
        )
        copies = {name: [open_journal(backups / name)] for name in names}
        for name in in_tree:
            # The backup is opened alone too: it is still whole if another clone erased this.
            copies[name].insert(0, open_journal(out / name, backup=backups / name))

        replies = 0
        for name in (name for name in names if name not in on_realism):
            rows = _scored(out, draw, probes) if name == f"{_TRANSCRIPTS}/{draw}.jsonl" else {}
            replies += max(_blank(copy, probes, rows) for copy in copies[name])
        # Replies that an earlier run could not reach had their answers on realism beside them.
        if replies or draw in realism_of:
            answers = sum(max(_blank(copy, None, {}) for copy in copies[n]) for n in on_realism)
            replies += answers
            if answers:
                blanked.realism_audits.add(audit)
        blanked.replies += replies
        if in_tree:
            track_journals(workspace.audit(audit), rewritten=True)
    return blanked


def _journals(folder: Path, draw: str) -> set[str]:
    """Named from the folder: the draw's own, and those of its trials by `explain` and `try`."""
    paths = [*folder.glob(f"*/{draw}.jsonl"), *folder.glob(f"{_TRANSCRIPTS}/{draw}-*.jsonl")]
    return {path.relative_to(folder).as_posix() for path in paths}


def _scored(out: Path, draw: str, probes: Collection[str]) -> _Rows:
    """The probes' rows, if the scores in this folder are of that draw."""
    scores, drawn = out / "scores.csv", out / "draw.json"
    if not (scores.is_file() and drawn.is_file() and read_record(drawn, Draw).id == draw):
        return {}
    with scores.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["probe"] in probes]
    return {(row["system"], row["probe"], row["rung"], row["repeat"]): row for row in rows}


def _blank(journal: Journal, probes: Collection[str] | None, rows: _Rows) -> int:
    """How many replies went. With no `probes` all do, and a later run asks for them again."""
    changed: set[str] = set()

    def replace(key: str, payload: bytes) -> bytes:
        named = probes is None or any(part in probes for part in key.split("/"))
        if not (named and payload) or runner.decode(key, payload).error == ERASED:
            return payload
        changed.add(key)
        if probes is None:
            return b""
        # The entry stays, so that nothing is sent again. A rung's name may end in its variant.
        place = re.fullmatch(r"(.*)/([^/]+)/(\w+)[^/]*/(\d+)", key)
        return runner.encode(stand_in(rows.get(place.groups(), {}) if place else {}))

    journal.rewrite(replace)
    return len(changed)
