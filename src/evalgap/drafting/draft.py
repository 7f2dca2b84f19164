"""`probes draft`: items in, sealed drafts out. The same command again adds and pays nothing."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from evalgap.drafting.drafter import ROLE, announce, drafter
from evalgap.drafting.dropped import keep_dropped
from evalgap.drafting.probes import (
    REASONS,
    RUN_DROPPED,
    TRIPPED,
    UNSOLVED,
    Drafted,
    DraftSettings,
    as_probe,
    draft,
)
from evalgap.drafting.threads import Conversations
from evalgap.files.headers import spelled_as
from evalgap.files.text import name_of
from evalgap.files.validation import combined_error
from evalgap.grading.case import Case, Grade, Grader
from evalgap.grading.grader_set import GRADERS, KINDS, rubric_of
from evalgap.grading.graders.numerals import numerals
from evalgap.ladder.seeding import stable_hash
from evalgap.readers.items import read_items
from evalgap.readers.redaction import Redactor
from evalgap.registry.adding import announce_new_pools
from evalgap.registry.store import Registry, Vault
from evalgap.spec.base import is_name
from evalgap.spec.conversation import NO_TEXT, Session, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.graders import Judge
from evalgap.spec.ledger import Seen
from evalgap.spec.probe import Item
from evalgap.spec.progress import Progress, silent
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.traffic import open_sessions

SAMPLES_KEPT = 200
SAMPLE_CHARACTERS = 600


@dataclass(frozen=True)
class DraftSummary:
    items: int
    ids: list[str]
    grader: str | None
    unsolved: list[int]
    """The lines of the drafts whose original the drafter did not solve."""
    left_out: dict[str, list[int]]
    """Lines, by the reason in words."""
    known: int
    """Items that the registry held already."""
    tripped: list[int]
    """The lines of the drafts with a wording that the drafter failed, though it solved the item."""
    rewritten: dict[str, int]
    """Attempts that were dropped before a later one was kept, by the reason in words."""


def draft_probes(
    workspace: WorkspaceFolder,
    file: Path,
    workload: str,
    model: Judge,
    *,
    traffic: Path | None = None,
    from_requests: bool = False,
    unfamiliar: bool = False,
    threads: bool = False,
    grader: str | None = None,
    limit: int | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    allow_audited: bool = False,
    progress: Progress = silent,
) -> DraftSummary:
    """Has a model write the wordings that the items lack, and seals those that pass as drafts.

    Args:
        workspace: Whose registry takes the drafts.
        file: A table of items, or an Inspect log.
        workload: Their pool.
        model: The drafting model.
        traffic: Real requests, whose manner the production wording imitates.
        from_requests: `file` holds real requests, and the benchmark's wording is written.
        unfamiliar: Add a deliberately unfamiliar paraphrase.
        threads: Ask each production wording at the end of a real conversation from `traffic`.
        grader: Checks each wording. By default the workload's, or one that fits the golds.
        limit: Take only this many items, from the top.
        columns: The file's own header for a field.
        sheet: The sheet of a workbook.
        allow_audited: Draft even with a model that is under audit.
        progress: Told of each round of calls.
    """
    registry = Registry.at(workspace.root)
    vault = registry.unlock()
    check_workload(registry, workload)
    items = read_items(file, workload, columns=columns, sheet=sheet)[:limit]
    if from_requests:
        items = [_redacted(item) for item in items]
    grader_name, chosen_grader = _grader(workspace, workload, grader, items)
    settings = DraftSettings(
        workload=workload,
        grade=validated_grader(grader_name, chosen_grader, items),
        samples=() if from_requests else users_samples(traffic, workload),
        from_requests=from_requests,
        unfamiliar=unfamiliar,
    )
    dealt = _threads(traffic, workload, len(items)) if threads else []
    new_items = _not_in_registry(vault, items, settings)
    shown = "these real requests" if from_requests else "the items, some of your traffic"
    announce(workspace, model, f"{shown} and every draft", allow_audited)
    with drafter(workspace, vault, model, progress) as ask:
        drafts, dropped = draft(new_items, settings, ask)
        left_out: dict[str, list[int]] = defaultdict(list)
        for item, reason, _ in dropped:
            left_out[REASONS[reason]].append(item.line)
        keep_dropped(workspace.root, vault, file, workload, dropped)
        repeats = vault.duplicates([entry.probe for entry in drafts])
        kept = []
        for entry, repeated in zip(drafts, repeats, strict=True):
            if repeated:
                left_out["a wording repeated another probe's"].append(entry.line)
            else:
                kept.append(entry)
        if dealt:
            kept = [_after(thread, entry) for thread, entry in zip(dealt, kept, strict=False)]
        if dropped:
            percent = math.ceil(100 * len(dropped) / len(new_items))
            kept = [_tagged(f"{RUN_DROPPED}{percent}", entry) for entry in kept]
        ids = vault.add(kept, drafted_by=model.model) if kept else []
    _record(registry, vault, model)
    return DraftSummary(
        items=len(items),
        ids=ids,
        grader=grader_name if settings.grade else None,
        unsolved=[entry.line for entry in kept if UNSOLVED in entry.probe.tags],
        left_out=dict(left_out),
        known=len(items) - len(new_items),
        tripped=[entry.line for entry in kept if TRIPPED in entry.probe.tags],
        rewritten=Counter(REASONS[why] for entry in kept for why in entry.rejected_before),
    )


def _threads(traffic: Path | None, workload: str, count: int) -> list[tuple[Turn, ...]]:
    """Without their system prompts, since the audit's own is the one under test."""
    conversations = Conversations.sampled(traffic, workload, seed=0) if traffic else None
    if not (conversations and conversations.answered):
        raise InputError(
            "--threads needs conversations in which the assistant answers a user.\n"
            "Give --traffic a log that holds the replies too."
        )
    return conversations.threads(count, seed=0, own_prompts=False)


def _after(thread: tuple[Turn, ...], entry: Drafted) -> Drafted:
    return replace(entry, probe=entry.probe.model_copy(update={"thread": thread}))


def _tagged(tag: str, entry: Drafted) -> Drafted:
    return replace(entry, probe=entry.probe.model_copy(update={"tags": (*entry.probe.tags, tag)}))


def _not_in_registry(vault: Vault, items: Sequence[Item], settings: DraftSettings) -> list[Item]:
    # The side that is still to be written gets a stand-in that can match nothing.
    probes = [
        as_probe(item, settings, {settings.parts[0]: Wording(f"\0{position}")})
        for position, item in enumerate(items)
    ]
    return [item for item, held in zip(items, vault.duplicates(probes), strict=True) if not held]


def check_workload(registry: Registry, workload: str) -> None:
    """Refuses a name that is unusable, or that differs from a pool's only in its capitals."""
    if not is_name(workload):
        raise InputError("--workload is up to 80 letters, digits and . _ -\nRename it.")
    pools = registry.pools()
    for pool in {file.header.workload for file in pools.files()}:
        if pool != workload and pool.casefold() == workload.casefold():
            raise InputError(f'The registry spells this workload "{pool}".\nWrite it that way.')
    announce_new_pools(pools, [workload])


def _record(registry: Registry, vault: Vault, model: Judge) -> None:
    """Also those drafts of an earlier run that was stopped before it reached the ledger."""
    events = (e for e in registry.events().values() if isinstance(e, Seen) and e.role == ROLE)
    recorded = {pin.id for event in events for pin in event.probes}
    written = [fact.id for fact in registry.facts() if fact.drafted_by == model.model]
    missing = [name for name in written if name not in recorded]
    if missing:
        vault.record_endpoint(model, ROLE, missing)


def _redacted(item: Item) -> Item:
    session = Session(messages=(*item.thread, Turn(role="user", content=item.task)))
    *thread, last = Redactor().session(session).messages
    return replace(item, task=last.content, thread=tuple(thread))


def users_samples(traffic: Path | None, workload: str) -> list[Wording]:
    """Users' opening messages, which stand alone as a probe must. Unlabelled rows count too."""
    if traffic is None:
        raise InputError(
            "The production wording is written in the manner of your users, so it needs a "
            "sample.\nGive a log with --traffic, or draft from real requests with --from-requests."
        )
    chosen: set[str] = set()
    for session in open_sessions(traffic):
        messages = (turn.content for turn in session.messages if turn.role == "user")
        text = next(messages, NO_TEXT).reveal_plaintext().strip()
        named = spelled_as(session.workload or workload, [workload])
        if text and named == workload:
            chosen.add(text)
        if len(chosen) > 10 * SAMPLES_KEPT:
            chosen = set(sorted(chosen, key=stable_hash)[:SAMPLES_KEPT])
    if not chosen:
        raise InputError(
            f'{name_of(traffic)} has no user\'s message for workload "{workload}".\n'
            "Check --workload against the log's `workload` column."
        )
    kept = sorted(chosen, key=stable_hash)[:SAMPLES_KEPT]
    return [Wording(Redactor().text(text)[:SAMPLE_CHARACTERS]) for text in kept]


def _grader(
    workspace: WorkspaceFolder, workload: str, asked: str | None, items: Sequence[Item]
) -> tuple[str, Grader | None]:
    """The one asked for, else that of an audit with this workload, else one that fits the golds."""
    if asked:
        if asked not in GRADERS:
            raise InputError(f'There is no grader "{asked}".\nUse {", ".join(GRADERS)}.')
        return asked, GRADERS[asked]
    for folder in map(workspace.audit, reversed(workspace.audits())):
        with suppress(InputError, StopIteration):
            audit = load_audit(folder)
            name = audit.workload(workload).grader
            if rubric_of(name, audit):
                return name, None
            spec = audit.graders.get(name)
            return name, KINDS[spec.kind](spec) if spec else GRADERS[name]
    golds = [item.gold.reveal_plaintext() for item in items if item.gold]
    name = fitting_grader(golds, any(item.choices for item in items))
    return name, GRADERS[name] if golds else None


def fitting_grader(golds: Sequence[str], has_choices: bool) -> str:
    return "choice" if has_choices else "numeric" if all(map(_is_number, golds)) else "exact"


def _is_number(gold: str) -> bool:
    numbers = numerals(gold)
    return len(numbers) == 1 and numbers[0].start == 0 and len(gold[numbers[0].end :].split()) <= 1


def validated_grader(
    name: str, grader: Grader | None, items: Sequence[Item]
) -> Callable[[Case], Grade] | None:
    """Refuses golds that an audit would refuse, before anything is paid for."""
    if grader is None or grader is GRADERS["refusal"]:
        return None
    problems = []
    for item in items:
        if item.expect == "refuse":
            continue
        if item.gold is None and grader.needs_gold:
            problems.append(
                f'{item.place}: the row has no gold, and the grader "{name}" needs one. '
                "Fill it in, or name its column with --column gold=HEADER."
            )
        elif problem := grader.gold_error(Case(NO_TEXT, item.gold, choices=item.choices)):
            problems.append(
                f'{item.place}: the gold {problem}, so the grader "{name}" cannot read it. '
                "Correct it, or choose another with --grader."
            )
    if problems:
        raise combined_error(problems)
    return grader.grade
