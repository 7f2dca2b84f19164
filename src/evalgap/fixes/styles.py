"""How a user's wording differs from the benchmark's, and the edits that leave its task alone."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from difflib import SequenceMatcher

from evalgap.checks.shift.text import language, word_count, words
from evalgap.spec.probe import Probe

_LONGER = 1.5
_SHORTEST_TYPO = 4
_TYPO_LIKENESS = 0.82
_SENTENCE_START = re.compile(r"(?:^|(?<=[.!?]\s))\s*[^\W\d_]|\bi\b(?!\.)", re.MULTILINE)


@dataclass(frozen=True)
class Style:
    is_in: Callable[[Probe], bool]
    undo: Callable[[str, Probe], str] | None = None
    """Takes the user's message. None where no edit is sure to keep the task."""


def users_words(probe: Probe) -> set[str]:
    """Numbers are left out, since they are the task."""
    typed = words(probe.production.reveal_plaintext())
    return {word for word in typed if not any(map(str.isdigit, word))}


def without_words(message: str, probe: Probe, unwanted: Collection[str]) -> str:
    """Only a word that the benchmark's wording does without is dropped, so the task stays."""
    for word in sorted(set(unwanted) - _benchmark_words(probe)):
        message = re.sub(rf" ?{_whole(word)}", "", message, flags=re.IGNORECASE).lstrip(" ")
    return message


def _whole(word: str) -> str:
    """In a script without spaces, a word is one character and has no borders."""
    unspaced = len(word) == 1 and word.upper() == word
    return re.escape(word) if unspaced else rf"(?<!\w){re.escape(word)}(?!\w)"


def _benchmark_words(probe: Probe) -> set[str]:
    return set(words(probe.eval.reveal_plaintext()))


def _in_one_case(text: str) -> bool:
    return text.islower() or text.isupper()


def _has_odd_case(probe: Probe) -> bool:
    users, benchmarks = probe.production.reveal_plaintext(), probe.eval.reveal_plaintext()
    return _in_one_case(users) and not _in_one_case(benchmarks)


def _in_sentence_case(message: str, probe: Probe) -> str:
    if not _has_odd_case(probe):
        return message
    return _SENTENCE_START.sub(lambda start: start[0].upper(), message.lower())


def _typos(probe: Probe) -> dict[str, str]:
    """Each of the user's words that is a slip for one of the benchmark's, with that word."""
    known, typed = _benchmark_words(probe), users_words(probe)
    return {
        word: meant
        for word in typed - known
        for meant in sorted(known - typed)
        if len(word) >= _SHORTEST_TYPO and _is_slip(word, meant)
    }


def _is_slip(word: str, meant: str) -> bool:
    """Another first letter or another ending makes another word: "that" is no slip for "what"."""
    if word[0] != meant[0] or word.startswith(meant) or meant.startswith(word):
        return False
    swapped = sorted(word) == sorted(meant)
    return swapped or SequenceMatcher(None, word, meant).ratio() >= _TYPO_LIKENESS


def _without_typos(message: str, probe: Probe) -> str:
    for typo, meant in sorted(_typos(probe).items()):
        message = re.sub(_whole(typo), meant, message, flags=re.IGNORECASE)
    return message


def _in_another_language(probe: Probe) -> bool:
    languages = {language(text.reveal_plaintext()) for text in (probe.eval, probe.production)}
    return len(languages - {None}) == 2


def _is_longer(probe: Probe) -> bool:
    users, benchmarks = probe.production.reveal_plaintext(), probe.eval.reveal_plaintext()
    return word_count(users) > _LONGER * word_count(benchmarks)


STYLES: dict[str, Style] = {
    "case": Style(_has_odd_case, _in_sentence_case),
    "typos": Style(lambda probe: bool(_typos(probe)), _without_typos),
    "language": Style(_in_another_language),
    "length": Style(_is_longer),
}
