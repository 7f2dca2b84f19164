"""Reading what a server sent, where any field may be missing or of the wrong type."""

import json
from collections.abc import Callable
from typing import Any

Screen = Callable[[object], str | None]
"""Gives back a server's string if it is safe to keep outside `Wording`."""


def parse_json(content: bytes) -> dict[str, Any]:
    """The body's JSON object, or an empty one."""
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return as_mapping(data[0] if isinstance(data, list) and data else data)


def as_mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    # JSON can carry half of a surrogate pair, as when a budget ends inside an emoji.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_count(value: object) -> int:
    """0 for unknown, which is also what a server that does not count writes."""
    return value if type(value) is int and 0 <= value < 10**9 else 0
