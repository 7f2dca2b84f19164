"""Only what somebody said becomes a turn: no placeholder, printed object or retriever's query."""

import pytest
from support.logs import jsonl, otlp, rows_of, said, span, user
from support.readers import refusal

ASKED = user("Is gate 9 open?")
REPLY = {"role": "assistant", "content": "Yes."}
EXCHANGE = [("user", "Is gate 9 open?"), ("assistant", "Yes.")]
HIDDEN = [
    *("__REDACTED__", "<omitted>", "[Filtered]", "redacted-by-litellm", "[object Object]"),
    "<truncated due to size exceeding limit>",
    "<desk.chat.Request object at 0x7f3a9c01>",
    "[HumanMessage(content='Hello', additional_kwargs={})]",
    "role='user' content='Hello' name=None",
]


def threads(tmp_path, *records):
    return [said(row) for row in rows_of(jsonl(tmp_path, *records))]


def generation(name, request, output, **fields):
    ids = {"id": name, "traceId": "t", "type": "GENERATION"}
    return {**ids, "input": request, "output": output, **fields}


@pytest.mark.parametrize("hidden", HIDDEN)
def test_a_hidden_request_drops_its_conversation_and_a_hidden_reply_itself(tmp_path, hidden):
    records = (
        {"prompt": hidden, "response": "Yes."},
        {"messages": [ASKED, REPLY | {"content": hidden}, user("Sure?")]},
        {"system": hidden, "messages": [ASKED], "response": hidden},
    )
    assert threads(tmp_path, *records) == [EXCHANGE[:1]]


@pytest.mark.parametrize("text", ["Why does it print <omitted>?", "[Hidden] fees?", "None"])
def test_a_user_may_write_such_a_word(tmp_path, text):
    assert threads(tmp_path, {"prompt": text}) == [[("user", text)]]


def test_a_trace_with_nothing_but_placeholders_says_what_to_turn_on(tmp_path):
    fields = {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}
    assert "content capture" in refusal(threads, tmp_path, otlp(span("a", fields)))


def test_the_messages_beside_a_hidden_body_are_the_reply(tmp_path):
    output = {"response": {"body": "<omitted>", "messages": [REPLY]}}
    assert threads(tmp_path, {"input": {"messages": [ASKED]}, "output": output}) == [EXCHANGE]


def test_a_wrapper_that_printed_its_objects_counts_as_the_call_inside_it(tmp_path):
    outer = generation("a", {"messages": [HIDDEN[-1]]}, "None")
    flattened = "developer: Be brief.\nuser: Is gate 9 open?"
    inner = generation("b", flattened, "Yes.", parentObservationId="a")
    assert threads(tmp_path, outer, inner) == [[("system", "Be brief."), *EXCHANGE]]
    assert threads(tmp_path, generation("a", [ASKED], "None")) == [EXCHANGE[:1]]


@pytest.mark.parametrize(
    "search",
    [
        {"type": "retriever", "input": "gate opening hours"},
        {"request": {"model": "embedder-small", "input": "gate opening hours"}},
        {"id": "r", "run_type": "retriever", "inputs": {"query": "gate opening hours"}},
        generation("e", "gate opening hours", None, model="text-embedding-9"),
        otlp(span("s", {"gen_ai.operation.name": "retrieval", "gen_ai.prompt": "gate hours"})),
    ],
)
def test_what_is_sent_to_a_retriever_is_no_request(tmp_path, search):
    assert threads(tmp_path, search, {"messages": [ASKED, REPLY]}) == [EXCHANGE]


def test_rows_of_one_trace_give_its_model_call_once(tmp_path):
    def row(name, kind, request, output, parents=None):
        ids = {"span_id": name, "root_span_id": "top", "span_parents": parents, "tags": []}
        return {**ids, "span_attributes": {"type": kind}, "input": request, "output": output}

    top = row("top", "task", "Is gate 9 open?", "Yes.")
    search = row("search", "function", "gate hours", "9 to 5", ["top"])
    call = row("call", "llm", [ASKED], [REPLY], ["top"])
    assert threads(tmp_path, top, search, call) == [EXCHANGE]
    assert threads(tmp_path, top, search) == [EXCHANGE]


def test_an_agent_with_no_call_inside_it_is_a_conversation(tmp_path):
    fields = {"openinference.span.kind": "AGENT", "input.value": ASKED["content"]}
    assert threads(tmp_path, otlp(span("a", fields | {"output.value": "Yes."}))) == [EXCHANGE]


@pytest.mark.parametrize(
    "call",
    [
        "status(9)",
        "Calling tools:\n[{'id': 'c', 'function': {'name': 'status', 'arguments': {'gate': 9}}}]",
    ],
)
def test_hyphenated_roles_are_a_call_and_its_result(tmp_path, call):
    steps = [{"role": "tool-call", "content": call}, {"role": "tool-response", "content": "open"}]
    [row] = rows_of(jsonl(tmp_path, {"messages": [ASKED, *steps, REPLY]}))
    _, asks, result, _ = row["messages"]
    [made] = asks["tool_calls"]
    assert (made["function"]["name"], made["id"]) == ("status", result["tool_call_id"])
