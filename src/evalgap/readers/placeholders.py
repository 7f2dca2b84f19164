"""What a log holds in place of words that it hid, or could not write down."""

import re
from typing import Any

_HIDDEN = r"redacted|omitted|hidden|masked|filtered|elided|scrubbed|removed|truncated"
_PLACEHOLDER = re.compile(
    rf"(?i:[_<\[{{(*]{{1,4}}(?:\w{{1,20}}[ _])?(?:{_HIDDEN}|not[ _]\w{{0,9}}serializable)"
    rf"[\w ,:'-]{{0,60}}[_>\]}})*]{{1,4}})"
    r"|REDACTED|redacted-by-\w+|\*{3,}|\[object Object\]"
)
_OBJECT = r"<[\w.<> ]{1,200} at 0x[0-9a-fA-F]+>"
_CLASS = (
    r"(?:\w{0,30}(?:Message|Completion|Response|Result|Generation|Output)\w{0,30}|Document)\(\w+="
)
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
    if "\n" in text:  # Python prints a line break as two characters.
        return False
    return bool(_PLACEHOLDER.fullmatch(text) or _PRINTED.fullmatch(text))
