"""How many probes the score test takes, by the normal approximation to the observed delta."""

import numpy as np
from scipy import special

from evalgap.inference.sample import Flags, Floats, Ints, Sample
from evalgap.inference.score_test import CONTINUITY, design_effect, null_variance

POWER = 0.8
SIZES = np.unique([digits * 10**power for power in range(7) for digits in range(2, 100)])
"""Every answer is one of these: it has two significant digits."""


def probes_to_pass(
    tolerance: float, flips: float, level: float = 0.95, checks: int = 1, sides: int = 2
) -> int | None:
    """The fewest with which `checks` rates that have no gap all pass, four times in five.

    `sides` is 1 where only the harmful direction is gated. None if a hundred million would not do.
    """
    # A count of flips is lumpier than a normal, which two flips more allow for.
    noise = np.sqrt(SIZES * flips + 2 * (flips > 0)) / SIZES
    room = -special.ndtri((1 - POWER ** (1 / checks)) / sides)
    return _first(SIZES, _largest_passing(SIZES, tolerance, flips, level) >= room * noise)


def probes_to_settle(
    delta: float,
    variance: float,
    tolerance: float,
    level: float = 0.95,
    reach: float = 1.0,
    more_than: int = 1,
    tests: int = 1,
) -> int | None:
    """The fewest probes that, four times in five, show a gap or show it to be within tolerance.

    `delta` is taken as the truth, and `variance` is that of one probe's difference, which is at
    most `reach`. A gap has to stand out among `tests`.
    """
    sizes, square = SIZES[max(more_than, 1) < SIZES], (variance + delta**2) / reach**2
    noise = np.maximum(np.sqrt(variance / sizes), 1e-12 * reach)
    real = -special.stdtrit(sizes - 1, (1 - level) / 2 / tests) * reach * np.sqrt(square / sizes)
    real += reach / sizes
    within = reach * _largest_passing(sizes, min(tolerance / reach, 1), square, level)

    def nearer_than(limit: Floats) -> Floats:
        upper, lower = special.ndtr((limit - delta) / noise), special.ndtr((-limit - delta) / noise)
        return np.asarray(upper - lower)

    return _first(sizes, nearer_than(real) - nearer_than(np.clip(within, 0, real)) <= 1 - POWER)


def more_probes(sample: Sample, tolerance: float, level: float, tests: int = 1) -> int | None:
    """How many in all would settle a sample that is inconclusive, if the rest are like it."""
    differences, reach = sample.differences, sample.reach
    probes = len(differences)
    effect, _ = design_effect(differences / reach, sample.families[sample.paired])
    if sample.mix:
        effect *= probes * float(sample.weights @ sample.weights)
    # One imagined flip, so that a few quiet probes do not promise that all will be quiet.
    variance = (probes * float(differences.var()) + sample.scale**2) / (probes + 1)
    worth, delta = int(probes / effect), float(sample.weights @ differences)
    apart = probes_to_settle(delta, variance, tolerance, level, reach, worth, tests)
    return apart and _first(SIZES, max(apart * effect, probes + 1) <= SIZES)


def probes_to_see(rate: float, level: float = 0.95) -> int:
    """The fewest among which a behaviour of this rate shows at least once, with chance `level`."""
    return _round_up(np.log1p(-level) / np.log1p(-rate))


def probes_to_measure(rate: float, level: float = 0.95, factor: float = 1.5) -> int:
    """The fewest whose interval for this rate reaches no further than `factor` either way."""
    return _round_up((special.ndtri((1 + level) / 2) / np.log(factor)) ** 2 * (1 - rate) / rate)


def _round_up(probes: float) -> int:
    return int(SIZES[np.searchsorted(SIZES, probes)])


def _largest_passing(sizes: Ints, tolerance: float, flips: float, level: float) -> Floats:
    """The largest observed delta that passes at each size; negative where not even 0 does."""
    critical = special.stdtrit(sizes - 1, (1 + level) / 2)
    low, high = np.full(len(sizes), -tolerance), np.full(len(sizes), tolerance)
    for _ in range(30):
        seen = (low + high) / 2
        up, down = (np.maximum((flips + side * seen) / 2, 0) for side in (1, -1))
        error = np.sqrt(null_variance(up, down, tolerance) / sizes)
        passes = tolerance - seen - CONTINUITY / sizes >= critical * error
        low, high = np.where(passes, seen, low), np.where(passes, high, seen)
    return low


def _first(sizes: Ints, enough: Flags) -> int | None:
    return int(sizes[enough][0]) if enough.any() else None
