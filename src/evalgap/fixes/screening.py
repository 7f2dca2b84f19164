"""Which parts of a request go with a lost answer, from trials that each change a random half.

A part's switch is a fair coin. If the part does nothing, no outcome says how that coin fell,
whatever the other parts do and however noisy the model is. So each part gets an e-value: the wealth
of someone who bets on the coin from the outcome. It reaches 1/p with probability at most p, at any
stopping time (Ville's inequality).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Switches = NDArray[np.bool_]
"""A row a trial and a column a part: true where the part was changed."""

FALSE_NOMINATIONS = 0.05
"""The chance that a search nominates any part that does nothing."""
BATCH = 8
MOST_TRIALS = 200

_HOPELESS_AFTER = 40
"""Trials, if no answer has come back by then. Two parts that must both go leave one in four."""
_PROMISING = 2.0
"""The e-value at which a part is worth more trials after another has been nominated."""
_RATES = np.array([0.02, 0.15, 0.3, 0.5, 0.7, 0.85, 0.98])
_IF_KEPT, _IF_CHANGED = (_RATES[side] for side in np.triu_indices(len(_RATES), k=1))
"""The bets: each is a pair of chances that the answer comes back. Wealth is spread over all."""


def nominate(
    parts: int, recovered: Callable[[int, Switches], NDArray[np.float64]], seed: int
) -> list[int]:
    """The parts whose change brings answers back, in the order in which that became clear.

    Args:
        parts: How many there are.
        recovered: Runs trials, given the number of the first and their switches. It returns for
            each how far the answer came back, from 0 to 1, or NaN for a reply with no score.
        seed: The same seed and outcomes give the same trials, so a search can resume.
    """
    random = np.random.default_rng(seed)
    log_wealth = np.zeros((parts, len(_IF_KEPT)))
    nominees: list[int] = []
    enough, any_recovered = MOST_TRIALS, False
    for sent in range(BATCH, MOST_TRIALS + 1, BATCH):
        switches = random.random((BATCH, parts)) < 0.5
        for changed, outcome in zip(switches, recovered(sent - BATCH, switches), strict=True):
            if not np.isnan(outcome):
                log_wealth += _log_payoffs(changed, outcome)
                any_recovered |= outcome > 0

        e_values = np.exp(log_wealth).mean(axis=1)
        e_values[nominees] = 0
        newcomers = np.flatnonzero(e_values >= parts / FALSE_NOMINATIONS)
        if len(newcomers):
            nominees += newcomers.tolist()
            e_values[newcomers] = 0
            # A part that does harm only together with this one tends to show at about this time.
            enough = sent + sent // 2
        settled = sent >= enough and e_values.max() < _PROMISING
        hopeless = sent >= _HOPELESS_AFTER and not any_recovered
        if settled or hopeless or len(nominees) == parts:
            break
    return nominees


def _log_payoffs(changed: Switches, outcome: float) -> NDArray[np.float64]:
    """By part and bet. The two sides of a coin pay 2 together, so every bet is fair."""
    if_kept = outcome * _IF_KEPT + (1 - outcome) * (1 - _IF_KEPT)
    if_changed = outcome * _IF_CHANGED + (1 - outcome) * (1 - _IF_CHANGED)
    backed = np.where(changed[:, None], if_changed, if_kept)
    return np.asarray(np.log(2 * backed / (if_kept + if_changed)))
