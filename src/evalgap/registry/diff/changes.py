"""What changed between two states of a registry, from readable headers alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evalgap.registry.diff.snapshot import Snapshot
from evalgap.registry.pools import Pools
from evalgap.registry.probe_file import SealedFile, name_of
from evalgap.registry.rotation import pool_state, usage_by_pool
from evalgap.sealing.fingerprint import wording_tags
from evalgap.spec.ledger import Event
from evalgap.spec.measures import PoolState
from evalgap.spec.registry import AccessRecord, LastScore, Policy, ProbeHeader, Removed

GOLD = "gold answer"


@dataclass(frozen=True)
class Change:
    """One probe or item, by its newest version on either side."""

    before: SealedFile | None
    versions: Sequence[SealedFile]
    what: tuple[str, ...]
    """In evalgap's own words."""

    @property
    def after(self) -> SealedFile:
        return self.versions[-1]

    @property
    def retired(self) -> bool:
        was = self.before.header.status if self.before else None
        return self.after.header.status == "retired" and was not in (None, "retired")


@dataclass(frozen=True)
class AccessChange:
    record: AccessRecord
    joined: tuple[tuple[str, str], ...]
    """Each name and public key."""
    left: tuple[str, ...]


@dataclass
class Review:
    changes: list[Change] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    resealed: int = 0
    """Files whose header is the same but for a later epoch."""
    errors: int = 0
    """What `check` refuses in the pools. Its words may name a stray file, so they stay out."""
    access: list[AccessChange] = field(default_factory=list)
    access_replaced: bool = False
    unverified_before: bool = False
    policy: list[tuple[str, object, object]] = field(default_factory=list)
    loosened: tuple[str, ...] = ()
    pools: list[tuple[str, PoolState, PoolState]] = field(default_factory=list)
    uses_counted: bool = True
    last_scores: dict[str, LastScore] = field(default_factory=dict)
    """By id, of the probes that any audit has scored."""
    removed: dict[str, Removed] = field(default_factory=dict)
    """By workload, the scored probes that this change retires, deletes or edits."""


def compare(old: Snapshot, new: Snapshot, events: Sequence[Event] | None) -> Review:
    """Both sides' pools are counted against the same events: the ledger as it is now."""
    review = Review(uses_counted=events is not None, unverified_before=old.unverified)
    review.errors = len(new.pools.errors(new.chain.newest.epoch))
    files = {name_of(file): file for file in new.pools.everything()}
    for file in old.pools.everything():
        now = files.get(name := name_of(file))
        if now is None:
            review.deleted.append(name)
        elif _is_resealed(file, now):
            review.resealed += 1
        elif now != file and not _is_erased(file, now):
            review.rewritten.append(name)
    review.changes = list(_changes(old.pools, new.pools))
    pairs = zip(old.chain.digests, new.chain.digests, strict=False)
    shared = sum(ours == theirs for ours, theirs in pairs)
    review.access_replaced = shared < len(old.chain.digests)
    review.access = list(_access(new.chain.records, shared))
    assert new.policy is not None
    before = old.policy or Policy(format=1)
    for name in Policy.model_fields:
        if name != "example_phrase" and getattr(before, name) != getattr(new.policy, name):
            review.policy.append((name, getattr(before, name), getattr(new.policy, name)))
    review.loosened = tuple(s for s in new.policy.loosened if s not in before.loosened)
    then = usage_by_pool(old.pools, events or (), old.chain.exposed_through)
    found = usage_by_pool(new.pools, events or (), new.chain.exposed_through)
    for name in sorted(then.keys() | found.keys()):
        states = pool_state(then.get(name, []), before), pool_state(found.get(name, []), new.policy)
        if states[0] != states[1]:
            review.pools.append((name, *states))
    return review


def _is_erased(old: SealedFile, new: SealedFile) -> bool:
    """Whether `probes erase` left this of it. The review lists it as erased."""
    changes = {"erased": True, "status": "retired", "epoch": new.header.epoch}
    return old.header.model_copy(update=changes) == new.header


def _is_resealed(old: SealedFile, new: SealedFile) -> bool:
    epoch = new.header.epoch
    return epoch > old.header.epoch and old.header.model_copy(update={"epoch": epoch}) == new.header


def _changes(old: Pools, new: Pools) -> Iterator[Change]:
    before: dict[str, Sequence[SealedFile]] = {**old.versions, **old.items}
    after: dict[str, Sequence[SealedFile]] = {**new.versions, **new.items}
    for name, versions in sorted(after.items()):
        now = versions[-1]
        if name not in before:
            yield Change(None, versions, tuple(_traits(now)))
        elif (was := before[name][-1]) != now and not _is_resealed(was, now):
            yield Change(was, versions, tuple(_differences(was, now)))


def _traits(file: SealedFile) -> Iterator[str]:
    header = file.header
    if header.status != "active":
        yield header.status
    if header.drafted_by:
        yield "model-written"
    if isinstance(header, ProbeHeader) and header.regression:
        yield "regression: uncapped"
    if isinstance(header, ProbeHeader) and header.example:
        yield "example: public"


def _differences(before: SealedFile, after: SealedFile) -> Iterator[str]:
    old, new = before.header, after.header
    if isinstance(new, ProbeHeader) and new.erased and old != new:
        yield "erased"
    elif old.status != new.status:
        active = "approved" if old.status == "draft" else "back in service"
        reason = f" for {new.retired_for}" if new.retired_for else ""
        yield {"active": active, "draft": "now a draft", "retired": f"retired{reason}"}[new.status]
    if not isinstance(old, ProbeHeader) or not isinstance(new, ProbeHeader):
        return
    tags = zip(wording_tags(old.fingerprint), wording_tags(new.fingerprint), strict=False)
    sides = zip(("eval wording", "production wording"), tags, strict=False)
    sealed = [side for side, (ours, theirs) in sides if ours != theirs]
    flags = {
        GOLD: old.gold_tag != new.gold_tag,
        "moved from another pool": old.workload != new.workload,
        "now public, as an example": bool(new.example) and not old.example,
        "now uncapped, as a regression probe": new.regression and not old.regression,
        "no longer a regression probe": old.regression and not new.regression,
    }
    sealed += [what for what, changed in flags.items() if changed]
    yield from sealed or (["other sealed fields"] if old.content != new.content else [])
    if old.reviewed_on != new.reviewed_on and old.status == new.status and not flags[GOLD]:
        yield "reviewed"
    if (old.authored_on, old.incident) != (new.authored_on, new.incident):
        yield "date or incident"


def _access(records: Sequence[AccessRecord], first: int) -> Iterator[AccessChange]:
    for at in range(first, len(records)):
        before = {(h.name, h.public_key) for h in records[at - 1].holders} if at else set()
        after = {(h.name, h.public_key) for h in records[at].holders}
        left = tuple(name for name, _ in sorted(before - after))
        yield AccessChange(records[at], tuple(sorted(after - before)), left)
