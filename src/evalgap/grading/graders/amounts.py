"""Whether a reply's number is the gold: in the unit that was asked for, rounded, or near it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, Self

from evalgap.grading.graders import language
from evalgap.grading.graders.numerals import SCALE_WORD, Numeral, scale_of
from evalgap.spec.wording import Wording

_NEAR = Fraction(1, 100)
"""People pass a measured amount this close to the gold about as often as they fail it."""
_TELLING_DIGITS = 3
"""With fewer, different amounts too often round to the same."""
_SCALES = (10**3, 10**6, 10**9)
_DECIMAL_COMMA = "bg ca cs da de el es fi fr hr hu id it lt nl no nn pl pt ro ru sk sl sr sv tr uk"
_ASKED_UNIT = re.compile(
    rf"(?:\b(?:in|en|em|v|w|в|many) (?:\S{{1,7}} ){{0,2}}?|\([^\d()]{{0,8}}?)"
    rf"(?<!\d )({SCALE_WORD})",
    re.I,
)
_ASKS_ROUNDING = re.compile(r"\b(?:round\w*|nearest|decimal|significant|approximate\w*)\b", re.I)
_ASKS_PERCENT = re.compile(r"%|\bper ?cent", re.I)


class Match(NamedTuple):
    """The likelier answer to "is it the gold?", and whether the other answer is possible."""

    right: bool
    unsure: bool = False


RIGHT, WRONG = Match(True), Match(False)
LIKELY, UNLIKELY = Match(True, unsure=True), Match(False, unsure=True)
_BEST_FIRST = (RIGHT, LIKELY, UNLIKELY, WRONG)


def best(matches: list[Match]) -> Match:
    return min(matches, key=_BEST_FIRST.index, default=WRONG)


@dataclass(frozen=True)
class Tolerance:
    """How far from the gold an answer may be: an amount, or with `relative` a share of the gold."""

    size: Fraction
    relative: bool

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """From "0.5" or "2%". None for anything else."""
        match = re.fullmatch(r"(\d{0,20}\.?\d{1,20}(?:e-?\d{1,2})?) ?(%?)", text.strip())
        if not match:
            return None
        return cls(Fraction(match[1]) / (100 if match[2] else 1), relative=bool(match[2]))


@dataclass(frozen=True)
class Asked:
    """What a task says of the number that it wants."""

    unit: int
    """1,000,000 for "in USD millions"."""
    rounding: bool
    percent: bool


@lru_cache(maxsize=4096)
def asked_in(task: Wording) -> Asked:
    text = task.reveal_plaintext()
    # A table above the question may have a unit of its own, so the last one counts.
    units = _ASKED_UNIT.findall(text)
    return Asked(
        unit=scale_of(units[-1]) if units else 1,
        rounding=bool(_ASKS_ROUNDING.search(text)),
        percent=bool(_ASKS_PERCENT.search(text)),
    )


def compare(
    answer: Numeral, gold: Numeral, asked: Asked, written_in: str, tolerance: Tolerance | None
) -> Match:
    """Compares two numbers.

    Args:
        answer: The reply's number.
        gold: The right one.
        asked: What the task says of its unit and rounding.
        written_in: The reply's language, which says what a point and a comma mean.
        tolerance: If given, it alone decides how near is near enough.
    """
    matches = []
    for reading, is_plain in _separators(answer, written_in):
        for factor, is_asked in _units(reading, gold, asked):
            match = _by_size(reading, factor, gold, asked, tolerance)
            if not (is_plain and is_asked):
                # A mere near miss, under a reading that is itself a guess, is no sign of the gold.
                names_a_scale = max(answer.scale, gold.scale) > 1
                likely = match == RIGHT and (is_asked or names_a_scale)
                match = Match(likely, unsure=match.right)
            matches.append(match)
    return best(matches)


def _separators(answer: Numeral, written_in: str) -> Iterator[tuple[Numeral, bool]]:
    """Each way to read 1.234 or 1,234, and whether it is the usual way in that language."""
    if answer.swapped is None or written_in == language.ENGLISH:
        yield answer, True
        return
    swaps = written_in in _DECIMAL_COMMA.split() or bool(answer.currency and answer.places)
    yield answer, not swaps
    yield replace(answer, value=answer.swapped, places=0 if answer.places else 3), swaps


def _units(answer: Numeral, gold: Numeral, asked: Asked) -> Iterator[tuple[Fraction, bool]]:
    """Factors that may bring the answer to the gold's unit, and whether the texts call for each."""
    yield Fraction(1), True
    if answer.percent != gold.percent:
        yield Fraction(1, 100) if answer.percent else Fraction(100), True
    elif asked.percent and not gold.percent and answer.places:
        yield from ((Fraction(1, 100), False), (Fraction(100), False))
    if asked.unit > 1:
        if gold.scale == 1:
            yield Fraction(1, asked.unit), True
        if answer.scale == 1:
            yield Fraction(asked.unit), True
    if (answer.scale == 1) != (gold.scale == 1) or asked.unit > 1:
        for scale in _SCALES:
            yield Fraction(scale) if answer.scale == 1 else Fraction(1, scale), False


def _by_size(
    answer: Numeral, factor: Fraction, gold: Numeral, asked: Asked, tolerance: Tolerance | None
) -> Match:
    given, wanted = answer.value * factor, gold.value
    distance = abs(given - wanted)
    if tolerance:
        allowed = tolerance.size * (abs(wanted) if tolerance.relative else gold.scale)
        return Match(distance <= allowed)
    if distance == 0 or distance * 10**9 < min(Fraction(1), abs(wanted)):
        return RIGHT
    gold_step, answer_step = _step(gold), _step(answer) * factor
    if 2 * distance <= gold_step and answer_step < gold_step:
        # A count of 18 is not 18.4, where a rate of 18% is 18.4%.
        is_measured = gold.places or gold.percent or answer.percent or answer.scale > 1
        is_measured = is_measured or asked.unit > 1
        if asked.rounding or (is_measured and _digits(gold) >= 2):
            return RIGHT
        is_near = answer.places is not None and distance <= _NEAR * abs(wanted)
        return LIKELY if is_measured or is_near else UNLIKELY
    is_rounded = bool(answer.places or answer.percent or answer.scale > 1)
    if is_rounded and 2 * distance <= answer_step and answer_step > gold_step:
        # A third has no decimal form, so 0.33 is 1/3.
        repeats = (wanted * 10**20).denominator > 1 and (answer.places or 0) >= 2
        return RIGHT if repeats or _digits(answer) >= _TELLING_DIGITS else UNLIKELY
    is_measured = is_rounded or bool(gold.places or gold.percent or asked.unit > 1)
    if is_measured and distance <= _NEAR * abs(wanted):
        return RIGHT if _rounds_to_padded(given, gold) else UNLIKELY
    return WRONG


def _step(number: Numeral) -> Fraction:
    """The worth of its last digit; 0 for a fraction or words, which are exact."""
    return Fraction(0) if number.places is None else Fraction(number.scale, 10**number.places)


def _digits(number: Numeral) -> int:
    return len(str(int(abs(number.value) / _step(number))))


def _rounds_to_padded(given: Fraction, gold: Numeral) -> bool:
    """A spreadsheet pads a gold of 8.7 to 8.70, though it was rounded to one place."""
    step = _step(gold)
    while 0 < step < gold.scale and gold.value % (10 * step) == 0:
        step *= 10
    return 2 * abs(given - gold.value) <= step
