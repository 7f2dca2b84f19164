"""The test that decides every verdict on a gap. Nothing in it is random or needs PyMC.

It is Tango's score test for pairs: the distance from a bound is divided by the standard error that
the differences would have if the bound were true. The error that was seen is smallest just when
too few probes happened to fail, and a test on it passes too often.

For repeats and part marks, the variance is that of the likeliest reweighting of the differences
whose mean is the bound (Owen's empirical likelihood), with weight also allowed on the largest
possible difference. For one 0/1 reply a shape, that is Tango's own estimate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from evalgap.inference.intervals import effective_clusters, scatter, units
from evalgap.inference.sample import COLUMN, Floats, Ints, Sample
from evalgap.spec.base import Estimate
from evalgap.spec.ladder import Rung

CONTINUITY = 0.1
"""In flips. Counts move in steps, and without it some sizes pass a little too often."""

_ASSUMED_FLIPS = 0.5
"""Assumed to move whole clusters, so that clusters count as one probe each until flips are seen."""
_UNSEEN_CLUSTERED = 0.25
_ODDS = np.exp(np.linspace(-20, 20, 2001))
_UNTILTED = len(_ODDS) // 2
_STEPS = 200
_TRACE = 1e-9


@dataclass(frozen=True)
class ScoreTest:
    """A mean against every bound, as a table."""

    mean: float
    bounds: Floats
    statistics: Floats
    """Student's t of each bound minus the mean. Both arrays rise."""
    dof: float

    def z(self, bound: float) -> float:
        """Standard normal if the true mean is `bound`, and positive if the mean is above it."""
        t = float(np.interp(bound, self.bounds, self.statistics))
        return float(np.sign(t) * special.ndtri(max(special.stdtr(self.dof, -abs(t)), 1e-300)))

    def limits(self, z: Any) -> Any:
        """The bounds that lie `z` standard errors above the mean, or below it if negative."""
        t = -np.sign(z) * special.stdtrit(self.dof, special.ndtr(-np.abs(z)))
        return np.where(t == 0, self.mean, np.interp(t, self.statistics, self.bounds))

    def interval(self, critical: float) -> Estimate:
        low, high = self.limits(np.array([-critical, critical]))
        return Estimate(mean=self.mean, low=min(low, self.mean), high=max(high, self.mean))


def critical_value(level: float) -> float:
    """1.96 for 95%."""
    return float(special.ndtri((1 + level) / 2))


def score_test(values: Floats, clusters: Ints | None = None, reach: float = 1.0) -> ScoreTest:
    """`values` has one number a probe, with repeats averaged, and none beyond ±`reach`."""
    count, mean, scaled = len(values), float(values.mean()), values / reach
    tilts = _Tilts.of(scaled)
    shifts = tilts.means - tilts.means[_UNTILTED]
    effect, dof = design_effect(scaled, clusters)
    variances = _clustered(tilts.variances, tilts.variances[_UNTILTED], effect, clusters)
    statistics = _statistics(shifts, variances / count, CONTINUITY / count)
    return ScoreTest(mean, np.clip(mean + reach * shifts, -reach, reach), statistics, dof)


def weighted_score_test(sample: Sample, values: Floats, reach: float) -> ScoreTest:
    """Of the mean of `values`, one for each paired probe, at the sample's mix of strata.

    Under each bound the strata are reweighted together, in the likeliest way that gives it. So a
    stratum with much weight and few probes is the first to be doubted, even if none of them failed.
    """
    clusters = sample.families[sample.paired]
    if sample.mix is None or sample.strata is None:
        return score_test(values, clusters, reach)
    weights, scaled = sample.weights, values / reach
    numbers, strata, sizes = np.unique(
        sample.strata[sample.paired], return_inverse=True, return_counts=True
    )
    shares = np.bincount(strata, weights)
    means, variances = _tilted_together(scaled, strata, shares / sizes)
    centres = shares @ means
    # Taken about the overall mean, so that a stratum of one probe has a variance too.
    between = (means - centres) ** 2
    of_mean = (shares**2 / sizes) @ (variances + between)
    effect, dof = design_effect(len(values) * weights * (scaled - weights @ scaled), clusters)
    of_mean = _clustered(of_mean, of_mean[0], effect, clusters)
    counted = numbers != sample.mix.known
    if sample.mix.rows and counted.any():  # The traffic's shares are estimates too.
        spread = np.cov(means[counted, 0], aweights=shares[counted], ddof=0)
        of_mean += shares[counted].sum() ** 2 * float(spread) / sample.mix.rows
    effective = 1 / float(weights @ weights)
    shifts = centres[1:] - centres[0]
    statistics = _statistics(shifts, of_mean[1:], CONTINUITY / effective)
    # A bound is only rejected if all beyond it are.
    rising, falling = (
        np.minimum.accumulate(statistics[::-1])[::-1],
        np.maximum.accumulate(statistics),
    )
    statistics = np.where(shifts > 0, rising, falling)
    mean = float(weights @ values)
    bounds = np.clip(mean + reach * shifts, -reach, reach)
    return ScoreTest(mean, bounds, statistics, min(dof, max(effective - 1, 1)))


@dataclass(frozen=True)
class _Tilts:
    """The likeliest reweightings of some values from −1 to 1, with ever higher means."""

    means: Floats
    variances: Floats

    @classmethod
    def of(cls, values: Floats) -> "_Tilts":
        steps, counts = np.unique(np.rint(values * _STEPS), return_counts=True)
        support = np.r_[-1, np.clip(steps / _STEPS, -1, 1), 1][:, None]
        tilted = np.r_[_TRACE, counts, _TRACE][:, None] / (
            (1 + support) / _ODDS + (1 - support) * _ODDS
        )
        tilted /= tilted.sum(axis=0)
        means = (tilted * support).sum(axis=0)
        return cls(means, (tilted * (support - means) ** 2).sum(axis=0))

    @property
    def pulls(self) -> Floats:
        """Lagrange's multipliers: the log likelihood that a probe gives up for a further step."""
        total = (1 + self.means) / _ODDS + (1 - self.means) * _ODDS
        return np.maximum.accumulate((_ODDS - 1 / _ODDS) / total)


def _tilted_together(values: Floats, strata: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Means and variances, by stratum and bound. The first bound is the mean that was seen.

    `weights` has that of one probe of each stratum.
    """
    tilts = [_Tilts.of(values[strata == stratum]) for stratum in range(len(weights))]
    pulls = [tilt.pulls / weight for tilt, weight in zip(tilts, weights, strict=True)]
    common = np.r_[0, np.sort(np.concatenate(pulls))[:: len(tilts)]]
    means, variances = np.empty((2, len(tilts), len(common)))
    for stratum, tilt in enumerate(tilts):
        means[stratum] = np.interp(common, pulls[stratum], tilt.means)
        variances[stratum] = np.interp(common, pulls[stratum], tilt.variances)
    return means, variances


def _clustered(variances: Floats, seen: float, effect: float, clusters: Ints | None) -> Floats:
    """Flips that a bound implies and the sample lacks may be just those that come in clusters."""
    unseen = np.maximum(variances - seen, 0)
    return effect * variances + _UNSEEN_CLUSTERED * max(_size(clusters) - effect, 0) * unseen


def _statistics(shifts: Floats, variances: Floats, continuity: float) -> Floats:
    distances = np.sign(shifts) * np.maximum(np.abs(shifts) - continuity, 0)
    return np.asarray(distances / np.sqrt(np.maximum(variances, 1e-36)))


def design_effect(values: Floats, clusters: Ints | None) -> tuple[float, float]:
    """What clusters multiply the mean's variance by, and the degrees of freedom that they leave."""
    count = len(values)
    if clusters is None or _size(clusters) == 1:
        return 1.0, max(count - 1, 1)
    clustered = scatter(values[:, None], clusters)
    together = clustered.matrix[0, 0] + _ASSUMED_FLIPS * _size(clusters)
    apart = count * values.var(ddof=1) + _ASSUMED_FLIPS
    return max(float(together / apart), 1.0), clustered.dof


def _size(clusters: Ints | None) -> float:
    """Of the cluster that a probe is in, on average."""
    return 1.0 if clusters is None else len(clusters) / effective_clusters(units(clusters))


def null_variance(up: Any, down: Any, bound: Any) -> Any:
    """Tango's, in closed form and for arrays, from the shares of probes that flip up and down."""
    half = (up + down - (2 - up + down) * bound) / 4
    likeliest_down = half + np.sqrt(np.maximum(half**2 + down * bound * (1 - bound) / 2, 0))
    return 2 * likeliest_down + bound * (1 - bound)


def level_interval(sample: Sample, rung: Rung, critical: float) -> Estimate:
    """What the gate holds against a minimum or a maximum. For a rate it is Wilson's."""
    values = sample.means[sample.paired, COLUMN[rung]]
    centre = 0.5 if sample.rate else float(values.mean())
    reach = 0.5 if sample.rate else max(sample.scale, float(np.abs(values - centre).max()))
    interval = weighted_score_test(sample, values - centre, reach).interval(critical)
    mean = float(np.average(values, weights=sample.weights if sample.mix else None))
    return Estimate(mean=mean, low=centre + interval.low, high=centre + interval.high)


def gap_test(sample: Sample) -> ScoreTest:
    """Of the delta. No frame pair wraps its two rungs, so only families cluster them."""
    return weighted_score_test(sample, sample.differences, sample.reach)


def gap_interval(sample: Sample, critical: float) -> Estimate:
    """What the direction and the gate hold against a tolerance.

    No sample bounds the mean of a time, since a hang can be rare and of any length. The median
    can be bounded, so a time's interval holds the median's too, and a pass speaks of that alone.
    """
    of_mean = gap_test(sample).interval(critical)
    if not sample.time:
        return of_mean
    median = median_interval(sample, critical)
    low, high = min(of_mean.low, median.low), max(of_mean.high, median.high)
    return Estimate(mean=of_mean.mean, low=low, high=high)


def median_interval(sample: Sample, critical: float) -> Estimate:
    """Of the probes' differences, by their ranks (Woodruff's)."""
    ranked, median = np.sort(sample.differences), float(np.median(sample.differences))
    above = (sample.differences > median).astype(float)
    effect, dof = design_effect(above, sample.families[sample.paired])
    ranks = special.stdtrit(dof, special.ndtr(critical)) * np.sqrt(effect * len(ranked)) / 2
    beyond = max(int(len(ranked) / 2 - ranks - 0.5), 0)
    return Estimate(mean=median, low=ranked[beyond], high=ranked[-1 - beyond])
