"""Faults of a drafted wording that show without asking a model."""

import re
from collections.abc import Sequence
from fractions import Fraction

from evalgap.grading.graders import exact, prose
from evalgap.grading.graders.numerals import numerals, spaced
from evalgap.spec.probe import Item
from evalgap.spec.wording import Wording

COPIED_WORDS = 8
"""A run of this many words from a real message is a copy."""
_WHOLE_MESSAGE_WORDS = 4
_UNSPACED_CHARACTERS = 16
_AMOUNT_WORD = re.compile(r"\b(?:half|third|quarter|fifth|tenth|dozen|couple|pair|twice|double)")
_EVERYDAY = ("yes", "no", "true", "false")


def gives_away(wording: Wording, item: Item) -> bool:
    """Whether the wording names the gold answer, which the item itself does not."""
    if item.gold is None:
        return False
    gold = item.gold.reveal_plaintext()
    new, given = wording.reveal_plaintext(), _source(item)
    if not _names(new, gold) or _names(given, gold):
        return False
    # "The liver or the spleen?" offers the answer without singling it out.
    rivals = (choice.reveal_plaintext() for choice in item.choices if choice != item.gold)
    return not any(_names(new, rival) and not _names(given, rival) for rival in rivals)


def copies(wording: Wording, item: Item, samples: Sequence[Wording]) -> bool:
    """Whether the wording holds a stretch of a real user's message that is not in the item."""
    new, given = (f" {prose.words(text)} " for text in (wording.reveal_plaintext(), _source(item)))
    return any(
        stretch in new and stretch not in given
        for sample in samples
        for stretch in _stretches(prose.words(sample.reveal_plaintext()).split())
    )


def changes_a_number(wording: Wording, item: Item) -> bool:
    """Whether a figure of the task is gone or replaced. "Half" for "50%" changes nothing.

    A small model calls such a wording the same task, and nobody could answer it.
    """
    task, new = item.task.reveal_plaintext(), wording.reveal_plaintext()
    in_wording = _values(new)
    # A share may be written either way, as 25% or 0.25.
    lost = [
        figure
        for figure in _figures(task)
        if in_wording.isdisjoint({figure, figure * 100, figure / 100})
    ]
    in_words = set(_AMOUNT_WORD.findall(new.lower())) - set(_AMOUNT_WORD.findall(task.lower()))
    return len(lost) > len(in_words)


def repeats(wordings: Sequence[Wording]) -> bool:
    """Whether two have the same words in the same order."""
    return len({prose.words(text.reveal_plaintext()) for text in wordings}) < len(wordings)


def _stretches(words: list[str]) -> list[str]:
    size = min(COPIED_WORDS, max(len(words), _WHOLE_MESSAGE_WORDS))
    runs = [f" {' '.join(words[at : at + size])} " for at in range(len(words) - size + 1)]
    # In a script without spaces, a whole clause is one word.
    return runs + [
        word[at : at + _UNSPACED_CHARACTERS]
        for word in words
        if not word.isascii()
        for at in range(len(word) - _UNSPACED_CHARACTERS + 1)
    ]


def _source(item: Item) -> str:
    texts = (*(turn.content for turn in item.thread), item.task)
    return "\n".join(text.reveal_plaintext() for text in texts)


def _names(text: str, answer: str) -> bool:
    bare = exact.normal(prose.plain(answer))
    numbers = numerals(bare)
    if len(numbers) == 1 and not prose.words(bare[: numbers[0].start] + bare[numbers[0].end :]):
        return numbers[0].value in _values(text)
    return len(bare) > 1 and bare not in _EVERYDAY and bool(prose.mentions(prose.plain(text), bare))


def _values(text: str) -> set[Fraction]:
    return {number.value for number in numerals(spaced(prose.plain(text)))}


def _figures(text: str) -> set[Fraction]:
    """The numbers that are written in digits."""
    plain = spaced(prose.plain(text))
    return {
        number.value
        for number in numerals(plain)
        if any(map(str.isdigit, plain[number.start : number.end]))
    }
