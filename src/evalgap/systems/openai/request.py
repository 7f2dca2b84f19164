"""A request as the body of a chat completion, and the options that shape it."""

import json
from typing import Any, Literal

from evalgap.spec.conversation import Request, ToolCall, Turn
from evalgap.systems.history import sendable_name, tools_of_history
from evalgap.systems.http_line import ServerOptions
from evalgap.systems.tools import parse_arguments

OURS = frozenset(
    {"model", "messages", "tools", "stream", "n", "store", "max_tokens", "max_completion_tokens"}
    | {"temperature", "top_p", "reasoning_effort"}
)


class Options(ServerOptions):
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """max_tokens or max_completion_tokens"""
    send_store: bool = True
    """true or false"""
    starts_thinking: bool = False
    """true or false"""


def request_body(
    request: Request, model: str, options: Options, budget_field: str, reasoning_field: str | None
) -> dict[str, Any]:
    """The body in the clear. `reasoning_field` is where this server has put its reasoning."""
    sampling = request.sampling
    tools = request.tools or tools_of_history(request)
    body = {
        "model": model,
        "messages": messages_of(request, reasoning_field),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        budget_field: sampling.max_tokens,
        "reasoning_effort": sampling.reasoning_effort,
        "store": False if options.send_store else None,
        "tools": [tool.declaration for tool in tools] or None,
        "tool_choice": "none" if tools and not request.tools else None,
    }
    return options.extra_body | {name: value for name, value in body.items() if value is not None}


def messages_of(request: Request, reasoning_field: str | None = None) -> list[dict[str, Any]]:
    """The system prompt and the turns, in the clear."""
    messages = [_message(turn, reasoning_field) for turn in request.turns]
    if request.system_prompt:
        messages.insert(0, {"role": "system", "content": request.system_prompt.reveal_plaintext()})
    return messages


def _message(turn: Turn, reasoning_field: str | None) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.content.reveal_plaintext()}
    if turn.tool_call_id is not None:
        message["tool_call_id"] = turn.tool_call_id
    if turn.tool_calls:
        signed = json.loads(turn.signed_reasoning.reveal_plaintext() or "{}")
        of_calls = signed.get("calls", {})
        message["content"] = message["content"] or None
        message["tool_calls"] = [
            _call(call) | of_calls.get(call.id, {}) for call in turn.tool_calls
        ]
        if reasoning_field and turn.reasoning:
            message[reasoning_field] = turn.reasoning.reveal_plaintext()
        message |= signed.get("message", {})
    return message


def _call(call: ToolCall) -> dict[str, Any]:
    # Servers reject a history that holds the broken call which they themselves returned.
    function = {
        "name": sendable_name(call),
        "arguments": call.arguments.reveal_plaintext() if parse_arguments(call.arguments) else "{}",
    }
    return {"id": call.id, "type": "function", "function": function}
