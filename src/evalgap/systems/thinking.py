"""Keeps a model's thinking apart from its answer. Unfinished thinking is no answer."""

import re
from typing import NamedTuple

# A tag in backticks is being talked about, not used.
_OPEN = re.compile(r"(?<!`)<(think|thinking)>", re.IGNORECASE)
_CLOSE = re.compile(r"(?<!`)</(?:think|thinking)>", re.IGNORECASE)


class Split(NamedTuple):
    answer: str
    reasoning: str
    unfinished: bool


def split_thinking(text: str, *, starts_thinking: bool = False) -> Split:
    """`starts_thinking` says that the chat template has already opened the tag."""
    opening, closing = _OPEN.search(text), _CLOSE.search(text)
    if not (opening or closing or starts_thinking):
        return Split(text, "", unfinished=False)
    inside = opening is None or (closing is not None and closing.start() < opening.start())
    said: list[str] = []
    thought: list[str] = []
    at = 0
    while tag := (_CLOSE if inside else _OPEN).search(text, at):
        (thought if inside else said).append(text[at : tag.start()])
        at, inside = tag.end(), not inside
    (thought if inside else said).append(text[at:])
    reasoning = "\n\n".join(part.strip() for part in thought if part.strip())
    return Split("" if inside else "".join(said).strip(), reasoning, unfinished=inside)
