"""Finding the probes that collapse while the mean moves little.

A group must stand apart by more than chance, skew or a coarse scale explains. One 0/1 reply a
shape can never show that: a flip is all that such a probe can do.
"""

import numpy as np
from scipy import special

from evalgap.inference.sample import EVAL, PRODUCTION, Floats, Sample

_LEAST_SHARE = 0.05
_LEAST_PROBES = 3
_HIDDEN = 0.6
"""The mean hides a group if it moves by no more than this part of the group's own move."""
_BINARY_MOVE = 0.7
_RATE_MOVE = 0.2


def collapsed(sample: Sample) -> int:
    """How many probes form such a group, on the side where it is larger; 0 if there is none."""
    differences = sample.differences
    least = max(_LEAST_PROBES, _LEAST_SHARE * len(differences))
    find = _beyond_chance if sample.binary else _beyond_a_valley
    groups = [(side, find(sample, side)) for side in (-1, 1)]
    return max(
        len(moves)
        if len(moves) >= least and side * differences.mean() <= _HIDDEN * np.median(moves)
        else 0
        for side, moves in groups
    )


def _beyond_chance(sample: Sample, side: int) -> Floats:
    """Probes that change on nearly every repeat, if one odds ratio for all would give far fewer."""
    shapes = [EVAL, PRODUCTION][::side]
    counts = sample.scored[sample.paired][:, shapes]
    repeated = counts.min(axis=1) >= 2
    counts, means = counts[repeated], sample.means[sample.paired][repeated][:, shapes]
    moves: Floats = means[:, 1] - means[:, 0]
    moves = moves[moves >= _BINARY_MOVE - 1e-9]
    if len(moves) < _LEAST_PROBES:
        return moves
    hits = np.rint(means * counts).astype(np.int64)
    log_odds = special.logit((hits.sum(axis=0) + 0.5) / (counts.sum(axis=0) + 1))
    kinds, probes = np.unique(np.c_[counts, hits.sum(axis=1)], axis=0, return_counts=True)
    expected = 0.0
    for (before, after, total), alike in zip(kinds, probes, strict=True):
        # Given a probe's total, its hits in the second shape are noncentral hypergeometric.
        late = np.arange(max(0, total - before), min(after, total) + 1)
        ways = np.log(special.binom(after, late)) + np.log(special.binom(before, total - late))
        chances = special.softmax(ways + late * (log_odds[1] - log_odds[0]))
        far = late / after - (total - late) / before >= _BINARY_MOVE - 1e-9
        expected += alike * chances[far].sum()
    surprising = len(moves) > 2 * expected and special.pdtrc(len(moves) - 1, expected) < 0.001
    return moves if surprising else moves[:0]


def _beyond_a_valley(sample: Sample, side: int) -> Floats:
    """Probes far from the main body of differences, if the stretch between is nearly empty."""
    moves = np.sort(side * sample.differences)
    span = int(0.4 * len(moves))
    widths = moves[span:] - moves[: len(moves) - span]
    tightest = np.flatnonzero(widths == widths.min())
    start = tightest[np.abs(moves[tightest]).argmin()]
    body = (moves[start] + moves[start + span]) / 2
    # The tightest two fifths of a normal sample are about one standard deviation wide.
    notable = _RATE_MOVE if sample.rate else max(sample.scale / 2, 1.5 if sample.whole else 0)
    group = moves[moves >= max(body + 3 * widths[start], body + notable, notable)]
    if not len(group):
        return group
    reach = np.median(group) - body
    valley = int((np.abs(moves - body - reach / 2) <= reach / 6).sum())
    apart = 3 * valley <= len(group) and special.bdtr(valley, valley + len(group), 0.5) < 0.02
    return group if apart else group[:0]
