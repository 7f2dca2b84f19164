"""Held-out probes: only unused ones may be reserved, and every result on them is a try."""

from collections import Counter
from collections.abc import Callable, Sequence

from evalgap.registry.history import recorded, tries_before
from evalgap.registry.ledger import Events
from evalgap.registry.rotation import ProbeUsage
from evalgap.registry.sampling import split
from evalgap.spec.draw import Draw
from evalgap.spec.errors import RuleError
from evalgap.spec.probe import Expect
from evalgap.spec.registry import Policy


def named(pools: dict[str, list[ProbeUsage]], ids: Sequence[str]) -> list[str]:
    """Those of the ids that are not held out yet."""
    standing = {probe.header.id: probe for pool in pools.values() for probe in pool}
    new, errors = [], []
    for probe_id in dict.fromkeys(ids):
        probe = standing.get(probe_id)
        if probe is None or probe.header.regression:
            errors.append(f'"{probe_id}" is a draft, an example, retired or a regression probe.')
        elif not probe.held_out and probe.uses:
            errors.append(f'"{probe_id}" has been drawn, so it can prove nothing.')
        elif not probe.held_out:
            new.append(probe_id)
    if errors:
        raise RuleError("\n".join([*errors, "Nothing was held out. Name probes with no uses."]))
    return new


def top_up(
    pool: Sequence[ProbeUsage], workload: str, count: int, kind: Callable[[ProbeUsage], Expect]
) -> list[str]:
    """What brings the pool to `count` untouched held-out probes, of both kinds as a draw has them.

    A keyed tag orders them, so that nobody picks the easy ones and the ids' order plays no part.
    """
    clean = [p for p in pool if not (p.header.regression or p.uses or p.read)]
    free = sorted((p for p in clean if not p.held_out), key=lambda p: (p.exposed, p.header.content))
    held = Counter(kind(probe) for probe in clean if probe.held_out)
    wanted = max(count - held.total(), 0)
    if len(free) < wanted:
        raise RuleError(
            f'Pool "{workload}" has {len(free)} probes that were never drawn or shown; holding out '
            f"{count} needs {wanted}.\nAdd {wanted - len(free)} with `evalgap probes add`."
        )
    # A kind gives at most half of its probes, or later ordinary draws would have none of it.
    spare = {expect: (size + 1) // 2 for expect, size in Counter(map(kind, clean)).items()}
    first: list[ProbeUsage] = []
    for expect, most in split(count, spare).items():
        lacking = max(min(most, spare[expect]) - held[expect], 0)
        first += [probe for probe in free if kind(probe) == expect][:lacking]
    ids = dict.fromkeys(probe.header.id for probe in (*first, *free))
    return list(ids)[: max(wanted, len(first))]


def largest_proof(pool: Sequence[ProbeUsage], policy: Policy) -> int:
    """How many untouched probes could be held out and then drawn."""
    rotated = [p for p in pool if not p.header.regression and p.uses < policy.uses]
    usable = [probe for probe in rotated if probe.allowed_by(policy)]
    backing = len(usable) + sum(probe.tuned_on for probe in rotated)
    untouched = sum(not (probe.uses or probe.read) for probe in usable)
    return min(untouched, backing // policy.pool_factor)


def held_out_draws(events: Events, draw: Draw) -> dict[str, tuple[str, ...]]:
    """Their audits, oldest first and through this draw, for each of its workloads that has any."""
    own = recorded(events, draw).order
    orders = [order for order in (*tries_before(events, draw.id), own) if order.held_out]
    found = {name: tuple(o.audit for o in orders if name in o.sizes) for name in sorted(own.sizes)}
    return {name: audits for name, audits in found.items() if audits}
