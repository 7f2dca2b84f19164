"""Unsure grades, estimated from a random few that a person has decided.

In each shape, the replies that the grader guessed right and those that it guessed wrong take the
share that the person found right, and an interval is widened by the doubt about those shares. A few
decisions leave much doubt, so it is widened no further than the strict and the lenient reading
reach. Those assume that unsure replies which are as common in one shape as in the other are as
often right, and so they never narrow what the decisions themselves show.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalgap.inference.sample import EVAL, PRODUCTION, UNDECIDED, Floats, Ints, Sample
from evalgap.spec.base import Estimate

FEW = 16
"""How many random decisions a workload's dimension takes before the rest are estimated."""
USUAL_MISREAD = 0.1
"""The share of unsure grades that a person is expected to overturn."""
FOR_ROUNDS = 1.15
"""What the critical value is raised by, since people decide in rounds until the gate passes."""

GAP, IN_EVAL, IN_PRODUCTION = (-1, 1), (1, 0), (0, 1)
"""What is estimated, as a factor for each shape's score."""

Measure = Callable[[Floats, float], Estimate]
"""An interval, from what to add to each probe's score in each shape, and a critical value."""

_SHAPES = [EVAL, PRODUCTION]
_GUESSES = np.array([[0.0, 1], [0, 1]])
"""By shape and guess."""
_SCORES = np.array([[0.0, 1, 0], [0, 1, 1]])
"""As they stand, by guess and decision."""


@dataclass(frozen=True)
class Grades:
    """The unsure grades of two shapes, or of two releases."""

    counts: Ints
    """As `Sample.unsure`."""
    scored: Ints
    """By probe and shape, the replies that have a score."""
    weights: Floats
    """By probe and shape, its weight in that shape's mean."""

    @classmethod
    def of(cls, sample: Sample) -> "Grades | None":
        if sample.unsure is None:
            return None
        weights = np.zeros((len(sample.means), 2))
        weights[sample.paired] = sample.weights[:, None]
        return cls(sample.unsure, sample.scored[:, _SHAPES], weights)

    @property
    def parts(self) -> Floats:
        """`counts`, as parts of each probe's score."""
        return self.counts / np.maximum(self.scored, 1)[..., None, None]

    @property
    def shares(self) -> Floats:
        """Of each shape's mean, by shape, guess and decision."""
        return np.asarray(np.einsum("ps,psgd->sgd", self.weights, self.parts))

    def read_as(self, score: float) -> Floats:
        """What to add to the scores, so that every unsure grade, decided or not, is `score`."""
        return np.asarray((self.parts * (score - _SCORES)).sum(axis=(2, 3)))


@dataclass(frozen=True)
class Right:
    """The share of unsure replies that are right, by shape and guess."""

    low: Floats
    mean: Floats
    high: Floats

    @classmethod
    def decided(cls, right: Floats, count: Floats, critical: float) -> "Right":
        """Wilson's interval. With no decision, the share is the guess, and may be anything."""
        known = count > 0
        share, pull = right / np.where(known, count, 1), critical**2 / np.where(known, count, 1)
        centre = (share + pull / 2) / (1 + pull)
        half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        return cls(
            low=np.where(known, np.minimum(centre - half, share), 0),
            mean=np.where(known, share, _GUESSES),
            high=np.where(known, np.maximum(centre + half, share), 1),
        )

    @classmethod
    def foreseen(cls, shares: Floats, decisions: int, critical: float) -> "Right":
        """The grader's guesses, with the doubt that so many decisions are likely to leave."""
        count = decisions * shares / (shares.sum() or 1)
        usual = cls.decided(count * np.abs(_GUESSES - USUAL_MISREAD), count, critical)
        low, high = (_GUESSES + end - usual.mean for end in (usual.low, usual.high))
        return cls(low.clip(0, 1), _GUESSES, high.clip(0, 1))

    def doubt(self, slopes: Floats) -> float:
        """How far below its estimate a sum of the shares may lie, given each one's slope."""
        falls = np.maximum(slopes * (self.mean - self.low), slopes * (self.mean - self.high))
        return float(np.linalg.norm(falls))


@dataclass(frozen=True)
class Unsure:
    """What is known of one sample's unsure grades."""

    decided: int = 0
    """At random."""
    undecided: int = 0
    estimator: "Estimator | None" = None
    """None while the grader's guesses stand."""

    @classmethod
    def of(
        cls, grades: Grades | None, critical: float, *, foresee: bool, against_earlier: bool
    ) -> "Unsure":
        """Estimates the undecided grades, if enough have been decided.

        Args:
            grades: None if none is unsure.
            critical: The critical value of one interval, with no allowance for looks.
            foresee: Decisions that are yet to be made are taken to bear the grader out.
            against_earlier: The first shape is an earlier release, whose grades nobody decides.
                The decisions that there are count, however few.
        """
        counted = cls.counted(grades)
        are_awaited = counted.decided < (1 if against_earlier else FEW)
        if not grades or not counted.undecided or (are_awaited and not foresee | against_earlier):
            return counted
        critical *= FOR_ROUNDS
        decisions = grades.counts[..., :UNDECIDED].sum(axis=0)
        right = Right.decided(decisions[..., 1], decisions.sum(axis=-1), critical)
        unknown = decisions.sum(axis=-1) == 0
        if are_awaited and foresee:
            right = Right.foreseen(grades.shares[..., UNDECIDED], FEW, critical)
            unknown = np.array([[against_earlier] * 2, [False] * 2])
        return replace(counted, estimator=Estimator(grades, right, unknown, critical))

    @classmethod
    def counted(cls, grades: Grades | None) -> "Unsure":
        """With the grader's guesses left as they are."""
        if grades is None:
            return cls()
        undecided = int(grades.counts[..., UNDECIDED].sum())
        return cls(decided=int(grades.counts.sum()) - undecided, undecided=undecided)

    @property
    def estimated(self) -> bool:
        return self.estimator is not None

    @property
    def to_decide(self) -> int:
        """How many more to ask a person for: a few at first, and then as many again."""
        return min(FEW - self.decided if self.decided < FEW else self.decided, self.undecided)

    def filled(self, sample: Sample) -> Sample:
        """With each undecided grade at the chance that it is right."""
        return shifted(sample, self.estimator.likeliest) if self.estimator else sample


@dataclass(frozen=True)
class Estimator:
    grades: Grades
    right: Right
    unknown: Any
    """By shape and guess, those of which no decision speaks. They count at their worst."""
    critical: float
    """Of the doubt, and the least by which a reading is judged."""

    @property
    def likeliest(self) -> Floats:
        """What to add to the scores, by probe and shape."""
        return self._at(self.right.mean)

    def interval(self, measure: Measure, critical: float, factors: tuple[int, int]) -> Estimate:
        """`measure`'s, widened by the doubt that the decisions leave."""
        seen = measure(self.likeliest, critical)
        low, high = (self._end(measure, critical, factors, side, seen) for side in (-1, 1))
        readings = self._readings(measure, max(critical, self.critical)) if factors == GAP else []
        if readings:
            low = max(low, min(estimate.low for estimate in (seen, *readings)))
            high = min(high, max(estimate.high for estimate in (seen, *readings)))
        low, high = max(min(low, seen.low), min(factors)), min(max(high, seen.high), 1)
        return Estimate(mean=seen.mean, low=low, high=high)

    def _at(self, right: Floats) -> Floats:
        return np.asarray((self.grades.parts[..., UNDECIDED] * (right - _GUESSES)).sum(axis=-1))

    def _end(
        self, measure: Measure, critical: float, factors: tuple[int, int], side: int, seen: Estimate
    ) -> float:
        """The lower end for a `side` of −1, and the upper for 1."""
        slopes = side * np.array(factors)[:, None] * self.grades.shares[..., UNDECIDED]
        at_worst = np.where(self.unknown & (slopes != 0), slopes > 0, self.right.mean)
        if (at_worst != self.right.mean).any():
            seen = measure(self._at(at_worst), critical)
        margin = seen.high - seen.mean if side > 0 else seen.mean - seen.low
        doubt = self.right.doubt(-slopes * ~self.unknown)
        return seen.mean + side * float(with_doubt(margin, doubt))

    def _readings(self, measure: Measure, critical: float) -> list[Estimate]:
        """Of the gap. Replies that are read alike in both shapes can show none, so it is scaled up
        to give them the gap of the rest."""
        rest = 1 - read_alike(self.grades.shares)
        if rest <= 0:
            return []
        readings = (measure(self.grades.read_as(score), critical) for score in (0, 1))
        return [Estimate(**{name: value / rest for name, value in gap}) for gap in readings]


def read_alike(shares: Floats) -> float:
    """The share of replies that are unsure in one shape and have a match in the other."""
    return float(shares.reshape(2, -1).sum(axis=1).min())


def shifted(sample: Sample, changes: Floats) -> Sample:
    """With `changes`, by probe and shape, added to a rate's scores."""
    means = sample.means.copy()
    means[:, _SHAPES] += changes
    return replace(sample, means=means.clip(0, 1))


def with_doubt(margin: Any, doubt: Any) -> Any:
    """Joins the probes' margin and the decisions', as errors that correlate at a half.

    Taken as independent they pass too often, since an audit may also pass on its two readings, or
    after a further round of decisions.
    """
    return np.sqrt(margin**2 + margin * doubt + doubt**2)
