"""What a set of probes is likely to take and to show, by simulating its looks on counts of flips.

It follows the rules of `verdict.thresholds` and `sequential.looks` in closed form, so that
thousands of audits take milliseconds. benchmarks/calibration.py holds it against the real gate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from scipy import special

from evalgap.inference.power import POWER, SIZES
from evalgap.inference.sample import Flags, Floats, Ints
from evalgap.inference.score_test import CONTINUITY, critical_value, null_variance
from evalgap.sequential.boundaries import RULED_OUT, among, boundaries
from evalgap.spec.sequential import Boundaries
from evalgap.verdict.unsure import FOR_ROUNDS, with_doubt

_RUNS = 2000
_MOST_PLANNED = 100_000


@dataclass(frozen=True)
class Reading:
    """How counting every unsure grade as 0, or as 1, changes the differences."""

    flips: float
    gap: float


@dataclass(frozen=True)
class Doubt:
    """What is left of the unsure grades once a random few are decided."""

    margin: float = 0.0
    error: float = 0.0
    """The standard deviation of the estimate that the decisions give."""
    readings: tuple[Reading, ...] = ()
    """Empty where they cannot stand in for the margin."""
    alike: float = 0.0
    """The share of replies that they read alike in both shapes."""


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
    doubt: Doubt = Doubt()
    """After the first round of decisions, which is what the looks go by."""
    last_doubt: Doubt | None = None
    """After the last, if more rounds are made where the probes leave it open."""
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
        self.luck = rng.standard_normal((_RUNS, 1)) if threshold.doubt.error else 0.0
        self.read_luck = [
            rng.normal(0, np.sqrt(waves)).cumsum(axis=1) / self.worth
            for _ in threshold.doubt.readings
        ]

    def looks(self, bounds: Boundaries, tests: int) -> tuple[Flags, Flags]:
        """Whether it passes at each look, and whether it asks for another wave."""
        threshold, last = self.threshold, self.threshold.last_doubt or self.threshold.doubt
        gap = self.worse - self.better + self.luck * threshold.doubt.error
        futility = np.maximum(bounds.futility, 0)[: len(self.worth)]
        of_doubt = FOR_ROUNDS * bounds.critical / bounds.inflation
        passes = self._passes(threshold.doubt, bounds.critical, max(bounds.critical, of_doubt))
        if threshold.last_doubt:
            passes[:, -1] |= self._passes(last, bounds.critical, bounds.critical)[:, -1]
        from_zero = np.abs(gap) / np.sqrt(np.maximum(self.worse + self.better, 1e-12) / self.worth)
        may_show = (from_zero > futility) & (from_zero < among(bounds.critical, tests))
        hopeful = replace(last, margin=last.margin * np.mean(futility) / bounds.critical)
        is_open = ~passes & (self._passes(hopeful, futility, futility) | may_show)
        if threshold.direction == "observed":
            twice = 2 * threshold.tolerance
            is_open |= passes & ~self._inside(self.better, self.worse, -gap, twice, RULED_OUT)
        return passes, is_open

    def _passes(self, doubt: Doubt, z: float | Floats, z_of_readings: float | Floats) -> Flags:
        tolerance, graded = self.threshold.tolerance, self.worse - self.better
        if tolerance == 0:
            return np.asarray(self.worse + self.unscored == 0)
        gap = graded + self.luck * doubt.error
        passes = self._clears(gap, tolerance, z, doubt=doubt.margin)
        if doubt.readings:
            by_readings = self._clears(gap, tolerance, z)
            for reading, luck in zip(doubt.readings, self.read_luck, strict=True):
                read = graded + reading.gap + luck * np.sqrt(reading.flips)
                by_readings &= self._clears(
                    read, tolerance * (1 - doubt.alike), z_of_readings, flips=reading.flips
                )
            passes |= by_readings
        return passes & (-gap <= tolerance) if self.threshold.direction == "observed" else passes

    def _clears(
        self, gap: Floats, tolerance: float, z: float | Floats, flips: float = 0, doubt: float = 0
    ) -> Flags:
        """On the sides that are bounded, with `flips` besides those that were drawn."""
        worse, better, lost = self.worse + flips / 2, self.better + flips / 2, self.unscored
        clears = self._inside(worse + lost, better, gap + lost, tolerance, z, doubt)
        if self.threshold.direction == "both":
            clears &= self._inside(better + lost, worse, lost - gap, tolerance, z, doubt)
        return clears

    def _inside(
        self,
        towards: Floats,
        away: Floats,
        seen: Floats,
        bound: float,
        z: float | Floats,
        doubt: float = 0,
    ) -> Flags:
        """Whether the interval stops short of a bound, given the flips towards it and away."""
        bound = min(bound, 1)
        error = np.sqrt(np.maximum(null_variance(towards, away, bound), 1e-12) / self.worth)
        margin = special.stdtrit(self.worth - 1, special.ndtr(z)) * error
        return np.asarray(bound - seen - CONTINUITY / self.worth >= with_doubt(margin, doubt))
