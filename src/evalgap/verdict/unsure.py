"""Unsure grades, estimated from a random few that a person has decided.

Replies that the grader guessed right and those that it guessed wrong are estimated apart. Where the
two shapes have about as many, those that match in number are taken to be alike, as they are under
the strict and the lenient reading, unless the decisions show that they are not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from evalgap.inference.sample import EVAL, PRODUCTION, UNDECIDED, Floats, Ints, Sample
from evalgap.spec.base import Estimate

FEW = 16
"""How many random decisions a workload's dimension takes before the rest are estimated."""

GAP, IN_EVAL, IN_PRODUCTION = (-1, 1), (1, 0), (0, 1)
"""What is estimated, as a factor for each shape's score."""

_FORESEEN_DOUBT = 0.3
"""About how far `FEW` decisions leave a share in doubt."""

_SHAPES = [EVAL, PRODUCTION]
_SHAPES_DIFFER = 0.025
_LOPSIDED = 0.6
"""A shape with no more than this share of the other's unsure replies is not taken to be alike."""


@dataclass(frozen=True)
class _Group:
    """Undecided replies of which one share is taken to be right."""

    guess: int
    """The grader's."""
    parts: Floats
    """By probe and shape, their part of the scored replies."""
    right: Estimate


@dataclass(frozen=True)
class Unsure:
    """What is known of one sample's unsure grades."""

    decided: int = 0
    """At random."""
    undecided: int = 0
    groups: tuple[_Group, ...] = ()
    """Empty unless the undecided ones are estimated."""

    @classmethod
    def of(cls, sample: Sample, critical: float, *, foresee: bool = False) -> "Unsure":
        """With `foresee`, decisions that are yet to be made are taken to bear the grader out."""
        counted = cls.counted(sample)
        if not counted.undecided or (counted.decided < FEW and not foresee):
            return counted
        groups = _groups(sample, critical, foresee=counted.decided < FEW)
        return replace(counted, groups=tuple(groups))

    @classmethod
    def counted(cls, sample: Sample) -> "Unsure":
        """With the grader's guesses left as they are."""
        if sample.unsure is None:
            return cls()
        undecided = int(sample.unsure[..., UNDECIDED].sum())
        return cls(decided=int(sample.unsure.sum()) - undecided, undecided=undecided)

    @property
    def estimated(self) -> bool:
        return bool(self.groups)

    @property
    def to_decide(self) -> int:
        """How many more to ask a person for: a few at first, and then as many again."""
        return min(FEW - self.decided if self.decided < FEW else self.decided, self.undecided)

    def filled(self, sample: Sample) -> Sample:
        """With each undecided grade at the chance that it is right."""
        if not self.groups:
            return sample
        means = sample.means.copy()
        for group in self.groups:
            means[:, _SHAPES] += group.parts * (group.right.mean - group.guess)
        return replace(sample, means=means.clip(0, 1))

    def widened(self, estimate: Estimate, sample: Sample, factors: tuple[int, int]) -> Estimate:
        """By the doubt that the decisions leave."""
        if not self.groups:
            return estimate
        below, above = [], []
        for group in self.groups:
            slope = float(sample.weights @ group.parts[sample.paired] @ factors)
            right = group.right
            moves = slope * (right.low - right.mean), slope * (right.high - right.mean)
            below.append(min(moves))
            above.append(max(moves))
        low = estimate.mean - with_doubt(estimate.mean - estimate.low, np.linalg.norm(below))
        high = estimate.mean + with_doubt(estimate.high - estimate.mean, np.linalg.norm(above))
        return Estimate(mean=estimate.mean, low=max(low, min(factors)), high=min(high, 1))


def with_doubt(margin: Any, doubt: Any) -> Any:
    """Joins the probes' margin and the decisions', as errors that correlate at a half.

    Taken as independent they pass too often, since an audit may also pass on its two readings, or
    after a further round of decisions.
    """
    return np.sqrt(margin**2 + margin * doubt + doubt**2)


def _groups(sample: Sample, critical: float, *, foresee: bool) -> Iterator[_Group]:
    assert sample.unsure is not None
    scored = np.maximum(sample.scored[:, _SHAPES], 1)
    for guess in (0, 1):
        parts = sample.unsure[:, :, guess, UNDECIDED] / scored
        decisions = sample.unsure[:, :, guess, :UNDECIDED].sum(axis=0)
        shares = [
            _foreseen(guess) if foresee else _share_right(of_shape, guess, critical)
            for of_shape in decisions
        ]
        sizes = sample.weights @ parts[sample.paired]
        fewer, more = np.argsort(sizes)
        if sizes[fewer] <= _LOPSIDED * sizes[more] or _shapes_differ(decisions):
            for alone, share in zip(np.eye(2), shares, strict=True):
                yield _Group(guess, parts * alone, share)
            continue
        matched = sizes[fewer] / sizes
        yield _Group(guess, parts * matched, shares[fewer])
        if matched[more] < 1:
            right = _of_surplus(shares[more], shares[fewer], matched[more])
            yield _Group(guess, parts * (1 - matched), right)


def _of_surplus(whole: Estimate, alike: Estimate, matched: float) -> Estimate:
    """The share right among one shape's surplus, if a `matched` part of its `whole` is `alike`."""
    mean = whole.mean - matched * alike.mean
    below = np.hypot(whole.mean - whole.low, matched * (alike.high - alike.mean))
    above = np.hypot(whole.high - whole.mean, matched * (alike.mean - alike.low))
    ends = np.clip(np.array([mean - below, mean, mean + above]) / (1 - matched), 0, 1)
    return Estimate(low=ends[0], mean=ends[1], high=ends[2])


def _foreseen(guess: int) -> Estimate:
    low, high = max(guess - _FORESEEN_DOUBT, 0), min(guess + _FORESEEN_DOUBT, 1)
    return Estimate(mean=guess, low=low, high=high)


def _share_right(decisions: Ints, guess: int, critical: float) -> Estimate:
    """Wilson's interval, from how many were decided wrong and right."""
    count = int(decisions.sum())
    if count == 0:
        return Estimate(mean=guess, low=0, high=1)
    share, pull = decisions[1] / count, critical**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(mean=share, low=min(centre - half, share), high=max(centre + half, share))


def _shapes_differ(decisions: Ints) -> bool:
    """Fisher's exact test on the decisions, by shape and outcome."""
    in_eval, in_production = decisions.sum(axis=1)
    right = decisions[:, 1].sum()
    possible = np.arange(right + 1)
    ways = special.comb(in_eval, possible) * special.comb(in_production, right - possible)
    seen = decisions[0, 1]
    return bool(min(ways[: seen + 1].sum(), ways[seen:].sum()) < _SHAPES_DIFFER * ways.sum())
