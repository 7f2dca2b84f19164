"""Plain models through real Inspect, on loopback servers."""

import json

import pytest
from support.anthropic_server import AnthropicServer, message, thinking, tool_use
from support.runner import MemoryJournal, ask, jobs_for, reply_from, run
from support.server import Response, completion, echo_error, failure, in_turn, stall, tool_call

from evalgap.grading import judge
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.graders import Judge
from evalgap.spec.system import INSPECT_SERVICES, Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.systems.agents import can_report

BOT = {"provider": "inspect", "model": "openai-api/desk/bot"}
TOOLS = [{"name": "find", "description": "Finds.", "result": "Found."}]


@pytest.mark.parametrize(
    ("model", "is_task"),
    [
        ("bedrock/us.anthropic.claude-opus-4-5-v1:0", False),
        ("anthropic/vertex/claude-opus-4-5@20251101", False),
        ("hf/Qwen/Qwen3-8B", False),
        ("inspect_evals/gsm8k", True),
        ("google/tasks.py@refunds", True),
        ("desk:task", True),
    ],
)
def test_a_models_name_is_told_from_a_tasks(model, is_task):
    assert bool(can_report(Endpoint(provider="inspect", model=model))) == is_task


def test_every_service_that_inspect_ships_is_known():
    from inspect_ai._util.registry import registry_find, registry_info

    shipped = registry_find(lambda info: info.type == "modelapi")
    names = {registry_info(api).name.removeprefix("inspect_ai/") for api in shipped}
    assert names - INSPECT_SERVICES == {"none"}


def test_it_takes_the_harness_its_tools_and_follow_ups_and_declines_storage(server):
    calling = completion(None, tool_calls=[tool_call("find")], reasoning_content="hm")
    server.script = in_turn(calling, "41", "42")
    sampling = {"temperature": 0.5, "max_tokens": 9, "seed": 3, "stop": ["END"]}
    request = ask(system_prompt="Hi.", tools=TOOLS, followups=["Sure?"], sampling=sampling)
    reply = reply_from(server, request, **BOT)
    assert (reply.answer, reply.reasoning, reply.input_tokens) == (Wording("42"), Wording("hm"), 30)
    last = server.requests[-1]
    roles = ["system", "user", "assistant", "tool", "assistant", "user"]
    assert [sent["role"] for sent in last.messages] == roles
    assert last.messages[3]["tool_call_id"] == last.messages[2]["tool_calls"][0]["id"]
    assert last.body.items() >= (sampling | {"store": False}).items()
    assert not reply.signed_reasoning


def test_it_can_be_the_judge(server):
    server.script = lambda seen: "It is.\nVERDICT: YES"
    question = judge.Question(Wording("Is it kind?"), (("TEXT", Wording("Good morning.")),))
    (answer,) = judge.ask(Judge(**BOT, base_url=server.base_url), [question])
    assert answer.verdict == "YES"


def test_a_drafters_schema_reaches_the_server(server):
    schema = {"type": "object", "properties": {"eval": {"type": "string"}}, "required": ["eval"]}
    reply_from(server, ask(json_schema=schema), **BOT)
    assert server.requests[0].body["response_format"]["json_schema"]["schema"] == schema


@pytest.mark.parametrize(
    ("response", "status"),
    [
        (failure(400, "Too long.", code="context_length_exceeded"), "error"),
        (failure(500, "Failed to parse input at pos 3: {"), "truncated"),
        (failure(400, "Adjust your prompt.", code="tool_use_failed"), "truncated"),
        (failure(400, "Filtered.", code="content_filter"), "blocked"),
        (completion("4", finish="length"), "truncated"),
        (completion("", reasoning_content="hm"), "truncated"),
    ],
)
def test_what_is_no_answer_is_neither_graded_as_one_nor_sent_again(server, response, status):
    server.script = lambda seen: response if seen.prompt == "q1" else "OK"
    jobs, journal = jobs_for(server.endpoint(**BOT), 2, tools=TOOLS), MemoryJournal()
    run(jobs, journal)
    assert run(jobs, journal)["q1"].status == status
    assert [seen.prompt for seen in server.requests].count("q1") == 1


@pytest.mark.parametrize("response", [failure(429), failure(503), Response(hang_up=True), stall()])
def test_a_passing_failure_is_retried_by_the_runner_alone(server, response):
    reply_from(server, **BOT)  # The first call also imports the SDK.
    server.script = in_turn(response, "42")
    assert reply_from(server, **BOT, limits={"timeout_s": 2}).answer == Wording("42")
    assert len(server.requests) == 3


def test_an_error_quotes_nothing(server, capfd):
    server.script = lambda seen: echo_error(seen, 401)
    with pytest.raises(OutsideError, match="401") as raised:
        reply_from(server, ask("zebra7quartz"), **BOT)
    assert "zebra7quartz" not in str(raised.value) + str(capfd.readouterr())


@pytest.fixture
def claude():
    with AnthropicServer() as running:
        running.base_url = running.base_url.removesuffix("/v1")
        yield running


CLAUDE = {
    "provider": "inspect",
    "model": "anthropic/claude-sonnet-4-6",
    "options": {"model_args": {"streaming": False}},
}


def test_signed_thinking_goes_back_in_a_tool_loop(claude):
    turns = in_turn(message(thinking("hm"), tool_use("find"), stop="tool_use"), "42")
    counted = Response({"input_tokens": 1})
    claude.script = lambda seen: counted if "count_tokens" in seen.path else turns(seen)
    request = ask(tools=TOOLS, sampling={"max_tokens": 2000, "reasoning_effort": "low"})
    assert reply_from(claude, request, **CLAUDE).reasoning == Wording("hm")
    last = claude.requests[-1]
    assert last.messages[1]["content"][0] == thinking("hm")
    assert "store" not in last.body


def test_a_setting_that_inspect_would_drop_is_refused_before_the_draw(claude):
    with pytest.raises(InputError, match="seed"):
        providers.preflight(claude.endpoint(**CLAUDE), [ask(sampling={"seed": 1, "max_tokens": 9})])


def test_bedrock_is_reached_and_its_errors_are_read(server, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    answer = {
        "output": {"message": {"role": "assistant", "content": [{"text": "42"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 5, "outputTokens": 1, "totalTokens": 6},
        "metrics": {"latencyMs": 1},
    }
    endpoint = {"provider": "inspect", "model": "bedrock/amazon.nova-lite-v1:0"}
    server.script = lambda seen: Response(answer)
    reply = reply_from(server, ask(sampling={"temperature": 0.5}), **endpoint)
    assert (reply.answer, reply.input_tokens) == (Wording("42"), 5)
    assert "6 times 7" in json.dumps(server.requests[0].messages)
    missing = {"x-amzn-ErrorType": "ResourceNotFoundException"}
    server.script = lambda seen: Response({"message": "No model."}, 404, missing)
    with pytest.raises(OutsideError, match="404"):
        reply_from(server, **endpoint)


def test_a_missing_key_is_named(server, monkeypatch):
    monkeypatch.delenv("DESK_API_KEY", raising=False)
    monkeypatch.setenv("DESK_BASE_URL", server.base_url)
    with pytest.raises(InputError, match="Set DESK_API_KEY"):
        providers.preflight(Endpoint(**BOT), [ask()])


def test_geminis_malformed_call_counts_although_inspect_asks_again():
    from inspect_ai.event import ModelEvent
    from inspect_ai.model import ModelCall
    from inspect_ai.model._providers._gemini_function_calling import (
        MALFORMED_FUNCTION_RETRY_PROMPT,
    )

    from evalgap.systems.providers.inspect.translation import broke_a_call

    def broke(sent, *candidates):
        responses = [{"candidates": [candidate]} for candidate in candidates]
        call = ModelCall(request={"messages": [sent]}, response={"responses": responses})
        return broke_a_call(ModelEvent.model_construct(call=call, tools=TOOLS), ask())

    assert broke("Hi", {"finishReason": "MALFORMED_FUNCTION_CALL"}, {"finishReason": "STOP"})
    assert broke(MALFORMED_FUNCTION_RETRY_PROMPT, {"finishReason": "STOP"})
    assert not broke("Hi", {"text": '"finishReason": "MALFORMED_FUNCTION_CALL"'})
