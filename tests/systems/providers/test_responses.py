"""Every body, in both directions, is checked against the SDK's own types."""

import pytest
from openai.types import responses
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter
from support.runner import ask, reply_from, run
from support.server import Response, failure, in_turn

from evalgap.spec.conversation import Request
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.systems.runner import Job

API = {"api": "responses"}
TOOLS = [{"name": "find", "result": "Found."}]
THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "hm"}],
    "encrypted_content": "c2ln",
}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c_1", "name": "find", "arguments": "{}"}
NO_TOOLS_HERE = failure(
    400,
    "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)


def message(text=None, refusal=None, **fields):
    part = {"type": "output_text", "text": text, "annotations": []}
    content = [{"type": "refusal", "refusal": refusal} if refusal else part]
    fixed = {"type": "message", "id": "m_1", "role": "assistant", "status": "completed"}
    return fixed | {"content": content} | fields


def response(*output, incomplete=None, error=None):
    usage = responses.ResponseUsage(
        input_tokens=10,
        input_tokens_details={"cached_tokens": 0, "cache_write_tokens": 0},
        output_tokens=7,
        output_tokens_details={"reasoning_tokens": 5},
        total_tokens=17,
    )
    built = responses.Response(
        id="resp_1",
        object="response",
        created_at=0,
        model="test-model-0001",
        status="failed" if error else "incomplete" if incomplete else "completed",
        incomplete_details=incomplete and {"reason": incomplete},
        error=error and {"code": error, "message": "It failed."},
        output=output,
        parallel_tool_calls=True,
        tool_choice="auto",
        tools=[],
        usage=usage,
    )
    return Response(built.model_dump(mode="json", by_alias=True))


@pytest.fixture(scope="module")
def checked():
    adapter = TypeAdapter(ResponseCreateParamsNonStreaming)

    def check(seen):
        valid = adapter.validate_python(seen.body)
        # A field that the SDK lacks is dropped, and an iterable is checked only when it is read.
        assert valid.keys() == seen.body.keys()
        assert list(valid.get("tools", [])) == seen.body.get("tools", [])
        assert [item.keys() for item in valid["input"]] == [i.keys() for i in seen.body["input"]]
        return seen.body

    return check


def test_the_harness_is_sent_and_storage_is_declined(server, checked):
    server.script = in_turn(response(message("42")))
    sampling = {"max_tokens": 64, "reasoning_effort": "low", "temperature": 1, "top_p": 0.9}
    request = ask(
        "Hi", system_prompt="Be brief.", sampling=sampling, json_schema={"type": "object"}
    )
    reply = reply_from(server, request, base_url=f"{server.base_url}/responses")
    (seen,) = server.requests
    assert seen.path == "/v1/responses"
    assert checked(seen).pop("text")["format"]["schema"] == {"type": "object"}
    assert seen.body == {
        "model": "test-model",
        "instructions": "Be brief.",
        "input": [{"role": "user", "content": "Hi"}],
        "temperature": 1,
        "top_p": 0.9,
        "max_output_tokens": 64,
        "reasoning": {"effort": "low", "summary": "auto"},
        "store": False,
    }
    assert (reply.answer, reply.input_tokens, reply.output_tokens) == (Wording("42"), 10, 7)


def test_reasoning_goes_back_through_a_tool_loop_and_only_the_answer_is_kept(server, checked):
    aside = message("Let me look.", phase="commentary")
    last = response(message("Maybe 41.", phase="commentary"), message("42", phase="final_answer"))
    server.script = in_turn(response(THOUGHT, aside, CALL), last)
    reply = reply_from(server, ask(tools=TOOLS), options=API)
    first, second = map(checked, server.requests)
    assert first["include"] == ["reasoning.encrypted_content"]
    assert first["tools"][0]["strict"] is False
    result = {"type": "function_call_output", "call_id": "c_1", "output": "Found."}
    _, thought, said, *rest = second["input"]
    assert (thought, said["phase"], rest) == (THOUGHT, "commentary", [CALL, result])
    assert (reply.answer, reply.reasoning, reply.output_tokens) == (
        Wording("42"),
        Wording("hm"),
        14,
    )


def test_a_recorded_thread_with_tool_turns_is_sent_as_items(server, checked):
    server.script = in_turn(response(message("42")))
    call = {"id": "a", "name": "find", "arguments": "{"}
    turns = [{"role": "assistant", "content": "Hi", "tool_calls": [call]}, *ask().turns]
    reply_from(server, Request(turns=turns), options=API)
    body = checked(server.requests[0])
    kinds = [item.get("type", item.get("role")) for item in body["input"]]
    assert kinds == ["message", "function_call", "function_call_output", "user"]
    assert body["tool_choice"] == "none"


@pytest.mark.parametrize(
    ("given", "status", "answer", "declined"),
    [
        (response(message("4"), incomplete="max_output_tokens"), "truncated", "4", False),
        (response(THOUGHT, incomplete="reasoning_deadline_exceeded"), "truncated", "", False),
        (response(message("Maybe 42.", phase="commentary")), "truncated", "", False),
        (response(message("Step one"), incomplete="content_filter"), "blocked", "", False),
        (response(error="bio_policy"), "blocked", "", False),
        (response(message(refusal="Not that.")), "ok", "Not that.", True),
        (response(error="server_error"), "ok", "retried", False),
    ],
)
def test_a_response_is_read_as(server, given, status, answer, declined):
    server.script = in_turn(given, response(message("retried")))
    reply = reply_from(server, options=API)
    assert (reply.status, reply.answer, reply.declined) == (status, Wording(answer), declined)


def test_only_the_requests_that_the_server_sends_there_go_to_responses(server):
    def script(seen):
        if seen.path == "/v1/responses":
            return response(message("responses"))
        return NO_TOOLS_HERE if "tools" in seen.body else "chat"

    server.script = script
    endpoint = server.endpoint(limits={"concurrency": 1})
    replies = run([Job(str(n), endpoint, ask(tools=TOOLS * (n % 2))) for n in range(4)])
    assert [one.answer.reveal_plaintext() for one in replies.values()] == ["chat", "responses"] * 2
    assert len(server.requests) == 5


def test_a_model_that_speaks_only_responses_is_reached(server):
    refusal = failure(404, "This model is only supported in v1/responses.", param="model")
    server.script = lambda seen: refusal if "messages" in seen.body else response(message("42"))
    assert reply_from(server).answer == Wording("42")
    with pytest.raises(InputError, match="Responses API takes no stop"):
        providers.preflight(server.endpoint(), [ask(sampling={"stop": ["x"]})])
