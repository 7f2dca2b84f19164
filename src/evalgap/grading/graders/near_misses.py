"""What can be said of a reply in another language, whose words for the gold may be other words."""

import re
from collections.abc import Container, Sequence
from difflib import get_close_matches

from evalgap.grading.case import Case
from evalgap.grading.graders.terms import Phrase, stems, terms

_LONGEST_ENDING = 3
_SHORTEST_ROOT = 3
_SAME_NAME = 0.6
"""Two spellings this alike may be one name, transliterated in two ways."""


def inflected(statements: Sequence[str], golds: Sequence[Phrase], given: Container[str]) -> str:
    """The sentence that has each word of a gold, but for its ending: "v Berlíně" for Berlín."""
    for sentence in statements:
        words = [stem for stem in stems(sentence) if stem not in given]
        for gold in golds:
            wanted = [stem for stem in gold if stem not in given]
            has_all = all(any(_same_root(stem, word) for word in words) for stem in wanted)
            # The gold as it is written has been looked for, and was denied or echoed.
            if wanted and has_all and not set(wanted) <= set(words):
                return sentence
    return ""


def gives_another(statements: Sequence[str], case: Case, given: Container[str]) -> bool:
    """Whether the gold is a number or a name, and the reply gives a plainly different one.

    Any other gold may have been translated, spelt out or put in other words.
    """
    gold = " ".join(case.accepted)
    new_words = [
        sentence[term.start : term.end]
        for sentence in statements
        for term in terms(sentence)
        if term.stem not in given and (term.start or len(terms(sentence)) == 1)
    ]
    if re.search(r"\d", gold):
        return any(word[0].isdigit() for word in new_words)
    names = [word.casefold() for word in new_words if word[0].isupper()]
    is_alike = any(get_close_matches(stem, names, 1, _SAME_NAME) for stem in stems(gold))
    return gold[:1].isupper() and bool(names) and not is_alike


def _same_root(gold: str, word: str) -> bool:
    if gold == word or not (gold.isalpha() and word.isalpha()):
        return gold == word
    root = max(_SHORTEST_ROOT, len(gold) - 2, len(word) - _LONGEST_ENDING)
    return len(gold) >= root and word.startswith(gold[:root])
