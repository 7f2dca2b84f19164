"""A prompt's language, from a model that ships with py3langid. Doubt gives None, not a guess."""

from functools import cache
from typing import Any

_FEWEST_BYTES = 20
"""Of letters: about four words of English, or seven Chinese characters."""
_CONFIDENCE = 0.5
_OPENING = 500
_NO_LANGUAGE = ("und", "zxx")


def language(text: str) -> str | None:
    opening = text[:_OPENING]
    if len("".join(filter(str.isalpha, opening)).encode()) < _FEWEST_BYTES:
        return None
    code, _ = _identifier().classify(opening)
    return None if code in _NO_LANGUAGE else str(code)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(
        MODEL_FILE, norm_probs=True, min_confidence=_CONFIDENCE
    )
