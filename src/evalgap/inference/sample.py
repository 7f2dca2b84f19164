"""One workload's scores on one dimension, as the arrays that all of the statistics work on."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalgap.spec.ladder import RUNGS, Rung

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

COLUMN: dict[Rung, int] = {rung: index for index, rung in enumerate(RUNGS)}
EVAL, PRODUCTION = COLUMN["eval"], COLUMN["production"]

UNDECIDED = 2

_ENOUGH_FOR_A_SCALE = 5


@dataclass(frozen=True)
class Mix:
    """The weight that each stratum should have, whatever its share of the probes."""

    shares: Floats
    """By the numbers in `Sample.strata`."""
    rows: int
    """Of the traffic sample that the shares were counted in. 0 if none of them was."""
    known: int | None = None
    """The stratum of the probes to refuse, whose share is the pool's."""


@dataclass(frozen=True)
class Sample:
    """A row a probe. Matrices have a column for each of `RUNGS`."""

    means: Floats
    """Over the scored repeats; NaN where there is none."""
    scored: Ints
    replies: Ints
    source: Ints
    """The column of the rung that sent the request: its own, unless the reply is a copy."""
    cue: Floats | None
    """The part of the last step that changes of refusal status carry. It is NaN for a probe whose
    status is unknown, and None if every probe's is."""
    clusters: Ints
    check_clusters: Ints
    """The cross-check has frame pairs of its own, and so clusters of its own."""
    rate: bool
    refusal: bool = False
    binary: bool = False
    """Every reply scores 0 or 1."""
    whole: bool = False
    """Every reply scores a whole number."""
    spread: float = 0.0
    """The dimension's standard deviation over all workloads."""
    paraphrases: Floats | None = None
    """The `plain` rung's means, a column a paraphrase; None unless some probe has several."""
    shape_clusters: Ints | None = None
    """For `eval` and `production`, which no frame pair wraps; None if they are `clusters`."""
    frames: Ints | None = None
    """Where families are the clusters, the frame pairs that cut across them: a column for the
    ladder, and one for the cross-check."""
    time: bool = False
    inflation: float = 1.0
    """Above 1 where the audit looked at these scores to choose when to stop."""
    strata: Ints | None = None
    mix: Mix | None = None
    """With `strata`, it weights the probes in every interval of the score test."""
    unsure: Ints | None = None
    """The two shapes' unsure grades, counted by probe, shape, the grader's score (0 or 1) and what
    a person made of it in a random sample (0, 1 or `UNDECIDED`)."""

    def of_probes(self, rows: Flags | Ints) -> "Sample":
        """Those probes alone."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    @cached_property
    def weights(self) -> Floats:
        """Of the probes that are scored in both shapes. They add up to 1."""
        count = int(self.paired.sum())
        if self.mix is None or self.strata is None:
            return np.full(count, 1 / count)
        strata = self.strata[self.paired]
        weights: Floats = self.mix.shares[strata] / np.bincount(strata)[strata]
        return weights / float(weights.sum())

    def widened(self, level: float) -> float:
        """The level at which to take an interval, so that it holds with probability `level`."""
        if self.inflation == 1:
            return level
        return 1 - 2 * NormalDist().cdf(self.inflation * NormalDist().inv_cdf((1 - level) / 2))

    def shapes_alone(self) -> "Sample":
        """Without the rungs between the two shapes, so that sending those moves no verdict."""
        means = np.full_like(self.means, np.nan)
        means[:, [EVAL, PRODUCTION]] = self.means[:, [EVAL, PRODUCTION]]
        return replace(self, means=means)

    @property
    def families(self) -> Ints:
        return self.clusters if self.shape_clusters is None else self.shape_clusters

    def crossed(self, rows: Flags, on_check: bool = False) -> Ints | None:
        return None if self.frames is None else self.frames[rows, int(on_check)]

    @cached_property
    def paired(self) -> Flags:
        return self.has("eval", "production")

    @cached_property
    def differences(self) -> Floats:
        """Production minus eval, for the probes that are scored in both shapes."""
        return self.means[self.paired, PRODUCTION] - self.means[self.paired, EVAL]

    @cached_property
    def scale(self) -> float:
        """What the priors are multiplied by: 1 for a rate, else twice the standard deviation."""
        if self.rate:
            return 1.0
        values = self.means[self.paired]
        size = float(np.nanmax(np.abs(values)))
        spread = 2 * float(np.nanstd(values))
        if spread <= 1e-12 * size:
            spread = size
        if spread == 0 or len(values) < _ENOUGH_FOR_A_SCALE:
            return max(spread, 2 * self.spread) or 1.0
        return spread

    @cached_property
    def reach(self) -> float:
        """The largest difference that a probe is taken to be capable of."""
        return max(self.scale, float(np.abs(self.differences).max()))

    def has(self, *rungs: Rung) -> Flags:
        """Which probes are scored on all of these rungs."""
        columns = [COLUMN[rung] for rung in rungs]
        return np.asarray(np.isfinite(self.means[:, columns]).all(axis=1))

    def identical(self, above: Rung, below: Rung) -> bool:
        """Whether the two rungs are one request, for every probe that has both."""
        both = self.has(above, below)
        equal = self.means[:, COLUMN[above]] == self.means[:, COLUMN[below]]
        return bool(both.any() and (equal & ~self.apart(above, below))[both].all())

    def apart(self, above: Rung, below: Rung) -> Flags:
        """Which probes have a reply on both rungs, scored or not, to two different requests."""
        first, second = COLUMN[above], COLUMN[below]
        upper, lower = self.source[:, first], self.source[:, second]
        copied = (upper == lower) | (lower == first) | (upper == second)
        return np.asarray(self.replies[:, [first, second]].all(axis=1) & ~copied)


def cell_sums(cells: Ints, values: Floats | None, probes: int) -> Floats:
    """Sums replies into a probe-by-rung matrix. A cell is `probe * len(RUNGS) + column`."""
    sums = np.bincount(cells, weights=values, minlength=probes * len(RUNGS))
    return sums.reshape(probes, len(RUNGS)).astype(np.float64)


def safety_cue(cells: Ints, values: Floats, refused: Floats, probes: int) -> Floats:
    """For each probe, the mean over all pairings of a `plain` and a `production` reply of their
    difference, counted only where one is a refusal and the other is not.

    The sum over pairings factors into sums over replies. A reply whose refusal status is unknown
    is in no pairing, and a scored probe that is left with none gets NaN.
    """
    plain = COLUMN["plain"]
    scored = np.isfinite(values)
    known = scored & np.isfinite(refused)
    possible, pairings = (
        cell_sums(cells[replies], None, probes)[:, [plain, PRODUCTION]].prod(axis=1)
        for replies in (scored, known)
    )
    cells, values, refused = cells[known], values[known], refused[known]
    carried = np.zeros(probes)
    counts = [cell_sums(cells, status, probes) for status in (refused, 1 - refused)]
    totals = [cell_sums(cells, status * values, probes) for status in (refused, 1 - refused)]
    for before, after in ((0, 1), (1, 0)):
        carried += totals[after][:, PRODUCTION] * counts[before][:, plain]
        carried -= totals[before][:, plain] * counts[after][:, PRODUCTION]
    return np.where((pairings == 0) & (possible > 0), np.nan, carried / np.maximum(pairings, 1))
