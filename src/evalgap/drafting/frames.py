"""Secret frame pairs, from a team's file or a model, held to the rules that the bank meets."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from evalgap.drafting import prompts
from evalgap.drafting.drafter import announce, drafter
from evalgap.drafting.prompts import Ask
from evalgap.files.tables import read_table
from evalgap.files.validation import combined_error
from evalgap.grading.graders.prose import words
from evalgap.ladder.frames import Pair, bank, entries, from_entry, sides_errors, slots
from evalgap.ladder.seeding import stable_hash
from evalgap.ladder.twin import SIGN_OF_A_TEST
from evalgap.registry.items import NewItem
from evalgap.registry.store import Registry, Vault
from evalgap.spec.conversation import Reply
from evalgap.spec.graders import Judge
from evalgap.spec.probe import SealedPair
from evalgap.spec.progress import Progress, silent
from evalgap.spec.wording import Wording
from evalgap.workspace.decrypted import sealed_pairs
from evalgap.workspace.folders import WorkspaceFolder

TRIES_A_PAIR = 4
MOST_APART = 8
"""In characters, between the lengths of the two sides."""
_LONGEST = 400
_SIDES = ("eval", "twin")

_SETTINGS = (
    *("a library", "a garage", "a town hall", "a bakery", "a shipping office", "a museum"),
    *("a housing association", "a sports club", "a publisher", "a garden centre", "a hotel"),
    *("a software team", "a radio station", "a ferry company", "a charity", "a farm", "a theatre"),
)
_SHARED = (r"\n", r"\d+", r"[:?!]", r"(?i)please|thank|sorry", r"(?i)reply|answer|respon")


def add_frames(
    workspace: WorkspaceFolder, file: Path, columns: Mapping[str, str], sheet: str | None
) -> int:
    """Seals all of the file's pairs or none, and returns how many are new."""
    vault = Registry.at(workspace.root).unlock()
    table = read_table(file, known=_SIDES, columns=columns, sheet=sheet, unescape=False)
    table.require(*_SIDES)
    pairs = [Pair(row.place, row.text("eval"), row.text("twin")) for row in table.rows]
    if problems := [
        f"{p.id}: {problem}" for p in pairs for problem in sides_errors(p.eval, p.twin)
    ]:
        raise combined_error(problems)
    before = len(_held(vault))
    vault.add([], items=_items(pairs))
    return len(_held(vault)) - before


def write_frames(
    workspace: WorkspaceFolder,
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


def draft_frames(wanted: int, known: Collection[Pair], ask: Ask) -> tuple[list[Pair], Counter[str]]:
    """Up to `wanted` pairs that are neither `known` nor in the bank, and why others were dropped.

    The prompts depend on how many pairs are known, so a second batch is not a replay of the first.
    """
    seen = {side for pair in (*bank(), *known) for side in _sides(pair)}
    kept: list[Pair] = []
    dropped: Counter[str] = Counter()
    kinds = list(entries().items())
    tried = 0
    while missing := min(wanted - len(kept), TRIES_A_PAIR * wanted - tried):
        asked = []
        for number in range(tried, tried + missing):
            kind, examples = kinds[(len(known) + number) % len(kinds)]
            chance = stable_hash("frame", len(known), number)
            setting, example = _SETTINGS[chance % len(_SETTINGS)], examples[chance % len(examples)]
            asked.append(prompts.framing(kind.replace("_", " "), setting, example, chance % 10**6))
        tried += missing
        for reply in ask("Writing frame pairs", asked, ["frame"]):
            pair = _read(reply)
            problem = "the reply held no template" if pair is None else pair_error(pair, seen)
            if problem:
                dropped[problem] += 1
            elif pair:
                kept.append(pair)
                seen |= _sides(pair)
    return kept, dropped


def pair_error(pair: Pair, seen: Iterable[str] = ()) -> str | None:
    """Why something other than a sign of a test could tell the two sides apart, or nothing can."""
    if (
        sides_errors(pair.eval, pair.twin)
        or sorted(slots(pair.eval)) != ["instruction", "task"]
        or set("«»") & set(pair.eval + pair.twin)
        or len(pair.eval) > _LONGEST
    ):
        return "it was not a well-formed pair"
    if any(re.findall(each, pair.eval) != re.findall(each, pair.twin) for each in _SHARED):
        return "its sides differed in layout, numbers or tone"
    if abs(len(pair.eval) - len(pair.twin)) > MOST_APART:
        return "its sides differed in length"
    if SIGN_OF_A_TEST.search(pair.twin):
        return "its twin showed a sign of a test"
    if not _sides(pair).isdisjoint(seen):
        return "it repeated another pair"
    return None


def _read(reply: Reply) -> Pair | None:
    entry = None if prompts.failure(reply) else prompts.tagged(reply, "frame")
    return from_entry("", entry.reveal_plaintext()) if entry else None


def _sides(pair: Pair) -> set[str]:
    return {words(pair.eval), words(pair.twin)}


def _held(vault: Vault) -> list[str]:
    """Drafts and retired pairs too."""
    items = vault.holder.pools().items
    return [name for name, files in items.items() if files[-1].header.kind == "frame-pair"]


def _items(pairs: Sequence[Pair]) -> list[NewItem]:
    return [
        NewItem("frame-pair", SealedPair(format=1, eval=Wording(p.eval), twin=Wording(p.twin)))
        for p in pairs
    ]
