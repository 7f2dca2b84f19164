"""Probes whose outcome on one system moves between uses by more than repeats do.

Two uses of a steady probe are two binomial samples at one unknown rate. At any rate, the chance
of a move as large as the one seen is at most some multiple of the chance that a use's own repeats
disagree. That multiple, times the number of comparisons whose repeats did disagree, estimates
how many such moves noise makes in the whole registry, and a move is flagged only if this is under
5%. So a steady system needs few repeats, and a noisy one does not flag its noise.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.stats import binom

FALSE_FLAGS = 0.05
_RATES = np.linspace(0.0025, 0.5, 200)
"""The bound is the same at a rate and at one minus it."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """The scored repeats of one request in one audit."""

    audit: str
    right: int
    replies: int

    @property
    def mixed(self) -> bool:
        return 0 < self.right < self.replies


@dataclass(frozen=True, slots=True)
class Series:
    """One version of a probe, sent in one way to one system, in each audit that did so."""

    probe: str
    system: str
    rung: str
    outcomes: Sequence[Outcome]


@dataclass(frozen=True, slots=True)
class Move:
    series: Series
    first: Outcome
    second: Outcome

    @property
    def scaled_size(self) -> int:
        """The difference in rates times both counts, which keeps comparisons exact."""
        return abs(self.first.right * self.second.replies - self.second.right * self.first.replies)


@dataclass(frozen=True)
class Drift:
    compared: int
    """Probes with two uses on one system."""
    drifted: dict[str, Move]
    undecided: list[str]
    """Went from always right to always wrong or back, in too few repeats to rule out noise."""

    @property
    def widespread(self) -> bool:
        """So many drifted that the system, not the probes, has likely changed."""
        return len(self.drifted) >= max(5, self.compared / 10)


def find_drift(all_series: Iterable[Series]) -> Drift:
    moves = [Move(one, *pair) for one in all_series for pair in combinations(one.outcomes, 2)]
    # The extra 1 keeps "no noise seen" from meaning "no noise".
    noisy = 1 + sum(move.first.mixed + move.second.mixed for move in moves) / 2
    drifted, flipped = {}, set()
    for move in moves:
        counts = move.first.replies, move.second.replies
        if move.scaled_size and noisy * _multiple(*counts, move.scaled_size) <= FALSE_FLAGS:
            drifted[move.series.probe] = move
        elif move.scaled_size == counts[0] * counts[1]:
            flipped.add(move.series.probe)
    compared = len({move.series.probe for move in moves})
    return Drift(compared, dict(sorted(drifted.items())), sorted(flipped - drifted.keys()))


@cache
def _multiple(first: int, second: int, scaled_size: int) -> float:
    if first == second == 1:
        return float("inf")
    one, other = np.arange(first + 1), np.arange(second + 1)
    of_one, of_other = (binom.pmf(k, k[-1], _RATES[:, None]) for k in (one, other))
    as_large = np.abs(one[:, None] * second - other * first) >= scaled_size
    chance = ((of_one @ as_large) * of_other).sum(axis=1)
    disagree = (of_one[:, 1:-1].sum(axis=1) + of_other[:, 1:-1].sum(axis=1)) / 2
    return float((chance / disagree).max())
