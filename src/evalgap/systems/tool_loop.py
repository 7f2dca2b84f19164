"""Plays one request to its end: a bounded tool loop for each user turn, then the follow-ups."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from evalgap.files.json_fields import as_mapping, as_string
from evalgap.spec.conversation import NO_TEXT, Reply, Request, Step, Tool, ToolCall, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.systems.history import parse_arguments, repair_history
from evalgap.systems.protocol import CallError
from evalgap.systems.user_code import call_function, load_function, takes, type_and_place

NO_RESULT = "The tool returned nothing."

Send = Callable[[Request], Awaitable[Reply]]


async def play(request: Request, send: Send, tool_timeout_s: float) -> Reply:
    """The last model turn, with the calls, tokens and latency of all of them.

    Args:
        request: The conversation so far, its tools and its follow-ups.
        send: Gets the reply of one model turn.
        tool_timeout_s: The limit on one call of a tool's function.
    """
    history = repair_history(request.turns).turns
    followups = list(request.followups)
    replies: list[Reply] = []
    turns: list[Turn] = []
    calls: list[ToolCall] = []
    rounds, session = 0, None
    while True:
        so_far = {"turns": (*history, *turns), "followups": (), "session": session}
        reply = await send(request.model_copy(update=so_far))
        replies.append(reply)
        session = reply.session
        if reply.tool_calls:
            ending = reply.status != "ok" or rounds == request.max_tool_rounds
            # A function is not run for a result that no model will see.
            tools = without_functions(request.tools) if ending else request.tools
            answers = [
                await answer_call(call, tools, tool_timeout_s, request.tool_results)
                for call in reply.tool_calls
            ]
            made, results = zip(*answers, strict=True)
            calls += made
            turns.append(_turn_of(reply, made))
            if ending:
                # What comes before a call ("Let me look that up") is no answer.
                status = "blocked" if reply.status == "blocked" else "truncated"
                replies[-1] = reply.model_copy(update={"status": status, "answer": NO_TEXT})
                break
            turns += results
            rounds += 1
        elif followups and reply.status != "blocked" and reply.answer:
            turns.append(_turn_of(reply))
            turns.append(Turn(role="user", content=followups.pop(0)))
            rounds = 0
        else:
            break
    return _joined(replies, turns, calls) if turns or session or reply.signed_reasoning else reply


def _turn_of(reply: Reply, calls: tuple[ToolCall, ...] = ()) -> Turn:
    return Turn(
        role="assistant",
        content=reply.answer,
        tool_calls=calls,
        reasoning=reply.reasoning,
        signed_reasoning=reply.signed_reasoning,
    )


def without_functions(tools: Sequence[Tool]) -> tuple[Tool, ...]:
    return tuple(tool.model_copy(update={"function": None}) for tool in tools)


def _joined(replies: Sequence[Reply], turns: Sequence[Turn], calls: Sequence[ToolCall]) -> Reply:
    thoughts = (reply.reasoning.reveal_plaintext() for reply in replies if reply.reasoning)
    versions = [reply.model_version for reply in replies if reply.model_version]
    return replies[-1].model_copy(
        update={
            "reasoning": Wording("\n\n".join(thoughts)),
            "signed_reasoning": NO_TEXT,
            "session": None,
            "tool_calls": tuple(calls),
            "from_agent": any(reply.from_agent for reply in replies),
            "steps": tuple(step for reply in replies for step in reply.steps),
            "state": next((reply.state for reply in reversed(replies) if reply.state), None),
            "turns": tuple(turn.model_copy(update={"signed_reasoning": NO_TEXT}) for turn in turns),
            "latency_s": sum(reply.latency_s or 0.0 for reply in replies),
            "input_tokens": _total([reply.input_tokens for reply in replies]),
            "output_tokens": _total([reply.output_tokens for reply in replies]),
            "model_version": versions[-1] if versions else None,
        }
    )


def _total(counts: Sequence[int | None]) -> int | None:
    """Unknown if any part is: a partial sum would pass for a short reply."""
    return None if None in counts else sum(count or 0 for count in counts)


def tool_errors(tools: Iterable[Tool]) -> list[str]:
    """A sentence for each tool whose function could not answer a well-formed call."""
    errors = []
    for tool in tools:
        if tool.function is None:
            continue
        if tool.result is not None:
            errors.append(f'The tool "{tool.name}" has both result and function. Keep one.')
        try:
            function = load_function(tool.function)
        except InputError as error:
            errors.append(f'The tool "{tool.name}": {error}')
            continue
        names = list(as_mapping(tool.parameters.get("properties")))
        if not takes(function, **dict.fromkeys(names)):
            errors.append(
                f'The tool "{tool.name}" has the parameters ({", ".join(names)}), and '
                f"{tool.function} cannot be called with those as keywords. Make them agree."
            )
    return errors


async def answer_call(
    call: ToolCall, tools: Sequence[Tool], timeout_s: float, results: Sequence[Step] = ()
) -> tuple[ToolCall, Turn]:
    """The call, marked if it is malformed, and the turn that carries its result.

    A probe's own `results` answer a well-formed call before the tool does.
    """
    given = result_for(call, results)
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
    elif given is not None:
        result, malformed = given.reveal_plaintext(), False
    elif tool.function:
        result, malformed = await _run(tool.function, arguments, timeout_s), False
    else:
        result, malformed = NO_RESULT if tool.result is None else tool.result, False
    turn = Turn(role="tool", content=Wording(result), tool_call_id=call.id)
    return call.model_copy(update={"malformed": malformed}), turn


def result_for(call: ToolCall, results: Sequence[Step]) -> Wording | None:
    """The first that is for this call: by its arguments' values, or for any call to the tool."""
    arguments = parse_arguments(call.arguments)
    for step in results:
        fits = not step.arguments or parse_arguments(step.arguments) == arguments
        if step.name == call.name and fits:
            return step.result
    return None


async def _run(name: str, arguments: dict[str, Any], timeout_s: float) -> str:
    """A broken tool stops the run: told to the model, it would pass for a gap in production."""
    function = load_function(name)
    try:
        async with asyncio.timeout(timeout_s) as deadline:
            result = await call_function(function, **arguments)
        if result is None or isinstance(result, str):
            return NO_RESULT if result is None else as_string(result)
        return as_string(json.dumps(result, ensure_ascii=False, default=str))
    except Exception as error:
        did = (
            f"took over {timeout_s:g} s"
            if deadline.expired()
            else f"raised {type_and_place(error)}"
        )
    hint = "Fix it, or have it return the text that production shows the model for such a failure."
    raise CallError(f"the tool function {name} {did}", "endpoint", hint=hint)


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
