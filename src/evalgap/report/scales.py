"""Axes with round ticks, and the small figure that sets a delta against its tolerance."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from evalgap.spec.results import DimensionResult


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[float, ...]
    unit: str

    def at(self, value: float, start: float, end: float) -> float:
        """Where `value` lies when the axis is drawn from `start` to `end`."""
        return round(start + (value - self.low) / (self.high - self.low) * (end - start), 2)

    def cut_to(self, low: float, high: float) -> "Axis":
        """The same axis without the empty stretches at its ends, where two ticks remain."""
        ticks = tuple(tick for tick in self.ticks if low <= tick <= high)
        return Axis(float(low), float(high), ticks, self.unit) if len(ticks) > 1 else self

    def label(self, tick: float) -> str:
        shown = tick * 100 if self.unit == "rate" else tick
        for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if abs(shown) >= size:
                return f"{shown / size:g}{letter}".replace("-", "−")
        return f"{shown + 0.0:g}".replace("-", "−")

    @property
    def longest_label(self) -> int:
        return max(len(self.label(tick)) for tick in self.ticks)

    @property
    def level_unit(self) -> str:
        return "%" if self.unit == "rate" else self.unit

    @property
    def change_unit(self) -> str:
        return "points" if self.unit == "rate" else self.unit


def axis_over(values: Iterable[float], unit: str, steps: int = 5) -> Axis:
    """An axis that holds every value, and starts and ends on a tick."""
    known = list(values)
    low, high = min(known), max(known)
    if math.isclose(low, high, abs_tol=1e-12):
        high = low + (abs(low) or 1)
    rough = (high - low) / steps
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = tuple(index * step for index in range(first, last + 1))
    return Axis(ticks[0], ticks[-1], ticks, unit)


def strip(result: DimensionResult, beside: Iterable[DimensionResult]) -> Axis:
    """An axis for a delta and its tolerance, shared with the others of the same unit."""
    reach = max(
        max(abs(other.observed.low), abs(other.observed.high), other.tolerance or 0)
        for other in (result, *beside)
        if other.unit == result.unit
    )
    return Axis(-(reach or 1), reach or 1, (0,), result.unit)
