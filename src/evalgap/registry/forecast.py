"""How long a pool lasts under the rotation rules, at one audit a release."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

from evalgap.spec.policy import Policy


def audits_left(uses: Iterable[int], size: int, policy: Policy) -> int:
    """Draws of `size` that probes with these counts allow, the least used going first."""
    return _lasts(Counter(count for count in uses if count < policy.uses), size, policy)


def probes_to_write(uses: Iterable[int], size: int, policy: Policy, audits: int) -> int:
    """The fewest new probes with which the pool lasts this many audits."""
    live = Counter(count for count in uses if count < policy.uses)

    def enough(new: int) -> bool:
        return _lasts(live + Counter({0: new}), size, policy, audits) == audits

    return bisect_left(range(size * (policy.pool_factor + audits)), True, key=enough)


def _lasts(live: Counter[int], size: int, policy: Policy, limit: int | None = None) -> int:
    audits = 0
    while audits != limit and live.total() >= size * policy.pool_factor:
        taken: Counter[int] = Counter()
        for count in sorted(live):
            taken[count] = min(live[count], size - taken.total())
        worn = Counter({count + 1: n for count, n in taken.items() if count + 1 < policy.uses})
        live, audits = live - taken + worn, audits + 1
    return audits
