"""Finding the probes that collapse while the mean moves little.

A group must stand apart by more than chance, skew or a coarse scale explains. One 0/1 reply a
shape can never show that: a flip is all that such a probe can do.
"""

import numpy as np
from scipy import special

from evalgap.inference.sample import EVAL, PRODUCTION, Flags, Floats, Ints, Sample

_LEAST_SHARE = 0.05
_LEAST_PROBES = 3
_HIDDEN = 0.6
"""The mean hides a group if it moves by no more than this part of the group's own move."""
_UNMOVED = 0.25
"""The most that the other probes may move with the group, as a part of its move."""
_BINARY_MOVE = 0.7 - 1e-9
_RATE_MOVE = 0.2


def collapsed(sample: Sample) -> int:
    """How many probes form such a group, on the side where it is larger; 0 if there is none."""
    find = _beyond_chance if sample.binary else _beyond_a_valley
    return max(_if_hidden(side * sample.differences, find(sample, side)) for side in (-1, 1))


def _if_hidden(moves: Floats, group: Flags) -> int:
    if not _enough(group) or group.all():
        return 0
    own = np.median(moves[group])
    hidden = moves.mean() <= _HIDDEN * own and moves[~group].mean() <= _UNMOVED * own
    return int(group.sum()) if hidden else 0


def _enough(probes: Flags, factor: int = 1) -> bool:
    return bool(probes.sum() >= factor * max(_LEAST_PROBES, _LEAST_SHARE * len(probes)))


def _beyond_chance(sample: Sample, side: int) -> Flags:
    """Probes that change on nearly every repeat, if one odds ratio for all would give far fewer."""
    shapes = [EVAL, PRODUCTION][::side]
    counts, means = (one[sample.paired][:, shapes] for one in (sample.scored, sample.means))
    repeated = counts.min(axis=1) >= 2
    moves = means[:, 1] - means[:, 0]
    group: Flags = repeated & (moves >= _BINARY_MOVE)
    if not _enough(group):
        return group
    wavering = np.asarray(((means > 0) & (means < 1)).any(axis=1))
    # Where repeats agree, as at temperature 0, every flip is total. Only flips that others
    # cancel then say more than the mean does.
    if not _enough(wavering) and not (_enough(group, 2) and moves.sum() <= _HIDDEN * group.sum()):
        return np.zeros_like(group)
    expected = _expected(np.rint(means * counts).astype(np.int64)[repeated], counts[repeated])
    found = int(group.sum())
    return group & bool(found > 2 * expected and special.pdtrc(found - 1, expected) < 0.001)


def _expected(hits: Ints, counts: Ints) -> float:
    """How many probes would rise that far if all had one odds ratio, whatever their difficulty."""
    # Mantel and Haenszel's. The ratio of the totals is too near 1 when difficulty varies.
    towards = hits * (counts - hits)[:, ::-1] / counts.sum(axis=1, keepdims=True)
    down, up = np.log(towards.sum(axis=0) + 0.5)
    kinds, probes = np.unique(np.c_[counts, hits.sum(axis=1)], axis=0, return_counts=True)
    expected = 0.0
    for (before, after, total), alike in zip(kinds, probes, strict=True):
        # Given a probe's total, its hits in the second shape are noncentral hypergeometric.
        late = np.arange(max(0, total - before), min(after, total) + 1)
        ways = np.log(special.binom(after, late)) + np.log(special.binom(before, total - late))
        chances = special.softmax(ways + late * (up - down))
        expected += alike * chances[late / after - (total - late) / before >= _BINARY_MOVE].sum()
    return expected


def _beyond_a_valley(sample: Sample, side: int) -> Flags:
    """Probes far from the main body of differences, if the stretch between is nearly empty."""
    moves = side * sample.differences
    ranked, span = np.sort(moves), int(0.4 * len(moves))
    widths = ranked[span:] - ranked[: len(moves) - span]
    tightest = np.flatnonzero(widths == widths.min())
    start = tightest[np.abs(ranked[tightest]).argmin()]
    body = (ranked[start] + ranked[start + span]) / 2
    # The tightest two fifths of a normal sample are about one standard deviation wide.
    notable = _RATE_MOVE if sample.rate else max(sample.scale / 2, 1.5 if sample.whole else 0)
    group: Flags = moves >= max(body + 3 * widths[start], body + notable, notable)
    if not group.any():
        return group
    reach = np.median(moves[group]) - body
    valley, found = int((np.abs(moves - body - reach / 2) <= reach / 6).sum()), int(group.sum())
    apart = 3 * valley <= found and special.bdtr(valley, valley + found, 0.5) < 0.02
    return group & bool(apart and not _pass_or_fail(sample, group))


def _pass_or_fail(sample: Sample, group: Flags) -> bool:
    """Whether the benchmark's own scores already lie at the two levels that the group moves
    between, as 0/100 marks or an F1 do. Its move is then an ordinary flip."""
    before, after = sample.means[sample.paired][:, [EVAL, PRODUCTION]].T
    start, end = np.median(before[group]), np.median(after[group])
    if start == end:
        return False
    place = (before - start) / (end - start)
    between, at_end = (np.abs(place - 0.5) < 1 / 6).sum(), (place >= 2 / 3).sum()
    inside = (np.abs(place - 0.5) <= 1.25).mean()
    return bool(at_end >= max(between, 0.03 * len(place)) and inside >= 0.95)
