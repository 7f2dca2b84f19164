"""Text reduced to what a copy keeps: its letters and digits, in one case and without accents.

Probes and scanned text go through the same steps, so spacing, wrapping, quoting and escaping
cannot tell them apart. No step adds or removes a line end, so line numbers stay true.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Places = NDArray[np.intp]

_ESCAPE_DEPTH = 3
# Any number of backslashes, since each level of nested JSON doubles them.
_ESCAPED_SPACE = re.compile(r"\\[bfnrt]|_x000[9AD]_")
_ESCAPED_CODE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|x([0-9a-fA-F]{2}))")
_ENTITY = re.compile(
    r"&(?:amp;){0,8}(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MARKUP = re.compile(
    r"</?[A-Za-z][^<>]{0,2000}>"  # a tag
    r"|\]\([^()\s]{1,500}\)"  # a Markdown link's target
    r"|\x1b\[[0-9;]{0,20}m"  # a terminal's colour
    r"|\n[ \t>]{0,20}(?:\d{1,7}[.):|\t]|(?i:rem|dnl)\b)"  # a line's number, a comment's keyword
)
_PERCENT_CODES = re.compile(r"%[0-9A-Fa-f]{2}(?:%[0-9A-Fa-f]{2})*")
_UNFINISHED = re.compile(r"(?:<[^<>]*|[\\&%][\\\w#;&%]{0,64})\Z")
_LONGEST_MARKUP = 2000

_TABLED = 0x20000
_BASE = 0x9E3779B97F4A7C15


def whole_pieces(pieces: Iterable[str]) -> Iterator[str]:
    """The same text, cut where no escape or tag is split."""
    held = ""
    for piece in pieces:
        if held:
            cut = _UNFINISHED.search(held, max(len(held) - _LONGEST_MARKUP, 0))
            at = cut.start() if cut else len(held)
            yield held[:at]
            held = held[at:]
        held += piece
    yield held


def unescape(text: str) -> str:
    """Undoes JSON, YAML, Python and HTML escapes, also inside one another."""
    for _ in range(_ESCAPE_DEPTH):
        text, codes = _ESCAPED_CODE.subn(_character, text)
        text, entities = _ENTITY.subn(lambda found: _inline(html.unescape(f"&{found[1]};")), text)
        if not codes + entities:
            break
    if not text.isascii() and _SURROGATE.search(text):
        # Nested JSON leaves backslashes between the halves of a pair.
        text = re.sub(r"(?<=[\ud800-\udbff])\\+", "", text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _ESCAPED_SPACE.sub(" ", text)


def without_markup(text: str) -> str:
    """A second reading, never the only one: wording can lie in a tag, or look like one."""
    text = _MARKUP.sub(lambda found: "\n" * found[0].count("\n") or " ", text)
    return _PERCENT_CODES.sub(lambda found: _inline(unquote(found[0])), text)


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text).casefold().replace("ı", "i")


class Symbols:
    """The letters and digits of folded text. An ideograph counts thrice, as it says as much."""

    def __init__(self, text: str) -> None:
        self.characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
        weights = _weights()[np.minimum(self.characters, _TABLED)]
        self.places: Places = (
            np.flatnonzero(weights)
            if text.isascii()
            else np.repeat(np.arange(len(weights)), weights)
        )
        """Where each symbol stands in the text."""
        self.codes = self.characters[self.places]
        self.is_letter = (self.codes < ord("0")) | (self.codes > ord("9"))


class Runs:
    """The hash of any run of codes, in constant time and the same wherever the run stands."""

    def __init__(self, codes: NDArray[np.uint32]) -> None:
        self.size = len(codes)
        powers, self._inverses = _powers(max(self.size.bit_length(), 12))
        self._sums = np.zeros(self.size + 1, np.uint64)
        np.cumsum(codes * powers[1 : self.size + 1], out=self._sums[1:])

    def at(self, starts: Places, lengths: Places | int) -> Hashes:
        sums: Hashes = self._sums[starts + lengths] - self._sums[starts]
        return sums * self._inverses[starts]

    def every(self, length: int) -> Hashes:
        count = max(self.size - length + 1, 0)
        return (self._sums[length:] - self._sums[:count]) * self._inverses[:count]


def _character(found: re.Match[str]) -> str:
    return _inline(chr(int(found[1] or found[2] or found[3], 16)))


def _inline(text: str) -> str:
    return " " if text in ("\n", "\0") else text.replace("\n", " ")


@cache
def _weights() -> NDArray[np.uint8]:
    kept = (unicodedata.category(chr(code))[0] in "LNM" for code in range(_TABLED + 1))
    weights = np.fromiter(kept, np.uint8)
    for first, last, weight in (
        (0x02B0, 0x036F, 0),  # accents, and apostrophes that count as letters
        (0xFE00, 0xFE0F, 0),  # variation selectors
        (0x3041, 0x30FF, 2),  # kana
        (0x3400, 0x9FFF, 3),
        (_TABLED, _TABLED, 3),  # stands for all later planes, which hold ideographs
    ):
        weights[first : last + 1] *= weight
    return weights


@cache
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    def series(base: int) -> Hashes:
        factors = np.full(1 << bits, base, np.uint64)
        factors[0] = 1
        return np.cumprod(factors)

    return series(_BASE), series(pow(_BASE, -1, 1 << 64))
