"""Scripts that refuse a malformed conversation with HTTP 400, as the real APIs do.

    server.script = strict(openai_fault, lambda seen: "OK")

Each `*_fault` takes a request's body and says what is wrong with it, or returns None. Where
servers differ, the strictest one's rule is used.
"""

import json
import re
from itertools import pairwise

from support.server import failure

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def strict(fault_of, script=lambda seen: "OK"):
    def checked(seen):
        fault = fault_of(seen.body)
        return failure(400, fault, type="invalid_request_error") if fault else script(seen)

    return checked


def openai_fault(body):
    return next(_openai_faults(body), None)


def anthropic_fault(body):
    return next(_anthropic_faults(body), None)


def _openai_faults(body):
    awaited, calls = [], []
    for message in body["messages"]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in awaited:
                yield "a tool message answers no call"
            awaited.remove(message["tool_call_id"])
            continue
        if awaited:
            yield "a tool call is unanswered"
        made = message.get("tool_calls", [])
        if (made and message["role"] != "assistant") or "tool_call_id" in message:
            yield "a field of another role"
        if not made and not (message["content"] or "").strip():
            yield "a message is empty"
        if not all(
            type(json.loads(call["function"]["arguments"] or "{}")) is dict for call in made
        ):
            yield "arguments are no object"
        awaited = [call["id"] for call in made]
        calls += [(call["id"], call["function"]["name"]) for call in made]
    if awaited:
        yield "a tool call is unanswered"
    yield from _call_faults(body, calls, r".{1,40}")


def _anthropic_faults(body):
    if body.keys() & {"temperature", "top_p"} or "max_tokens" not in body:
        yield "wrong sampling settings"
    roles = [message["role"] for message in body["messages"]]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "roles must alternate, from user to user"
    turns = [
        [{"type": "text", "text": m["content"]}] if isinstance(m["content"], str) else m["content"]
        for m in body["messages"]
    ]
    for before, blocks in pairwise([[], *turns]):
        if not blocks or any(not block["text"].strip() for block in _of("text", blocks)):
            yield "a text block is empty"
        used = sorted(block["id"] for block in _of("tool_use", before))
        results = _of("tool_result", blocks)
        answered = sorted(block["tool_use_id"] for block in results)
        if set(used) - set(answered):
            yield "a tool call is unanswered"
        if used != answered:
            yield "a tool result answers no call"
        if blocks[: len(results)] != results:
            yield "tool results must come first"
    uses = [block for blocks in turns for block in _of("tool_use", blocks)]
    if any(type(block["input"]) is not dict for block in uses):
        yield "arguments are no object"
    yield from _call_faults(body, [(use["id"], use["name"]) for use in uses], r"[a-zA-Z0-9_-]+")


def _of(kind, blocks):
    return [block for block in blocks if block["type"] == kind]


def _call_faults(body, calls, id_pattern):
    if len(dict(calls)) < len(calls):
        yield "an id is used twice"
    if not all(re.fullmatch(id_pattern, id) and _NAME.fullmatch(name) for id, name in calls):
        yield "an id or a name is ill-formed"
    if calls and not body.get("tools"):
        yield "tool turns need tools"
