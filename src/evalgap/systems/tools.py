"""Answers a model's tool calls. A malformed call is marked and told why; none is dropped."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from evalgap.spec.conversation import Tool, ToolCall, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.systems.functions import call_function, load_function, takes, type_and_place
from evalgap.systems.protocol import CallError
from evalgap.systems.untrusted import as_mapping, as_text

NO_RESULT = "The tool returned nothing."


def tool_faults(tools: Iterable[Tool]) -> list[str]:
    """A sentence for each tool whose function could not answer a well-formed call."""
    faults = []
    for tool in tools:
        if tool.function is None:
            continue
        if tool.result is not None:
            faults.append(f'The tool "{tool.name}" has both result and function. Keep one.')
        try:
            function = load_function(tool.function)
        except InputError as error:
            faults.append(f'The tool "{tool.name}": {error}')
            continue
        names = list(as_mapping(tool.parameters.get("properties")))
        if not takes(function, **dict.fromkeys(names)):
            faults.append(
                f'The tool "{tool.name}" has the parameters ({", ".join(names)}), and '
                f"{tool.function} cannot be called with those as keywords. Make them agree."
            )
    return faults


async def answer_call(
    call: ToolCall, tools: Sequence[Tool], timeout_s: float
) -> tuple[ToolCall, Turn]:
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
    elif tool.function:
        result, malformed = await _run(tool.function, arguments, timeout_s), False
    else:
        result, malformed = NO_RESULT if tool.result is None else tool.result, False
    turn = Turn(role="tool", content=Wording(result), tool_call_id=call.id)
    return call.model_copy(update={"malformed": malformed}), turn


def parse_arguments(arguments: Wording) -> dict[str, Any] | None:
    """The arguments if they are a JSON object. Servers write a call that has none as no text."""
    try:
        parsed = json.loads(arguments.reveal_plaintext().strip() or "{}", parse_constant=_not_json)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _not_json(constant: str) -> NoReturn:
    raise ValueError


async def _run(name: str, arguments: dict[str, Any], timeout_s: float) -> str:
    """A broken tool stops the run: told to the model, it would pass for a gap in production."""
    function = load_function(name)
    try:
        async with asyncio.timeout(timeout_s) as deadline:
            result = await call_function(function, **arguments)
        if result is None or isinstance(result, str):
            return NO_RESULT if result is None else as_text(result)
        return as_text(json.dumps(result, ensure_ascii=False, default=str))
    except Exception as error:
        did = (
            f"took over {timeout_s:g} s"
            if deadline.expired()
            else f"raised {type_and_place(error)}"
        )
    cure = "Fix it, or have it return the text that production shows the model for such a failure."
    raise CallError(f"the tool function {name} {did}", "endpoint", cure=cure)


def _fits(arguments: dict[str, Any], tool: Tool) -> bool:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    if tool.function:
        # A model may set only what it was offered, not the function's other parameters.
        offered = as_mapping(tool.parameters.get("properties"))
        if arguments.keys() - offered or not takes(load_function(tool.function), **arguments):
            return False
    try:
        validator = validator_for(tool.parameters, default=Draft202012Validator)
        # With an empty registry, a `$ref` to an address is never fetched.
        return bool(validator(tool.parameters, registry=Registry()).is_valid(arguments))
    except Exception:
        # A schema that cannot be applied is not the model's fault.
        return True
