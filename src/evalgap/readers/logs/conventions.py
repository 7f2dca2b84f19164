"""What a span says of a model call, under each convention for naming its attributes.

They are gen_ai (as JSON attributes, numbered attributes or events), OpenInference, Google's ADK
and the AI SDK.
"""

import re
from typing import Any

from evalgap.files.json_fields import Fields, as_mapping, first, label, mappings, parsed, written
from evalgap.readers.conversation import Conversation, Message
from evalgap.readers.logs.exchange import add_request, add_response, add_system, returned
from evalgap.readers.logs.spans import Event, Span
from evalgap.readers.logs.steps import Kind, TraceStep
from evalgap.readers.messages import add_messages, add_tools, text_of

_REQUESTS = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages"),
    *("gcp.vertex.agent.llm_request", "llm.prompts"),
)
_RESPONSES = (
    *("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion"),
    "gcp.vertex.agent.llm_response",
)
_TOOLS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
_MODELS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion"), "call"),
    **dict.fromkeys(("llm", "generation"), "call"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("embedding", "embeddings", "rerank", "reranker"), "other"),
    **dict.fromkeys(("retriever", "retrieval", "guardrail", "evaluator"), "other"),
}
_KIND_KEYS = (
    *("openinference.span.kind", "langfuse.observation.type", "langsmith.span.kind"),
    *("gen_ai.operation.name", "llm.request.type", "traceloop.span.kind"),
)
_NUMBERED = re.compile(r"(?:llm\.input_messages|gen_ai\.prompt)\.([0-9]{1,9})\.")
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def step_of(span: Span) -> TraceStep:
    fields = span.attributes
    kind = _kind(fields)
    logged = Conversation()
    if kind == "tool":
        result = first(fields, "gen_ai.tool.call.result", "output.value")
        name = label(first(fields, "gen_ai.tool.name", "tool.name")) or ""
        call = label(fields.get("gen_ai.tool.call.id")) or ""
        if result:
            logged.messages.append(Message("tool", text_of(result), answers=call, tool=name))
    elif kind != "other":
        # An agent's input is a user's if the agent is the application, or stands for its model.
        is_asked = kind == "agent" and (not span.parent or "llm.model_name" in fields)
        logged = conversation(fields, span.events, is_call=kind == "call" or is_asked)
        kind = kind or ("call" if logged.messages else "other")
    logged.note(
        id=span.id or None,
        timestamp=span.start,
        workload=fields.get("workload"),
        stratum=fields.get("stratum"),
    )
    if span.is_log:
        kind = "event" if logged.messages else "other"
    return TraceStep(
        span.trace,
        span.id if kind != "other" or not span.is_log else "",
        span.parent,
        kind,
        logged,
        response_id=label(fields.get("gen_ai.response.id")) or _response_id(fields, kind),
        skip=not_production(fields.get("langfuse.environment")) or _cut_short(span),
        arguments=written(first(fields, "gen_ai.tool.call.arguments", "input.value")),
    )


def _kind(fields: Fields) -> Kind | None:
    """A span may follow several conventions, and one of them may call every step a chat."""
    kinds = [_KINDS.get(str(fields[key]).lower()) for key in _KIND_KEYS if fields.get(key)]
    return "other" if "other" in kinds else next(iter(kinds), None)


def not_production(environment: Any) -> str | None:
    """Langfuse logs its own judges, playground and experiments beside the users' calls."""
    is_internal = re.match("langfuse-|sdk-experiment", str(environment))
    return "calls of Langfuse's own judges and experiments" if is_internal else None


def _response_id(fields: Fields, kind: Kind) -> str | None:
    response = as_mapping(parsed(fields.get("output.value"))) if kind == "call" else {}
    return label(response.get("id")) if "model" in response else None


def _cut_short(span: Span) -> str | None:
    """OpenTelemetry keeps 128 attributes a span, and each message may take several."""
    kept = [int(match[1]) for match in map(_NUMBERED.match, span.attributes) if match]
    if not kept or not (span.dropped_attributes or min(kept) > 0):
        return None
    whole, body = Conversation(), parsed(span.attributes.get("input.value"))
    add_request(whole, body if isinstance(body, dict | list) else None)
    return None if whole.has_request else "model calls cut short by a span's limit on attributes"


def conversation(fields: Fields, events: list[Event], *, is_call: bool) -> Conversation:
    """`is_call` says that the span's generic input and output are a model's."""
    logged = Conversation()
    for event in events:
        if event.name.startswith(("gen_ai.content.", "gen_ai.client.")):
            fields = {**fields, **event.fields}
    add_request(logged, _gathered(fields, _REQUESTS))
    had_request = bool(logged.messages)
    listed = [Event(str(e.get("event.name")), e) for e in mappings(parsed(fields.get("events")))]
    if not had_request:
        _add_events(logged, events + listed)
    if is_call := is_call or any(map(_NUMBERED.match, fields)):
        # The numbered attributes stop at a span's limit, while the request's body is one attribute.
        whole = Conversation()
        add_request(whole, first(fields, "input.value", "langfuse.observation.input"))
        if not logged.messages or whole.filled_turns > max(logged.filled_turns, 1):
            logged = whole
    if logged.messages:
        add_system(logged, parsed(fields.get("gen_ai.system_instructions")))
    choices = [event.fields for event in events + listed if event.name == "gen_ai.choice"]
    asked = len(logged.messages)
    add_response(logged, _gathered(fields, _RESPONSES))
    if len(logged.messages) == asked:  # OpenInference's attributes have no place for a refusal.
        add_response(logged, _other_reply(fields, choices, is_call), of_model=True)
    settings = as_mapping(parsed(fields.get("llm.invocation_parameters")))
    add_tools(logged, _gathered(fields, _TOOLS) or settings.get("tools"))
    if model := first(fields, *_MODELS):
        logged.labels["model"] = model
    return logged


def _other_reply(fields: Fields, choices: list[Fields], is_call: bool) -> Any:
    if choices:
        choice = choices[0]
        if str(choice.get("index", 0)) != "0":
            return None
        message = parsed(choice.get("message", choice))
        message = message if isinstance(message, dict) else {"content": message}
        return {"tool_calls": choice.get("tool_calls"), **message, "role": "assistant"}
    text, calls = fields.get("ai.response.text"), fields.get("ai.response.toolCalls")
    if (text or calls) and "ai.prompt.messages" in fields:
        return {"role": "assistant", "content": text, "tool_calls": calls}
    return (
        returned(first(fields, "output.value", "langfuse.observation.output")) if is_call else None
    )


def _add_events(logged: Conversation, events: list[Event]) -> None:
    for event in events:
        if role := _EVENT_ROLES.get(event.name):
            content = event.fields.get("content")
            parts = parsed(content) if role != "tool" else None
            as_parts = {"content": parts} if isinstance(parts, list) and mappings(parts) else {}
            add_messages(logged, {"role": role, **event.fields, **as_parts}, role)


def _gathered(fields: Fields, names: tuple[str, ...]) -> Any:
    """The first of these attributes, whether it is whole or spread over numbered keys."""
    for name in names:
        spread = {
            key.removeprefix(f"{name}."): value
            for key, value in fields.items()
            if key.startswith(f"{name}.") and key[len(name) + 1 :][:1].isdigit()
        }
        if spread:
            return [_with_parts(item) for item in _nested(spread)]
        if (whole := parsed(fields.get(name))) not in (None, "", {}, []):
            items = mappings(whole) if isinstance(whole, list) else []
            dotted = items and all("message.role" in item for item in items)
            return list(map(_nested, items)) if dotted else whole
    return None


def _with_parts(message: Any) -> Any:
    """OpenLLMetry writes a list of content parts as JSON text."""
    parts = parsed(as_mapping(message).get("content"))
    is_parts = isinstance(parts, list) and parts and all("type" in as_mapping(p) for p in parts)
    return message | {"content": parts} if is_parts and message.get("role") != "tool" else message


def _nested(flat: Fields) -> Any:
    """`0.message.role` becomes a list of mappings."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, _, rest = key.partition(".")
        groups.setdefault(head, {})[rest] = value
    tree = {key: group[""] if "" in group else _nested(group) for key, group in groups.items()}
    numbered = sorted((key for key in tree if key.isdecimal()), key=int)
    return [tree[key] for key in numbered] if numbered else tree
