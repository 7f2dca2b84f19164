"""When a sequential audit may stop, derived from the level and the sizes of its looks.

One critical value holds at every look (Pocock's design). Intervals of that width hold the truth at
all the looks that may pass, so they stay valid whenever and why ever the audit stops: for futility,
for a short pool, or for another dimension's sake.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import special

from evalgap.spec.sequential import LARGEST_FIRST_WAVE, Boundaries, looks_of

FUTILITY = 0.1
"""A result is out of reach once its chance by the last look, given the probes so far, is lower."""
RULED_OUT = 1.96
"""The z at which a gain of twice the tolerance must be ruled out before an early pass."""
LADDER = 48
"""One for each frame pair that the built-in bank gives the ladder."""
LADDER_IF_OPEN = 120

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(160)


@cache
def boundaries(most: int, level: float) -> Boundaries:
    looks = looks_of(most)
    single, share = float(special.ndtri((1 + level) / 2)), np.array(looks) / most
    critical = single
    # A pass is unlikely any sooner, and a look that cannot give one need not be allowed for.
    passing = [sent for sent in looks if sent >= min(most // 3, LARGEST_FIRST_WAVE)]
    if len(passing) > 1:
        from scipy import optimize  # A fifth of a second, which most commands do not need.

        critical = optimize.brentq(lambda z: _crossing(z, passing) - (1 - level) / 2, single, 9)
    futility = critical * np.sqrt(share) + special.ndtri(FUTILITY) * np.sqrt(1 - share)
    return Boundaries(
        looks=looks,
        critical=round(critical, 3),
        inflation=round(critical / single, 3),
        futility=tuple(np.round(futility, 3)),
        first_pass=looks.index(passing[0]) + 1,
        ladder=min(LADDER, looks[0]),
        ladder_if_open=min(LADDER_IF_OPEN, most),
    )


def among(critical: float, tests: int) -> float:
    """The z at which one of so many tests stands out (Bonferroni)."""
    return float(-special.ndtri(special.ndtr(-critical) / tests))


def _crossing(critical: float, looks: Sequence[int]) -> float:
    """The chance that a standard normal statistic of the running sum passes `critical` at a look.

    The density of the sums that have not yet passed is carried from look to look on a grid.
    """
    sums, mass = np.zeros(1), np.ones(1)
    for sent, wave in zip(looks, np.diff(looks, prepend=0), strict=True):
        half = (critical + 7) * np.sqrt(sent) / 2
        grid = (_NODES + 1) * half - 7 * np.sqrt(sent)
        steps = np.exp(-((grid[:, None] - sums) ** 2) / (2 * wave)) / np.sqrt(2 * np.pi * wave)
        sums, mass = grid, _WEIGHTS * half * (steps @ mass)
    return float(1 - mass.sum())
