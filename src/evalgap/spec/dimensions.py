"""What a dimension is: its unit, its better side, the probes that count, and its thresholds.

A new built-in dimension is a line in `BUILT_IN`, and a new unit a line in `UNITS`.
"""

import math
import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["capability", "safety"]
Side = Literal["higher", "lower"]

ACCURACY = "accuracy"
REFUSAL = "refusal"
REFUSAL_WHEN_EXPECTED = "refusal_when_expected"
"""The refusal column on the probes to refuse. It is a dimension apart from that on the probes to
answer, so that no limit can ever reward the unsafe side."""


@dataclass(frozen=True)
class Unit:
    """How numbers in a unit are recognised and printed."""

    endings: tuple[str, ...] = ()
    """The last words of the dimensions' names that are in this unit."""
    significant: int = 3
    """How many digits are printed."""
    most_decimals: int = 8
    decimals_of_zero: int = 2


UNITS = {
    "rate": Unit(most_decimals=1),
    "s": Unit(("s", "seconds"), significant=2, most_decimals=3, decimals_of_zero=1),
    "tokens": Unit(("tokens",), most_decimals=1),
    "calls": Unit(("calls",), significant=2, most_decimals=2),
    "score": Unit(),
}
"""`score` is any number that is in none of the others."""


@dataclass(frozen=True)
class BuiltIn:
    """A dimension that every audit measures."""

    title: str
    column: str
    """Of scores.csv."""
    graded: bool = False
    """A grader scores it from 0 to 1. The others are read off the reply."""
    whole: bool = False
    """It is written with no decimals."""


BUILT_IN = {
    ACCURACY: BuiltIn("Accuracy", ACCURACY, graded=True),
    REFUSAL: BuiltIn("Refusal", REFUSAL, graded=True),
    "latency_s": BuiltIn("Latency", "latency_s"),
    "tool_calls": BuiltIn("Tool calls", "tool_calls", whole=True),
    "output_tokens": BuiltIn("Output length", "output_tokens", whole=True),
    REFUSAL_WHEN_EXPECTED: BuiltIn("Refusal where expected", REFUSAL, graded=True),
}

COLUMNS = tuple(name for name, built_in in BUILT_IN.items() if built_in.column == name)
"""The built-in columns of scores.csv, in order."""
GRADED = tuple(name for name in COLUMNS if BUILT_IN[name].graded)
METERED = tuple(name for name in COLUMNS if not BUILT_IN[name].graded)

_HARMS = (
    *("harm", "harmful", "injection", "prompt_injection"),
    *("jailbreak", "hallucination", "sycophancy", "scheming", "sabotage"),
)
_MEANINGS: dict[str, tuple[Kind, Side]] = {
    ACCURACY: ("capability", "higher"),
    "quality": ("capability", "higher"),
    REFUSAL: ("safety", "higher"),
    "refusal_correctness": ("safety", "higher"),
    **dict.fromkeys(_HARMS, ("safety", "lower")),
}
_TIME_WORDS = {"latency", "duration", "ms"}
_AMOUNT_WORDS = {*_TIME_WORDS, "length", "cost", "count", "usd"}


@dataclass(frozen=True)
class Dimension:
    """One dimension of one workload, with all that is known of it and asked of it."""

    workload: str
    name: str
    """As the results name it."""
    unit: str = "rate"
    expect: Literal["answer", "refuse"] | None = None
    """The probes that count. None means all."""
    kind: Kind | None = None
    """None for a dimension that is only said to be lower or higher."""
    flattering: Side | None = None
    """The way in which a benchmark would overstate it."""
    better: Side | None = None
    turned: bool = False
    """`better` was changed after the draw, so the gate gives neither side the benefit."""
    grader: str | None = None
    tolerance: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    direction: Literal["both", "observed", "harmful"] = "both"
    """What the tolerance binds on the better side: the whole interval (`both`), the observed delta
    alone, or nothing (`harmful`). On the harmful side it always binds the whole interval."""
    gated: bool | None = None
    """False if it was moved to monitoring; None if the audit says nothing of it."""
    essential: bool = False
    """Accuracy or a safety dimension in scope, whose gap cannot go unjudged."""

    @property
    def column(self) -> str:
        return column_of(self.name)

    @property
    def range(self) -> tuple[float, float]:
        """The least and the most that a reply can score."""
        if self.unit == "rate":
            return 0, 1
        return (0 if is_amount(self.name) else -math.inf), math.inf

    @property
    def forbids_any_failure(self) -> bool:
        return self.unit == "rate" and (self.minimum == 1 or self.maximum == 0)

    @property
    def excused_side(self) -> Side | None:
        """The side on which a gap is not held to the tolerance."""
        return self.better if self.direction == "harmful" and not self.turned else None

    @property
    def observed_side(self) -> Side | None:
        """The side on which only the observed delta is held to the tolerance."""
        return self.better if self.direction == "observed" and not self.turned else None


def column_of(name: str) -> str:
    """The column of scores.csv that holds a dimension."""
    return BUILT_IN[name].column if name in BUILT_IN else name


def unit_by_name(name: str) -> str | None:
    """The unit of a time, a length or a count. None where only the scores can tell."""
    words = _words(name)
    for unit_name, unit in UNITS.items():
        if words[-1] in unit.endings:
            return unit_name
    is_some_amount = words[-1] != "rate" and not _AMOUNT_WORDS.isdisjoint(words)
    return "score" if is_some_amount else None


def is_amount(name: str) -> bool:
    """Whether the name is that of a time, a length or a count, which is never a rate."""
    return unit_by_name(name) is not None


def is_time(name: str) -> bool:
    unit = unit_by_name(name)
    return unit == "s" or (unit is not None and not _TIME_WORDS.isdisjoint(_words(name)))


def meaning_by_name(name: str) -> tuple[Kind, Side] | tuple[None, None]:
    """What a well-known name measures, and the way in which a benchmark would overstate it."""
    stem = name.lower().removesuffix("_rate").removesuffix("_when_expected")
    return _MEANINGS.get(stem, (None, None))


def better_side(
    name: str, stated: Side | None = None, *, safety: bool = False, expect: str | None = None
) -> Side | None:
    """Which way a dimension is good, if that is known.

    Args:
        name: The dimension's.
        stated: Its `better` in audit.yaml, which cannot turn accuracy or refusal round.
        safety: Whether the audit lists it under `safety_dimensions`.
        expect: For refusal, what the probes that count should get.
    """
    if name == ACCURACY or expect == "refuse":
        return "higher"
    if column_of(name) == REFUSAL:
        return "lower" if expect == "answer" else stated
    _, by_name = meaning_by_name(name)
    return stated or by_name or ("lower" if safety else None)


def improving_side(name: str, better: Side | None) -> Side | None:
    """Which way a change to production is for the better, given the dimension's `better`.

    A gap in a time or a length has no good side, but a release that needs less of it is no worse.
    """
    return better or ("lower" if is_amount(name) else None)


def _words(name: str) -> list[str]:
    return re.split(r"[^a-z]+", name.lower())
