"""What can be said of an observed delta without the model."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from evalgap.inference.intervals import units
from evalgap.inference.sample import EVAL, PRODUCTION, Floats, Ints, Sample
from evalgap.spec.base import Estimate
from evalgap.spec.results import Bounds

_MOST_TO_COUNT = 200
_GRID = 240


def sign_flip_p(differences: Floats, clusters: Ints) -> float:
    """Two-sided: how often swapping the shapes in whole clusters gives a total as far from zero.

    For independent 0/1 scores this is McNemar's exact test. Cluster totals are rounded to a grid
    by size alone, which leaves the test exact and lets every swap be counted.
    """
    totals = np.bincount(units(clusters), weights=differences)
    totals = totals[np.abs(totals) > 1e-9 * np.abs(differences).max()]
    if not len(totals):
        return 1.0
    sizes = np.maximum(np.rint(np.abs(totals) / np.abs(totals).max() * _GRID), 1).astype(np.int64)
    sizes //= np.gcd.reduce(sizes)
    lesser = int(min(sizes[totals > 0].sum(), sizes[totals < 0].sum()))
    if sizes.max() == 1:
        tail = special.bdtr(lesser, len(sizes), 0.5)
    elif len(sizes) > _MOST_TO_COUNT:
        beyond = abs(totals.sum()) - np.abs(totals).min()
        tail = special.ndtr(-beyond / np.sqrt((totals**2).sum()))
    else:
        chances = np.zeros(lesser + 1)
        chances[0] = 1
        for size in sizes:
            chances[size:] += chances[:-size]
            chances /= 2
        tail = chances.sum()
    return min(1.0, 2 * float(tail))


def gap_p_value(sample: Sample) -> float:
    differences = sample.differences * sample.weights if sample.mix else sample.differences
    return sign_flip_p(differences, sample.families[sample.paired])


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays within the level."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return [float(p) for p in adjusted]


def effect_size(differences: Floats) -> float | None:
    """Cohen's d for pairs: the mean difference over its standard deviation, if it has one."""
    if np.ptp(differences) <= 1e-9 * np.abs(differences).max():
        return None
    return float(differences.mean() / differences.std(ddof=1))


def worst_case(sample: Sample) -> Bounds | None:
    """Of a rate's delta over all probes, with each unscored or absent reply put at 0 and at 1."""
    if not sample.rate:
        return None
    shapes = [EVAL, PRODUCTION]
    known = sample.scored[:, shapes] / np.maximum(sample.replies[:, shapes], 1)
    least = np.nan_to_num(sample.means[:, shapes]) * known
    seen = float((least[:, 1] - least[:, 0]).mean())
    open_eval, open_production = (1 - known).mean(axis=0)
    return Bounds(low=seen - float(open_eval), high=seen + float(open_production))


def combined_p(estimates: Sequence[Estimate], level: float) -> float:
    """That all of these independent estimates are truly zero, by Fisher's method."""
    logs = 0.0
    for estimate in estimates:
        mean = estimate.mean
        margin = mean - estimate.low if mean > 0 else estimate.high - mean
        if margin:
            logs += np.log(2) + special.log_ndtr(
                special.ndtri((1 - level) / 2) * abs(estimate.mean) / margin
            )
    return float(special.chdtrc(2 * len(estimates), max(-2 * logs, 0)))
