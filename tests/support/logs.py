"""Small logs in the shapes that other programs write."""

import json

from evalgap.files.zstd import zipfile
from evalgap.readers.logs.stream import stream_sessions
from evalgap.readers.traffic import reveal_plaintext_line


def jsonl(folder, *records, name="log.jsonl"):
    path = folder / name
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def rows_of(path, **options):
    return [json.loads(reveal_plaintext_line(s)) for s in stream_sessions(path, **options)]


def said(row):
    return [(message["role"], message["content"]) for message in row["messages"]]


def user(text):
    return {"role": "user", "content": text}


def sample(name, value, epoch=1, **fields):
    scores = {} if value is None else {"match": {"value": value}}
    return {"id": name, "epoch": epoch, "input": "purple walrus", "scores": scores, **fields}


def inspect_header(**fields):
    return {"version": 2, "status": "success", "eval": {"task": "t", "model": "m"}, **fields}


def inspect_archive(folder, samples, compression=zipfile.ZIP_ZSTANDARD, entries=None):
    path = folder / "run.eval"
    named = {f"samples/{s['id']}_epoch_{s['epoch']}.json": s for s in samples}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, entry in {**named, **(entries or {"header.json": inspect_header()})}.items():
            archive.writestr(name, json.dumps(entry))
    return path


def otlp_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": otlp_attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(otlp_value, value))}}
    return {"stringValue": value} if isinstance(value, str) else {"intValue": str(value)}


def otlp_attributes(fields):
    return [{"key": key, "value": otlp_value(value)} for key, value in fields.items()]


def span(name, fields, parent="", second=0, events=(), trace="t1"):
    return {
        "traceId": trace,
        "spanId": name,
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": str((1_800_000_000 + second) * 10**9),
        "attributes": otlp_attributes(fields),
        "events": [{"name": kind, "attributes": otlp_attributes(body)} for kind, body in events],
    }


def otlp(*spans):
    resource = {"attributes": otlp_attributes({"service.name": "desk"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}
