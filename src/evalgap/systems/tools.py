"""Answers a model's tool calls. A malformed call is marked and told why; none is dropped."""

import json
from collections.abc import Sequence
from typing import Any

from evalgap.spec.conversation import Tool, ToolCall, Turn
from evalgap.spec.wording import Wording

NO_RESULT = "The tool returned nothing."


def answer_call(call: ToolCall, tools: Sequence[Tool]) -> tuple[ToolCall, Turn]:
    """The call, marked if it is malformed, and the turn that carries its result."""
    name = call.name.reveal_plaintext()
    tool = next((tool for tool in tools if tool.name == name), None)
    arguments = parse_arguments(call.arguments)
    malformed = True
    if tool is None:
        result = "Error: there is no such tool."
    elif arguments is None or call.malformed:
        result = "Error: the arguments are not a JSON object."
    elif not _fits(arguments, tool):
        result = "Error: the arguments do not fit the tool's parameters."
    else:
        result, malformed = NO_RESULT if tool.result is None else tool.result, False
    turn = Turn(role="tool", content=Wording(result), tool_call_id=call.id)
    return call.model_copy(update={"malformed": malformed}), turn


def parse_arguments(arguments: Wording) -> dict[str, Any] | None:
    """The arguments if they are a JSON object. Servers write a call that has none as no text."""
    try:
        parsed = json.loads(arguments.reveal_plaintext().strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _fits(arguments: dict[str, Any], tool: Tool) -> bool:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        validator = validator_for(tool.parameters, default=Draft202012Validator)
        # With an empty registry, a `$ref` to an address is never fetched.
        return bool(validator(tool.parameters, registry=Registry()).is_valid(arguments))
    except Exception:
        # A schema that cannot be applied is not the model's fault.
        return True
