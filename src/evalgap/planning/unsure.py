"""What a plan expects of unsure grades: the doubt that they leave, and the decisions they take.

Only their shares are taken from the followed audit. Its decisions, and a chance difference between
its shapes, say nothing of the next.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalgap.inference.sample import Floats
from evalgap.inference.score_test import critical_value
from evalgap.sequential.forecast import Doubt, Reading, Threshold
from evalgap.spec.dimensions import Dimension
from evalgap.verdict.thresholds import Verdict
from evalgap.verdict.unsure import (
    FEW,
    FOR_ROUNDS,
    GAP,
    IN_PRODUCTION,
    USUAL_MISREAD,
    Grades,
    Right,
    read_alike,
)

_LOPSIDED = 2.5
"""The z from which one shape is taken to have more unsure grades than the other."""
_MOST_DECISIONS = 256


@dataclass(frozen=True)
class UnsureRates:
    dimension: Dimension
    level: float
    shares: Floats
    """Of the replies, by shape and the grader's guess."""
    readings: tuple[Reading, ...]
    """For each guess, the reading that overturns it."""

    @classmethod
    def of(cls, verdict: Verdict) -> "UnsureRates | None":
        sample, grades = verdict.sample, Grades.of(verdict.sample)
        if grades is None or not grades.shares.any():
            return None
        harmful, readings = 1 if verdict.dimension.better == "lower" else -1, []
        for guess in (0, 1):
            moves = grades.read_as(1 - guess)[sample.paired] @ GAP
            flips = max((sample.differences + moves).var() - sample.differences.var(), 0)
            is_lopsided = abs(moves.mean()) > _LOPSIDED * moves.std() / np.sqrt(len(moves))
            readings.append(Reading(float(flips), float(harmful * moves.mean() * is_lopsided)))
        shares = grades.shares.sum(axis=-1)
        return cls(verdict.dimension, verdict.standard.level, shares, tuple(readings))

    @cached_property
    def decisions(self) -> int:
        """As many rounds as leave the probes enough of the tolerance."""
        tolerance, decisions = self.dimension.tolerance or 1, FEW
        is_lopsided = any(reading.gap for reading in self.readings)
        while decisions < _MOST_DECISIONS:
            doubt = self._doubt(decisions, GAP)
            if doubt.margin <= tolerance / 2 if is_lopsided else doubt.error <= tolerance / 3:
                break
            decisions *= 2
        return decisions

    def in_gap(self, threshold: Threshold) -> Threshold:
        alike = read_alike(self.shares)
        return self._doubted(threshold, GAP, readings=self.readings, alike=alike)

    def in_limit(self, threshold: Threshold) -> Threshold:
        return self._doubted(threshold, IN_PRODUCTION)

    def in_baseline(self, threshold: Threshold) -> Threshold:
        """The earlier release has production's shares too, and nobody decides them."""
        in_production = self.shares[1]
        scales = 2 * in_production / np.maximum(self.shares.sum(axis=0), 1e-9)
        readings = [Reading(r.flips * s, 0) for r, s in zip(self.readings, scales, strict=True)]
        at_worst = in_production[int(self.dimension.better == "lower")]
        alike = float(in_production.sum())
        return self._doubted(threshold, IN_PRODUCTION, at_worst, tuple(readings), alike)

    def _doubted(
        self,
        threshold: Threshold,
        factors: tuple[int, int],
        at_worst: float = 0,
        readings: tuple[Reading, ...] = (),
        alike: float = 0,
    ) -> Threshold:
        """A check that is still open when the probes run out gets one round more."""
        first, last = (
            Doubt(doubt.margin + at_worst, doubt.error, readings, alike)
            for doubt in (self._doubt(FEW, factors), self._doubt(2 * self.decisions, factors))
        )
        return replace(threshold, doubt=first, last_doubt=last)

    def _doubt(self, decisions: int, factors: tuple[int, int]) -> Doubt:
        right = Right.foreseen(self.shares, decisions, FOR_ROUNDS * critical_value(self.level))
        slopes = np.array(factors)[:, None] * self.shares
        margins = {"higher": right.doubt(slopes), "lower": right.doubt(-slopes)}
        better = self.dimension.better if self.dimension.direction != "both" else None
        of_one = USUAL_MISREAD * (1 - USUAL_MISREAD) * np.abs(slopes).sum() * self.shares.sum()
        margin = margins[better] if better else max(margins.values())
        return Doubt(margin, float(np.sqrt(of_one / decisions)))
