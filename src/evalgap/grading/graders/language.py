"""Whether a reply is in English, the one language on which the rules have been validated."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from evalgap.grading.case import Case

ENGLISH = "en"
UNKNOWN = "und"
"""Not English, as far as can be told, and too short to say what it is."""

_OPENING = 600
_SAMPLE = 100
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+|\\[A-Za-z]+|\{[^{}]*\}", re.S)
_WORD = re.compile(r"[^\W\d_]{2,}")
_ONLY_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|that|this|it|with|not|what|which|how|many|who|from|cannot|would|sorry)\b",
    re.I,
)
"""These spare most replies the identifier, which takes half a second to load."""
_WORDS_FOR_EACH = 12
_IN_NAMES = ("al", "bin", "da", "de", "del", "di", "du", "la", "le", "van", "von")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\0-\u036f\u1e00-\u1eff]")
_FEWEST_LETTERS = 3
_FOREIGN_ODDS = 20
"""How many times likelier than English another language must be."""


def of_reply(case: Case) -> str:
    """The reply's language; or the task's, where the reply is only a name or a number."""
    reply, task = case.reply.reveal_plaintext(), case.task.reveal_plaintext()
    return of_text(reply) or of_text(task) or ENGLISH


def of_text(text: str) -> str | None:
    """An ISO 639 code, or None if the text has no prose to tell by."""
    return _identify(text[:_OPENING])


def foreign_majority(texts: Sequence[str]) -> str | None:
    """The commonest language but English, if most of a sample of the texts are in such a one."""
    sample = [text[:_OPENING] for text in texts[:: len(texts) // _SAMPLE + 1]]
    others = [text for text in sample if not _is_plainly_english(text)]
    if 2 * len(others) <= len(sample):
        return None
    codes = Counter(code for code in map(of_text, others) if code not in (ENGLISH, None))
    return codes.most_common(1)[0][0] if 2 * codes.total() > len(sample) else None


def _is_plainly_english(text: str) -> bool:
    signs = len(_ONLY_ENGLISH.findall(text))
    return signs > 0 and _WORDS_FOR_EACH * signs >= len(_WORD.findall(text))


@lru_cache(maxsize=256)
def _identify(opening: str) -> str | None:
    text = _NOT_PROSE.sub(" ", opening)
    words = _WORD.findall(text)
    # A name says nothing of the language around it.
    lower_case_words = [word for word in words if word.islower() and word not in _IN_NAMES]
    other_letters = len(_OTHER_SCRIPT.findall(text))
    in_other_script = other_letters >= max(_FEWEST_LETTERS, len("".join(words)) / 3)
    if not in_other_script:
        if not lower_case_words:
            return None
        if _is_plainly_english(text):
            return ENGLISH
    ranking = _identifier().rank(" ".join(text.split()))
    likeliest, chance = ranking[0]
    if in_other_script:
        return UNKNOWN if likeliest == ENGLISH else str(likeliest)
    if likeliest == "zxx":  # Code, or other text of no language.
        return None
    if chance < _FOREIGN_ODDS * dict(ranking)[ENGLISH]:
        return ENGLISH if likeliest == ENGLISH else None
    return str(likeliest) if chance >= 0.5 else UNKNOWN


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
