"""Each probe's benchmark score against its production score, at any number of probes.

Probes at one spot become one mark with a count, so 0/1 outcomes hide nothing, and the number of
marks is bounded by a grid. Every probe is in exactly one mark.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalgap.report.scales import Axis, axis_over

_GRID = 36
_COUNTABLE = 6
"""With at most this many evenly spread values, marks are far enough apart to carry a count."""
_MOVERS = 3


@dataclass(frozen=True)
class Mark:
    eval: float
    production: float
    probes: int
    size: float
    """From 0 to 1; the area grows with the count."""
    side: int
    """The sign of production minus eval."""


@dataclass(frozen=True)
class Scatter:
    axis: Axis
    marks: tuple[Mark, ...]
    levels: int
    """How many marks fit along a side, where they carry counts; else 0."""
    lower: int
    higher: int
    same: int
    movers: tuple[tuple[str, float], ...]
    """The few probes that moved further than all others, with their change."""

    @property
    def constant(self) -> bool:
        return len(self.marks) <= 1 and not (self.lower or self.higher)


def scatter(pairs: pd.DataFrame, unit: str) -> Scatter:
    pairs = pairs.dropna(subset=["eval", "production"])
    points = pairs[["eval", "production"]].to_numpy(float).round(9)
    change = (points[:, 1] - points[:, 0]).round(9)
    values = np.unique(points)
    ends = (0, 1) if unit == "rate" else (0,)
    axis = axis_over([*ends, *values[:1], *values[-1:]], unit, steps=4)
    axis = axis.cut_to(axis.low, max([*ends, *values[-1:]]))
    span = axis.high - axis.low
    levels = round(span / np.diff(values).min(initial=span)) + 1
    if levels > _COUNTABLE:
        levels = 0
        points = axis.low + np.round((points - axis.low) / span * _GRID) * span / _GRID
    elif levels == 2:
        axis = Axis(axis.low, axis.high, (axis.low, axis.high), unit)
    spots, counts = np.unique(points, axis=0, return_counts=True)
    marks = tuple(
        Mark(x, y, count, math.sqrt(count / counts.max()), int(np.sign(y - x)))
        for (x, y), count in zip(spots.tolist(), counts.tolist(), strict=True)
    )
    moved = sorted(
        ((str(probe), float(by)) for probe, by in zip(pairs["probe"], change, strict=True) if by),
        key=lambda move: (-abs(move[1]), move[0]),
    )
    # To name three of thirty equal moves would single out probes that are nothing special.
    usual = abs(moved[_MOVERS][1]) if moved[_MOVERS:] else 0
    return Scatter(
        axis=axis,
        marks=marks,
        levels=levels,
        lower=int((change < 0).sum()),
        higher=int((change > 0).sum()),
        same=int((change == 0).sum()),
        movers=tuple(move for move in moved[:_MOVERS] if abs(move[1]) > usual),
    )
