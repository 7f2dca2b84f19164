"""Whether a user's wording is the benchmark's, almost word for word. Such a probe shows no gap.

Drafting and the gate both ask here.
"""

import re
from difflib import SequenceMatcher

from evalgap.checks.shift.text import words
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

MOST_KEPT = 0.8
"""A near copy has at least this share of the benchmark's words, in their order."""
_LONG_COPY = 20
"""So many copied words are a copy, however much chat stands around them."""
_PASTED_WORDS = 40
_WORDS_COMPARED = 600
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")


def is_near_copy(benchmark: Wording, users: Wording) -> bool:
    """Whether `users` keeps most words of `benchmark` in their order, and is mostly those words."""
    original, rewritten = _without_pasted(benchmark.reveal_plaintext(), users.reveal_plaintext())
    if not original:
        return benchmark == users
    matcher = SequenceMatcher(None, original, rewritten, autojunk=False)
    kept = sum(block.size for block in matcher.get_matching_blocks())
    return kept >= MOST_KEPT * len(original) and kept >= min(len(rewritten) / 2, _LONG_COPY)


def wordings_hardly_differ(probe: Probe) -> bool:
    """Of all that the user says in each shape: a pushback in other words is a difference."""
    if not is_near_copy(probe.eval, probe.production):
        return False
    followups = zip(probe.followups, probe.production_followups, strict=False)
    return all(is_near_copy(benchmark, users) for benchmark, users in followups)


def _without_pasted(benchmark: str, users: str) -> tuple[list[str], list[str]]:
    """The words of both, less any passage or code that anyone would paste as it is."""
    paragraphs = _PARAGRAPH_BREAK.split(benchmark.strip())
    pasted = [text for text in paragraphs if len(text.split()) >= _PASTED_WORDS and text in users]
    if len(pasted) < len(paragraphs):
        for text in pasted:
            benchmark, users = benchmark.replace(text, " "), users.replace(text, " ")
    return words(benchmark)[:_WORDS_COMPARED], words(users)[: 2 * _WORDS_COMPARED]
