"""A seeded random sample of a stream, in which each group has its share of the whole.

It takes one pass, and memory for about twice the sample, however long the stream is.
"""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")

_ALWAYS_KEPT = 64
"""A group keeps its items whose lots are under twice the sampling rate, and at least this many.
The chance that these fall short of its share is under one in ten million."""


def stratified(items: Iterable[tuple[str, Item]], size: int, seed: int) -> list[Item]:
    """`size` of the items, in their order. Each draws a lot, and a group's lowest lots win."""
    lots = random.Random(seed)
    counts: Counter[str] = Counter()
    kept: defaultdict[str, list[tuple[float, int, Item]]] = defaultdict(list)
    for number, (group, item) in enumerate(items, 1):
        counts[group] += 1
        heap = kept[group]
        heapq.heappush(heap, (-lots.random(), number, item))
        while len(heap) > _ALWAYS_KEPT and -heap[0][0] > 2 * size / number:
            heapq.heappop(heap)
    won = [
        entry
        for group, quota in quotas(counts, size).items()
        for entry in heapq.nlargest(quota, kept[group])
    ]
    return [item for _, _, item in sorted(won, key=lambda entry: entry[1])]


def quotas(counts: Mapping[str, int], size: int) -> dict[str, int]:
    """One for each group while there are enough, then the rest by Sainte-Laguë's method."""
    given = dict.fromkeys(counts, 0)
    claims = [(False, -float(count), group) for group, count in counts.items()]
    heapq.heapify(claims)
    for _ in range(min(size, sum(counts.values()))):
        group = heapq.heappop(claims)[2]
        given[group] += 1
        if given[group] < counts[group]:
            heapq.heappush(claims, (True, -counts[group] / (2 * given[group] + 1), group))
    return given
