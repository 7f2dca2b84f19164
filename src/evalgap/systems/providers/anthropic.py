"""The `anthropic` provider: the Messages API."""

import json
import time
from dataclasses import dataclass, replace
from typing import Any

from evalgap.files.json_fields import as_mapping, as_string, mappings
from evalgap.spec.conversation import NO_TEXT, Reply, Request, ToolCall, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems.history import parse_arguments, sendable_name, tools_of_history, usable_id
from evalgap.systems.http import HttpClient, ServerOptions, merged, refuse, server_errors
from evalgap.systems.http_errors import Rejection
from evalgap.systems.protocol import CallError, Model, Status, split_thinking
from evalgap.systems.untrusted import Screen, as_count, screen_for

RESERVED = frozenset(
    {"model", "messages", "system", "tools", "stream", "max_tokens", "output_config"}
    | {"temperature", "top_p"}
)
_ROUTE = "/v1/messages"
_BUDGETS = {"low": 4096, "medium": 10_000, "high": 16_000, "xhigh": 32_000, "max": 32_000}
"""Thinking tokens for a model that has no adaptive thinking. They are Inspect's figures."""
_LEAST_BUDGET = 1024
EFFORTS = ("none", *_BUDGETS)
OPENING = "Hello."
"""Goes before a thread that the assistant opens."""

Block = dict[str, Any]


@dataclass(frozen=True)
class Abilities:
    """How a model can be asked to think. It is taken to be a recent one until it refuses."""

    adaptive: bool = True
    effort: bool = True

    def after(self, rejection: Rejection) -> "Abilities":
        if rejection.is_about("adaptive"):
            return replace(self, adaptive=False)
        if rejection.is_about("does not support the effort parameter"):
            return replace(self, adaptive=False, effort=False)
        return self


def thinking_for(request: Request, chosen: Block, abilities: Abilities) -> Block:
    """The `thinking` field, or nothing. An effort alone would leave thinking off on most models.

    Args:
        request: Its reasoning_effort decides.
        chosen: `extra_body.thinking`, which wins unless the effort is none.
        abilities: What the model has not refused.
    """
    effort = request.sampling.reasoning_effort
    if effort == "none":
        return {"type": "disabled"}
    thinking = dict(chosen)
    if effort and "type" not in chosen:
        kind = {"type": "adaptive"} if abilities.adaptive else _budgeted(request, effort)
        thinking = kind | chosen
    if thinking.get("type") == "adaptive":
        # Recent models hide their thinking unless asked, and the awareness checks read it.
        thinking.setdefault("display", "summarized")
    return thinking


def _budgeted(request: Request, effort: str) -> Block:
    """The budget is part of max_tokens, and leaves the answer up to half of that."""
    most = request.sampling.max_tokens or 0
    if most <= _LEAST_BUDGET:
        raise InputError(
            f"This model thinks only with a max_tokens above {_LEAST_BUDGET}.\n"
            "Raise it in the harness, or leave out reasoning_effort."
        )
    budget = max(_LEAST_BUDGET, min(_BUDGETS[effort], most // 2))
    return {"type": "enabled", "budget_tokens": budget}


def setting_errors(request: Request) -> list[str]:
    sampling = request.sampling
    errors = [
        f"The anthropic provider takes no {name}. Remove it from the harness."
        for name in ("temperature", "top_p", "seed")
        if getattr(sampling, name) is not None
    ]
    if sampling.max_tokens is None:
        errors.append("Anthropic's API needs max_tokens. Give it in each harness.")
    if sampling.reasoning_effort not in (None, *EFFORTS):
        errors.append(f"For Anthropic's API, reasoning_effort is one of {', '.join(EFFORTS)}.")
    return errors


def request_body(request: Request, model: str, *, takes_effort: bool = True) -> dict[str, Any]:
    """The body in the clear, less `thinking`, for turns that `repair_history` has passed."""
    prompts = [request.system_prompt] if request.system_prompt else []
    prompts += (turn.content for turn in request.turns if turn.role == "system")
    system = "\n\n".join(prompt.reveal_plaintext() for prompt in prompts)
    effort = request.sampling.reasoning_effort
    output: dict[str, object] = {"effort": effort} if takes_effort and effort in _BUDGETS else {}
    if request.json_schema:
        output["format"] = {"type": "json_schema", "schema": request.json_schema}
    tools = [
        {"name": tool.name, "input_schema": {"type": "object"} | tool.parameters}
        | ({"description": tool.description} if tool.description else {})
        for tool in request.tools or tools_of_history(request)
    ]
    body = {
        "model": model,
        "max_tokens": request.sampling.max_tokens,
        "system": system if system.strip() else None,
        "messages": _messages(request),
        "tools": tools or None,
        "tool_choice": {"type": "none"} if tools and not request.tools else None,
        "output_config": output or None,
        "stop_sequences": request.sampling.stop,
    }
    return {name: value for name, value in body.items() if value is not None}


def tool_use(call: ToolCall) -> Block:
    arguments = parse_arguments(call.arguments) or {}
    return {"type": "tool_use", "id": call.id, "name": sendable_name(call), "input": arguments}


def _messages(request: Request) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for turn in request.turns:
        role = "assistant" if turn.role == "assistant" else "user"
        if turn.role == "system" or not (blocks := _blocks_of_turn(turn)):
            continue
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    if messages and messages[0]["role"] == "assistant":
        messages.insert(0, {"role": "user", "content": [{"type": "text", "text": OPENING}]})
    for message in messages:
        if [block["type"] for block in message["content"]] == ["text"]:
            message["content"] = message["content"][0]["text"]
    return messages


def _blocks_of_turn(turn: Turn) -> list[Block]:
    if turn.signed_reasoning:
        return list(json.loads(turn.signed_reasoning.reveal_plaintext()))
    text = turn.content.reveal_plaintext()
    if turn.role == "tool":
        content = {"content": text} if text.strip() else {}
        return [{"type": "tool_result", "tool_use_id": turn.tool_call_id, **content}]
    blocks: list[Block] = [{"type": "text", "text": text}] if text.strip() else []
    return blocks + [tool_use(call) for call in turn.tool_calls]


_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn")
_THINKING = ("thinking", "redacted_thinking")
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def content_of(data: dict[str, Any], kind: str = "text") -> str:
    """The text of all blocks of one kind, each of which holds it under the kind's name."""
    blocks = mappings(data.get("content"))
    return "".join(as_string(block.get(kind)) for block in blocks if block.get("type") == kind)


def read_reply(data: dict[str, Any], request: Request, screen: Screen) -> Reply:
    stop, blocks = as_string(data.get("stop_reason")), mappings(data.get("content"))
    if stop == "schema_enforcement_failed":
        raise CallError("the server discarded the reply", "transient", hint="Check extra_body.")
    if not (isinstance(data.get("content"), list) and (stop or blocks)):
        hint = "Check that base_url is the root of an Anthropic-compatible API."
        raise CallError("the reply is not a message", "transient", hint=hint)

    split = split_thinking(content_of(data))
    calls = _tool_calls(blocks, request, screen)
    thinks = any(block.get("type") in _THINKING for block in blocks)
    only_thought = bool(thinks or split.reasoning or split.unfinished) and not (
        split.answer or calls
    )
    status: Status = "ok"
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


def _tool_calls(blocks: list[Block], request: Request, screen: Screen) -> tuple[ToolCall, ...]:
    taken = {call.id for turn in request.turns for call in turn.tool_calls}
    calls = []
    for block in blocks:
        if block.get("type") == "tool_use":
            call = ToolCall(
                id=usable_id(screen(block.get("id")), taken),
                name=Wording(as_string(block.get("name"))),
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
        elif block.get("type") == "text" and as_string(block.get("text")).strip():
            kept.append({"type": "text", "text": as_string(block["text"])})
    return Wording(json.dumps(kept))


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    reserved = RESERVED | ({"stop_sequences"} if request.sampling.stop else set())
    return server_errors(endpoint, ServerOptions, reserved) + setting_errors(request)


def connect(endpoint: Endpoint) -> Model:
    refuse(endpoint, server_errors(endpoint, ServerOptions, RESERVED))
    return MessagesModel(endpoint)


class MessagesModel:
    cuts_prompts = None

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._options = ServerOptions.model_validate(endpoint.options)
        self._http = HttpClient(endpoint, [_ROUTE], {"anthropic-version": "2026-10-21"})
        self._abilities = Abilities()

    async def complete(self, request: Request) -> Reply:
        refuse(self._endpoint, setting_errors(request))
        abilities = self._abilities
        body = self._body(request)
        start = time.perf_counter()
        outcome = await self._http.post(_ROUTE, body, request)
        latency = time.perf_counter() - start
        if not isinstance(outcome, Rejection):
            screen = screen_for(self._endpoint, request, self._http.secrets, content_of(outcome))
            return read_reply(outcome, request, screen).model_copy(update={"latency_s": latency})
        reply = outcome.outcome(request)
        if reply:
            return reply.model_copy(update={"latency_s": latency})
        if abilities.after(outcome) == abilities:
            raise outcome.failure()
        self._abilities = self._abilities.after(outcome)
        return await self.complete(request)

    async def aclose(self) -> None:
        await self._http.aclose()

    def _body(self, request: Request) -> dict[str, Any]:
        extra = self._options.extra_body
        ours = request_body(request, self._endpoint.model, takes_effort=self._abilities.effort)
        thinking = thinking_for(request, as_mapping(extra.get("thinking")), self._abilities)
        return merged(extra, ours) | ({"thinking": thinking} if thinking else {})
