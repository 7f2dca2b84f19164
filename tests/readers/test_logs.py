import csv
import gzip
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.logs import (
    inspect_archive,
    inspect_header,
    jsonl,
    otlp,
    otlp_attributes,
    otlp_value,
    rows_of,
    said,
    sample,
    span,
    user,
)
from support.readers import SECRET, refusal, saved, workbook

from evalgap.files import limits
from evalgap.files.zstd import zstd
from evalgap.readers.logs.stream import stream_sessions
from evalgap.readers.traffic import read_traffic
from evalgap.spec.errors import InputError

ARGUMENTS = {"order": "A7"}
TEXT = json.dumps(ARGUMENTS)
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
FIND = {"name": "find", "description": "Finds.", "parameters": SCHEMA}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": TEXT}}
TOOLS = [{"type": "function", "function": FIND}]
THREAD = [
    {"role": "system", "content": "Be brief."},
    user("Where is it?"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "Sent.", "tool_call_id": "c1"},
    {"role": "assistant", "content": "On its way."},
]
REQUEST = {"model": "m", "messages": THREAD[:-1], "tools": TOOLS}
COMPLETION = {"model": "m-1", "choices": [{"message": THREAD[-1]}, {"message": user("no")}]}
GEMINI = [
    {"role": "user", "parts": [{"text": "Where is it?"}, {"inline_data": {"data": "AAAA"}}]},
    {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "find", "args": ARGUMENTS}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "Sent."}}]},
]
PARTS = [
    {"role": "user", "parts": [{"type": "text", "content": "Where is it?"}]},
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "c1", "name": "find", "arguments": ARGUMENTS}],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Sent."}]},
]
GEN_AI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
    "gen_ai.input.messages": json.dumps(PARTS),
    "gen_ai.output.messages": [
        {"role": "assistant", "parts": [{"type": "text", "content": "On its way."}]}
    ],
    "gen_ai.tool.definitions": json.dumps([FIND]),
}
EVENTS = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": "Where is it?"}),
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"id": "c1", "content": "Sent."}),
    ("gen_ai.choice", {"index": 0, "message": {"content": "On its way."}}),
]
WITH_TOOLS = {"gen_ai.operation.name": "chat", "gen_ai.tool.definitions": json.dumps(TOOLS)}


def numbered(prefix, value):
    if isinstance(value, str):
        return {prefix: value}
    items = enumerate(value) if isinstance(value, list) else value.items()
    return {k: v for key, item in items for k, v in numbered(f"{prefix}.{key}", item).items()}


def inference(message):
    calls = [{"tool_call": call} for call in message.get("tool_calls", ())]
    return {"message": message | {"tool_calls": calls}}


def chain_message(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": fields}


def generation(name, given, output, **fields):
    return {
        "id": name,
        "traceId": "t",
        "type": "GENERATION",
        "input": given,
        "output": output,
        **fields,
    }


def log_record(name, body):
    attributes = otlp_attributes({"event.name": name})
    return {"traceId": "t1", "spanId": "a", "attributes": attributes, "body": otlp_value(body)}


SHAPES = {
    "openai": [{"Messages": THREAD, "tools": TOOLS}],
    "request and response": [{"request": REQUEST, "response": COMPLETION}],
    "bodies as text": [{"requestBody": json.dumps(REQUEST), "response": {"body": COMPLETION}}],
    "a line for each half": [
        {"type": "request", "request_id": 7, "body": REQUEST},
        {"type": "response", "request_id": 7, "body": COMPLETION},
    ],
    "calls as a tool's content": [
        REQUEST | {"messages": [*THREAD[:2], {"role": "tool", "content": [CALL]}, *THREAD[3:]]}
    ],
    "a page": [{"data": [{"request": {"body": REQUEST}, "response": COMPLETION}]}],
    "anthropic": [
        {
            "request": {
                "system": [{"type": "text", "text": "Be brief."}],
                "tools": [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}],
                "messages": [
                    user(
                        [{"type": "text", "text": "Where is it?"}, {"type": "image", "source": {}}]
                    ),
                    {
                        "role": "assistant",
                        "content": [
                            {"type": "tool_use", "id": "c1", "name": "find", "input": ARGUMENTS}
                        ],
                    },
                    user(
                        [
                            {
                                "type": "tool_result",
                                "tool_use_id": "c1",
                                "content": [{"type": "text", "text": "Sent."}],
                            }
                        ]
                    ),
                ],
            },
            "response": {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "text", "text": "On its way."}],
            },
        }
    ],
    "responses": [
        {
            "instructions": "Be brief.",
            "tools": [{"type": "function", **FIND}],
            "input": [
                user([{"type": "input_text", "text": "Where is it?"}]),
                {"type": "reasoning", "summary": []},
                {"type": "function_call", "id": "fc", "call_id": "c1", **CALL["function"]},
                {"type": "function_call_output", "call_id": "c1", "output": "Sent."},
            ],
            "output": [
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "On its way."}],
                }
            ],
        }
    ],
    "gen_ai attributes": [otlp(span("a", GEN_AI))],
    "gen_ai span events": [otlp(span("a", WITH_TOOLS, events=EVENTS))],
    "gen_ai log events": [
        {"resourceLogs": [{"scopeLogs": [{"logRecords": [log_record(*e) for e in EVENTS]}]}]},
        otlp(span("a", WITH_TOOLS)),
    ],
    "gen_ai details event": [
        otlp(span("a", {}, events=[("gen_ai.client.inference.operation.details", GEN_AI)]))
    ],
    "gen_ai numbered": [
        otlp(
            span(
                "a",
                WITH_TOOLS
                | numbered("gen_ai.prompt", THREAD[:-1])
                | numbered("gen_ai.completion", THREAD[-1:]),
            )
        )
    ],
    "openinference": [
        otlp(
            span(
                "a",
                {
                    "openinference.span.kind": "LLM",
                    "llm.tools.0.tool.json_schema": json.dumps(TOOLS[0]),
                }
                | numbered("llm.input_messages", list(map(inference, THREAD[:-1])))
                | numbered("llm.output_messages", list(map(inference, THREAD[-1:]))),
            )
        )
    ],
    "console exporter": [
        {"name": "chat", "context": {"trace_id": "t", "span_id": "s"}, "attributes": GEN_AI}
    ],
    "jaeger": [
        {
            "data": [
                {
                    "traceID": "t",
                    "spans": [
                        {
                            "traceID": "t",
                            "spanID": "s",
                            "tags": [{"key": k, "value": v} for k, v in GEN_AI.items()],
                        }
                    ],
                }
            ]
        }
    ],
    "adk": [
        otlp(
            span(
                "a",
                {
                    "gcp.vertex.agent.llm_request": json.dumps(
                        {
                            "contents": GEMINI,
                            "config": {
                                "system_instruction": "Be brief.",
                                "tools": [{"function_declarations": [FIND]}],
                            },
                        }
                    ),
                    "gcp.vertex.agent.llm_response": json.dumps(
                        {"content": {"role": "model", "parts": [{"text": "On its way."}]}}
                    ),
                },
            )
        )
    ],
    "langfuse": [
        {
            "trace": {"id": "t"},
            "observations": [generation("g", json.dumps(json.dumps(REQUEST)), '"On its way."')],
        }
    ],
    "langfuse with langchain": [
        generation(
            "g",
            [
                chain_message("System", content="Be brief."),
                chain_message("Human", content="Where is it?"),
                chain_message(
                    "AI", content="", tool_calls=[{"id": "c1", "name": "find", "args": ARGUMENTS}]
                ),
                chain_message("Tool", content="Sent.", tool_call_id="c1"),
                {"role": "tool", "content": TOOLS[0]},
            ],
            THREAD[-1],
        )
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_log_gives_the_same_conversation(tmp_path, shape):
    [row] = rows_of(jsonl(tmp_path, *SHAPES[shape]))
    assert row["messages"] == THREAD
    assert row["tools"] == TOOLS


def test_what_is_written_reads_back_the_same_and_is_an_audits_sample(tmp_path):
    thinking = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "text", "text": "a\u2028b \ud83d"},
    ]
    record = {"workload": "w", "ts": 1_800_000_000_500, "request": REQUEST}
    [row] = rows_of(jsonl(tmp_path, record | {"response": {"model": "m-1", "content": thinking}}))
    assert (row["timestamp"], row["model"]) == ("2027-01-15T08:00:00.500000Z", "m-1")
    assert row["messages"][-1]["reasoning_content"] == "Hm."
    assert rows_of(jsonl(tmp_path, row)) == [row]
    assert len(read_traffic(jsonl(tmp_path, row))[0].messages) == 5
    assert "Upgrade" in refusal(read_traffic, jsonl(tmp_path, row | {"format": 2}))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_is_read_across_chunks_whatever_its_packing(tmp_path, monkeypatch, pack, encoding):
    monkeypatch.setattr(limits, "MEGABYTE", 37)
    records = [{"prompt": f"é {n} \U0001f600", "seen": [True, None, -1.5e-9]} for n in range(40)]
    path = saved(tmp_path, pack(json.dumps(records, indent=1).encode(encoding)), "log")
    assert [said(row)[0][1] for row in rows_of(path)] == [record["prompt"] for record in records]


def test_a_bare_list_of_messages_is_one_conversation(tmp_path):
    assert [row["messages"] for row in rows_of(jsonl(tmp_path, THREAD, THREAD))] == [THREAD] * 2


def test_a_table_is_read_by_its_mapped_columns(tmp_path):
    cells = [["Export"], ["Team", "What they wrote", "Text"], ["billing", '{"a": 1}', "other"]]
    columns = {"workload": "team", "prompt": "What they wrote"}
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(cells)
    for content in (text.getvalue(), workbook(cells)):
        [row] = rows_of(saved(tmp_path, content), columns=columns)
        assert (row["workload"], said(row)) == ("billing", [("user", '{"a": 1}')])


def test_a_mapping_reaches_into_records_and_spans_and_must_be_met(tmp_path):
    path = jsonl(tmp_path, {"prompt": SECRET, "meta": {"team": "billing"}})
    assert rows_of(path, columns={"workload": "meta.team"})[0]["workload"] == "billing"
    assert '"meta.tem"' in refusal(rows_of, path, columns={"workload": "meta.tem"})
    path = jsonl(tmp_path, otlp(span("a", GEN_AI)))
    assert rows_of(path, columns={"workload": "service.name"})[0]["workload"] == "desk"


def test_rows_of_one_message_gather_into_their_conversations(tmp_path):
    table = (
        "Chat ID,Role,Content,Time\n1,agent,b,2027-01-02\n"
        "2,user,x,2027-01-01\n1,user,a,2027-01-01\n"
    )
    found = {row["id"]: said(row) for row in rows_of(saved(tmp_path, table))}
    assert found == {"1": [("user", "a"), ("assistant", "b")], "2": [("user", "x")]}
    without_ids = saved(tmp_path, f"role,content\nuser,a\nassistant,{SECRET}\n")
    assert ":3: the row is one message" in refusal(rows_of, without_ids)


def asks(text):
    return {"gen_ai.operation.name": "chat", **numbered("gen_ai.prompt", [user(text)])}


def test_a_call_in_several_spans_is_one_and_a_tools_own_call_is_another(tmp_path, caplog):
    spans = [
        span("agent", asks("hi") | {"gen_ai.operation.name": "invoke_agent", "workload": "w"}),
        span("outer", asks("hi") | WITH_TOOLS, "agent", 1),
        span("bare", {"gen_ai.operation.name": "chat"}, "outer", 2),
        span("inner", asks("hi"), "bare", 3),
        span("tool", {"gen_ai.operation.name": "execute_tool"}, "inner", 4),
        span("helper", asks("hi"), "tool", 5),
        span("again", asks("hi"), "agent", 6),
    ]
    rows = rows_of(jsonl(tmp_path, *map(otlp, reversed(spans)), otlp(spans[3])))
    assert [row["id"] for row in rows] == ["inner", "helper", "again"]
    assert {row["workload"] for row in rows} == {"w"}
    assert rows[0]["tools"] == TOOLS
    assert not caplog.messages


def test_spans_without_content_are_explained(tmp_path):
    path = jsonl(tmp_path, otlp(span("a", {"gen_ai.operation.name": "chat"})))
    assert "content capture" in refusal(rows_of, path)


def test_a_call_that_logs_only_what_is_new_continues_the_one_before(tmp_path):
    result = {
        "id": "t",
        "traceId": "t",
        "type": "TOOL",
        "name": "find",
        "input": TEXT,
        "output": "Sent.",
    }
    steps = [generation("a", THREAD[:2], THREAD[2]), result, generation("b", None, THREAD[4])]
    timed = [step | {"startTime": f"2027-01-01T00:00:0{at}Z"} for at, step in enumerate(steps)]
    rows = rows_of(jsonl(tmp_path, {"data": timed[::-1]}))
    assert [row["messages"] for row in rows] == [THREAD[:3], THREAD]


@pytest.mark.parametrize(
    "record", [lambda n: {"prompt": "hi"}, lambda n: otlp(span("a", GEN_AI, trace=f"t{n}"))]
)
def test_a_conversation_comes_before_the_rest_of_the_log_is_read(tmp_path, monkeypatch, record):
    monkeypatch.setattr(limits, "WINDOW_BYTES", 10_000)
    path = jsonl(tmp_path, *map(record, range(20)))
    path.write_text(path.read_text() + f'{{"prompt": "{SECRET}')
    sessions = stream_sessions(path)
    assert next(sessions).messages
    assert ":21: the record is not valid JSON" in refusal(list, sessions)


def test_records_without_a_conversation_are_counted(tmp_path, caplog):
    assert len(rows_of(jsonl(tmp_path, {"prompt": "a"}, {"level": "info"}, {}))) == 1
    assert re.search(r"user's message: 2, the first at .*log.jsonl:2", caplog.text)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (gzip.compress(b'{"prompt": "a"}\n' * 99)[:-12], "cut short"),
        (b"PK\x03\x04 broken", "damaged"),
        (b'{"a":' * 100_000, "nested over the limit"),
        (
            f'messages,x\n"[{{""role"": ""user"", ""content"": ""{SECRET}",1\n'.encode(),
            "starts like a list",
        ),
        (f"a,b\n{SECRET},2\n".encode(), "--column prompt=HEADER"),
    ],
    ids=range(6),
)
def test_a_damaged_log_is_refused_and_never_quoted(tmp_path, content, words):
    assert words in refusal(rows_of, saved(tmp_path, content, "log"))


def test_an_inspect_transcript_keeps_reasoning_calls_and_attachments(tmp_path):
    thought = [{"type": "reasoning", "reasoning": "attachment://0"}]
    call = {"id": "c1", "function": "find", "arguments": ARGUMENTS}
    messages = [
        user("Where is it?"),
        {"role": "assistant", "content": thought, "tool_calls": [call]},
        {"role": "tool", "content": "", "tool_call_id": "c1", "error": {"message": "Lost."}},
    ]
    events = [{"event": "model", "tools": [FIND]}]
    chunked = {
        "header.json": inspect_header(),
        "samples/2_epoch_2/sample.json": sample(2, "C", 2, message_refs=[[1, 4]]),
        "samples/2_epoch_2/messages/0.json": [user("of another agent"), *messages[:1]],
        "samples/2_epoch_2/messages/2.json": messages[1:],
        "samples/2_epoch_2/events/0.json": events,
        "samples/2_epoch_2/attachments/0.json": ["Hm."],
    }
    whole = sample(1, "C", messages=messages, events=events, attachments={"0": "Hm."})
    rows = rows_of(inspect_archive(tmp_path, [whole], entries=chunked))
    assert [(row["id"], row.get("repeat")) for row in rows] == [("1", None), ("2", 1)]
    for row in rows:
        assert row["messages"][1] == THREAD[2] | {"reasoning_content": "Hm."}
        assert (said(row)[2], row["tools"]) == (("tool", "Lost."), TOOLS)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.data())
def test_no_misplaced_value_crashes_the_reader(tmp_path_factory, data):
    records = json.loads(json.dumps(SHAPES[data.draw(st.sampled_from(list(SHAPES)))]))
    *path, last = data.draw(st.sampled_from(list(places(records))[1:]))
    parent = records
    for key in path:
        parent = parent[key]
    parent[last] = data.draw(st.sampled_from([None, 7, "x", [], [[1]], {}, {"a": [None]}, True]))
    try:
        rows = rows_of(jsonl(tmp_path_factory.getbasetemp(), *records))
    except InputError:
        return
    assert all(any(role == "user" for role, _ in said(row)) for row in rows)


def test_a_reply_under_an_unknown_role_is_not_taken_for_a_request(tmp_path):
    path = saved(tmp_path, f"conversation_id,role,content\n1,user,Hello\n1,support,{SECRET}\n")
    assert "table.csv:3: the role is unknown" in refusal(list, stream_sessions(path))
    assert len(list(stream_sessions(path, columns={"prompt": "content"}))) == 2


def test_a_conversation_with_an_unknown_role_is_passed_over_and_counted(tmp_path, caplog):
    threads = [[{"role": r, "content": "Hi"} for r in ("user", x)] for x in ("bot", "support")]
    path = saved(tmp_path, "\n".join(json.dumps({"messages": one}) for one in threads), "a.jsonl")
    assert len(list(stream_sessions(path))) == 1
    assert re.search(r"unknown role: 1, the first at .*a.jsonl:2", caplog.text)


def test_a_role_beside_a_request_and_its_reply_is_the_user_s_own(tmp_path):
    path = saved(tmp_path, "session_id,role,message,response\n1,admin,Hello,Hi\n")
    assert [len(session.messages) for session in stream_sessions(path)] == [2]


def test_messages_whose_text_is_under_an_unknown_header_are_not_read_as_empty(tmp_path):
    path = saved(tmp_path, f"conversation_id,role,utterance\n1,user,{SECRET}\n1,assistant,Hi\n")
    assert "content=HEADER" in refusal(list, stream_sessions(path))
    [session] = stream_sessions(path, columns={"content": "utterance"})
    assert session.messages[0].content.reveal_plaintext() == SECRET
