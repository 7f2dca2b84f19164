"""A grader against people's labels: their agreement, and the scores that people would have given.

Labels come in pairs, one for each shape of a probe, since most of a probe's luck is the same in
both. Each estimate is a mean over all probes plus a mean over the labelled ones, and its interval
joins the score tests of the two, so errors too rare to have been seen are still allowed for.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from evalgap.inference.sample import Floats, Ints
from evalgap.inference.score_test import ScoreTest, critical_value, score_test
from evalgap.spec.base import Estimate
from evalgap.spec.results import Agreement, Correction

FEWEST_PAIRS = 2

_EVAL, _PRODUCTION = np.eye(2)
_DELTA = _PRODUCTION - _EVAL
_ANGLES = np.linspace(0, np.pi / 2, 19)
_LEAST_SLOPE = 0.05
_FOR_ROUNDS = 1.1
"""People label until the gate passes, so the labels' part of an interval is widened by this."""


@dataclass(frozen=True)
class GradedPairs:
    """Rates from 0 to 1. A row is a probe, and the columns are eval and production."""

    scores: Floats
    clusters: Ints


@dataclass(frozen=True)
class LabelledPairs(GradedPairs):
    labels: Floats


def agreement(scores: Floats, labels: Floats) -> Agreement:
    """Of scores and labels from 0 to 1. A miss counts by its size, so a near one counts little."""
    agreed = 1 - float(np.abs(scores - labels).mean())
    by_chance = 1 - float(np.abs(scores[:, None] - labels).mean())
    return Agreement(
        labelled=len(labels),
        agreement=agreed,
        kappa=(agreed - by_chance) / (1 - by_chance) if by_chance < 1 else None,
        too_high=int((scores > labels).sum()),
        too_low=int((scores < labels).sum()),
    )


def pairs_needed(tolerance: float, level: float) -> int:
    """With that many labelled, errors that may have gone unseen take up two fifths of the
    tolerance, and a judge that makes none passes almost as often as the audit does."""
    return math.ceil(2.6 * critical_value(level) ** 2 / tolerance)


def correct(
    graded: GradedPairs, labelled: LabelledPairs, critical: float, carried: bool = False
) -> Correction | None:
    """The labelled probes are a random sample of the graded, unless they are `carried` over."""
    if min(len(graded.scores), len(labelled.scores)) < FEWEST_PAIRS:
        return None
    method: Callable[..., Estimate] = _rogan_gladen if carried else _prediction_powered
    estimate = partial(method, graded, labelled, critical)
    errors = labelled.scores - labelled.labels
    # Either flags the grader, so they share the chance of a false flag. Only bias moves the delta.
    shared = -special.ndtri(special.ndtr(-critical) * np.array([0.8, 0.2]))
    bias, error_gap = (
        _within(_test(one @ _DELTA, labelled).interval(own), -1)
        for one, own in zip((errors, np.abs(errors)), shared, strict=True)
    )
    return Correction(
        observed=float((graded.scores @ _DELTA).mean()),
        delta=_within(estimate(_DELTA), -1),
        bias=bias,
        error_gap=error_gap,
        eval=_within(estimate(_EVAL), 0),
        production=_within(estimate(_PRODUCTION), 0),
        pairs=len(errors),
    )


def _prediction_powered(
    graded: GradedPairs, labelled: LabelledPairs, critical: float, shapes: Floats
) -> Estimate:
    """PPI++ (Angelopoulos, Duchi and Zrnic): the grader counts as far as it predicts the labels.

    The weight that leaves the least variance also leaves the two means uncorrelated. One imagined
    pair on which grader and people agree keeps it defined. If every probe is labelled, the grader
    adds nothing.
    """
    scores, labels = labelled.scores @ shapes, labelled.labels @ shapes
    weight, centre = float(np.clip(_slope(scores, labels), _LEAST_SLOPE, 1)), shapes.sum() / 2
    if len(labels) == len(graded.scores):
        found = _test(labels - centre, labelled, 1 - centre).interval(critical)
        return Estimate(**{name: value + centre for name, value in found})
    predicted = _test(weight * (graded.scores @ shapes - centre), graded, weight * (1 - centre))
    rest = _test(labels - centre - weight * (scores - centre), labelled)
    return _sum(predicted, rest, centre, critical)


def _rogan_gladen(
    graded: GradedPairs, labelled: LabelledPairs, critical: float, shapes: Floats
) -> Estimate:
    """For labels from other audits, whose replies may have been better or worse than these.

    A judge that lets wrong replies through errs more, the more of them it meets. So what carries
    over is how it scores right replies and wrong ones in each shape, and not its mean error.
    """
    scores, labels = labelled.scores, labelled.labels
    slopes = np.maximum([_slope(labels[:, at], scores[:, at]) for at in (0, 1)], _LEAST_SLOPE)
    seen = labels.mean(axis=0)
    offsets = scores.mean(axis=0) - slopes * seen
    rates = np.clip((graded.scores.mean(axis=0) - offsets) / slopes, 0, 1)
    shift = (rates - seen) / (labels.var(axis=0) + 1 / len(labels))

    def weights(label: Floats | int) -> Floats:
        return np.asarray((1 + shift * (label - seen)) * shapes / slopes)

    predicted = ((graded.scores - 0.5) / slopes) @ shapes
    errors = (weights(labels) * (offsets + slopes * labels - scores)).sum(axis=1)
    return _sum(
        _test(predicted, graded, np.abs(shapes / slopes).sum() / 2),
        _test(errors, labelled, np.abs([weights(0), weights(1)]).max()),
        ((0.5 - offsets) / slopes) @ shapes,
        critical,
    )


def _slope(x: Floats, y: Floats) -> float:
    centred = x - x.mean()
    return float((centred @ y + 1) / (centred @ centred + 1))


def _test(values: Floats, probes: GradedPairs, reach: float = 1.0) -> ScoreTest:
    return score_test(values, probes.clusters, max(reach, np.abs(values).max()))


def _sum(first: ScoreTest, second: ScoreTest, constant: float, critical: float) -> Estimate:
    """Each end is the farthest that the two means reach together, with the critical value's
    square shared between them in any way."""
    shares = critical * np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    low, high = (
        first.limits(side * shares[0]) + second.limits(side * shares[1] * _FOR_ROUNDS)
        for side in (-1, 1)
    )
    mean = first.mean + second.mean
    return Estimate(mean=constant + mean, low=constant + low.min(), high=constant + high.max())


def _within(estimate: Estimate, lowest: float) -> Estimate:
    mean, low, high = np.clip([estimate.mean, estimate.low, estimate.high], lowest, 1)
    return Estimate(mean=mean, low=low, high=high)
