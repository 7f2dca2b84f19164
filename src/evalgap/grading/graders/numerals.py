"""Finding the numbers in a text, in digits or English or Chinese words, as exact fractions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE_WORDS = {
    10**9: r"billions?|bn|mil millones|mil[lij]*[iy]ard\w*|mrd|mld|миллиард\w*|млрд|bilh\w+",
    10**6: r"mil(?:l?[ijy]?[oó][eo]?n|h[õã])\w*|mio|mln|mn|миллион\w*|млн",
    10**12: r"trillions?|兆",
    10**8: r"[亿億억]",
    10**7: r"crores?",
    10**5: r"lakhs?",
    10**4: r"[万萬만]",
    10**3: r"thousands?|tausend|тысяч\w*|тыс|tisíc\w*|tysi[ąę]c\w*",
}
"""What multiplies the digits before it, in the languages that most often write it out."""
SCALE_WORD = "|".join(rf"(?:{words})(?![a-z])" for words in _SCALE_WORDS.values())
_SUFFIXES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_CHINESE = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}

_SCALE = "|".join(_SCALES)
_UNDER_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{'|'.join(_SMALL.split()[1:10])}))?"
    rf"|{_SMALL.replace(' ', '|')})\b"
)
_NUMBER = re.compile(
    rf"""
    (?<![{"".join(_CHINESE)}十百千万亿第星期周之])
    (?P<chinese>(?!十分|一[共起定样些般直下]|.{{1,3}}分之)[{"".join(_CHINESE)}十][{"".join(_CHINESE)}十百千万亿]{{0,20}})
  | (?<![\w.^])(?P<sign>(?<![)%])-(?=[$€£¥]?[\d.])|minus[ ]|negative[ ])?
    (?P<currency>[$€£¥])?
    (?:
        (?:(?P<whole>\d{{1,15}})[ ])?(?P<over>\d{{1,15}})/(?P<under>[1-9]\d{{0,14}})(?![\d/]|\.\d)
      | (?P<european>\d{{1,3}}(?:[. ]\d{{3}})+,\d{{1,2}}|\d{{1,3}}(?:\.\d{{3}}){{2,}}
          |\d{{1,15}},\d{{1,2}}|0,\d{{3,15}})(?!\d|,\d)
      | (?P<digits>(?:\d{{1,3}}(?:,\d{{2,3}})*,\d{{3}}|\d{{1,3}}(?:[ ']\d{{3}})+|\d{{1,99}})(?!\d)
          (?:\.\d{{1,99}})?(?:e[-+]?\d{{1,2}}\b)?|\.\d{{1,99}})
      | (?P<words>(?:{_UNDER_100}|a(?=[ ](?:{_SCALE})\b))
          (?:[ ](?:{_SCALE})\b(?:(?:[ ]and)?[ ]{_UNDER_100})?)*)
          (?:[ -](?P<part>{"|".join(_PARTS)})s?\b|(?P<and_half>[ ]and[ ]a[ ]half))?
    )
    (?:[ ](?P<scale>{SCALE_WORD}))?
    (?P<suffix>(?<=\d)(?:(?-i:k)|(?(currency)(?-i:[KMB]|bn)|(?!)))\b)?
    (?P<percent>[ ]?(?:%|per[ ]?cent\b))?
    """,
    re.I | re.X,
)
_UNIT = re.compile(r"(?:[^\W\d]|[ ./°$€£¥])*")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_CURRENCY_AFTER = re.compile(r" ?(?:€|EUR|Euro)")
_CODE_BEFORE = re.compile(r"\b(EUR|USD|GBP|CHF|Rs\.?)(?=\d)")


@dataclass(frozen=True)
class Numeral:
    value: Fraction
    start: int
    end: int
    percent: bool
    in_words: bool
    places: int | None
    """Digits after the decimal mark; None for a fraction or words."""
    scale: int = 1
    """What a word such as "million" multiplied the digits by."""
    swapped: Fraction | None = None
    """Its value if point and comma swap roles, for 1.234 and 1,234, which can be read both ways."""
    currency: bool = False


def spaced(text: str) -> str:
    """With a space between a currency code and its amount, which would read as an id."""
    return _CODE_BEFORE.sub(r"\1 ", text)


def numerals(text: str) -> list[Numeral]:
    return [_numeral(match, text) for match in _NUMBER.finditer(text)]


def is_quantity(text: str) -> bool:
    """Whether the text is one number, with at most a unit after it."""
    text = re.sub(r"(?<=[a-z])\^[23]", "", text)
    numbers = numerals(text)
    if len(numbers) != 1 or numbers[0].start:
        return False
    return bool(_UNIT.fullmatch(text, numbers[0].end))


def _numeral(match: re.Match[str], text: str) -> Numeral:
    places = None
    if match["over"]:
        value = int(match["whole"] or 0) + Fraction(int(match["over"]), int(match["under"]))
    elif match["chinese"]:
        value = Fraction(_spelt(match["chinese"], _CHINESE, _CHINESE_SCALES))
    elif match["words"]:
        whole = _spelt(re.split(r"[ -]", match["words"].casefold()), _VALUES, _SCALES)
        value = Fraction(whole, _PARTS.get((match["part"] or "").casefold(), 1))
        value += Fraction(1, 2) if match["and_half"] else 0
    else:
        european = re.sub(r"[. ]", "", match["european"] or "").replace(",", ".")
        digits = european or re.sub(r"[, ']", "", match["digits"])
        value, places = Fraction(digits), len(digits.partition(".")[2])
    scale = scale_of(match["scale"] or "") * _SUFFIXES.get((match["suffix"] or "").casefold(), 1)
    value *= scale
    subtracts = re.search(r"\d $", text[max(0, match.start() - 2) : match.start()])
    if match["sign"] and not subtracts:
        value = -value
    in_words = bool(match["words"] or match["chinese"])
    swapped = None
    if _EITHER_MARK.fullmatch(match["digits"] or ""):
        swapped = value * 1000 if "." in match["digits"] else value / 1000
    currency = bool(match["currency"] or _CURRENCY_AFTER.match(text, match.end()))
    percent = bool(match["percent"])
    return Numeral(value, *match.span(), percent, in_words, places, scale, swapped, currency)


def scale_of(word: str) -> int:
    """1 for a word that is no scale."""
    scales = (scale for scale, words in _SCALE_WORDS.items() if re.fullmatch(words, word, re.I))
    return next(scales, 1) if word else 1


def _spelt(words: Iterable[str], values: Mapping[str, int], scales: Mapping[str, int]) -> int:
    """A scale multiplies all before it that is smaller: two thousand, three hundred, five."""
    parts: list[int] = []
    for word in words:
        if word in scales:
            smaller = 0
            while parts and parts[-1] < scales[word]:
                smaller += parts.pop()
            parts.append((smaller or 1) * scales[word])
        else:
            parts.append(values.get(word, 0))
    return sum(parts)
