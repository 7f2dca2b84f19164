"""OpenAI's chat completions: a request as their body, and a completion as a `Reply`."""

import json
from typing import Any

from evalgap.files.json_fields import Fields, as_mapping, as_string
from evalgap.readers.openai_message import DecodedMessage, decode_message, encode_turn
from evalgap.spec.conversation import NO_TEXT, Reply, Request, ToolCall, Turn
from evalgap.spec.wording import Wording
from evalgap.systems.history import (
    fresh_id,
    sendable_call,
    tools_of_history,
    with_results_acknowledged,
    with_short_ids,
    withheld_call,
)
from evalgap.systems.protocol import CallError, Status, split_thinking
from evalgap.systems.providers.openai.dialect import Dialect
from evalgap.systems.untrusted import Screen, as_count

_CUT_OFF = ("length", "max_tokens", "model_length", "repetition")
_FILTERED = (
    *("content_filter", "content_filtered", "guardrail_intervened", "safety", "refusal"),
    *("prohibited_content", "blocklist", "spii", "recitation", "model_armor", "sensitive"),
)
_BAD_CALL = ("function_call_filter", "malformed_function_call", "unexpected_tool_call")
_ABANDONED = ("error", "abort", "insufficient_system_resource", "network_error")
_USUAL = Dialect()
_NO_REASONING = " "
"""For a recorded turn, which has none. Some of DeepSeek's models refuse an empty text."""


def request_body(request: Request, model: str, dialect: Dialect = _USUAL) -> dict[str, Any]:
    """The body in the clear.

    Args:
        request: One model turn, with a history that a strict API accepts.
        model: The model's name on the server.
        dialect: What this server is known to want.
    """
    sampling = request.sampling
    tools = request.tools or tools_of_history(request)
    body = {
        "model": model,
        "messages": messages_of(request, dialect),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        dialect.budget_field: sampling.max_tokens,
        "reasoning_effort": sampling.reasoning_effort,
        "seed": sampling.seed,
        "stop": sampling.stop,
        "response_format": request.json_schema
        and {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": request.json_schema},
        },
        "tools": [tool.declaration for tool in tools] or None,
        "tool_choice": "none" if tools and not request.tools else None,
    }
    return {name: value for name, value in body.items() if value is not None}


def messages_of(request: Request, dialect: Dialect = _USUAL) -> list[dict[str, Any]]:
    """The system prompt and the turns, in the clear."""
    turns = with_short_ids(request.turns) if dialect.short_ids else request.turns
    if dialect.acknowledged_results:
        turns = with_results_acknowledged(turns)
    messages = [_message(turn, dialect.reasoning_field) for turn in turns]
    for turn, message in zip(turns, messages, strict=True):
        if dialect.reasoning_on_every_turn and turn.role == "assistant":
            message["reasoning_content"] = turn.reasoning.reveal_plaintext() or _NO_REASONING
    if request.system_prompt:
        messages.insert(0, {"role": "system", "content": request.system_prompt.reveal_plaintext()})
    return messages


def _message(turn: Turn, reasoning_field: str | None) -> dict[str, Any]:
    if not turn.tool_calls:
        return encode_turn(turn)
    calls = tuple(sendable_call(call) for call in turn.tool_calls)
    message = encode_turn(turn.model_copy(update={"tool_calls": calls}), reasoning_field)
    message["content"] = message["content"] or None
    signed = json.loads(turn.signed_reasoning.reveal_plaintext() or "{}")
    for entry in message["tool_calls"]:
        entry |= signed.get("calls", {}).get(entry["id"], {})
    message |= signed.get("message", {})
    return message


def first_choice(data: dict[str, Any]) -> dict[str, Any]:
    choices = data.get("choices")
    return as_mapping(choices[0]) if isinstance(choices, list) and choices else {}


def _reply_message(data: dict[str, Any]) -> dict[str, Any]:
    return as_mapping(first_choice(data).get("message"))


def content_of(data: dict[str, Any]) -> str:
    return str(_reply_message(data).get("content"))


def reasoning_field(data: dict[str, Any]) -> str | None:
    """The field in which the server has set the reasoning apart, if it has."""
    return decode_message(_reply_message(data)).reasoning_field


def error_of(data: dict[str, Any]) -> object:
    """An error that came with a choice, unless that choice is a finished reply all the same."""
    choice = first_choice(data)
    message, finish = decode_message(_reply_message(data)), _finish(choice)
    has_output = message.text or message.refusal or message.calls
    finished = finish in _FILTERED or (has_output and finish not in ("", *_ABANDONED))
    return None if finished else data.get("error") or choice.get("error")


def _finish(choice: dict[str, Any]) -> str:
    """Gemini adds its own reason after a colon, and gateways keep it in a field of its own."""
    stated = as_string(choice.get("finish_reason")).split(":")
    fields = as_mapping(choice.get("provider_specific_fields")) | choice
    native = as_string(fields.get("native_finish_reason"))
    reasons = [reason.strip().lower() for reason in (*stated, native)]
    for kind in (_FILTERED, _BAD_CALL):
        for reason in reasons:
            if reason in kind:
                return reason
    return reasons[0]


def read_reply(
    data: dict[str, Any], request: Request, screen: Screen, *, starts_thinking: bool
) -> Reply:
    """The completion's first choice. Raises `CallError` where it is no outcome of the model.

    Args:
        data: The completion, in which any field may be missing or of the wrong type.
        request: What it answers.
        screen: Passes the server's strings that are safe to keep in the open.
        starts_thinking: The chat template has already opened the thinking tag.
    """
    finish, fields = _finish(first_choice(data)), _reply_message(data)
    if finish in _ABANDONED:
        raise CallError("the server gave up in mid-reply", "transient", hint="Look at its log.")
    if not isinstance(fields.get("content"), str | list | None):
        raise _malformed()
    message = decode_message(fields)
    calls = _tool_calls(message, request, screen)
    if finish in _BAD_CALL and not calls:
        calls = (withheld_call(),)
    silent = not (message.text or message.reasoning or message.refusal or calls)
    # A choice that says why it ended is the model's outcome, and is never sampled again.
    if silent and not finish:
        raise _malformed()

    opens_thinking = starts_thinking and bool(message.text) and not message.reasoning_field
    split = split_thinking(message.text, starts_thinking=opens_thinking)
    answer = message.refusal or split.answer
    input_tokens, output_tokens = _tokens(as_mapping(data.get("usage")))
    budget = request.sampling.max_tokens
    at_budget = not finish and budget is not None and output_tokens >= budget
    has_thought = bool(message.reasoning or split.reasoning or split.unfinished)
    only_thought = has_thought and not (answer or calls)
    cut_off = finish in _CUT_OFF + _BAD_CALL or (silent and finish != "stop")
    status: Status = "ok"
    if finish in _FILTERED:
        status = "blocked"
    elif cut_off or at_budget or only_thought:
        status = "truncated"
    return Reply(
        status=status,
        answer=NO_TEXT if status == "blocked" else Wording(answer),
        declined=bool(message.refusal) and status != "blocked",
        reasoning=Wording("\n\n".join(filter(None, (message.reasoning, split.reasoning)))),
        signed_reasoning=_signed(fields, message, calls) if calls else NO_TEXT,
        tool_calls=calls,
        input_tokens=input_tokens or None,
        output_tokens=output_tokens or None,
        model_version=screen(data.get("model")),
    )


def _tokens(usage: dict[str, Any]) -> tuple[int, int]:
    """Of the input and the output; 0 where unknown. Gemini counts thinking in the total alone."""
    input_tokens = as_count(usage.get("prompt_tokens"))
    beyond_input = as_count(usage.get("total_tokens")) - input_tokens if input_tokens else 0
    return input_tokens, max(as_count(usage.get("completion_tokens")), beyond_input)


def _signed(
    fields: dict[str, Any], message: DecodedMessage, calls: tuple[ToolCall, ...]
) -> Wording:
    """OpenRouter and LiteLLM sign reasoning on the message, and Gemini on each call."""
    signed: dict[str, Any] = {}
    of_message = _signatures(fields, "reasoning_details", "thinking_blocks")
    if of_message:
        signed["message"] = of_message
    for call, received in zip(calls, message.calls, strict=False):
        of_call = _signatures(received.entry, "extra_content")
        if of_call:
            signed.setdefault("calls", {})[call.id] = of_call
    return Wording(json.dumps(signed)) if signed else NO_TEXT


def _signatures(fields: Fields, *names: str) -> dict[str, Any]:
    """These fields where they are set, and Gemini's signatures where LiteLLM has put them."""
    signatures = {name: fields[name] for name in names if fields.get(name)}
    moved = as_mapping(fields.get("provider_specific_fields"))
    gemini = {name: value for name, value in moved.items() if name.startswith("thought_signature")}
    return signatures | ({"provider_specific_fields": gemini} if gemini else {})


def _malformed() -> CallError:
    return CallError(
        "the reply is not a chat completion",
        "transient",
        hint="Check that base_url is the root of an OpenAI-compatible API; most end in /v1.",
    )


def _tool_calls(message: DecodedMessage, request: Request, screen: Screen) -> tuple[ToolCall, ...]:
    """Each with an id of its own, which quotes nothing."""
    taken = [call.id for turn in request.turns for call in turn.tool_calls]
    calls = []
    for call in message.calls:
        call_id = screen(call.id)
        if not call_id or call_id in taken:
            call_id = fresh_id(taken)
        taken.append(call_id)
        name, arguments = Wording(call.name), Wording(call.arguments)
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments))
    return tuple(calls)
