"""Finds the code in a text, which is set from left to right and in a fixed-width font."""

import re
from collections.abc import Iterator
from typing import Literal

from evalgap.spec.wording import Wording
from evalgap.viewer.changes import Spans

Kind = Literal["prose", "block", "inline"]

_FENCED = r"^[ \t]*```.*\n(?s:.*?)(?:^[ \t]*```[ \t]*$\n?|\Z)"
_OPENS_A_BODY = r"^(?:class |[ -'*-~]*\()[ -~]*[:{][ \t]*\n"
_INDENTED = r"(?:\n*(?:\t|  )[ \t]*+(?![-*] |\d+\. ).+\n?)+(?:[}\])].*\n?)?"
_CODE = re.compile(
    rf"(?P<block>{_FENCED}|{_OPENS_A_BODY}{_INDENTED})|(?P<inline>`[^`\n]+`)", re.MULTILINE
)


def blocks(spans: Spans) -> list[tuple[Kind, Spans]]:
    """The same pieces, split where code begins and ends, and grouped by what they are."""
    texts = [(piece.reveal_plaintext(), marked) for piece, marked in spans]
    grouped = []
    for kind, start, end in _ranges("".join(text for text, _ in texts)):
        inside, offset = [], 0
        for text, marked in texts:
            part = text[max(start - offset, 0) : max(end - offset, 0)]
            if part:
                inside.append((Wording(part), marked))
            offset += len(text)
        if inside:
            grouped.append((kind, inside))
    return grouped


def _ranges(text: str) -> Iterator[tuple[Kind, int, int]]:
    position = 0
    for match in _CODE.finditer(text):
        yield "prose", position, match.start()
        yield "block" if match["block"] else "inline", match.start(), match.end()
        position = match.end()
    yield "prose", position, len(text)
