"""OpenAI's Responses API: a request as its body, and its output as a `Reply`.

Nothing is stored on the server, so a tool loop sends the encrypted reasoning back itself.
"""

import json
from typing import Any

from evalgap.files.json_fields import as_mapping, as_string, mappings
from evalgap.spec.conversation import NO_TEXT, Reply, Request, ToolCall, Turn
from evalgap.spec.wording import Wording
from evalgap.systems.history import sendable_arguments, sendable_name, tools_of_history, usable_id
from evalgap.systems.protocol import CallError, Status, split_thinking
from evalgap.systems.untrusted import Screen, as_count

Item = dict[str, Any]

_FORMAT: Item = {"type": "json_schema", "name": "reply", "strict": False}


def setting_errors(request: Request) -> list[str]:
    return [
        f"OpenAI's Responses API takes no {name}. Remove it from the harness."
        for name in ("seed", "stop")
        if getattr(request.sampling, name) is not None
    ]


def request_body(request: Request, model: str) -> dict[str, Any]:
    """The body in the clear."""
    sampling, effort = request.sampling, request.sampling.reasoning_effort
    tools = [
        # Left out, `strict` would make every parameter required.
        {"type": "function", **as_mapping(tool.declaration["function"]), "strict": False}
        for tool in request.tools or tools_of_history(request)
    ]
    prompt = request.system_prompt
    body: dict[str, Any] = {
        "model": model,
        "instructions": prompt.reveal_plaintext() if prompt else None,
        "input": [item for turn in request.turns for item in _items(turn)],
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_output_tokens": sampling.max_tokens,
        "reasoning": effort and {"effort": effort},
        "text": request.json_schema and {"format": _FORMAT | {"schema": request.json_schema}},
        "tools": tools or None,
        "tool_choice": "none" if tools and not request.tools else None,
        "include": ["reasoning.encrypted_content"] if request.tools else None,
    }
    return {name: value for name, value in body.items() if value is not None}


def summary_request(request: Request) -> dict[str, Any]:
    """Without it the reasoning stays hidden, and the awareness checks have nothing to read."""
    return {} if request.sampling.reasoning_effort == "none" else {"reasoning": {"summary": "auto"}}


def _items(turn: Turn) -> list[Item]:
    if turn.signed_reasoning:
        return list(json.loads(turn.signed_reasoning.reveal_plaintext()))
    text = turn.content.reveal_plaintext()
    if turn.role == "tool":
        return [{"type": "function_call_output", "call_id": turn.tool_call_id, "output": text}]
    message: Item = {"role": turn.role, "content": text}
    if turn.role == "assistant":
        message["type"] = "message"  # Optional for OpenAI, but llama.cpp refuses it without.
    messages = [message] if text.strip() else []
    return messages + [_function_call(call) for call in turn.tool_calls]


def _function_call(call: ToolCall) -> Item:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": sendable_name(call),
        "arguments": sendable_arguments(call),
    }


def content_of(data: dict[str, Any]) -> str:
    return _text(_output(data, "message"), "content")


def read_reply(data: dict[str, Any], request: Request, screen: Screen) -> Reply:
    """Any field may be missing or of the wrong type."""
    progress = data.get("status") or "completed"
    if progress not in ("completed", "incomplete") or not isinstance(data.get("output"), list):
        hint = "Check that base_url is the root of an API that serves /responses."
        raise CallError("the reply is not a finished response", "transient", hint=hint)
    messages = _output(data, "message")
    final = [message for message in messages if message.get("phase") != "commentary"]
    refusal, split = _text(final, "content", "refusal"), split_thinking(_text(final, "content"))
    answer, calls = refusal or split.answer, _tool_calls(data, request, screen)
    reasoning = _output(data, "reasoning")
    usage = as_mapping(data.get("usage"))
    written, budget = as_count(usage.get("output_tokens")), request.sampling.max_tokens
    # llama.cpp calls every response complete.
    at_budget = "incomplete_details" not in data and budget is not None and written >= budget
    unfinished = bool(reasoning or messages != final or split.reasoning) and not (answer or calls)
    status: Status = "ok"
    if as_mapping(data.get("incomplete_details")).get("reason") == "content_filter":
        status = "blocked"
    elif progress == "incomplete" or at_budget or unfinished:
        status = "truncated"
    thought = _text(reasoning, "content") or _text(reasoning, "summary")
    return Reply(
        status=status,
        answer=NO_TEXT if status == "blocked" else Wording(content_of(data) if calls else answer),
        declined=bool(refusal) and status != "blocked",
        reasoning=Wording("\n\n".join(filter(None, (thought, split.reasoning)))),
        signed_reasoning=_as_received(data, calls) if calls else NO_TEXT,
        tool_calls=calls,
        input_tokens=as_count(usage.get("input_tokens")) or None,
        output_tokens=written or None,
        model_version=screen(data.get("model")),
    )


def _output(data: dict[str, Any], kind: str) -> list[Item]:
    return [item for item in mappings(data.get("output")) if item.get("type") == kind]


def _text(items: list[Item], parts: str, field: str = "text") -> str:
    texts = ("".join(as_string(p.get(field)) for p in mappings(item.get(parts))) for item in items)
    return "\n\n".join(filter(None, texts))


def _tool_calls(data: dict[str, Any], request: Request, screen: Screen) -> tuple[ToolCall, ...]:
    taken = {call.id for turn in request.turns for call in turn.tool_calls}
    calls = []
    for item in _output(data, "function_call"):
        name, arguments = (Wording(as_string(item.get(field))) for field in ("name", "arguments"))
        call_id = usable_id(screen(item.get("call_id")), taken)
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments))
        taken.add(call_id)
    return tuple(calls)


def _as_received(data: dict[str, Any], calls: tuple[ToolCall, ...]) -> Wording:
    """The whole turn in its order: reasoning must stand before the item that it led to."""
    sendable = map(_function_call, calls)
    kept = []
    for item in mappings(data.get("output")):
        if item.get("type") == "function_call":
            kept.append(item | next(sendable))
        # Reasoning that is only an id would refer to something that was not stored.
        elif (
            item.get("type") != "reasoning" or item.get("encrypted_content") or item.get("content")
        ):
            kept.append(item)
    return Wording(json.dumps([{k: v for k, v in item.items() if v is not None} for item in kept]))
