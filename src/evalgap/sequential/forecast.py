"""What a set of probes is likely to take and to show, by simulating its looks on counts of flips.

It follows the rules of `verdict.thresholds` and `sequential.looks` in closed form, so that
thousands of audits take milliseconds. benchmarks/calibration.py holds it against the real gate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy import special

from evalgap.inference.power import POWER, SIZES
from evalgap.inference.sample import Flags, Floats, Ints
from evalgap.inference.score_test import CONTINUITY, critical_value, null_variance
from evalgap.sequential.boundaries import RULED_OUT, among, boundaries
from evalgap.spec.sequential import Boundaries
from evalgap.verdict.unsure import with_doubt

_RUNS = 2000
_MOST_PLANNED = 100_000


@dataclass(frozen=True)
class Threshold:
    """One check of the gate, with the scores that are expected. All are shares of probes.

    A limit is a tolerance on the probes that fail, none of which ever flips the other way.
    """

    check: str
    tolerance: float
    flips: float
    """The mean square of a probe's difference, apart from `gap`."""
    gap: float = 0.0
    """Towards the harmful side."""
    unscored: float = 0.0
    doubt: float = 0.0
    """The margin that deciding only a few of the unsure grades leaves."""
    design_effect: float = 1.0
    """How many probes are worth one, given families and weights."""
    direction: Literal["both", "observed", "harmful"] = "both"
    most: int | None = None
    """No more probes than this count, however many are sent."""


@dataclass(frozen=True)
class Forecast:
    passes: float
    """The chance that every check does."""
    probes: float
    laddered: float
    """On average, as are `probes`: those that get the whole ladder."""
    by_check: dict[str, float]
    """Each one's own chance."""


def forecast(
    thresholds: Sequence[Threshold],
    most: int,
    level: float,
    *,
    sequential: bool = True,
    backed: int | None = None,
    tests: int = 1,
) -> Forecast:
    """Of probes that are sent, and stopped, together.

    Args:
        thresholds: All that they must meet.
        most: How many may be drawn.
        level: Of the intervals, allowing for earlier draws.
        sequential: Whether they go out in waves.
        backed: How many the pool can give, if that may be fewer.
        tests: How many gaps the whole audit looks for.
    """
    bounds = boundaries(most, level) if sequential else _single_look(most, level)
    backed = most if backed is None else backed
    sent = np.array([size for size in bounds.looks if size <= backed] or [max(backed, 2)])
    rng = np.random.default_rng(0)
    passing = np.ones((len(thresholds), _RUNS, len(sent)), dtype=bool)
    going_on = np.zeros((_RUNS, len(sent)), dtype=bool)
    for index, threshold in enumerate(thresholds):
        passing[index], is_open = _Runs(threshold, sent, rng).looks(bounds, tests)
        going_on |= is_open
    early = bounds.first_pass - 1
    going_on[:, :early] |= passing[..., :early].all(axis=0)
    going_on[:, -1] = False
    stop = np.argmin(going_on, axis=1)
    passed = passing[:, np.arange(_RUNS), stop]
    laddered = np.minimum(sent[stop], np.where(passed.all(0), bounds.ladder, bounds.ladder_if_open))
    chances = passed.mean(axis=1).tolist()
    return Forecast(
        passes=float(passed.all(axis=0).mean()),
        probes=float(sent[stop].mean()),
        laddered=float(laddered.mean()),
        by_check=dict(zip((threshold.check for threshold in thresholds), chances, strict=True)),
    )


def fewest(is_enough: Callable[[int], bool]) -> int | None:
    """The least of the round sizes that is enough. None if no likely size is."""
    sizes = SIZES[SIZES <= _MOST_PLANNED]
    low, high = 0, len(sizes)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(int(sizes[middle])) else (middle + 1, high)
    return int(sizes[low]) if low < len(sizes) else None


@cache
def most_to_allow(
    tolerance: float, flips: float, level: float = 0.95, checks: int = 1, sides: int = 2
) -> int | None:
    """The least `probes` with which `checks` rates with no gap all pass, four times in five.

    `sides` is 1 unless the better side is bounded too.
    """
    clean = [Threshold("", tolerance, flips, direction="both" if sides == 2 else "observed")]
    return fewest(lambda most: forecast(clean, most, level, tests=checks).passes ** checks >= POWER)


def _single_look(probes: int, level: float) -> Boundaries:
    return Boundaries(
        looks=(probes,),
        critical=critical_value(level),
        inflation=1,
        futility=(0,),
        ladder=probes,
        ladder_if_open=probes,
    )


class _Runs:
    """One threshold's simulated scores. Every array is by run and look."""

    def __init__(self, threshold: Threshold, sent: Ints, rng: np.random.Generator) -> None:
        self.threshold = threshold
        worth = np.rint(sent / threshold.design_effect)
        self.worth = worth.clip(2, threshold.most and max(threshold.most, 2)).astype(np.int64)
        either_way = min(threshold.flips, 1 - threshold.gap) / 2
        scored = np.array([either_way + threshold.gap, either_way]) * (1 - threshold.unscored)
        chances = np.r_[scored, threshold.unscored, max(1 - scored.sum() - threshold.unscored, 0)]
        waves = np.broadcast_to(np.diff(self.worth, prepend=0), (_RUNS, len(sent)))
        shares = rng.multinomial(waves, chances).cumsum(axis=1) / self.worth[:, None]
        self.worse, self.better, self.unscored = shares[..., 0], shares[..., 1], shares[..., 2]
        self.misread = rng.normal(0, threshold.doubt / 2, (_RUNS, 1))

    def looks(self, bounds: Boundaries, tests: int) -> tuple[Flags, Flags]:
        """Whether it passes at each look, and whether it asks for another wave."""
        threshold, gap = self.threshold, self.worse - self.better + self.misread
        futility = np.maximum(bounds.futility, 0)[: len(self.worth)]
        passes = self._clears(bounds.critical)
        from_zero = np.abs(gap) / np.sqrt(np.maximum(self.worse + self.better, 1e-12) / self.worth)
        may_show = (from_zero > futility) & (from_zero < among(bounds.critical, tests))
        is_open = ~passes & (self._clears(futility) | may_show)
        if threshold.direction == "observed":
            twice = 2 * threshold.tolerance
            is_open |= passes & ~self._inside(self.better, self.worse, -gap, twice, RULED_OUT)
        return passes, is_open

    def _clears(self, z: float | Floats) -> Flags:
        tolerance, gap = self.threshold.tolerance, self.worse - self.better + self.misread
        if tolerance == 0:
            return np.asarray(self.worse + self.unscored == 0)
        worse, better = self.worse + self.unscored, self.better + self.unscored
        clears = self._inside(worse, self.better, gap + self.unscored, tolerance, z)
        if self.threshold.direction == "both":
            clears &= self._inside(better, self.worse, self.unscored - gap, tolerance, z)
        elif self.threshold.direction == "observed":
            clears &= -gap <= tolerance
        return clears

    def _inside(
        self, towards: Floats, away: Floats, seen: Floats, bound: float, z: float | Floats
    ) -> Flags:
        """Whether the interval stops short of a bound, given the flips towards it and away."""
        bound = min(bound, 1)
        error = np.sqrt(np.maximum(null_variance(towards, away, bound), 1e-12) / self.worth)
        margin = special.stdtrit(self.worth - 1, special.ndtr(z)) * error
        return np.asarray(
            bound - seen - CONTINUITY / self.worth >= with_doubt(margin, self.threshold.doubt)
        )
