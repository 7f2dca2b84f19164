"""A row of a log or a table: a whole conversation, a request and its response, or one message."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evalgap.files.headers import column_key
from evalgap.files.json_fields import Fields, as_mapping, first, label, parsed
from evalgap.readers.conversation import Conversation
from evalgap.readers.logs import exchange
from evalgap.readers.messages import add_messages, role_of

_OF_A_MESSAGE = ("role", "content", "text", "message", "value", "parts", "tool_calls")
_SIDES = ("request", "response")
_GROUPS = ("conversation_id", "session_id", "thread_id", "chat_id", "dialogue_id")
_IDS = ("id", "request_id", "custom_id", "task_id", *_GROUPS)
_TIMES = ("timestamp", "created_at", "created", "time", "ts", "start_time", "datetime", "date")
_STEP_KINDS = ("type", "kind", "span_kind", "span_type", "spantype", "call_type", "operation")
NO_CHAT_MODEL = re.compile(r"embed|rerank", re.IGNORECASE)
_NO_CHAT_STEP = re.compile(r"retriever|a?embeddings?|rerank(?:er)?", re.IGNORECASE)
KNOWN = (
    *("workload", "stratum", "model", "role", "content", "tools", "tool_calls", "tool_call_id"),
    *exchange.THREADS,
    *exchange.PROMPTS,
    *exchange.REQUESTS,
    *exchange.RESPONSES,
    *exchange.SYSTEM[:2],
    *_IDS,
    *_TIMES,
)
_SPELLINGS = {name.replace("_", ""): name for name in KNOWN} | {
    "systeminstruction": "system_instruction",
    "toolconfig": "toolConfig",
    "modelid": "modelId",
}


@lru_cache(maxsize=4096)
def _spelling(key: str) -> str:
    name = column_key(key)
    return _SPELLINGS.get(name.replace("_", ""), name)


def spelled(record: Fields) -> dict[str, Any]:
    """The record with one spelling for each key: `startTime` is `start_time`."""
    return {_spelling(key): value for key, value in record.items()}


def is_one_message(row: dict[str, Any]) -> bool:
    if row.keys().isdisjoint(_OF_A_MESSAGE) or first(
        row, *exchange.THREADS, *exchange.REQUESTS, "prompt"
    ):
        return False
    return bool(role_of(row))


def is_no_chat(row: dict[str, Any]) -> bool:
    """Whether its input is a query or a document, which a program wrote and no user."""
    model = row.get("model") or as_mapping(first(row, *exchange.REQUESTS)).get("model")
    if isinstance(model, str) and NO_CHAT_MODEL.search(model):
        return True
    return any(_NO_CHAT_STEP.fullmatch(str(row[key])) for key in _STEP_KINDS if key in row)


def has_unknown_speaker(row: dict[str, Any]) -> bool:
    """Whether a row is laid out as one message of a conversation, by someone of no known role."""
    whole = first(row, *exchange.THREADS, *exchange.REQUESTS, *exchange.RESPONSES, "prompt")
    speaker = first(
        row, "role", "speaker", *(("from", "sender", "author") if group_of(row) else ())
    )
    text = first(row, "content", "text", "message", "value")
    return bool(label(speaker) and text and not whole and not role_of(row))


def group_of(row: Fields) -> str | None:
    """The conversation that a row of one message belongs to."""
    return label(first(row, *_GROUPS))


def half_of(row: Fields) -> str | None:
    """The request's id, if the log has one row for a request and another for its response."""
    return label(first(row, "request_id", "id")) if _side(row) in _SIDES else None


def _side(row: Fields) -> str:
    return str(first(row, "type", "event", "direction")).lower()


def from_halves(rows: list[dict[str, Any]]) -> Iterator[Conversation]:
    """Each request of one id, with the response that follows it."""
    joined: list[dict[str, Any]] = []
    for row in rows:
        body = first(row, "body", "payload", "data")
        if _side(row) == "request" or not joined:
            joined.append({"request": body, **row})
        else:
            joined[-1]["response"] = first(row, *exchange.RESPONSES) or body or row
    return map(from_row, joined)


def time_of(row: Fields) -> Any:
    return first(row, *_TIMES)


def from_row(row: dict[str, Any]) -> Conversation:
    logged = Conversation()
    _label(logged, row, first(row, *_IDS))
    exchange.add_body(logged, row)
    if (response := first(row, *exchange.RESPONSES, "answer")) is not None:
        exchange.add_response(logged, response)
    elif "choices" in row and row.get("object") == "chat.completion":
        exchange.add_response(logged, row)
    return logged


def from_message_rows(rows: list[dict[str, Any]]) -> Conversation:
    logged = Conversation()
    for row in rows:
        _label(logged, row, group_of(row))
        logged.note(model=row.get("model"))
        add_messages(logged, {key: row[key] for key in row if key != "id"}, "user")
    return logged


def _label(logged: Conversation, row: Fields, name: Any) -> None:
    request = as_mapping(first(row, *exchange.REQUESTS))
    for fields in (row, parsed(row.get("metadata")), request.get("metadata")):
        if isinstance(fields, dict):
            logged.note(workload=fields.get("workload"), stratum=fields.get("stratum"))
    logged.note(id=name, timestamp=time_of(row))
    if isinstance(repeat := row.get("repeat"), int):
        logged.note(repeat=repeat)
