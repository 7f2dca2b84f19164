r"""Mathematics such as `5\sqrt{3}`: found here, and parsed and compared by Math-Verify.

While a reply is read, each formula is replaced by a number that stands in for it, so that the
rules which choose among a reply's numbers choose among its formulas too.
"""

import logging
import re
import signal
import threading
import zlib
from functools import lru_cache
from typing import Any

from evalgap.grading.graders import prose
from evalgap.grading.graders.numerals import is_quantity

LONGEST_FORMULA = 400
_TIMEOUT_S = 5
_FIRST_STAND_IN = 987_600_000_000_000

_RAISED = re.compile("[⁰¹²³⁴-⁹⁻]+")
_POWER = re.compile(rf"\d{_RAISED.pattern}")
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_AS_LATEX = str.maketrans({"π": r"\pi ", "±": r"\pm ", "∞": r"\infty ", "×": r"\times ", "−": "-"})
_INNER = rf"(?:(?!\n\n).){{1,{LONGEST_FORMULA}}}?"
_DELIMITED = re.compile(
    rf"\\\(({_INNER})\\\)|\\\[({_INNER})\\\]|\$\$({_INNER})\$\$|"
    rf"(?<![\\\d])\$(?=\S)([^$\n]{{1,{LONGEST_FORMULA}}})(?<![\s\\])\$(?!\d)",
    re.S,
)
_EQUALS = re.compile(r"(=|≈|\\approx\b)")
_SIGN = re.compile(r"[π√±∞]|\\(?:sqrt|pi|pm|infty)\b|[\d)]\^(?!\{?\\circ)|\\[dt]?frac ?\d")
_PART = r"[^\s$*=,:;\"" + prose.UNSPACED + r"。]"
_BARE = re.compile(
    rf"(?<!{_PART}){_PART}{{1,60}}(?: ?(?:[-+/*x×]|\\times|"
    rf"\\cdot) ?(?=[\d√π\\(]|[a-z]\b){_PART}{{1,60}}){{0,4}}"
)
_SENTENCE = re.compile(r"\\text\{[^{}\d]*\d[^{}]*\}")
_LABEL_IN_MATHS = re.compile(r"\\text(?:bf)?\{ ?((?:final )?answer ?:) ?\}", re.I)
_LABELLED = re.compile(r"answer ?:", re.I)
_LABELLED_FORMULA = re.compile(r"(answer ?: *)(\S.*)", re.I)
_ANSWER_LINE = re.compile(
    rf"^([^\n:]{{0,30}}+:[* ]{{0,5}}+|\*{{0,2}}+(?=.{{1,{LONGEST_FORMULA}}}+\Z))"
    rf"([^\n*]{{1,{LONGEST_FORMULA}}}?)(?=[.* ]{{0,4}}$)",
    re.M,
)
"""What follows a label, or has the last line to itself."""
_WORD = re.compile(r"(?<![\\A-Za-z{])[A-Za-z]{3}|\d:\d\d")
_VARIABLE = r"\d(?![eghklmps])[a-z]\b"
"""A letter after a number, but for those that are usually its unit."""
_ALGEBRA = re.compile(rf"{_VARIABLE}|\b[a-z] ?[-+*/^] ?(?:\d|[a-z]\b)|[-+*/] ?[a-z]\b(?<!/[a-z])")
_SYMBOLIC = re.compile(
    r"\\[A-Za-z]|[π√±∞^²³!=<>]|^[(\[].+,.+[)\]]$|^-?[\d./]+(?:, ?-?[\d./]+)+$|" + _ALGEBRA.pattern
)


def is_formula(text: str) -> bool:
    """Whether a gold is mathematics, and more than a number with its unit."""
    return bool(_SYMBOLIC.search(text)) and not (_WORD.search(text) or _is_number(text))


def _is_number(latex: str) -> bool:
    """As "12 cm" and "3 1/4" are; "4x", "5!" and "6π" are not."""
    text = prose.plain(re.sub(r"\^\{?\\circ\}?|\\[ ;]", " ", latex))
    return is_quantity(text) and not (
        _SIGN.search(text) or re.search(rf"\\|!|\d [abinxyz]\b|{_VARIABLE}", text)
    )


class StandIns:
    """The formulas of one case, by the numbers that stand in for them."""

    def __init__(self, algebra: bool = False) -> None:
        """`algebra` says that a formula is expected, so that "4x" in prose is no "four times"."""
        self._algebra = algebra
        self._signs = [_SIGN, _POWER, *([_ALGEBRA] if algebra else [])]
        self.formulas: dict[int, str] = {}

    def put_into(self, text: str) -> str:
        text = _LABEL_IN_MATHS.sub(r"\1 ", prose.with_tags_as_boxes(text))
        if self._algebra:
            text = _ANSWER_LINE.sub(self._on_its_line, text.rstrip())
        text = prose.unboxed(text, lambda box: f"\\boxed{{{self._number(box)}}}")
        text = _DELIMITED.sub(self._in_mathematics, text)
        text = re.sub(r"(?<=\d) ?pi\b", "π", re.sub(r"(?<![\\A-Za-z])sqrt(?=\()", "√", text))
        text = re.sub(r"(?<=\d) (?=[π√])", "", text)
        if not any(sign.search(text) for sign in self._signs):
            return text
        return _BARE.sub(self._in_prose, text)

    def _on_its_line(self, match: re.Match[str]) -> str:
        """A pair or a list needs no dollar signs where it has a line to itself."""
        label, formula = match.groups()
        is_bare = is_formula(formula) and not re.search(r"\$|\\[\[\]()]|\\boxed|\*\*", formula)
        is_answer = not label.strip("*") or prose.LEAD_IN.search(label)
        return f"{label}{self._number(formula)}" if is_bare and is_answer else match[0]

    def _number(self, latex: str) -> str:
        latex = latex.strip()
        if not latex or _is_number(latex) or _SENTENCE.fullmatch(latex):
            return re.sub(r"\^\{?\\circ\}?", "", latex)
        # By its text, so that a reply's formula equals the same one in the prompt.
        number = _FIRST_STAND_IN + zlib.crc32(latex.encode(errors="replace"))
        self.formulas[number] = latex
        return str(number)

    def _in_mathematics(self, match: re.Match[str]) -> str:
        inner = match[match.lastindex or 0]
        if "\\boxed" in inner or "\\fbox" in inner or _LABELLED.search(inner):
            return f" {_LABELLED_FORMULA.sub(self._on_its_line, inner)} "
        sides = _EQUALS.split(inner)
        sides[::2] = [
            self._number(s) if re.search(r"\d|\\pi", s) else s.strip() for s in sides[::2]
        ]
        sides[1::2] = ["="] * len(sides[1::2])
        return " ".join(sides)

    def _in_prose(self, match: re.Match[str]) -> str:
        formula = match[0].rstrip(".!?")
        if not any(sign.search(formula) for sign in self._signs):
            return match[0]
        return self._number(formula) + match[0][len(formula) :]


def _timeout() -> int | None:
    """Math-Verify's timer is a signal, which only the main thread can have."""
    main = threading.current_thread() is threading.main_thread()
    return _TIMEOUT_S if main and hasattr(signal, "SIGALRM") else None


def _as_fraction(decimal: re.Match[str]) -> str:
    return rf"\frac{{{int(decimal[1] + decimal[2])}}}{{{10 ** len(decimal[2])}}}"


@lru_cache(maxsize=4096)
def _parsed(latex: str) -> list[Any]:
    import math_verify

    # Its log quotes what it could not parse.
    logging.getLogger("math_verify").setLevel(logging.CRITICAL)
    latex = _RAISED.sub(lambda power: f"^{{{power[0].translate(_LOWERED)}}}", latex)
    latex = re.sub(r"√ ?(\([^()]*\)|[\d.]+|\w)", r"\\sqrt{\1}", latex).translate(_AS_LATEX)
    latex = re.sub(r"(?<=\d) ?x ?(?=10\^)", r" \\times ", re.sub(r"\^(-?\d+)", r"^{\1}", latex))
    # As a float, 6.02 × 10^23 is not the whole number that it stands for.
    latex = re.sub(r"(\d+)\.(\d+)(?=\s*\\(?:times|cdot)\s*10\^)", _as_fraction, latex)
    config = [math_verify.LatexExtractionConfig(boxed_match_priority=0)]
    return list(math_verify.parse(f"$\\boxed{{{latex}}}$", config, parsing_timeout=_timeout()))


def equal(answer: str, gold: str) -> bool | None:
    """Of two pieces of LaTeX. None if either is too long or cannot be parsed, or time runs out."""
    if answer == gold:
        return True
    if max(len(answer), len(gold)) > LONGEST_FORMULA:
        return None
    from math_verify import verify
    from math_verify.errors import TimeoutException

    given, wanted = _parsed(answer), _parsed(gold)
    try:
        same = verify(wanted, given, timeout_seconds=_timeout(), raise_on_error=True)
    except (Exception, TimeoutException):
        return None
    # What it cannot parse, it returns as text alone.
    parsed = all(any(not isinstance(part, str) for part in side) for side in (given, wanted))
    return bool(same) if same or parsed else None
