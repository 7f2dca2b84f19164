"""A review as Markdown that is safe to post: no wording, no markup from a name, bounded length.

Whatever someone else chose stands in a code span, where nothing links, mentions or renders.
"""

import re
from collections.abc import Iterator, Sequence

from evalgap.registry.diff.changes import GOLD, AccessChange, Change, Review
from evalgap.spec import formatting
from evalgap.spec.registry import LastScore, ProbeHeader, Removed

LONGEST = 60_000
"""GitHub takes 65,536 characters in a comment."""

_ROWS = 50
_LONGEST_NAME = 200


def markdown(review: Review, commit: str) -> str:
    rows = _ROWS
    while len(text := "\n\n".join(_blocks(review, commit, rows)) + "\n") > LONGEST and rows:
        rows //= 2
    return text


def code(value: object) -> str:
    text = re.sub(r"[^\w .@+'/-]", "?", "none" if value is None else str(value))
    return f"`{text[:_LONGEST_NAME]}`"


def _blocks(review: Review, commit: str, rows: int) -> Iterator[str]:
    yield f"## Probe changes since {code(commit[:12])}"
    added = [change for change in review.changes if change.before is None]
    retired = [change for change in review.changes if change.retired]
    changed = [change for change in review.changes if change.before and not change.retired]
    gold = [change for change in review.changes if GOLD in change.what]
    holders = review.access_replaced or any(step.joined or step.left for step in review.access)
    alarms = list(_alarms(review, rows))
    if not (review.changes or review.access or review.policy or review.resealed or alarms):
        yield "No probe, key holder or rule changed."
        return
    yield "\n".join(
        [
            f"- {len(added):,} added, {len(changed):,} changed, {len(retired):,} retired.",
            _golds(len(gold), commit),
            "- **Key holders changed.**" if holders else "- No key holder changed.",
        ]
    )
    yield from _section("Needs attention", [], alarms, len(alarms))
    removals = [_removal(workload, removed) for workload, removed in review.removed.items()]
    yield from _section("Last scores", [], removals, rows)
    steps = [f"- {_step(step)}" for step in review.access]
    if review.resealed:
        steps.insert(0, f"- Resealed under a new key, and not edited: {review.resealed:,} files.")
    yield from _section("Access", [], steps, rows)
    rules = [_row(code(name), code(old), code(new)) for name, old, new in review.policy]
    yield from _section("Policy", ["rule", "before", "after"], rules, len(rules))
    changed.sort(key=lambda change: GOLD not in change.what)
    columns = ["id", "pool", "version", "what"]
    yield from _section("Added", columns, [_row(*_cells(change)) for change in added], rows)
    for title, changes in (("Changed", changed), ("Retired", retired)):
        scores = [review.last_scores.get(change.after.header.id) for change in changes]
        scored = ["last score in production"] if any(scores) else []
        lines = [
            _row(*_cells(change), *([_last_score(score)] if scored else []))
            for change, score in zip(changes, scores, strict=True)
        ]
        yield from _section(title, columns + scored, lines, rows)
    pools = [
        _row(
            code(name),
            f"{old.probes:,} → {new.probes:,}",
            f"{old.with_uses_left:,} → {new.with_uses_left:,}",
            f"{old.uses_left:,} → {new.uses_left:,}",
        )
        for name, old, new in review.pools
    ]
    yield from _section("Pools", ["pool", "probes", "with uses left", "uses left"], pools, rows)
    if pools and not review.uses_counted:
        yield "The ledger could not be read, so these figures leave out every use spent."
    yield "This comes from readable headers. `evalgap check` with a key authenticates them."


def _golds(changed: int, commit: str) -> str:
    if not changed:
        return "- No gold answer changed."
    return (
        f"- **Gold answers changed: {changed:,}.** With a key, `evalgap probes diff {commit[:12]} "
        "--wording` shows each beside its question."
    )


def _alarms(review: Review, rows: int) -> Iterator[str]:
    if review.access_replaced:
        yield "- **Signed access records were replaced or removed.** evalgap only ever adds one."
    if review.unverified_before:
        yield "- The earlier policy or access records do not verify, so all of them count as new."
    for names, what in ((review.deleted, "deleted or damaged"), (review.rewritten, "rewritten")):
        if names:
            more = f" and {len(names) - rows:,} more" if len(names) > rows else ""
            listed = ", ".join(code(f"registry/{name}") for name in sorted(names)[:rows])
            yield f"- **Sealed files were {what}**, which evalgap never does: {listed}{more}."
    if review.errors:
        yield f"- **Faults in registry/pools: {review.errors:,}.** `evalgap check` names them."
    for sentence in review.loosened:
        yield f"- **The policy is looser than the default.** {sentence[:_LONGEST_NAME]}"


def _step(step: AccessChange) -> str:
    record = step.record
    deeds = [f"granted {code(name)} (key {code(key)})" for name, key in step.joined[:3]]
    deeds += [f"revoked {code(name)}" for name in step.left[:3]]
    if hidden := len(step.joined) + len(step.left) - len(deeds):
        deeds.append(f"**changed {hidden:,} more holders**")
    if record.action in ("revoke", "rotate"):
        deeds.append(f"re-keyed to epoch {record.epoch}")
    return f"Record {record.number}: {code(record.signer)} {', '.join(deeds)}."


def _last_score(score: LastScore | None) -> str:
    return f"{score.accuracy:.0%} in {code(score.audit)}" if score else "never scored"


def _removal(workload: str, removed: Removed) -> str:
    probes = formatting.count(len(removed.retired) + len(removed.edited), "scored probe")
    sentence = (
        f"In {code(workload)}, this removes or edits {probes}, which last scored "
        f"{removed.accuracy:.0%} in production"
    )
    if removed.others is None:
        return f"- {sentence}."
    sentence += f", against {removed.others:.0%} for the rest."
    if removed.made_it_easier:
        return f"- **{sentence}** That makes the pool easier."
    return f"- {sentence}"


def _cells(change: Change) -> list[str]:
    header = change.after.header
    pool = code(header.workload) if isinstance(header, ProbeHeader) else header.kind
    before = f"{change.before.header.version} → " if change.before else ""
    what = ", ".join(f"**{what}**" if what == GOLD else what for what in change.what)
    return [code(header.id), pool, f"{before}{header.version}", what]


def _section(title: str, columns: Sequence[str], lines: Sequence[str], most: int) -> Iterator[str]:
    if lines:
        head = [_row(*columns), _row(*["---"] * len(columns))] if columns else []
        yield f"### {title}"
        yield "\n".join([*head, *lines[:most]])
        if len(lines) > most:
            yield f"And {len(lines) - most:,} more."


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
