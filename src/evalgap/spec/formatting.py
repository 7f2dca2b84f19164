"""Numbers as people read them. Everything that prints a result goes through here.

A number always carries its unit, a minus is a true minus sign, and a value that rounds to zero
has no sign.
"""

import math
from collections.abc import Sequence

from evalgap.spec.dimensions import BUILT_IN, UNITS


def level(value: float, unit: str) -> str:
    """A mean: "72.9%", "1.3 s"."""
    return _number(value, unit, _decimals(unit, value), signed=False) + _suffix(unit, False)


def change(value: float, unit: str) -> str:
    """A difference: "−12.5 points", "+0.4 s"."""
    return _number(value, unit, _decimals(unit, value), signed=True) + _suffix(unit, True)


def size(value: float, unit: str) -> str:
    """A difference without its direction, such as a tolerance: "5.0 points"."""
    return _number(abs(value), unit, _decimals(unit, value), signed=False) + _suffix(unit, True)


def interval(low: float, high: float, unit: str, signed: bool = True) -> str:
    """Of a difference, "−20.1 to −4.9 points"; with `signed=False`, of a mean, "63.0 to 81.2%"."""
    decimals = _decimals(unit, max(abs(low), abs(high)))
    ends = (_number(end, unit, decimals, signed) for end in (low, high))
    return " to ".join(ends) + _suffix(unit, signed)


def production_title(real_requests: bool) -> str:
    """Of a column of the production rung's scores. Only real requests are called production."""
    return "Production" if real_requests else "Production-shaped"


def dimension_title(name: str) -> str:
    """A heading: "Tool calls" for `tool_calls`."""
    spaced = name.replace("_", " ")
    return BUILT_IN[name].title if name in BUILT_IN else spaced[:1].upper() + spaced[1:]


def dimension_phrase(name: str) -> str:
    """The title as it stands in the middle of a sentence."""
    return BUILT_IN[name].title.lower() if name in BUILT_IN else name.replace("_", " ")


def listed(names: Sequence[str]) -> str:
    """As in a sentence: a, b and c."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def probes(number: int, expect: str | None = None) -> str:
    """With the kind that counts, if only one does: "110 probes to refuse"."""
    return count(number, "probe") + (f" to {expect}" if expect else "")


def count(number: int, noun: str) -> str:
    """With the right plural: "1 probe", "1,200 probes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _decimals(unit: str, value: float) -> int:
    style = UNITS.get(unit, UNITS["score"])
    if value == 0:
        return min(style.decimals_of_zero, style.most_decimals)
    needed = style.significant - 1 - math.floor(math.log10(abs(value)))
    return min(max(needed, 1), style.most_decimals)


def _number(value: float, unit: str, decimals: int, signed: bool) -> str:
    digits = f"{abs(value) * (100 if unit == 'rate' else 1):,.{decimals}f}"
    if not digits.strip("0.,"):
        return digits
    if value < 0:
        return f"−{digits}"
    return f"+{digits}" if signed else digits


def _suffix(unit: str, difference: bool) -> str:
    if unit == "rate":
        return " points" if difference else "%"
    return "" if unit == "score" else f" {unit}"
