"""A row that is one step of a trace, as Braintrust and LangSmith export them."""

from typing import Any

from evalgap.files.json_fields import Fields, as_items, as_mapping, first, label, parsed
from evalgap.readers.conversation import Conversation
from evalgap.readers.logs import rows
from evalgap.readers.logs.steps import Kind, TraceStep

_KINDS: dict[str, Kind] = {"llm": "call", "chat_model": "call", "tool": "tool"}
_WRAPPERS = ("task", "chain", "agent", "eval", "function", "")
"""At the top of a trace, these hold the user's request and the application's reply."""


def is_run(record: Fields) -> bool:
    return "run_type" in record or ("span_attributes" in record and "span_id" in record)


def step_of(record: Fields) -> TraceStep:
    described = as_mapping(parsed(record.get("span_attributes")))
    run_type = str(record.get("run_type") or described.get("type") or "").lower()
    parents = as_items(parsed(first(record, "span_parents", "parent_run_id")))
    kind = _KINDS.get(run_type, "agent" if run_type in _WRAPPERS and not parents else "other")
    return TraceStep(
        trace=label(first(record, "root_span_id", "trace_id")) or "",
        id=label(first(record, "span_id", "id")) or "",
        parent=(label(parents[0]) if parents else None) or "",
        kind=kind,
        logged=_conversation(record) if kind in ("call", "agent") else Conversation(),
    )


def _conversation(record: Fields) -> Conversation:
    row: dict[str, Any] = rows.spelled(record)
    logged = rows.from_row(row)
    logged.note(model=as_mapping(parsed(row.get("metadata"))).get("model"))
    return logged
