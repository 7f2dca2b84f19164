"""Markdown that is safe to post: no text of a user or a server can render, link or mention."""

import re
from collections.abc import Iterable, Sequence

_JOINER = "\u2060"
"""Invisible, and enough to break a mention, an issue's number or a bare address."""
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LINKING = re.compile(r"[@#]|:(?=//)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)


def printable(text: str) -> str:
    """On one line, with nothing that steers a terminal or that XML forbids."""
    return "".join(char if char.isprintable() else "\ufffd" for char in " ".join(text.split()))


def escaped(text: str) -> str:
    return _LINKING.sub(rf"\g<0>{_JOINER}", _MARKUP.sub(r"\\\g<0>", printable(text)))


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = (columns, ["---"] * len(columns), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
