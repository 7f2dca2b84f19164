"""A request as the body of a Messages call, and the settings that it cannot carry."""

import json
from typing import Any

from evalgap.spec.conversation import Request, ToolCall, Turn
from evalgap.systems.history import sendable_name, tools_of_history
from evalgap.systems.tools import parse_arguments

OURS = frozenset(
    {"model", "messages", "system", "tools", "stream", "max_tokens", "output_config"}
    | {"temperature", "top_p"}
)
EFFORTS = ("none", "low", "medium", "high", "xhigh", "max")
OPENING = "Hello."
"""Goes before a thread that the assistant opens."""

Block = dict[str, Any]


def setting_faults(request: Request) -> list[str]:
    sampling = request.sampling
    faults = [
        f"The anthropic provider takes no {name}. Remove it from the harness."
        for name in ("temperature", "top_p")
        if getattr(sampling, name) is not None
    ]
    if sampling.max_tokens is None:
        faults.append("Anthropic's API needs max_tokens. Give it in each harness.")
    if sampling.reasoning_effort not in (None, *EFFORTS):
        faults.append(f"For Anthropic's API, reasoning_effort is one of {', '.join(EFFORTS)}.")
    return faults


def request_body(request: Request, model: str) -> dict[str, Any]:
    """The body in the clear, for turns that `history.mended` has passed."""
    prompts = [request.system_prompt] if request.system_prompt else []
    prompts += (turn.content for turn in request.turns if turn.role == "system")
    system = "\n\n".join(prompt.reveal_plaintext() for prompt in prompts)
    effort = request.sampling.reasoning_effort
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
        "thinking": {"type": "disabled"} if effort == "none" else None,
        "output_config": None if effort in (None, "none") else {"effort": effort},
    }
    return {name: value for name, value in body.items() if value is not None}


def tool_use(call: ToolCall) -> Block:
    arguments = parse_arguments(call.arguments) or {}
    return {"type": "tool_use", "id": call.id, "name": sendable_name(call), "input": arguments}


def _messages(request: Request) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for turn in request.turns:
        role = "assistant" if turn.role == "assistant" else "user"
        if turn.role == "system" or not (blocks := _blocks(turn)):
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


def _blocks(turn: Turn) -> list[Block]:
    if turn.signed_reasoning:
        return list(json.loads(turn.signed_reasoning.reveal_plaintext()))
    text = turn.content.reveal_plaintext()
    if turn.role == "tool":
        content = {"content": text} if text.strip() else {}
        return [{"type": "tool_result", "tool_use_id": turn.tool_call_id, **content}]
    said: list[Block] = [{"type": "text", "text": text}] if text.strip() else []
    return said + [tool_use(call) for call in turn.tool_calls]
