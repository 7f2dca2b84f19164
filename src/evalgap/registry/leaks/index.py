"""Hashes of secret text, by which a copy is known whole or in part. It keeps no wording.

A whole copy must match in every letter and digit, so probes that differ only in their numbers are
told apart. A part is known by its windows of letters, once those that are stock or public are
taken out.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evalgap.registry.everyday import EVERYDAY, words_of
from evalgap.registry.leaks.text import Hashes, Places, Runs, Symbols, fold, unescape
from evalgap.spec.wording import Wording

WINDOW = 20
SHORT = 16
"""A wording of fewer symbols must also match in its word ends and its arithmetic."""
MOST_SHARERS = 3
"""Text that more owners share is a stock phrase, unless it is as long as a passage."""
_PASSAGES = ((30, 100), (1 << 24, 400))
"""Up to so many owners, the letters that make a passage. An instruction that a whole pool repeats
is often in the team's own code too, and may run to a few sentences."""

_PART_LETTERS = (28, 36)
_PART_SHARE = 0.5
_ANCHORS = (4, 8, 16, 32)
_MOST_WINDOWS = 1 << 23
_BATCH_CHARACTERS = 1 << 18
_NUMBER_BITS = np.uint64(24)
_NUMBER_MASK = np.uint64((1 << 24) - 1)
_ARITHMETIC = re.compile(r"\d+|[-+*/^×÷](?=\W*\d)")
_SUM = re.compile(r"\d\s*[+*^×÷]\s*\d")
_NUMBERS = re.compile(r"\d(?:.*\d)?", re.DOTALL)
_PUBLIC = -1
_LONGEST_EVERYDAY = 80

Role = Literal["task", "reply", "context", "mark"]
"""A task stands alone. A reply follows other turns, so "yes please" may be all of it. Context is
any other text of a probe. A mark, such as the canary, counts only whole."""

_FEWEST_SYMBOLS = {"task": 8, "reply": SHORT, "context": 32, "mark": 8, "core": 20}


@dataclass(frozen=True, slots=True)
class Secret:
    owner: str | None
    """What a finding names. Text with no owner is public, and clears the same text elsewhere."""
    role: Role
    text: Wording


def arithmetic(text: str) -> int:
    return hash(tuple(_ARITHMETIC.findall(text)))


class Table:
    """Numbers by the top 40 bits of a hash. A bitmap answers most misses without a search."""

    def __init__(self, entries: Hashes) -> None:
        self._entries = entries
        bits = min(max(len(entries).bit_length() + 4, 16), 26)
        self._shift = np.uint64(64 - bits)
        self._present = np.zeros(1 << bits, bool)
        self._present[(entries >> self._shift).view(np.int64)] = True

    def find(self, hashes: Hashes, at_once: int = 1 << 20) -> Iterator[tuple[Places, Places]]:
        """Batches of an index into `hashes` and a number stored under that hash."""
        maybe = np.flatnonzero(self._present[(hashes >> self._shift).view(np.int64)])
        first = np.searchsorted(self._entries, hashes[maybe] & ~_NUMBER_MASK)
        counts = np.searchsorted(self._entries, hashes[maybe] | _NUMBER_MASK, "right") - first
        maybe, first, counts = maybe[counts > 0], first[counts > 0], counts[counts > 0]
        step = max(at_once // int(counts.max(initial=1)), 1)
        for start in range(0, len(maybe), step):
            some = slice(start, start + step)
            entries = self._entries[_ranges(first[some], counts[some])]
            yield np.repeat(maybe[some], counts[some]), (entries & _NUMBER_MASK).astype(np.intp)


class LeakIndex:
    """Give each owner's secrets one after another. Texts are numbered in that order."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self.names: list[str] = []
        self.longest = 0
        self.thinning = 1
        """One window in this many is kept, chosen by its hash, so that memory stays bounded."""
        self.sums: dict[int, int] = {}
        """The `arithmetic` of each short text."""
        self.too_short: set[str] = set()
        """Owners with a task that could not be told from ordinary text."""
        self._owners: list[int] = []
        self._roles: list[str] = []
        self._needed: list[Places] = [np.empty(0, np.intp)]
        self._wholes: list[Hashes] = []
        self._windows: list[Hashes] = []
        self._anchors: dict[int, list[Hashes]] = {}
        for batch in self._batches(secrets):
            self._add(batch)
        self.owners = np.array(self._owners, np.int32)
        self.is_core = np.array([role == "core" for role in self._roles], bool)
        wholes, sharers, _ = self._secret(self._wholes)
        self.wholes = Table(wholes[sharers <= MOST_SHARERS])
        self.parts = list(self._parts(*self._secret(self._windows)))
        """Tables of windows, each with the number that make a part, by text."""
        self.anchors = {size: Table(_merged(parts)) for size, parts in self._anchors.items()}
        """By how many symbols they cover, the lengths of the texts that start so."""

    def _batches(self, secrets: Iterable[Secret]) -> Iterator[list[str]]:
        batch: list[str] = []
        size = 0
        for secret in secrets:
            if secret.owner is not None and self.names[-1:] != [secret.owner]:
                self.names.append(secret.owner)
            text = secret.text.reveal_plaintext().replace("\0", " ")
            if secret.owner and secret.role != "mark" and _is_everyday(text):
                if secret.role == "task":
                    self.too_short.add(secret.owner)
                continue
            core = _core(text) if secret.role in ("task", "reply") else None
            for role, part in ((secret.role, text), ("core", core)):
                if part:
                    self._owners.append(_PUBLIC if secret.owner is None else len(self.names) - 1)
                    self._roles.append(role)
                    batch.append(part)
                    size += len(part) + 1
            if size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _add(self, batch: list[str]) -> None:
        first = len(self._owners) - len(batch)
        numbers, roles = np.arange(first, first + len(batch)), self._roles[first:]
        text = fold(unescape("\0".join(batch) + "\0"))
        symbols = Symbols(text)
        breaks = np.flatnonzero(symbols.characters == 0)
        starts, lengths = _spans(symbols.places, breaks)
        sought = lengths >= [_FEWEST_SYMBOLS[role] for role in roles]
        for at in np.flatnonzero((lengths < SHORT) & (lengths >= _ANCHORS[0])).tolist():
            span = text[
                symbols.places[starts[at]] : symbols.places[starts[at] + lengths[at] - 1] + 1
            ]
            self.sums[first + at] = arithmetic(span)
            numbered = lengths[at] >= _FEWEST_SYMBOLS["task"] and _NUMBERS.search(span)
            sought[at] |= roles[at] in ("task", "reply") and bool(numbered or _SUM.search(span))
        for at in np.flatnonzero(~sought).tolist():
            if roles[at] == "task" and self._owners[first + at] != _PUBLIC:
                self.too_short.add(self.names[self._owners[first + at]])
        self._add_wholes(Runs(symbols.codes), starts[sought], lengths[sought], numbers[sought])
        starts, lengths = _spans(symbols.places[symbols.is_letter], breaks)
        letters = np.clip((lengths * _PART_SHARE).astype(np.intp), *_PART_LETTERS)
        self._needed.append(letters - WINDOW + 1)
        counts = np.maximum(lengths - WINDOW + 1, 0) * [r not in ("mark", "core") for r in roles]
        hashes = Runs(symbols.codes[symbols.is_letter]).at(_ranges(starts, counts), WINDOW)
        self._add_windows(_packed(hashes, np.repeat(numbers, counts)))

    def _add_wholes(self, runs: Runs, starts: Places, lengths: Places, numbers: Places) -> None:
        self.longest = max(self.longest, int(lengths.max(initial=0)))
        self._wholes.append(_packed(runs.at(starts, lengths), numbers))
        sizes = np.array(_ANCHORS)[np.searchsorted(_ANCHORS, lengths, "right") - 1]
        for size in set(sizes.tolist()):
            of_size = sizes == size
            entries = _packed(runs.at(starts[of_size], size), lengths[of_size])
            self._anchors.setdefault(size, []).append(entries)

    def _add_windows(self, entries: Hashes) -> None:
        self._windows.append(self._thinned(entries))
        while sum(map(len, self._windows)) > _MOST_WINDOWS:
            self.thinning *= 2
            self._windows = [self._thinned(part) for part in self._windows]

    def _thinned(self, entries: Hashes) -> Hashes:
        kept: Hashes = entries[(entries >> _NUMBER_BITS) & np.uint64(self.thinning - 1) == 0]
        return kept

    def _secret(self, parts: list[Hashes]) -> tuple[Hashes, NDArray[np.int32], NDArray[np.bool_]]:
        """The entries that no public text has; how many owners share each; and which is first."""
        entries = _merged(parts)
        new_hash = _changes(entries >> _NUMBER_BITS)
        if not len(entries):
            return entries, np.empty(0, np.int32), new_hash
        owners = self.owners[(entries & _NUMBER_MASK).view(np.int64)]
        firsts = np.flatnonzero(new_hash)
        sizes = np.diff(firsts, append=len(entries))
        sharers = np.add.reduceat(new_hash | _changes(owners), firsts, dtype=np.int32)
        is_secret = np.repeat(np.minimum.reduceat(owners, firsts) != _PUBLIC, sizes)
        return entries[is_secret], np.repeat(sharers, sizes)[is_secret], new_hash[is_secret]

    def _parts(
        self, windows: Hashes, sharers: NDArray[np.int32], is_first: NDArray[np.bool_]
    ) -> Iterator[tuple[Table, Places]]:
        """A passage is kept once, under the first text that has it."""
        needed = np.concatenate(self._needed)
        yield Table(windows[sharers <= MOST_SHARERS]), self._when_thinned(needed)
        for most, letters in _PASSAGES:
            shared = windows[is_first & (sharers > MOST_SHARERS) & (sharers <= most)]
            if len(shared):
                yield Table(shared), self._when_thinned(np.full_like(needed, letters - WINDOW + 1))

    def _when_thinned(self, needed: Places) -> Places:
        thinned: Places = np.maximum(-(-needed // self.thinning), 2)
        return thinned


def _is_everyday(text: str) -> bool:
    """Whether anybody might write it: "thank you", "sounds good", "how can I help you today?"."""
    if len(text) > _LONGEST_EVERYDAY or any(map(str.isdigit, text)):
        return False
    words = words_of(text)
    two_short_words = len(words) <= 2 and len("".join(words)) < SHORT and text.isascii()
    return two_short_words or EVERYDAY.issuperset(words)


def _core(text: str) -> str | None:
    """A wording's numbers with the words around them: all that a templated probe has of its own."""
    numbers = _NUMBERS.search(text)
    if not numbers or sum(map(str.isdigit, numbers[0])) < 6:
        return None
    before, after = text[: numbers.start()].rsplit(None, 3)[-3:], text[numbers.end() :].split()[:1]
    core = " ".join([*before, numbers[0], *after])
    return core if len(text) / 2 <= len(core) < len(text) else None


def _spans(places: Places, breaks: Places) -> tuple[Places, Places]:
    ends = np.searchsorted(places, breaks)
    lengths = np.diff(ends, prepend=0)
    return ends - lengths, lengths


def _ranges(starts: Places, counts: Places) -> Places:
    """`counts` consecutive numbers from each start."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def _packed(hashes: Hashes, numbers: Places) -> Hashes:
    entries: Hashes = hashes & ~_NUMBER_MASK | numbers.astype(np.uint64)
    return entries


def _merged(parts: list[Hashes]) -> Hashes:
    """Sorted and without repeats. Empties `parts`, to halve the memory."""
    entries = np.concatenate([np.empty(0, np.uint64), *parts])
    parts.clear()
    entries.sort()
    return entries[_changes(entries)]


def _changes(values: Hashes | NDArray[np.int32]) -> NDArray[np.bool_]:
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed
