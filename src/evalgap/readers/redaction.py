"""Puts [EMAIL], [PHONE], [CARD] and [KEY] in place of identifiers, everywhere in a session.

JSON stays valid JSON, and text with nothing to redact keeps every byte.
"""

import json
from collections import Counter
from typing import Any

from evalgap.readers.identifiers import FINDERS, SECRET_FIELD
from evalgap.readers.turns import as_wording
from evalgap.spec.conversation import Turn
from evalgap.spec.traffic import Session, ToolDefinition
from evalgap.spec.wording import Wording


class Redactor:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """How many of each kind were replaced."""

    def session(self, session: Session) -> Session:
        labels = {"id": session.id, "workload": session.workload, "stratum": session.stratum}
        changes = {
            **{name: self.text(text) for name, text in labels.items() if text},
            "messages": tuple(map(self._turn, session.messages)),
            "tools": tuple(map(self._tool, session.tools)),
        }
        return session.model_copy(update=changes)

    def text(self, text: str, field: str = "") -> str:
        """`field` is the name of the JSON field that holds the text."""
        if text.lstrip()[:1] in ("{", "["):
            try:
                return self._json(text, field)
            except (ValueError, RecursionError):
                pass
        for kind, find in FINDERS.items():
            pieces, done = [], 0
            for start, end in sorted(find(text, field), key=lambda place: (place[0], -place[1])):
                if start >= done:
                    pieces += [text[done:start], self._mark(kind)]
                done = max(done, end)
            text = "".join([*pieces, text[done:]])
        return text

    def _mark(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"[{kind}]"

    def _json(self, text: str, field: str) -> str:
        """Read as data, since an escape can hide an identifier, and a number can be one."""
        before = self.counts.total()
        data = self._data(json.loads(text, strict=False, object_pairs_hook=_once_each), field)
        return text if self.counts.total() == before else json.dumps(data, ensure_ascii=False)

    def _data(self, value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [self._data(item, field) for item in value]
        if isinstance(value, dict):
            redacted: dict[str, Any] = {}
            for key, item in value.items():
                name = self.text(key)
                redacted[f"{name} {len(redacted)}" if name in redacted else name] = self._data(
                    item, key
                )
            return redacted
        if isinstance(value, bool) or not isinstance(value, str | int) or value in ("", "[KEY]"):
            return value
        if SECRET_FIELD.search(field):
            return self._mark("KEY")
        text = self.text(str(value), field)
        return value if text == str(value) else text

    def _wording(self, wording: Wording) -> Wording:
        return as_wording(self.text(wording.reveal_plaintext())) if len(wording) else wording

    def _turn(self, turn: Turn) -> Turn:
        calls = tuple(
            call.model_copy(update={"arguments": self._wording(call.arguments)})
            for call in turn.tool_calls
        )
        texts = {"content": self._wording(turn.content), "reasoning": self._wording(turn.reasoning)}
        return turn.model_copy(update={**texts, "tool_calls": calls})

    def _tool(self, tool: ToolDefinition) -> ToolDefinition:
        texts = {name: self._wording(getattr(tool, name)) for name in ("description", "parameters")}
        return tool.model_copy(update=texts)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key would hide its first value from the search, but not from a reader."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError
    return mapping
