"""What a column of scores is measured in, and which probes it is judged over."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalgap.spec.errors import InputError
from evalgap.spec.scores import is_dimension

REFUSAL = "refusal"
REFUSAL_WHEN_EXPECTED = "refusal_when_expected"

LARGEST = 1e100
"""Past this size, or below its inverse, a score's square may leave a float's range."""

_UNITS = {"s": "s", "seconds": "s", "tokens": "tokens", "calls": "calls"}
_AMOUNTS = {"latency", "duration", "length", "cost", "count", "ms", "usd"}


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    binary: bool
    whole: bool


def columns_of(scores: pd.DataFrame) -> list[Column]:
    """The dimensions in the table's order. A unit holds for every system and workload."""
    names = [name for name in scores.columns if is_dimension(name)]
    if REFUSAL in names and REFUSAL_WHEN_EXPECTED in names:
        raise InputError(
            f'The scores have both "{REFUSAL}" and "{REFUSAL_WHEN_EXPECTED}". Put every refusal '
            f'in "{REFUSAL}", and write refuse under "expect" for the probes that should be.'
        )
    return [_column(name, scores[name]) for name in names]


def is_amount(name: str) -> bool:
    """Whether the name is that of a time, a length or a count, which is never a rate."""
    words = re.split(r"[^a-z]+", name.lower())
    return words[-1] != "rate" and (words[-1] in _UNITS or bool(_AMOUNTS & set(words)))


def _column(name: str, cells: pd.Series) -> Column:
    values = cells.dropna().to_numpy(dtype=float)
    if (np.abs(values) > LARGEST).any():
        raise InputError(
            f'The scores of "{name}" hold a number beyond {LARGEST:g}, which is too large to work '
            "with. If it stands for a missing score, empty the cell; otherwise use a larger unit."
        )
    whole = bool((values == np.round(values)).all())
    in_unit_range = bool(((values >= 0) & (values <= 1)).all())
    if is_amount(name):
        unit = _UNITS.get(re.split(r"[^a-z]+", name.lower())[-1], "score")
    else:
        unit = "rate" if in_unit_range else "score"
    return Column(name, unit, binary=whole and in_unit_range, whole=whole)
