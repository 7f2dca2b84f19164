"""Which features of a wording go with flips more than chance explains. It costs no call."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

FALSE_ASSOCIATIONS = 0.025
"""The chance of listing any feature where none goes with flips."""

_SHUFFLES = 1999
_FEWEST = 3
"""Probes with a feature, and without it, below which there is nothing to compare."""


def associated(
    features: NDArray[np.bool_], losses: NDArray[np.float64], seed: int
) -> list[tuple[int, float]]:
    """The column and p-value of each feature that goes with losses, the strongest first.

    Each is set against the strongest of all features in shuffled losses (Westfall and Young), so
    the p-values allow for their number.

    Args:
        features: A row for each independent probe, and a column for each feature.
        losses: How much of each probe's answer production loses, from 0 to 1.
        seed: Fixes the shuffles.
    """
    counts = features.sum(axis=0)
    columns = np.flatnonzero(np.minimum(counts, len(losses) - counts) >= _FEWEST)
    if not len(columns):
        return []
    random = np.random.default_rng(seed)
    shuffled = random.permuted(np.tile(losses, (_SHUFFLES, 1)), axis=1)
    observed, *by_chance = _evidence(features[:, columns], np.vstack([losses, shuffled]))
    strongest = np.max(by_chance, axis=1)
    p_values = (1 + (strongest[:, None] >= observed - 1e-9).sum(axis=0)) / (1 + _SHUFFLES)
    return [
        (int(columns[place]), float(p_values[place]))
        for place in np.argsort(-observed, kind="stable")
        if p_values[place] <= FALSE_ASSOCIATIONS
    ]


def _evidence(features: NDArray[np.bool_], losses: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row of losses, the log likelihood ratio of losing more with a feature than without.

    A z score would favour rare features, whose tails are far from normal.
    """
    probes, overall = losses.shape[1], losses[0].mean()
    having = features.sum(axis=0)
    lost = losses @ features
    inside = lost / having
    outside = (overall * probes - lost) / (probes - having)

    def divergence(rate: NDArray[np.float64]) -> NDArray[np.float64]:
        rate = rate.clip(0, 1)
        return np.asarray(special.rel_entr(rate, overall) + special.rel_entr(1 - rate, 1 - overall))

    ratio = having * divergence(inside) + (probes - having) * divergence(outside)
    return np.where(inside > outside + 1e-9, ratio, 0)
