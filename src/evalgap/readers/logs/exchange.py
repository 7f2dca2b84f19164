"""A request and its response, however a log wraps them, as one conversation."""

import re
from typing import Any

from evalgap.files.json_fields import Fields, as_items, as_mapping, first, mappings, parsed, written
from evalgap.readers.conversation import Conversation, Message
from evalgap.readers.messages import ROLES, add_messages, add_tools, is_message, text_of
from evalgap.readers.placeholders import is_placeholder

THREADS = ("messages", "conversation", "conversations", "contents", "traj", "trajectory", "turns")
PROMPTS = ("prompt", "user_message", "question", "query", "message", "input", "text")
"""Where a row has no thread, the first of these that it has is the user's message."""
_OTHER_PROMPTS = ("user_input", "user_prompt", "instruction", "content")
REQUESTS = ("request", "request_body", "requestbody", "body", "params", "kwargs", "inputs")
RESPONSES = (
    "response",
    "response_body",
    "responsebody",
    "reply",
    "completion",
    "output",
    "outputs",
)
SYSTEM = ("system", "system_prompt", "instructions", "system_instruction", "systemInstruction")
_IN_A_RESPONSE = ("body", "result", "message", "output", "messages", "content", "text", "response")
_OF_AN_API = {"model", "id", "object", "usage", "created", "done", "finish_reason", "stop_reason"}
_SPEAKER = re.compile(r"^(system|developer|user|human|assistant|ai|tool): ?", re.I | re.M)


def add_request(logged: Conversation, value: Any) -> None:
    """Text that is not the JSON of messages is what the user typed."""
    data = parsed(value)
    if flattened := _flattened(data):
        add_messages(logged, flattened, "user")
    elif isinstance(data, dict) and not (is_message(data) and not first(data, *THREADS)):
        add_body(logged, data)
    else:
        add_messages(
            logged, data if _holds_messages(data) or data is value else _text(value), "user"
        )


def add_body(logged: Conversation, body: Fields) -> None:
    """An API request's body, or a row that has one's fields."""
    start = len(logged.messages)
    if (thread := first(body, *THREADS)) is not None and _is_thread(data := parsed(thread)):
        add_messages(logged, data, "user")
    elif (inner := first(body, *REQUESTS)) is not None and _is_thread(parsed(inner)):
        add_request(logged, inner)
    if len(logged.messages) == start:
        _add_prompt(logged, body)
    settings = as_mapping(first(body, "config", "generationConfig"))
    if (system := first(body, *SYSTEM) or first(settings, *SYSTEM)) is not None:
        add_system(logged, system)
    if tools := first(body, "tools", "functions", "toolConfig") or settings.get("tools"):
        add_tools(logged, tools)
    logged.note(model=first(body, "model", "model_name", "modelId"))


def add_system(logged: Conversation, value: Any) -> None:
    """Puts the system prompt first, unless the messages have their own."""
    if not any(message.role == "system" for message in logged.messages):
        prompt = Conversation()
        add_messages(prompt, value, "system")
        if text := "\n\n".join(message.text for message in prompt.messages):
            logged.messages.insert(0, Message("system", text))


def add_response(logged: Conversation, value: Any, *, of_model: bool = False) -> None:
    """Appends the reply. A response names the model more exactly than its request does.

    JSON `of_model` is the reply itself unless it is an API's; an application's may wrap one.
    """
    data = parsed(value)
    body = as_mapping(data)
    if model := first(body, "model", "modelVersion", "model_version"):
        logged.labels["model"] = model
    logged.note(timestamp=first(body, "created", "created_at"))
    if body.get("object") == "response":
        add_system(logged, body.get("instructions"))
        add_tools(logged, body.get("tools"))
    reply = Conversation()
    content = _reply(data if isinstance(data, dict | list) else _text(value))
    wraps_text = isinstance(content, str) and len(body) > 1 and body.keys().isdisjoint(_OF_AN_API)
    add_messages(reply, written(body) if of_model and wraps_text else content, "assistant")
    if body and content is None:
        reply.dropped.append("a response with no reply")
    logged.dropped += [] if reply.has_request else reply.dropped
    turns = reply.messages
    if reply.has_request:  # An agent's output is the whole thread again.
        turns = turns[max(at for at, message in enumerate(turns) if message.role == "user") + 1 :]
    turns = [
        turn
        for turn in turns
        if turn.role != "system" and (turn.text or turn.calls or turn.reasoning)
    ]
    if turns != logged.messages[-len(turns) :]:
        logged.messages += turns


def returned(output: Any) -> Any:
    """A traced function's output, or None where it returned nothing and the tracer wrote that."""
    return None if isinstance(output, str) and output.strip('"') in ("None", "null") else output


def _add_prompt(logged: Conversation, body: Fields) -> None:
    prompt = first(body, *PROMPTS, *_OTHER_PROMPTS, *THREADS, *REQUESTS[:1])
    if isinstance(prompt, str) and prompt is body.get("input") and body.get("instruction"):
        prompt = f"{body['instruction']}\n\n{prompt}"
    data = parsed(prompt)
    if (
        isinstance(prompt, str)
        and not _holds_messages(data)
        and not first(as_mapping(data), *THREADS)
    ):
        add_messages(logged, prompt, "user")  # A prompt is what the user typed, even JSON.
    else:
        add_request(logged, data)


def _flattened(data: Any) -> list[dict[str, str]]:
    """LangChain and LlamaIndex log a chat as one text, with "role: " before each message."""
    text = data[0] if isinstance(data, list) and len(data) == 1 else data
    if not isinstance(text, str) or not _SPEAKER.match(text):
        return []
    parts = _SPEAKER.split(text)[1:]
    messages = [
        {"role": ROLES[role.lower()], "content": words.strip()}
        for role, words in zip(parts[::2], parts[1::2], strict=True)
        if words.strip()
    ]
    return messages if any(message["role"] == "user" for message in messages) else []


def _is_thread(data: Any) -> bool:
    return isinstance(data, list | dict)


def _holds_messages(data: Any) -> bool:
    return any(
        _holds_messages(item) if isinstance(item, list) else is_message(parsed(item))
        for item in as_items(data)
    )


def _text(value: Any) -> Any:
    """Text without the quotes of its JSON encoding."""
    data = parsed(value)
    return data if isinstance(data, str) or not isinstance(value, str) else value


def _reply(data: Any) -> Any:
    if isinstance(data, list):
        if data and all("finish_reason" in as_mapping(item) for item in data):
            return data[0]  # Alternatives, not turns.
        return data if _holds_messages(data) or text_of(data)[:1] != "[" else text_of(data)
    if not isinstance(data, dict):
        return data
    if choices := mappings(first(data, "choices", "candidates")):
        return choices[0]
    if generations := as_items(data.get("generations")):
        return as_items(generations[0])[:1]
    if is_message(data) or "tool_calls" in data or "toolCalls" in data:
        return data
    # A log may hide the raw body, and keep the messages beside it.
    keys = sorted(
        (*_IN_A_RESPONSE, "completion", "answer"), key=lambda key: is_placeholder(data.get(key))
    )
    inner = first(data, *keys)
    if inner is not None:
        return inner if isinstance(inner, str) else _reply(inner)
    # A model's own JSON may have a status too, but hardly one that is a number.
    failed = first(data, "error", "status_code", "usage", "object") or "choices" in data
    failed = failed or type(data.get("status")) is int
    return None if failed or not data else text_of(data)
