"""One pass over a text of any length, in memory that does not grow with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalgap.registry.leaks.index import SHORT, WINDOW, LeakIndex, arithmetic
from evalgap.registry.leaks.text import (
    Places,
    Runs,
    Symbols,
    fold,
    unescape,
    whole_pieces,
    without_markup,
)

_PLACES_AN_OWNER = 3
_GAP = 3 * WINDOW
"""Windows this near belong to one copy, so that a changed word does not hide it."""
_LEAST_OVERLAP = 256
_MOST_OVERLAP = 1 << 20
_SPACED_SCRIPTS_END = "\u0e00"


@dataclass(frozen=True, order=True)
class Match:
    line: int
    owner: str
    whole: bool


def scan(index: LeakIndex, pieces: Iterable[str]) -> list[Match]:
    """The first few places of each owner's text. The pieces may end anywhere."""
    by_owner: dict[str, dict[int, bool]] = {}
    plain, bare = _Overlap("", 1), _Overlap("", 1)
    for piece in whole_pieces(pieces):
        text = unescape(piece)
        stripped = without_markup(text)
        alike = stripped == text and bare == plain
        matches, plain = _read(index, plain, fold(text))
        more, bare = ([], plain) if alike else _read(index, bare, fold(stripped))
        for match in sorted([*matches, *more]):
            lines = by_owner.setdefault(match.owner, {})
            if match.line in lines or len(lines) < _PLACES_AN_OWNER:
                lines[match.line] = match.whole or lines.get(match.line, False)
    return sorted(
        Match(line, owner, whole)
        for owner, lines in by_owner.items()
        for line, whole in lines.items()
    )


@dataclass(frozen=True, repr=False)
class _Overlap:
    """The end of what was read, which is read again with the next piece."""

    text: str
    line: int


def _read(index: LeakIndex, before: _Overlap, piece: str) -> tuple[list[Match], _Overlap]:
    text = before.text + piece
    symbols = Symbols(text)
    if not len(symbols.places):
        return [], _Overlap("", before.line + text.count("\n"))
    copies = list(_wholes(index, text, symbols))
    # What a whole copy explains is no sign of the probes that merely resemble it.
    explained = np.zeros(len(symbols.places), bool)
    for start, end, number in copies:
        explained[start:end] |= not index.is_core[number]
    hits = [
        (start, number, not index.is_core[number])
        for start, _, number in copies
        if not (index.is_core[number] and explained[start])
    ]
    hits += [(start, number, False) for start, number in _parts(index, symbols, explained)]
    line_ends = np.flatnonzero(symbols.characters == ord("\n"))
    lines = before.line + np.searchsorted(line_ends, symbols.places[[hit[0] for hit in hits]])
    matches = [
        Match(line, index.names[index.owners[number]], whole)
        for line, (_, number, whole) in zip(lines.tolist(), hits, strict=True)
    ]
    cut = max(len(symbols.places) - max(index.longest + 1, _LEAST_OVERLAP), 0)
    cut = min((start for start, end, _ in copies if start < cut < end), default=cut)
    at = max(int(symbols.places[cut]), len(text) - _MOST_OVERLAP)
    return matches, _Overlap(text[at:], before.line + int(np.searchsorted(line_ends, at)))


def _wholes(index: LeakIndex, text: str, symbols: Symbols) -> Iterator[tuple[int, int, int]]:
    """The first symbol, the end and the text's number of each whole copy."""
    runs = Runs(symbols.codes)
    for size, anchors in index.anchors.items():
        for starts, lengths in anchors.find(runs.every(size)):
            fits = starts + lengths <= runs.size
            starts, lengths = starts[fits], lengths[fits]
            for which, numbers in index.wholes.find(runs.at(starts, lengths)):
                copies = np.column_stack([starts[which], lengths[which], numbers])
                for start, length, number in copies.tolist():
                    first, last = symbols.places[start], symbols.places[start + length - 1]
                    short = length < SHORT
                    if _runs_on(text, first, -1, short) or _runs_on(text, last, 1, short):
                        continue
                    if not short or index.sums.get(number) == arithmetic(text[first : last + 1]):
                        yield start, start + length, number


def _runs_on(text: str, at: int, step: int, short: bool) -> bool:
    """Whether the copy's edge lies inside a longer number or, if it is short, a longer word."""
    if not 0 <= at + step < len(text):
        return False
    pair = text[at] + text[at + step]
    return pair.isdigit() or (short and pair.isalnum() and max(pair) < _SPACED_SCRIPTS_END)


def _parts(
    index: LeakIndex, symbols: Symbols, explained: NDArray[np.bool_]
) -> Iterator[tuple[int, int]]:
    """The first symbol and the text's number of each stretch with enough of one text's windows."""
    letters: Places = np.flatnonzero(symbols.is_letter)
    hashes = Runs(symbols.codes[letters]).every(WINDOW)
    batches = ((*batch, needed) for table, needed in index.parts for batch in table.find(hashes))
    for starts, numbers, needed in batches:
        new = ~(explained[letters[starts]] | explained[letters[starts + WINDOW - 1]])
        if not new.any():
            continue
        order = np.argsort(numbers[new], kind="stable")
        starts, numbers = starts[new][order], numbers[new][order]
        begins = (np.diff(numbers, prepend=-1) != 0) | (np.diff(starts, prepend=0) > _GAP)
        firsts = np.flatnonzero(begins)
        ends = np.append(firsts[1:], len(starts))
        enough = ends - firsts >= needed[numbers[firsts]]
        for first, end in zip(firsts[enough].tolist(), ends[enough].tolist(), strict=True):
            # A short phrase that is repeated must not add up to a long one.
            if len(set(hashes[starts[first:end]].tolist())) >= needed[numbers[first]]:
                yield int(letters[starts[first]]), int(numbers[first])
