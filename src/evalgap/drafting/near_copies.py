"""Whether a user's wording is the benchmark's, almost word for word. Such a probe shows no gap.

Drafting and the gate both ask here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from evalgap.checks.shift.text import words
from evalgap.gate.near_copies import MOST_NEAR_COPIES
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

BLINDED = "blinded"
"""The tag of a draft whose user's wording is a real request."""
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


def near_copies_by_workload(probes: Iterable[Probe]) -> dict[str, int]:
    """How many written probes hardly differ in their two shapes. A real request need not."""
    written = (
        probe for probe in probes if not (probe.origin or probe.regression or BLINDED in probe.tags)
    )
    copies = Counter(probe.workload for probe in written if _hardly_differ(probe))
    return dict(sorted(copies.items()))


def near_copy_warnings(probes: Sequence[Probe]) -> Iterator[str]:
    """For each workload that the gate will fail on this, so that a draw can say so at once."""
    drawn = Counter(probe.workload for probe in probes if not probe.regression)
    for workload, copies in near_copies_by_workload(probes).items():
        if copies > MOST_NEAR_COPIES * drawn[workload]:
            yield (
                f'In {copies:,} of the {drawn[workload]:,} probes of "{workload}" the two '
                "wordings are the same, almost word for word. The gate fails that as `near-copies`."
            )


def _hardly_differ(probe: Probe) -> bool:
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
