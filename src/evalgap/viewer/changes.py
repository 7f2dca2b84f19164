"""A request in parts, with what changed from another request marked, and text made safe to show."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from evalgap.spec.conversation import Request, Turn
from evalgap.spec.wording import Wording

Spans = list[tuple[Wording, bool]]
"""A text in pieces, and whether each is marked."""

_TOKEN = re.compile(r"\s+|\w+|[^\w\s]")
_UNUSUAL = re.compile(r"[^\n\t -~]")
_JOINERS = "\u200c\u200d"
_MOST_TOKENS = 1500
"""Comparing takes the square of the length, so a longer difference is marked as a whole."""
_SHORTEST_KEPT = 5
"""In tokens. Two unrelated sentences share a word here and there."""


def reveal_plaintext_visibly(wording: Wording) -> str:
    """A character that would hide text, turn a line or drive a terminal is shown as its number."""

    def shown(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs") and match[0] not in _JOINERS
        return f"⟨U+{ord(match[0]):04X}⟩" if hidden else match[0]

    return _UNUSUAL.sub(shown, wording.reveal_plaintext().replace("\r\n", "\n"))


@dataclass(frozen=True)
class Part:
    title: str
    state: Literal["first", "same", "added", "changed", "removed"]
    """`first` where there is no request to compare with."""
    spans: Spans
    removed: list[Wording]

    @property
    def folded(self) -> bool:
        return self.title not in ("User", "Settings") and self.state in ("first", "same")


def parts(request: Request, before: Request | None) -> list[Part]:
    now, then = _texts(request), _texts(before or request)
    shown = []
    for title, text in now.items():
        if text and text == then[title]:
            shown.append(Part(title, "same" if before else "first", [(Wording(text), False)], []))
        elif text:
            state: Literal["added", "changed"] = "changed" if then[title] else "added"
            shown.append(Part(title, state, *_difference(then[title], text, title == "Settings")))
        elif then[title]:
            shown.append(Part(title, "removed", [], []))
    return shown


def _texts(request: Request) -> dict[str, str]:
    *earlier, last = request.turns
    settings = request.sampling.model_dump(exclude_none=True)
    tools = (tool.declaration["function"] for tool in request.tools)
    return {
        "Settings": "\n".join(f"{name}={json.dumps(value)}" for name, value in settings.items()),
        "System prompt": request.system_prompt.reveal_plaintext() if request.system_prompt else "",
        "Tools": "\n".join(json.dumps(tool, ensure_ascii=False) for tool in tools),
        "Setup": request.setup.reveal_plaintext() if request.setup else "",
        "Earlier turns": conversation(earlier).reveal_plaintext(),
        "User": last.content.reveal_plaintext(),
        "Follow-ups": "\n".join(text.reveal_plaintext() for text in request.followups),
    }


def conversation(turns: Iterable[Turn]) -> Wording:
    lines = []
    for turn in turns:
        spoken = [("thinking", turn.reasoning), (turn.role, turn.content)]
        spoken += [(f"calls {c.name.reveal_plaintext()}", c.arguments) for c in turn.tool_calls]
        lines += [f"[{who}] {text.reveal_plaintext()}" for who, text in spoken if text]
    return Wording("\n".join(lines))


def _difference(old: str, new: str, by_line: bool) -> tuple[Spans, list[Wording]]:
    """The new text with its additions marked, and what is gone from the old one."""
    then, now = (re.split(r"(\n)", t) if by_line else _TOKEN.findall(t) for t in (old, new))
    pairs = zip(then, now, strict=False)
    start = next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(then), len(now)))
    pairs = zip(reversed(then[start:]), reversed(now[start:]), strict=False)
    end = next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(then), len(now)) - start)
    end = end if end > 1 or by_line else 0  # Most texts end with the same period.
    middles = then[start : len(then) - end], now[start : len(now) - end]
    kept = [(0, 0, start)]
    if max(map(len, middles)) <= _MOST_TOKENS:
        blocks = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks()
        kept += [
            (start + a, start + b, size)
            for a, b, size in blocks
            if size >= (1 if by_line else min(_SHORTEST_KEPT, *map(len, middles)))
        ]
    kept.append((len(then) - end, len(now) - end, end))
    spans, removed, i, j = [], [], 0, 0
    for a, b, size in kept:
        spans += [("".join(now[j:b]), True), ("".join(now[b : b + size]), False)]
        removed.append("".join(then[i:a]).strip())
        i, j = a + size, b + size
    return [(Wording(t), marked) for t, marked in spans if t], [Wording(t) for t in removed if t]
