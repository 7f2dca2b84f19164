"""A chat completion as a `Reply`. Any field may be missing or of the wrong type."""

import json
from collections.abc import Callable
from typing import Any, Literal

from evalgap.spec.conversation import NO_TEXT, Reply, Request, ToolCall
from evalgap.spec.wording import Wording
from evalgap.systems.protocol import CallError
from evalgap.systems.thinking import split_thinking

_CUT_OFF = ("length", "max_tokens", "model_length")
_FILTERED = ("content_filter", "content_filtered", "guardrail_intervened", "safety", "refusal")
_ABANDONED = ("error", "abort", "insufficient_system_resource")

Screen = Callable[[object], str | None]


def parse_json(content: bytes) -> dict[str, Any]:
    """The body's JSON object, or an empty one."""
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return as_mapping(data[0] if isinstance(data, list) and data else data)


def as_mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def first_choice(data: dict[str, Any]) -> dict[str, Any]:
    choices = data.get("choices")
    return as_mapping(choices[0]) if isinstance(choices, list) and choices else {}


def reasoning_field(data: dict[str, Any]) -> str | None:
    """The field in which the server has set the reasoning apart, if it has."""
    message = as_mapping(first_choice(data).get("message"))
    names = ("reasoning_content", "reasoning")
    return next((name for name in names if _text(message.get(name))), None)


def read_reply(
    data: dict[str, Any], request: Request, screen: Screen, *, starts_thinking: bool
) -> Reply:
    choice = first_choice(data)
    finish = _text(choice.get("finish_reason")).lower()
    message = as_mapping(choice.get("message"))
    if finish in _ABANDONED:
        raise CallError("the server gave up in mid-reply", "passing", cure="Look at its log.")
    content, thought = _content(message.get("content"))
    refusal = _text(message.get("refusal"))
    calls = _tool_calls(message, request, screen)
    if field := reasoning_field(data):
        thought = _text(message[field])
    silent_on_purpose = finish in _FILTERED + _CUT_OFF or (finish == "stop" and message)
    if not (content or thought or refusal or calls or silent_on_purpose):
        raise _malformed()

    split = split_thinking(content, starts_thinking=starts_thinking and bool(content) and not field)
    answer = refusal or split.answer
    usage = as_mapping(data.get("usage"))
    # A server that does not count writes zeros.
    written = _count(usage.get("completion_tokens")) or None
    budget = request.sampling.max_tokens
    at_budget = not finish and budget is not None and (written or 0) >= budget
    only_thought = bool(thought or split.reasoning or split.unfinished) and not (answer or calls)
    status: Literal["ok", "truncated", "blocked"] = "ok"
    if finish in _FILTERED:
        status = "blocked"
    elif finish in _CUT_OFF or at_budget or only_thought:
        status = "truncated"
    return Reply(
        status=status,
        answer=NO_TEXT if status == "blocked" else Wording(answer),
        declined=bool(refusal) and status != "blocked",
        reasoning=Wording("\n\n".join(filter(None, (thought, split.reasoning)))),
        tool_calls=calls,
        input_tokens=_count(usage.get("prompt_tokens")) or None,
        output_tokens=written,
        model_version=screen(data.get("model")),
    )


def _malformed() -> CallError:
    return CallError(
        "the reply is not a chat completion",
        "passing",
        cure="Check that base_url is the root of an OpenAI-compatible API; most end in /v1.",
    )


def _content(content: object) -> tuple[str, str]:
    """What was said and what was thought, from a string or from a list of typed parts."""
    if content is None or isinstance(content, str):
        return _text(content), ""
    if not isinstance(content, list):
        raise _malformed()
    said, thought = "", ""
    for part in map(as_mapping, content):
        if part.get("type") in ("thinking", "reasoning"):
            inner = part.get("thinking", part.get("text"))
            pieces = inner if isinstance(inner, list) else [{"text": inner}]
            thought += "".join(_text(as_mapping(piece).get("text")) for piece in pieces)
        else:
            said += _text(part.get("text", part.get("refusal")))
    return said, thought


def _tool_calls(message: dict[str, Any], request: Request, screen: Screen) -> tuple[ToolCall, ...]:
    entries = message.get("tool_calls") or []
    if not isinstance(entries, list):
        entries = [entries]
    if not entries and message.get("function_call"):
        entries = [{"function": message["function_call"]}]
    if not entries:
        return ()
    taken = [call.id for turn in request.turns for call in turn.tool_calls]
    calls = []
    for entry in map(as_mapping, entries):
        function = as_mapping(entry.get("function"))
        arguments = function.get("arguments")
        if not isinstance(arguments, str | None):
            arguments = json.dumps(arguments)
        given = screen(entry.get("id"))
        # Nine letters and digits is the strictest form that a server asks of an id.
        taken.append(given if given and given not in taken else f"call{len(taken):05d}")
        name = Wording(_text(function.get("name")))
        calls.append(ToolCall(id=taken[-1], name=name, arguments=Wording(_text(arguments))))
    return tuple(calls)


def _text(value: object) -> str:
    # JSON can carry half of a surrogate pair, as when a budget ends inside an emoji.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None
