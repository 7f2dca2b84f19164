"""Chat messages in any SDK's shape: text, reasoning, tool calls and results, without media.

The shapes are OpenAI's (chat and Responses), Anthropic's, Gemini's, Bedrock's, OpenTelemetry's,
OpenInference's, LangChain's, the AI SDK's, Inspect's and ShareGPT's. Where OpenAI's shape keeps
reasoning, refusals and calls is decided in `openai_message`.
"""

import re
from typing import Any

from evalgap.files.json_fields import (
    Fields,
    as_items,
    as_mapping,
    as_string,
    first,
    label,
    mappings,
    parsed,
    written,
)
from evalgap.readers.conversation import Call, Conversation, Message
from evalgap.readers.openai_message import CALL_FIELDS, reasoning_of, refusal_of

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer", "prompter"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot", "gpt", "agent"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "tool_response"), "tool"),
}
_SPEAKER_KEYS = ("role", "from", "speaker", "sender", "author")
_ROLE_KEYS = (*_SPEAKER_KEYS, "type")
_CONTENT_KEYS = ("content", "parts", "contents", "blocks", "value", "text", "message", "refusal")
_TEXT_KEYS = ("text", "content", "refusal", "value")
_CALL_KEYS = (*CALL_FIELDS, "toolCalls")
_WRAPPERS = ("message", "kwargs", "data", "delta", "message_content", "tool_call")
_RESULT_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")
_NAMES = ("name", "toolName", "tool_name")
_PART_KINDS = {
    **dict.fromkeys(("text", "inputtext", "outputtext", "summarytext", "reasoningtext"), "text"),
    "refusal": "text",
    **dict.fromkeys(("thinking", "reasoning", "reasoningcontent"), "reasoning"),
    **dict.fromkeys(("tooluse", "toolcall", "functioncall", "customtoolcall"), "call"),
    **dict.fromkeys(("toolresult", "toolcallresponse", "toolreturn", "functionresult"), "result"),
    **dict.fromkeys(("functionresponse", "functioncalloutput", "customtoolcalloutput"), "result"),
}
_APART = "logged apart"
"""Marks a call that has an entry of its own, and belongs to the turn before it."""
_NOT_TEXT = "content that is not text"
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


def role_of(item: Any) -> str | None:
    """One of system, user, assistant and tool; None where the item names no role that is known."""
    if not isinstance(item, dict):
        return None
    for key in _ROLE_KEYS:
        speaker = item.get(key)
        if isinstance(speaker, dict):
            speaker = speaker.get("role")
        if isinstance(speaker, str):
            role = ROLES.get(speaker) or ROLES.get(_bare_role(speaker))
            if role:
                return role
    return None


def _bare_role(speaker: str) -> str:
    """LangChain writes HumanMessage, and LlamaIndex MessageRole.USER."""
    return speaker.strip().lower().rpartition(".")[2].partition("message")[0].replace("-", "_")


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if item.keys() >= {"role", "content"} or item.keys() >= {"from", "value"}:
        return True
    return bool(role_of(_unwrapped(item))) or _kind(item) in ("call", "result", "reasoning")


def has_content(item: Fields) -> bool:
    return not item.keys().isdisjoint((*_CONTENT_KEYS, *_CALL_KEYS, *_WRAPPERS))


def add_messages(logged: Conversation, value: Any, role: str) -> None:
    """Appends messages to a conversation.

    Args:
        logged: The conversation so far, which also notes what is dropped.
        value: A message, a list of them, or bare text.
        role: The role of whatever names none.
    """
    if isinstance(value, str):
        if value.strip():
            logged.messages.append(Message(role, value))
    elif isinstance(value, dict):
        _add_message(logged, _unwrapped(value), role)
    elif not isinstance(value, list):
        add_messages(logged, label(value) or "", role)
    elif _is_pair(value) and value[0] in ROLES:
        _add_message(logged, {"role": value[0], "content": value[1]}, role)
    elif all(isinstance(part, dict) and _is_part(part) for part in value) and value:
        _add_message(logged, {"content": value}, role)
    else:
        has_roles = any(map(role_of, value))
        for item in value:
            inner = parsed(item)
            # Two texts may be a role and its words, or a request and its reply.
            odd_pair = _is_pair(item) and item[0] not in ROLES
            if odd_pair or (has_roles and as_mapping(item).keys() == {"content"}):
                logged.unknown_speaker = True
            add_messages(logged, inner if is_message(inner) else item, role)


def add_tools(logged: Conversation, value: Any) -> None:
    for entry in as_items(parsed(value)):
        tool = as_mapping(parsed(entry))
        inner = first(tool, "function_declarations", "functionDeclarations", "function", "toolSpec")
        inner = inner or first(tool, "tool", "json_schema", "tools")
        name = label(tool.get("name"))
        if inner:
            add_tools(logged, inner)
        elif name:
            schema = as_mapping(parsed(first(tool, *_SCHEMA_KEYS)))
            schema = _json_schema(as_mapping(schema.get("json")) or schema)
            logged.tools[name] = (written(tool.get("description")), written(schema or None))


def append(messages: list[Message], message: Message, *, joins: bool = False) -> None:
    """Some logs split one assistant turn into an entry for its reasoning and one for each call."""
    last = messages[-1] if messages else None
    if not last or not last.role == message.role == "assistant":
        messages.append(message)
    elif joins or (message.calls and last.calls) or not (last.text or last.calls):
        messages[-1] = Message(
            "assistant",
            _joined([last.text, message.text]),
            _joined([last.reasoning, message.reasoning]),
            [*last.calls, *message.calls],
        )
    else:
        messages.append(message)


def text_of(value: Any) -> str:
    """The text of content parts, and other data as JSON."""
    parts = as_items(value)
    if parts and all(isinstance(part, dict) and _is_part(part) for part in parts):
        return _joined([_part_text(part) for part in parts if _kind(part) == "text"])
    return written(value)


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def _joined(texts: list[str]) -> str:
    return "\n".join(filter(None, texts))


def _unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    if "role" in item and "content" in item:
        return item
    for key in _WRAPPERS:
        inner = item.get(key)
        if isinstance(inner, dict) and not (key == "data" and _is_media(item)):
            path = as_items(item.get("id")) if "lc" in item else []
            role = role_of(item) or role_of({"type": path[-1] if path else None})
            return {"role": role, **inner} if role else inner
    return item


def _kind(part: Fields) -> str | None:
    stated = first(part, "type", "block_type", "part_kind")
    if isinstance(stated, str):
        return _PART_KINDS.get(stated.replace("_", "").replace("-", "").lower())
    if "toolName" in part and "role" not in part:  # The AI SDK logs these with no type.
        return "result" if part.keys() & {"output", "result"} else "call"
    if part.get("text") is None:
        return None
    return "reasoning" if part.get("thought") else "text"


def _is_media(part: Fields) -> bool:
    return any(word in str(part.get("type")) for word in ("image", "audio", "file", "document"))


def _is_part(part: dict[str, Any]) -> bool:
    if role_of(part) or "message" in part:
        return False
    if _kind(part) == "text":
        return "type" in part or len(part) == 1
    return _is_media(part) or part.get("type") in ("tool_use", "thinking", "redacted_thinking")


def _add_message(logged: Conversation, item: dict[str, Any], role: str) -> None:
    item = _with_tool_role(logged, item)
    named = role_of(item)
    alone = not named and _kind(item) in ("call", "result", "reasoning")
    if not named and isinstance(item.get("content"), dict) and role_of(item["content"]):
        return _add_message(logged, item["content"], role)
    content = item if alone else first(item, *_CONTENT_KEYS)
    if isinstance(content, list) and all("function" in as_mapping(part) for part in content):
        item, content, named = {"tool_calls": content}, None, "assistant"
    message = Message("assistant" if alone else named or role)
    if not named and message.role == "user" and _names_a_speaker(item):
        logged.unknown_speaker = True
    if message.role == "tool" and not any(_as_part(p)[0] == "result" for p in mappings(content)):
        if as_mapping(content).get("type") == "function" and not first(item, *_RESULT_IDS):
            return add_tools(logged, content)  # Langfuse lists LangChain's tools as messages.
        return logged.messages.append(_result(logged, item, content))
    results = _read_content(logged, message, content)
    if message.role == "assistant" and not alone:
        _read_beside_content(logged, message, item)
    logged.messages += results
    if message.text or message.calls or message.reasoning or (named and not results):
        if message.calls:
            message.role = "assistant"
        is_apart = alone or bool(item.get(_APART))
        append(logged.messages, message, joins=is_apart and bool(message.calls))
    elif content is None and not named:
        logged.dropped.append("an entry that is no message")
    return None


def _names_a_speaker(item: Fields) -> bool:
    typed = "content" in item and item.get("type") not in (None, "message") and not _kind(item)
    return typed or first(item, *_SPEAKER_KEYS) is not None


def _with_tool_role(logged: Conversation, item: dict[str, Any]) -> dict[str, Any]:
    """ShareGPT gives calls a role of their own, and Langfuse puts a tool's name for its role."""
    speaker = label(first(item, *_SPEAKER_KEYS))
    if not speaker or role_of(item):
        return item
    content = first(item, *_CONTENT_KEYS)
    if _bare_role(speaker) in ("function_call", "tool_call"):
        return {"role": "assistant", "tool_calls": _written_calls(content), _APART: True}
    earlier = reversed(logged.messages)
    last_calls = next((message.calls for message in earlier if message.role != "tool"), [])
    if first(item, *_RESULT_IDS) or any(call.name == speaker for call in last_calls):
        return {**item, "role": "tool", "name": speaker}
    return item


def _written_calls(content: Any) -> Any:
    """Calls as data, as a printed list after "Calling tools:", or as `name(arguments)`."""
    text = text_of(content).strip()
    data = parsed(text.removeprefix("Calling tools:").strip())
    call = re.fullmatch(r"([\w.-]+)\((.*)\)", text, re.DOTALL)
    if isinstance(data, str) and call:
        arguments = parsed(call[2])
        is_named = isinstance(arguments, dict)
        return {"name": call[1], "arguments": arguments if is_named else {"input": call[2]}}
    return data


def _read_content(logged: Conversation, message: Message, content: Any) -> list[Message]:
    """Fills in the message, and returns the tool results that its content holds."""
    if isinstance(content, str):
        message.text = content
        return []
    if isinstance(content, dict) and "parts" in content:
        content = content["parts"]
    texts, results = [], []
    for item in as_items(content):
        kind, part = _as_part(item if isinstance(item, dict) else {"text": written(item)})
        if kind == "text":
            texts.append(_part_text(part))
            if not part.keys() & _TEXT_KEYS:
                logged.dropped.append("a text part whose text is under an unknown key")
        elif kind == "reasoning":
            message.reasoning = _joined([message.reasoning, _reasoning(part)])
        elif kind == "call":
            message.calls += _calls(logged, part)
        elif kind == "result":
            results.append(
                _result(logged, part, first(part, "content", "response", "output", "result"))
            )
        elif item is content and "type" not in item:
            texts.append(written(item))
        elif item.get("type") != "redacted_thinking":
            logged.dropped.append(_NOT_TEXT)
    message.text = _joined(texts)
    return results


def _read_beside_content(logged: Conversation, message: Message, item: Fields) -> None:
    extra = as_mapping(item.get("additional_kwargs"))
    calls = _calls(logged, parsed(first(item, *_CALL_KEYS) or first(extra, *_CALL_KEYS)))
    if not calls and item.get("function_call_name"):
        name, arguments = item["function_call_name"], item.get("function_call_arguments_json")
        calls = _calls(logged, {"name": name, "args": arguments})
    message.calls = calls or message.calls
    thinking = as_string(item.get("thinking"))
    message.reasoning = message.reasoning or reasoning_of(item) or thinking or reasoning_of(extra)
    message.text = message.text or refusal_of(item)


def _as_part(item: dict[str, Any]) -> tuple[str | None, Fields]:
    """Gemini and Bedrock give a part's kind as its key, and others under `type`."""
    item = as_mapping(item.get("message_content")) or item
    kind = _kind(item)
    if kind or "type" in item:
        return kind, item
    for key, value in item.items():
        kind = _kind({"type": key})
        if kind and isinstance(value, dict):
            return kind, value
    return None, item


def _part_text(part: Fields) -> str:
    text = first(part, *_TEXT_KEYS)
    return written(text.get("value") if isinstance(text, dict) else text)


def _reasoning(part: Fields) -> str:
    keys = ("thinking", "reasoning", "text", "content", "reasoningText", "summary")
    reasoning = part.get("summary") if part.get("redacted") else first(part, *keys)
    return text_of(as_mapping(reasoning).get("text", reasoning))


def _calls(logged: Conversation, value: Any) -> list[Call]:
    calls = []
    for entry in map(as_mapping, as_items(value)):
        entry = as_mapping(entry.get("tool_call")) or entry
        body = as_mapping(first(entry, "function", "custom")) or entry
        name = label(first(body, *_NAMES, "function"))
        if name:
            malformed = str(entry.get("malformed")).lower() == "true"
            arguments = written(first(body, "arguments", "input", "args"))
            arguments = arguments if arguments or malformed else "{}"
            call_id = label(first(entry, *_RESULT_IDS, "id")) or ""
            calls.append(Call(call_id, name, arguments, malformed))
        else:
            logged.dropped.append("a tool call with no name")
    return calls


def _result(logged: Conversation, item: Fields, content: Any) -> Message:
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        content = content["value"]
    logged.dropped += [_NOT_TEXT for part in mappings(content) if _is_media(part)]
    # A message's own id is the call's only in OpenTelemetry's events and in parts.
    message_id = item.get("id") if "source" not in item and "function" not in item else None
    return Message(
        "tool",
        text_of(content) or written(as_mapping(item.get("error")).get("message")),
        answers=label(first(item, *_RESULT_IDS) or message_id) or "",
        tool=label(first(item, *_NAMES, "function")) or "",
    )


def _json_schema(schema: Any) -> Any:
    """Gemini spells types in capitals, and Inspect writes out every keyword that is unset."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _json_schema(value)
        for key, value in schema.items()
        if value is not None or key == "const"
    }
