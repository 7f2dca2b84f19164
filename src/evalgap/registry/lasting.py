"""How many audits a pool lasts. With several cohorts that rests on chance, and this is the mean."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from evalgap.registry.rotation import ProbeUsage, capped
from evalgap.spec.registry import Policy

Cohorts = Sequence[Iterable[int]]
"""For each cohort, its probes' uses."""


def cohorts_of(pool: Sequence[ProbeUsage], policy: Policy) -> list[list[int]]:
    uses = defaultdict(list)
    for probe in capped(pool, policy):
        uses[probe.cohort].append(probe.uses)
    return list(uses.values())


def audits_left(cohorts: Cohorts, size: int, policy: Policy) -> int:
    """How many draws of `size` the pool allows."""
    return _lasts(_live(cohorts, policy), size, policy)


def probes_to_write(cohorts: Cohorts, size: int, policy: Policy, audits: int) -> int:
    """The fewest new probes with which the pool lasts this many audits."""
    live = _live(cohorts, policy)

    def enough(new: int) -> bool:
        return _lasts([*live, Counter({0: new})], size, policy, audits) == audits

    return bisect_left(range(size * (policy.pool_factor + audits)), True, key=enough)


def _live(cohorts: Cohorts, policy: Policy) -> list[Counter[int]]:
    return [Counter(count for count in uses if count < policy.uses) for uses in cohorts]


def _lasts(live: list[Counter[int]], size: int, policy: Policy, limit: int | None = None) -> int:
    audits = 0
    while audits != limit:
        sizes = [cohort.total() for cohort in live]
        if sum(sizes) < size * policy.pool_factor:
            break
        shares = _apportioned(size, sizes)
        live = [_worn(cohort, taken, policy) for cohort, taken in zip(live, shares, strict=True)]
        audits += 1
    return audits


def _apportioned(total: int, sizes: Sequence[int]) -> list[int]:
    """Whole numbers in proportion to `sizes`, which add up to `total`."""
    shares, passed, given = [], 0, 0
    for size in sizes:
        passed += size
        shares.append(round(total * passed / sum(sizes)) - given)
        given += shares[-1]
    return shares


def _worn(cohort: Counter[int], size: int, policy: Policy) -> Counter[int]:
    """After a draw of its least used probes."""
    taken: Counter[int] = Counter()
    for uses in sorted(cohort):
        taken[uses] = min(cohort[uses], size - taken.total())
    used = Counter({uses + 1: count for uses, count in taken.items() if uses + 1 < policy.uses})
    return cohort - taken + used
