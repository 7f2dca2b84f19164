"""A Messages response as a `Reply`. Any field may be missing or of the wrong type."""

import json
from typing import Any, Literal

from evalgap.spec.conversation import NO_TEXT, Reply, Request, ToolCall
from evalgap.spec.wording import Wording
from evalgap.systems.anthropic.request import Block, tool_use
from evalgap.systems.history import usable_id
from evalgap.systems.protocol import CallError
from evalgap.systems.thinking import split_thinking
from evalgap.systems.untrusted import Screen, as_count, as_mapping, as_text

_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn")
_THINKING = ("thinking", "redacted_thinking")
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def content_of(data: dict[str, Any], kind: str = "text") -> str:
    """The text of all blocks of one kind, each of which holds it under the kind's name."""
    return "".join(as_text(block.get(kind)) for block in _blocks(data) if block.get("type") == kind)


def read_reply(data: dict[str, Any], request: Request, screen: Screen) -> Reply:
    stop, blocks = as_text(data.get("stop_reason")), _blocks(data)
    if stop == "schema_enforcement_failed":
        raise CallError("the server discarded the reply", "passing", cure="Check extra_body.")
    if not (isinstance(data.get("content"), list) and (stop or blocks)):
        cure = "Check that base_url is the root of an Anthropic-compatible API."
        raise CallError("the reply is not a message", "passing", cure=cure)

    split = split_thinking(content_of(data))
    calls = _tool_calls(blocks, request, screen)
    thinks = any(block.get("type") in _THINKING for block in blocks)
    only_thought = bool(thinks or split.reasoning or split.unfinished) and not (
        split.answer or calls
    )
    status: Literal["ok", "truncated", "blocked"] = "ok"
    if stop == "refusal":
        # A classifier stopped the stream. A model that declines says so and ends its turn.
        status = "blocked"
    elif stop in _CUT_OFF or only_thought:
        status = "truncated"
    usage = as_mapping(data.get("usage"))
    thoughts = (content_of(data, "thinking"), split.reasoning)
    return Reply(
        status=status,
        answer=NO_TEXT if stop in ("refusal", "pause_turn") else Wording(split.answer),
        reasoning=Wording("\n\n".join(filter(None, thoughts))),
        signed_reasoning=_as_received(blocks, calls) if thinks and calls else NO_TEXT,
        tool_calls=calls,
        input_tokens=sum(as_count(usage.get(name)) for name in _INPUT) or None,
        output_tokens=as_count(usage.get("output_tokens")) or None,
        model_version=screen(data.get("model")),
    )


def _blocks(data: dict[str, Any]) -> list[Block]:
    content = data.get("content")
    return [block for block in map(as_mapping, content) if block] if type(content) is list else []


def _tool_calls(blocks: list[Block], request: Request, screen: Screen) -> tuple[ToolCall, ...]:
    taken = {call.id for turn in request.turns for call in turn.tool_calls}
    calls = []
    for block in blocks:
        if block.get("type") == "tool_use":
            call = ToolCall(
                id=usable_id(screen(block.get("id")), taken),
                name=Wording(as_text(block.get("name"))),
                arguments=Wording(json.dumps(block.get("input"))),
            )
            calls.append(call)
            taken.add(call.id)
    return tuple(calls)


def _as_received(blocks: list[Block], calls: tuple[ToolCall, ...]) -> Wording:
    """The whole turn, since thinking must go back unchanged and in its place among the calls."""
    uses = map(tool_use, calls)
    kept = []
    for block in blocks:
        if block.get("type") in _THINKING:
            kept.append(block)
        elif block.get("type") == "tool_use":
            kept.append(next(uses))
        elif block.get("type") == "text" and as_text(block.get("text")).strip():
            kept.append({"type": "text", "text": as_text(block["text"])})
    return Wording(json.dumps(kept))
