"""Which probes a wave takes, as pure functions. Within a stratum, every choice is a random sample.

Probes that joined a pool together are a cohort. Only chance has decided which of them were drawn
since, so the least used go first and the cohort wears evenly. Cohorts may differ in any way, so
each is drawn in proportion to its size, however worn it is.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from evalgap.spec.parts import NO_STRATUM, Part, refusal_key
from evalgap.spec.probe import Expect

PAIRED_SHARE = 2 / 3
"""Of a wave that is compared with stored scores, the part that the earlier draw had too. With
three uses a probe, that can go on release after release."""

_NOTABLE_SHARE = 0.05
_NOTABLE_ROWS = 3
"""A traffic label on fewer rows may be a user's own words, and is never printed."""
_MOST_ASSUMED_ROWS = 5
_NEXT_TO_NOTHING = 1e-9

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A probe that a draw may take."""

    id: str
    expect: Expect = "answer"
    stratum: str = NO_STRATUM
    family: str = ""
    uses: int = 0
    cohort: Hashable = 0
    paired: bool = False
    """The baseline has a stored score for it."""
    late: bool = False
    """It was added or edited after the draw, perhaps by someone who had seen the scores."""


def parts_of(
    workload: str, probes: int, candidates: Sequence[Candidate], traffic: Mapping[str, int]
) -> dict[str, Part]:
    """Divides a workload's draw between the kinds of probe that it has.

    Args:
        workload: Its name.
        probes: How many it may take in all.
        candidates: All that it may take.
        traffic: Its rows of the traffic sample, counted by stratum.
    """
    available = Counter(candidate.expect for candidate in candidates)
    parts = {}
    for expect, most in split(probes, available).items():
        # Requests to refuse are too rare in a traffic sample for it to show their mix.
        strata = Counter(c.stratum for c in candidates if c.expect == expect == "answer")
        shares, rows = traffic_shares(traffic, strata)
        key = refusal_key(workload) if expect == "refuse" and len(available) > 1 else workload
        parts[key] = Part(
            workload=workload,
            expect=expect,
            most=most,
            pool_share=round(available[expect] / len(candidates), 6),
            shares=shares,
            traffic_rows=rows,
            unprobed=_unprobed(traffic, candidates) if expect == "answer" else 0,
        )
    return parts


def notable_strata(traffic: Mapping[str, int]) -> dict[str, int]:
    """The rows of each stratum that is common enough to need probes."""
    fewest = max(_NOTABLE_ROWS, _NOTABLE_SHARE * sum(traffic.values()))
    labels = sorted(traffic.keys() - {NO_STRATUM})
    return {label: traffic[label] for label in labels if traffic[label] >= fewest}


def _unprobed(traffic: Mapping[str, int], candidates: Sequence[Candidate]) -> float:
    """Probes with no label stand for any stratum. So do those whose labels are of another sort
    than the traffic's, as far as anyone can tell."""
    probed = {c.stratum.casefold() for c in candidates if c.stratum or c.expect == "answer"}
    if NO_STRATUM in probed or probed.isdisjoint(label.casefold() for label in traffic):
        return 0
    notable = notable_strata(traffic)
    rows = sum(count for label, count in notable.items() if label.casefold() not in probed)
    return round(rows / sum(traffic.values()), 6)


def split(total: int, available: Mapping[Expect, int]) -> dict[Expect, int]:
    """The most that each kind may take: its half, and what the other cannot use of its own."""
    if len(available) < 2:
        return dict.fromkeys(available, total)
    half = total // 2
    return {
        "answer": total - min(available["refuse"], half),
        "refuse": total - min(available["answer"], total - half),
    }


def traffic_shares(
    traffic: Mapping[str, int], pool: Mapping[str, int]
) -> tuple[dict[str, float], int]:
    """The share of traffic that each of a pool's strata stands for, and the rows that show it.

    Probes with no label stand for the rows that match no other. There are no shares where the pool
    has one stratum, or where no row has any of its labels.
    """
    by_spelling: Counter[str] = Counter()
    for label, count in traffic.items():
        by_spelling[label.casefold()] += count
    spellings: Counter[str] = Counter()
    for label, count in pool.items():
        spellings[label.casefold()] += count
    rows = {
        label: by_spelling[label.casefold()] * count / spellings[label.casefold()]
        for label, count in sorted(pool.items())
        if label != NO_STRATUM
    }
    if len(pool) < 2 or not any(rows.values()):
        return {}, 0
    if NO_STRATUM in pool:
        rows[NO_STRATUM] = by_spelling.total() - sum(rows.values())
    # A few rows in the pool's own mix, so that a stratum that a small sample missed still counts.
    seen, assumed, size = sum(rows.values()), min(len(pool), _MOST_ASSUMED_ROWS), sum(pool.values())
    shares = {
        label: round((count + assumed * pool[label] / size) / (seen + assumed), 9)
        for label, count in rows.items()
    }
    return shares, round(seen)


def pick(
    candidates: Sequence[Candidate],
    count: int,
    shares: Mapping[str, float],
    sent: Mapping[str, int],
    *,
    seed: int = 0,
    occasion: str = "",
) -> list[Candidate]:
    """Up to `count` probes of one kind, in the order in which they would be taken.

    Args:
        candidates: Those that are left.
        count: How many are wanted.
        shares: The mix to follow while each stratum lasts. With none, the pool's own is followed.
        sent: By stratum, how many earlier waves took.
        seed: The audit's.
        occasion: Tells apart the waves and releases that share a seed, so that a group too small
            for a whole probe is taken on some of them.
    """
    dealer = _Dealer(seed, occasion)
    if not shares:
        return dealer.as_the_pool_is(candidates)[:count]
    strata = _grouped(candidates, lambda candidate: candidate.stratum)
    queues = {label: dealer.as_the_pool_is(stratum) for label, stratum in strata.items()}
    weights = {label: shares.get(label) or _NEXT_TO_NOTHING for label in queues}
    return dealer.interleaved(queues, weights, sent)[:count]


def effective_size(shares: Mapping[str, float], sent: Mapping[str, int]) -> float:
    """How many probes in just the right mix would give a weighted mean as sure as these do."""
    if not shares:
        return sum(sent.values())
    return 1 / sum(share**2 / max(sent.get(label, 0), 1) for label, share in shares.items())


def turn(seed: int, probe_id: str) -> str:
    """Among equally used probes of a cohort, the lowest is drawn first."""
    return digest("rank", seed, probe_id)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class _Dealer:
    seed: int
    occasion: str

    def as_the_pool_is(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """In an order whose every beginning has the strata and cohorts in their proportions."""
        ordered = []
        for late in (False, True):
            arrivals = [candidate for candidate in candidates if candidate.late == late]
            cells = _grouped(arrivals, lambda candidate: (candidate.stratum, candidate.cohort))
            queues = {key: self._least_used_first(cell) for key, cell in cells.items()}
            ordered += self.interleaved(queues, {key: len(cell) for key, cell in cells.items()}, {})
        return ordered

    def interleaved(
        self,
        queues: Mapping[_Key, Sequence[Candidate]],
        weights: Mapping[_Key, float],
        taken: Mapping[_Key, int],
    ) -> list[Candidate]:
        """Each queue keeps its order, and gives probes at a rate set by its weight."""
        timed = []
        for key, queue in queues.items():
            start = taken.get(key, 0) + int(digest(self.seed, self.occasion, key), 16) / 16**32
            timed += [((start + place) / weights[key], probe) for place, probe in enumerate(queue)]
        timed.sort(key=lambda entry: entry[0])
        return [probe for _, probe in timed]

    def _least_used_first(self, cell: Sequence[Candidate]) -> list[Candidate]:
        ranked = sorted(cell, key=lambda probe: (probe.uses, turn(self.seed, probe.id)))
        queues = _grouped(ranked, lambda probe: probe.paired)
        return self.interleaved(queues, {True: PAIRED_SHARE, False: 1 - PAIRED_SHARE}, {})


def _grouped(
    candidates: Iterable[Candidate], key: Callable[[Candidate], _Key]
) -> dict[_Key, list[Candidate]]:
    groups = defaultdict(list)
    for candidate in candidates:
        groups[key(candidate)].append(candidate)
    return groups
