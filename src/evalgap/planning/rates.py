"""What a plan expects of the scores: as in the audit that this one follows, or else as is usual."""

from dataclasses import dataclass

import numpy as np

from evalgap.inference.sample import EVAL, PRODUCTION
from evalgap.inference.score_test import design_effect
from evalgap.planning.unsure import UnsureRates
from evalgap.spec.dimensions import REFUSAL, Dimension
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict

USUAL_FLIPS, USUAL_REFUSAL_FLIPS, USUAL_UNSCORED = 0.1, 0.01, 0.01

_SHAPES = [EVAL, PRODUCTION]


@dataclass(frozen=True)
class Rates:
    """Of one dimension in one workload, if the system has no gap."""

    flips: float
    """The mean square of a probe's difference that no number of repeats removes, in `reach`."""
    noise: float | None = None
    """What sampling adds to that with one reply a shape. None if no repeats have shown it."""
    unscored: float = USUAL_UNSCORED
    """How far the unscored replies, at their worst, move the delta."""
    unsure: UnsureRates | None = None
    reach: float = 1.0
    """The largest difference, in the dimension's unit."""
    scores: tuple[float, float] | None = None
    """In the benchmark's shape and in production's."""
    design_effect: float | None = None
    """Of families, where it was seen."""

    def flips_with(self, repeats: int) -> float:
        return self.flips + (self.noise or 0) / repeats


def rates_of(dimension: Dimension, followed: Rules | None) -> Rates | None:
    """None for a dimension that is no rate, unless the followed audit measured it."""
    verdict = measured(dimension, followed)
    if verdict:
        return _seen(verdict)
    if dimension.unit != "rate":
        return None
    return Rates(USUAL_REFUSAL_FLIPS if dimension.column == REFUSAL else USUAL_FLIPS)


def measured(dimension: Dimension, followed: Rules | None) -> Verdict | None:
    """The followed audit's verdict on the same column and kind of probe."""
    for verdict in followed.verdicts.values() if followed else ():
        if _identity(verdict.dimension) == _identity(dimension):
            return verdict
    return None


def _identity(dimension: Dimension) -> tuple[str, str, bool]:
    return dimension.workload, dimension.column, dimension.expect == "refuse"


def _seen(verdict: Verdict) -> Rates:
    sample = verdict.unsure.filled(verdict.sample)
    differences = sample.differences / sample.reach
    # Half an imagined flip, so that a few quiet probes do not promise that all will be quiet.
    flips = (len(differences) * float(differences.var()) + 0.5) / (len(differences) + 1)
    noise, repeats = _noise(verdict)
    return Rates(
        flips=max(flips - (noise or 0) / repeats, 0),
        noise=noise,
        unscored=_unscored(verdict),
        unsure=UnsureRates.of(verdict),
        reach=sample.reach,
        scores=(verdict.eval, verdict.production),
        design_effect=design_effect(differences, sample.families[sample.paired])[0],
    )


def _noise(verdict: Verdict) -> tuple[float | None, float]:
    """The variance that sampling gives one difference, and the repeats that it was seen over."""
    sample = verdict.sample
    means, scored = sample.means[:, _SHAPES], sample.scored[:, _SHAPES]
    repeated = (scored > 1).all(axis=1)
    if not (sample.binary and repeated.any()):
        return None, 1
    means, scored = means[repeated], scored[repeated]
    variances = means * (1 - means) * scored / (scored - 1)
    return float(variances.sum(axis=1).mean()), float(scored.mean())


def _unscored(verdict: Verdict) -> float:
    sample = verdict.sample
    scored = sample.scored[:, _SHAPES].sum(axis=0)
    in_eval, in_production = 1 - scored / np.maximum(sample.replies[:, _SHAPES].sum(axis=0), 1)
    if not sample.rate:
        return float(in_eval + in_production) / 2
    good = verdict.eval if verdict.dimension.better != "lower" else 1 - verdict.eval
    return float(in_production * good + in_eval * (1 - good))
