"""A request as the body of a chat completion, and the options that shape it."""

import re
from typing import Any, Literal

from pydantic import Field, JsonValue, ValidationError

from evalgap.spec.conversation import Request, ToolCall, Turn
from evalgap.spec.record import Record
from evalgap.spec.system import Endpoint
from evalgap.systems.tools import parse_arguments

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_OURS = frozenset(
    {"model", "messages", "tools", "stream", "n", "store", "max_tokens", "max_completion_tokens"}
    | {"temperature", "top_p", "reasoning_effort"}
)


class Options(Record):
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """max_tokens or max_completion_tokens"""
    send_store: bool = True
    """true or false"""
    starts_thinking: bool = False
    """true or false"""
    extra_body: dict[str, JsonValue] = Field(default={})
    """a mapping of request fields"""


def option_faults(endpoint: Endpoint) -> list[str]:
    try:
        options = Options.model_validate(endpoint.options)
    except ValidationError as error:
        fields = Options.model_fields
        return [
            f"options.{name} must be {fields[name].description}."
            if name in fields
            else f"The openai provider has no option {name}. It has {', '.join(fields)}."
            for name in dict.fromkeys(str(fault["loc"][0]) for fault in error.errors())
        ]
    return [
        f"options.extra_body cannot set {name}, which evalgap or the harness decides."
        for name in options.extra_body
        if name in _OURS
    ]


def request_body(
    request: Request, model: str, options: Options, budget_field: str, reasoning_field: str | None
) -> dict[str, Any]:
    """The body in the clear. `reasoning_field` is where this server has put its reasoning."""
    messages = [_message(turn, reasoning_field) for turn in request.turns]
    if request.system_prompt:
        messages.insert(0, {"role": "system", "content": request.system_prompt.reveal_plaintext()})
    sampling = request.sampling
    body = {
        "model": model,
        "messages": messages,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        budget_field: sampling.max_tokens,
        "reasoning_effort": sampling.reasoning_effort,
        "store": False if options.send_store else None,
        "tools": [
            {"type": "function", "function": tool.model_dump(exclude={"result"})}
            for tool in request.tools
        ]
        or None,
    }
    return options.extra_body | {name: value for name, value in body.items() if value is not None}


def _message(turn: Turn, reasoning_field: str | None) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.content.reveal_plaintext()}
    if turn.tool_call_id is not None:
        message["tool_call_id"] = turn.tool_call_id
    if turn.tool_calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [_call(call) for call in turn.tool_calls]
        if reasoning_field and turn.reasoning:
            message[reasoning_field] = turn.reasoning.reveal_plaintext()
    return message


def _call(call: ToolCall) -> dict[str, Any]:
    # Servers reject a history that holds the broken call which they themselves returned.
    name = call.name.reveal_plaintext()
    function = {
        "name": name if _TOOL_NAME.fullmatch(name) else "unknown",
        "arguments": call.arguments.reveal_plaintext() if parse_arguments(call.arguments) else "{}",
    }
    return {"id": call.id, "type": "function", "function": function}
