"""Langfuse's traces and observations, from its interface, its API or its batch exports."""

from collections.abc import Iterator
from typing import Any

from evalgap.files.json_fields import Fields, as_mapping, first, label, mappings, parsed, written
from evalgap.readers.conversation import Conversation, Message
from evalgap.readers.logs.conventions import conversation, not_production
from evalgap.readers.logs.exchange import add_request, add_response, returned
from evalgap.readers.logs.spans import attributes
from evalgap.readers.logs.steps import Kind, TraceStep
from evalgap.readers.messages import add_tools, text_of

_KINDS: dict[str, Kind] = {"GENERATION": "call", "TOOL": "tool"}
_TYPES = (
    *(*_KINDS, "SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER"),
    *("EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_TRACE_IDS = ("traceId", "trace_id", "traceid")
_PARENTS = ("parentObservationId", "parent_observation_id", "parentobservationid")
_MODELS = ("model", "providedModelName", "provided_model_name", "providedmodelname")


def holds_observations(record: Fields) -> bool:
    if "observations" in record or "trace" in record:
        listed = record.get("observations", as_mapping(record.get("trace")).get("observations"))
        return isinstance(listed, list) and "messages" not in record
    return record.get("type") in _TYPES and bool(first(record, *_TRACE_IDS))


def steps(record: Fields) -> Iterator[tuple[TraceStep, Fields]]:
    """Each step, with the fields that a mapping may name."""
    if "observations" not in record and "trace" not in record:
        yield _step(record, {}), record
        return
    trace = as_mapping(record.get("trace")) or record
    observations = mappings(record.get("observations") or trace.get("observations"))
    name = label(trace.get("id")) or ""
    whole = _conversation(trace)
    whole.note(timestamp=trace.get("timestamp"))
    # A list of traces has only the ids of their observations, so each trace stands for its calls.
    root = TraceStep(name, f"trace {name}", "", "other" if observations else "agent", whole)
    root.skip = not_production(trace.get("environment"))
    yield root, {**trace, "trace": trace}
    for observation in observations:
        yield _step(observation, trace), {**observation, "trace": trace}


def _step(observation: Fields, trace: Fields) -> TraceStep:
    kind = _KINDS.get(str(observation.get("type")).upper(), "other")
    logged = _conversation(observation) if kind == "call" else Conversation()
    if kind == "tool":
        result = text_of(_output(parsed(observation.get("output"))))
        logged.messages.append(Message("tool", result, tool=label(observation.get("name")) or ""))
    if start := first(observation, "startTime", "start_time"):
        logged.labels["timestamp"] = start
    name = label(first(observation, *_TRACE_IDS) or trace.get("id")) or ""
    return TraceStep(
        name,
        label(observation.get("id")) or "",
        label(first(observation, *_PARENTS)) or f"trace {name}",
        kind,
        logged,
        arguments=written(observation.get("input")) if kind == "tool" else "",
        skip=not_production(observation.get("environment") or trace.get("environment")),
    )


def _output(value: Any) -> Any:
    return first(as_mapping(value), "content", "output") or value


def _conversation(record: Fields) -> Conversation:
    metadata = as_mapping(parsed(record.get("metadata")))
    logged = Conversation()
    request = parsed(record.get("input"))
    # LangSmith's exporter can leave a message with no role, whose content is a field's name.
    if as_mapping(request).keys() != {"content"}:
        add_request(logged, request if isinstance(request, dict) else record.get("input"))
    add_response(logged, returned(record.get("output")), of_model="type" in record)
    if recorded := attributes(metadata.get("attributes")):
        from_span = conversation(recorded, [], is_call=False)
        if from_span.has_request and not logged.has_request:
            replied = from_span.messages[-1].role == "assistant"
            logged.messages = from_span.messages + ([] if replied else logged.messages)
        logged.tools = logged.tools or from_span.tools
    if not logged.tools:
        add_tools(logged, metadata.get("tools"))
    if model := first(record, *_MODELS):
        logged.labels["model"] = model
    logged.note(
        id=record.get("id"), workload=metadata.get("workload"), stratum=metadata.get("stratum")
    )
    return logged
