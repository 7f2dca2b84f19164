import logging
from typing import get_args

import pytest
from anthropic import Anthropic
from anthropic.types import StopReason
from anthropic.types.message_create_params import MessageCreateParamsBase as Params
from support.anthropic_server import AnthropicServer, error, message, thinking, tool_use
from support.runner import MemoryJournal, ask, reply_from, run
from support.server import MODEL_VERSION, Response, Server, in_turn
from support.strict import anthropic_fault, strict

from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.systems.runner import Job

BUDGET = {"max_tokens": 64}
TOOLS = [{"name": "find", "description": "Finds.", "result": "Shipped."}]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("evalgap.systems.retry.FIRST_WAIT_S", 0.001)
    with AnthropicServer(strict(anthropic_fault)) as running:
        yield running


def answer(server, text="Hi", **endpoint):
    return reply_from(server, ask(text, sampling=BUDGET), **endpoint)


def test_the_harness_is_sent_in_anthropics_shape(server):
    sampling = BUDGET | {"reasoning_effort": "low"}
    request = ask("Hi", system_prompt="Be brief.", sampling=sampling, tools=TOOLS)
    reply = reply_from(server, request, options={"extra_body": {"thinking": {"type": "adaptive"}}})
    schema = {"type": "object", "properties": {}}
    assert server.requests[0].body == {
        "model": "test-model",
        "max_tokens": 64,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "Hi"}],
        "tools": [{"name": "find", "description": "Finds.", "input_schema": schema}],
        "output_config": {"effort": "low"},
        "thinking": {"type": "adaptive", "display": "summarized"},
    }
    assert (reply.answer, reply.model_version) == (Wording("OK"), MODEL_VERSION)


def test_what_is_sent_and_read_is_what_the_sdk_knows(server):
    sampling = BUDGET | {"reasoning_effort": "none"}
    reply_from(server, ask(system_prompt="Be brief.", sampling=sampling, tools=TOOLS))
    (seen,) = server.requests
    assert seen.body["thinking"] == {"type": "disabled"}
    assert seen.body.keys() <= Params.__annotations__.keys()
    assert not Params.__annotations__.keys() & {"temperature", "top_p"}
    own = Anthropic(api_key="k", base_url=server.base_url).default_headers
    assert seen.headers["anthropic-version"] == own["anthropic-version"]
    assert set(get_args(StopReason)) == {*STOPS, "schema_enforcement_failed"}


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/messages"])
def test_the_address_may_hold_any_start_of_the_route(server, path):
    answer(server, base_url=server.base_url.removesuffix("/v1") + path)
    assert server.requests[0].path == "/v1/messages"


@pytest.mark.parametrize(
    ("sampling", "fault"),
    [
        (BUDGET | {"temperature": 0}, "takes no temperature"),
        (BUDGET | {"top_p": 0.5}, "takes no top_p"),
        (BUDGET | {"reasoning_effort": "minimal"}, "is one of none, low"),
        ({}, "needs max_tokens"),
    ],
)
def test_a_setting_that_cannot_be_sent_is_refused_and_never_dropped(server, sampling, fault):
    (found,) = providers.check(server.endpoint(), [ask(sampling=sampling)])
    assert fault in found
    with pytest.raises(InputError, match=fault):
        reply_from(server, ask(sampling=sampling))
    assert server.requests == []


STOPS = {
    "end_turn": ("ok", "42"),
    "stop_sequence": ("ok", "42"),
    "tool_use": ("ok", "42"),
    "max_tokens": ("truncated", "42"),
    "model_context_window_exceeded": ("truncated", "42"),
    "pause_turn": ("truncated", ""),
    "refusal": ("blocked", ""),
}


@pytest.mark.parametrize(
    ("response", "status", "text"),
    [
        *((message(thinking("so 7"), "4", "2", stop=stop), *read) for stop, read in STOPS.items()),
        (message(), "ok", ""),
        (message(thinking("so 42"), stop="max_tokens"), "truncated", ""),
        (message({"type": "redacted_thinking", "data": "x"}), "truncated", ""),
        (message("<thinking>7</thinking>42"), "ok", "42"),
        (error(400, "invalid_request_error", "Blocked by content filtering policy"), "blocked", ""),
    ],
)
def test_a_response_is_read_as(server, response, status, text):
    server.script = in_turn(response, "OK")
    reply = answer(server)
    assert (reply.status, reply.answer.reveal_plaintext(), reply.declined) == (status, text, False)


def test_cached_input_counts_as_input(server):
    server.script = in_turn(message("42", cache_read_input_tokens=90))
    assert answer(server).input_tokens == 100


def test_thinking_goes_back_unchanged_and_in_its_place_but_is_not_stored(server):
    blocks = [
        thinking("First look.", "c2ln"),
        {"type": "text", "text": "One moment."},
        tool_use("find", "toolu_01"),
        {"type": "redacted_thinking", "data": "b3BhcXVl"},
        tool_use("nothing", "toolu_02"),
    ]
    server.script = strict(anthropic_fault, in_turn(message(*blocks, stop="tool_use"), "Done."))
    journal = MemoryJournal()
    reply = run([Job("k", server.endpoint(), ask(tools=TOOLS, sampling=BUDGET))], journal)["k"]
    _, asked, answered = server.requests[1].messages
    assert asked["content"] == blocks
    assert answered["content"][0] == {
        "type": "tool_result",
        "tool_use_id": "toolu_01",
        "content": "Shipped.",
    }
    assert (reply.answer, reply.reasoning) == (Wording("Done."), Wording("First look."))
    assert [call.malformed for call in reply.tool_calls] == [False, True]
    assert b"b3BhcXVl" not in journal.read()["k"]


@pytest.mark.parametrize(
    "response",
    [
        error(529, "overloaded_error"),
        error(429, "rate_limit_error"),
        error(500, "api_error"),
        error(200, "overloaded_error"),
        message("{", stop="schema_enforcement_failed"),
        Response(b"<html>"),
        Response({"content": "42", "stop_reason": "end_turn"}),
    ],
)
def test_a_passing_failure_is_retried(server, response):
    server.script = in_turn(response, "42")
    assert (answer(server).answer, len(server.requests)) == (Wording("42"), 2)


SPENT = {"error_code": "enforced_spend_limit_reached"}


@pytest.mark.parametrize(
    ("response", "said", "calls"),
    [
        (error(401, "authentication_error"), "API key", 1),
        (error(404, "not_found_error"), "no such model", 1),
        (error(429, "rate_limit_error", details=SPENT), "quota is used up", 1),
        (error(529, "overloaded_error"), "overloaded", 6),
        (error(400, "invalid_request_error", "max_tokens: 64 > 8"), "max_tokens was refused", 2),
    ],
)
def test_a_lasting_failure_stops_the_run_and_blames_no_probe(server, response, said, calls):
    server.script = in_turn(response)
    with pytest.raises(OutsideError, match=said):
        answer(server)
    assert len(server.requests) == calls


def test_no_anthropic_variable_has_any_say(server, monkeypatch):
    with Server() as other:
        for name in ("API_KEY", "AUTH_TOKEN", "PROFILE"):
            monkeypatch.setenv(f"ANTHROPIC_{name}", "ambient")
        monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient\nX-Api-Key: ambient")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.base_url)
        monkeypatch.setenv("BOT_KEY", "heron")
        answer(server)
        answer(server, api_key_env="BOT_KEY")
        answer(server, api_key_env="BOT_KEY", options={"key_header": "x-api-key"})
    keys = [(s.headers.get("authorization"), s.headers.get("x-api-key")) for s in server.requests]
    assert keys == [(None, None), ("Bearer heron", None), (None, "heron")]
    assert "ambient" not in str(server.requests)
    assert other.requests == []


def test_no_error_or_log_repeats_what_the_server_echoes(server, caplog):
    for name in ("", "anthropic"):
        caplog.set_level(logging.DEBUG, logger=name)
    server.script = lambda seen: error(400, seen.prompt, seen.prompt)
    with pytest.raises(OutsideError) as raised:
        answer(server, "zebra7quartz")
    shown, link = caplog.text, raised.value
    while link is not None:
        shown += repr(link) + repr(vars(link))
        link = link.__cause__ or link.__context__
    assert "zebra7quartz" not in shown


def test_stop_texts_and_a_schema_are_sent_and_a_seed_is_refused(server):
    reply_from(server, ask(sampling=BUDGET | {"stop": "END"}, json_schema={"type": "object"}))
    body = server.requests[0].body
    assert body.keys() <= Params.__annotations__.keys()
    assert body["stop_sequences"] == ["END"]
    assert body["output_config"]["format"]["schema"] == {"type": "object"}
    assert "no seed" in providers.check(server.endpoint(), [ask(sampling=BUDGET | {"seed": 1})])[0]
