"""Unscored replies count at their worst: 0 or 1 for a rate, and otherwise the extreme seen."""

from dataclasses import replace
from typing import Literal

import numpy as np

from evalgap.inference.sample import EVAL, PRODUCTION, Sample
from evalgap.inference.score_test import gap_interval
from evalgap.spec.base import Estimate


def unscored_share(sample: Sample) -> float:
    """Of probes that lack a shape, or of one shape's replies if that is more."""
    scored = sample.scored[:, [EVAL, PRODUCTION]].sum(axis=0)
    replies = sample.replies[:, [EVAL, PRODUCTION]].sum(axis=0)
    return float(max((~sample.paired).mean(), *((replies - scored) / replies)))


def filled(sample: Sample, end: Literal["lowest", "highest"]) -> Sample:
    """Every probe, with each unscored reply at that end."""
    extremes = (0, 1) if sample.rate else (np.nanmin(sample.means), np.nanmax(sample.means))
    known = sample.scored / np.maximum(sample.replies, 1)
    means = np.nan_to_num(sample.means) * known + extremes[end == "highest"] * (1 - known)
    return replace(sample, means=means)


def worst_gap(sample: Sample, seen: Estimate, critical: float) -> Estimate:
    """The interval that was `seen`, widened until it holds whatever the unscored replies were."""
    if not unscored_share(sample):
        return seen
    falling, rising = _extreme_gaps(sample)
    low, high = gap_interval(falling, critical).low, gap_interval(rising, critical).high
    return Estimate(mean=seen.mean, low=min(seen.low, low), high=max(seen.high, high))


def unscored_reach(sample: Sample) -> float:
    """How far the unscored replies could move the delta. More probes do not narrow that."""
    if not unscored_share(sample):
        return 0.0
    seen, *extremes = (one.weights @ one.differences for one in (sample, *_extreme_gaps(sample)))
    return float(max(abs(extreme - seen) for extreme in extremes))


def _extreme_gaps(sample: Sample) -> tuple[Sample, Sample]:
    """With the unscored replies filled in for the lowest delta, and for the highest."""
    falling, rising = filled(sample, "lowest").means, filled(sample, "highest").means
    falling[:, EVAL], rising[:, EVAL] = rising[:, EVAL].copy(), falling[:, EVAL].copy()
    return replace(sample, means=falling), replace(sample, means=rising)
