"""A chat message in OpenAI's shape, to and from a turn. Everything here is in the clear.

Requests, traffic samples and the messages that a team's code receives are all written here. Both
servers' replies and logs are read here, so a field that some server has moved is found in both.
"""

import json
from dataclasses import dataclass
from typing import Any

from evalgap.files.json_fields import Fields, as_items, as_mapping, as_string, mappings
from evalgap.spec.conversation import ToolCall, ToolDefinition, Turn

REASONING_FIELDS = ("reasoning_content", "reasoning")
"""Where servers put reasoning beside the content, the commonest first."""
CALL_FIELDS = ("tool_calls", "function_call")
"""The second is the API's older form, which holds one call and no id."""


def encode_turn(turn: Turn, reasoning_field: str | None = None) -> dict[str, Any]:
    """The turn as a message.

    Args:
        turn: Any turn. Its calls are written as they are, malformed ones too.
        reasoning_field: The field for its reasoning, which is otherwise left out.
    """
    message: dict[str, Any] = {"role": turn.role, "content": turn.content.reveal_plaintext()}
    if turn.tool_call_id is not None:
        message["tool_call_id"] = turn.tool_call_id
    if turn.tool_calls:
        message["tool_calls"] = [_encode_call(call) for call in turn.tool_calls]
    if reasoning_field and turn.reasoning:
        message[reasoning_field] = turn.reasoning.reveal_plaintext()
    return message


def _encode_call(call: ToolCall) -> dict[str, Any]:
    name, arguments = call.name.reveal_plaintext(), call.arguments.reveal_plaintext()
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}


def encode_tool(tool: ToolDefinition) -> dict[str, Any]:
    """A logged tool as an entry of `tools`, with no parameters where the log had none."""
    function = {"name": tool.name, "description": tool.description.reveal_plaintext()}
    if tool.parameters:
        function["parameters"] = json.loads(tool.parameters.reveal_plaintext())
    return {"type": "function", "function": function}


@dataclass(frozen=True, slots=True, repr=False)
class DecodedCall:
    """Any part may be empty."""

    id: str
    name: str
    arguments: str
    entry: Fields
    """The call as it came, with whatever else its server put there."""


@dataclass(frozen=True, slots=True, repr=False)
class DecodedMessage:
    text: str
    refusal: str
    reasoning: str
    reasoning_field: str | None
    """Set where the reasoning stood beside the content."""
    calls: list[DecodedCall]


def decode_message(message: Fields) -> DecodedMessage:
    """What an assistant's message holds. A field of the wrong type counts as missing."""
    text, reasoning_in_content = _decode_content(message.get("content"))
    return DecodedMessage(
        text=text,
        refusal=refusal_of(message),
        reasoning=reasoning_of(message) or reasoning_in_content,
        reasoning_field=_reasoning_field(message),
        calls=_decode_calls(message),
    )


def refusal_of(message: Fields) -> str:
    """The text that the provider has marked as the model's refusal, or nothing."""
    moved_by_litellm = as_mapping(message.get("provider_specific_fields")).get("refusal")
    return as_string(message.get("refusal")) or as_string(moved_by_litellm)


def reasoning_of(message: Fields) -> str:
    """The reasoning that stands beside the content, or nothing."""
    field = _reasoning_field(message)
    if field:
        return as_string(message[field])
    blocks = mappings(message.get("thinking_blocks"))  # LiteLLM's.
    return "".join(as_string(block.get("thinking")) for block in blocks)


def _reasoning_field(message: Fields) -> str | None:
    return next((field for field in REASONING_FIELDS if as_string(message.get(field))), None)


def _decode_content(content: object) -> tuple[str, str]:
    """The text and the reasoning, from a string or from a list of typed parts."""
    if not isinstance(content, list):
        return as_string(content), ""
    text, reasoning = "", ""
    for part in map(as_mapping, content):
        if part.get("type") in ("thinking", "reasoning"):
            thinking = part.get("thinking", part.get("text"))
            pieces = thinking if isinstance(thinking, list) else [{"text": thinking}]
            reasoning += "".join(as_string(as_mapping(piece).get("text")) for piece in pieces)
        else:
            text += as_string(part.get("text", part.get("refusal")))
    return text, reasoning


def _decode_calls(message: Fields) -> list[DecodedCall]:
    entries = as_items(message.get("tool_calls") or None)
    if not entries and message.get("function_call"):
        entries = [{"function": message["function_call"]}]
    return [_decode_call(as_mapping(entry)) for entry in entries]


def _decode_call(entry: Fields) -> DecodedCall:
    function = as_mapping(entry.get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str | None):
        arguments = json.dumps(arguments)
    return DecodedCall(
        id=as_string(entry.get("id")),
        name=as_string(function.get("name")),
        arguments=as_string(arguments),
        entry=entry,
    )
