"""What a log holds in place of words that it hid, or could not write down."""

import re
from typing import Any

_HIDDEN = r"redacted|omitted|hidden|masked|filtered|elided|scrubbed|removed|truncated"
_PLACEHOLDER = re.compile(
    rf"(?i:[_<\[{{(*]+(?:\w+[ _])?(?:{_HIDDEN}|not[ _]\w*serializable)[\w ,:'-]{{0,60}}[_>\]}})*]+)"
    r"|REDACTED|redacted-by-\w+|\*{3,}|\[object Object\]"
)
_OBJECT = r"<[\w.<> ]{1,200} at 0x[0-9a-fA-F]+>"
_CLASS = r"(?:\w*(?:Message|Completion|Response|Result|Generation|Output)\w*|Document)\(\w+="
_FIELDS = r"(?:role|content|messages|id)=(?:['\"<\[]|None).*? \w+=\S"
"""As pydantic prints a model: role='user' content='Hello' name=None."""
_PRINTED = re.compile(
    rf"[\[(]*{_OBJECT}(?:, {_OBJECT})*,?[\])]*|(?:\{{'\w+': )?[\[(]*{_CLASS}.*[)\]}}]|{_FIELDS}.*"
)


def is_placeholder(value: Any) -> bool:
    """Whether the whole text is a mark such as `<omitted>`, or an object as Python prints it.

    A text that only holds one, among words of its own, is somebody's.
    """
    if not isinstance(value, str):
        return False
    text = value.strip().strip('"')
    return bool(_PLACEHOLDER.fullmatch(text) or _PRINTED.fullmatch(text))
