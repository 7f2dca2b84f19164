"""Spans and log events from OTLP JSON, Tempo, Jaeger, Zipkin, Phoenix or an SDK's console."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalgap.files.json_fields import Fields, as_mapping, first, label, mappings, parsed

_BATCHES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_LOGS = ("logRecords", "log_records")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_PARENTS = ("parentSpanId", "parent_span_id", "parent_id", "parentId")
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count")
_OF_A_CHAT_LOG = ("messages", "request", "prompt")
_LOG_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_timestamp")


@dataclass(frozen=True, repr=False)
class Event:
    name: str
    fields: Fields


@dataclass(frozen=True, repr=False)
class Span:
    trace: str
    id: str
    parent: str
    start: Any
    attributes: dict[str, Any]
    """Flat, with dotted keys, and with those of its resource."""
    events: list[Event]
    is_log: bool = False
    """A log record: one event of the span with this id."""
    dropped_attributes: bool = False


def holds_spans(record: Fields) -> bool:
    if not record.keys().isdisjoint((*_BATCHES, *_SCOPES)):
        return True
    if "spans" in record or "trace" in record:
        inner = mappings(first(record, "spans", "trace"))
        return bool(inner) and holds_spans(inner[0])
    if first(record, *_SPAN_IDS) or "span_id" in as_mapping(record.get("context")):
        described = not record.keys().isdisjoint(("attributes", "tags", "events", "kind", "name"))
        is_a_row = first(record, *_OF_A_CHAT_LOG) or (
            "input" in record and not _has_attributes(record)
        )
        return (described or "span_kind" in record) and not is_a_row
    return "traceId" in record and "localEndpoint" in record


def _has_attributes(record: Fields) -> bool:
    return any(key.startswith("attributes") for key in record)


def spans(record: Fields, resource: Fields | None = None) -> Iterator[Span]:
    described = as_mapping(record.get("resource"))
    if described:
        resource = attributes(described.get("attributes", described))
    keys = (*_BATCHES, *_SCOPES, *_LOGS, "spans", "trace")
    if not record.keys().isdisjoint(keys):
        for inner in mappings(first(record, *keys)):
            yield from spans(inner, resource)
    elif record.keys() & {*_SPAN_IDS, "context", "id", "body", "attributes"}:
        yield _span(record, resource or {})


def attributes(value: Any) -> dict[str, Any]:
    value = parsed(value)
    if isinstance(value, list):
        return {str(pair.get("key")): _plain(pair.get("value")) for pair in mappings(value)}
    flat: dict[str, Any] = {}
    for key, item in as_mapping(value).items():
        if isinstance(item, dict):  # Phoenix nests them.
            flat |= {f"{key}.{name}": inner for name, inner in attributes(item).items()}
        flat[key] = item
    return flat


def _plain(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    for kind, inner in value.items():
        if kind in ("arrayValue", "array_value"):
            return [_plain(item) for item in mappings(as_mapping(inner).get("values"))]
        if kind in ("kvlistValue", "kvlist_value"):
            return attributes(mappings(as_mapping(inner).get("values")))
        return inner if kind.endswith(("Value", "_value")) else value
    return None


def _span(record: Fields, resource: Fields) -> Span:
    ids = {**as_mapping(record.get("context")), **record}
    fields = attributes(first(record, "attributes", "tags")) | {
        key.removeprefix("attributes."): value
        for key, value in record.items()
        if key.startswith("attributes.") and value is not None
    }
    if "span_kind" in record:
        fields.setdefault("openinference.span.kind", record["span_kind"])
    is_log = "body" in record or not record.keys().isdisjoint(_LOG_TIMES)
    events = [record] if is_log else mappings(parsed(first(record, "events", "logs")))
    references = mappings(record.get("references"))
    return Span(
        trace=label(first(ids, *_TRACE_IDS)) or "",
        id=label(first(ids, *_SPAN_IDS, "id")) or "",
        parent=label(references[0].get("spanID") if references else first(ids, *_PARENTS)) or "",
        start=first(record, *_STARTS, *_LOG_TIMES),
        attributes={"name": first(record, "name", "operationName"), **resource, **fields},
        events=list(map(_event, events)),
        is_log=is_log,
        dropped_attributes=(label(first(record, *_DROPPED)) or "0") != "0",
    )


def _event(record: Fields) -> Event:
    fields = attributes(first(record, "attributes", "fields"))
    name = first(record, "eventName", "event_name", "name") or first(fields, "event.name", "event")
    body = parsed(_plain(record.get("body")) or first(fields, "gen_ai.event.content", "body"))
    return Event(str(name), {**fields, **as_mapping(body)})
