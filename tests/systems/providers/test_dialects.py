"""Real servers' ways, imitated from their sources and their users' reports."""

import re

import pytest
from support.anthropic_server import AnthropicServer, error
from support.ladder import audit, probe
from support.runner import MemoryJournal, ask, jobs_for, reply_from, run
from support.server import Response, completion, failure, in_turn, tool_call

from evalgap.ladder.calls import build_calls
from evalgap.spec.conversation import Request
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.systems.runner import Job
from evalgap.workspace.preflight import preflight_systems

TOOLS = [{"name": "find", "result": "Found."}]
RECORDED = [
    {"role": "user", "content": "Where is it?"},
    {"role": "assistant", "tool_calls": [{"id": "call_abc_1", "name": "find", "arguments": "{}"}]},
    {"role": "tool", "content": "Here.", "tool_call_id": "call_abc_1"},
    {"role": "user", "content": "And the other?"},
]
UNPARSED = [
    failure(500, "Failed to parse input at pos 13: <tool_call>{ content filter", code=500),
    failure(500, "The model produced output that does not match the expected peg-native format"),
    failure(500, "error parsing tool call: raw='{]', err=invalid character", type="api_error"),
    Response({"error": "XML syntax error on line 8: element <function> closed by </p>"}, 500),
    failure(400, "Please adjust your prompt.", code="tool_use_failed", failed_generation="{"),
    failure(400, "Parsing failed.", code="output_parse_failed"),
]


@pytest.mark.parametrize("response", UNPARSED)
def test_a_call_that_the_server_cannot_parse_is_the_models_and_is_never_resampled(server, response):
    server.script = in_turn(response, "42")
    jobs, journal = jobs_for(server.endpoint(), 1, tools=TOOLS), MemoryJournal()
    run(jobs, journal)
    reply = run(jobs, journal)["q0"]
    assert (reply.status, reply.answer, len(server.requests)) == ("truncated", Wording(""), 1)
    assert [call.malformed for call in reply.tool_calls] == [True]


def test_an_error_that_only_echoes_such_words_from_the_probe_is_retried(server):
    server.script = in_turn(failure(500, "Bad: why error parsing tool call?"), "42")
    assert reply_from(server, ask("why error parsing tool call?", tools=TOOLS)).status == "ok"


def deepseek(seen):
    earlier = [message for message in seen.messages if message["role"] == "assistant"]
    if not all(message.get("reasoning_content") for message in earlier):
        text = "The `reasoning_content` in the thinking mode must be passed back to the API."
        return failure(400, text, type="invalid_request_error")
    return completion("Fine.", reasoning_content="thought")


def test_deepseek_gets_reasoning_back_on_follow_ups_and_recorded_turns(server):
    server.script = deepseek
    request = Request(turns=RECORDED, followups=["Sure?"], tools=TOOLS)
    replies = run([Job(str(n), server.endpoint(), request) for n in range(4)])
    assert {reply.status for reply in replies.values()} == {"ok"}
    assert server.requests[-1].messages[-2]["reasoning_content"] == "thought"


def test_other_servers_get_no_reasoning_on_a_follow_up(server):
    server.script = lambda seen: completion("Fine.", reasoning_content="thought")
    reply_from(server, ask(followups=["Sure?"]))
    assert server.requests[-1].messages[-2] == {"role": "assistant", "content": "Fine."}


def mistral(seen):
    def refusal(text):
        return Response({"object": "error", "message": text, "type": "invalid_request_error"}, 400)

    ids = [call["id"] for message in seen.messages for call in message.get("tool_calls", ())]
    for call_id in ids:
        if not re.fullmatch("[a-zA-Z0-9]{9}", call_id):
            return refusal(
                f"Tool call id was {call_id} but must be a-z, A-Z, 0-9, with a length of 9."
            )
    if "tool user" in " ".join(message["role"] for message in seen.messages):
        return refusal("Unexpected role 'user' after role 'tool'")
    assert ids == [
        message["tool_call_id"] for message in seen.messages if message["role"] == "tool"
    ]
    return "Fine."


def test_mistral_gets_a_recorded_call_in_the_form_that_it_takes(server):
    server.script = mistral
    assert reply_from(server, Request(turns=RECORDED)).answer == Wording("Fine.")


def test_litellms_refusal_is_a_refusal(server):
    moved = {"refusal": "I cannot help."}
    server.script = lambda seen: completion(None, refusal=None, provider_specific_fields=moved)
    reply = reply_from(server)
    assert (reply.declined, reply.answer) == (True, Wording("I cannot help."))


def test_litellms_thinking_is_kept_and_goes_back_signed(server):
    blocks = [{"type": "thinking", "thinking": "hm", "signature": "c2ln"}]
    call = tool_call("find") | {"provider_specific_fields": {"thought_signature": "c2ln"}}
    server.script = in_turn(completion(None, tool_calls=[call], thinking_blocks=blocks), "42")
    assert reply_from(server, ask(tools=TOOLS)).reasoning == Wording("hm")
    returned = server.requests[1].messages[1]
    assert (returned["thinking_blocks"], returned["tool_calls"]) == (blocks, [call])


def responded(model="m", headers=None):
    text = {"type": "message", "content": [{"type": "output_text", "text": "42"}]}
    return Response({"status": "completed", "output": [text], "model": model}, 200, headers or {})


@pytest.mark.parametrize("headers", [{}, {"x-ms-served-model": "gpt-5-2025-08-07"}])
def test_azure_has_one_version_on_both_apis(server, headers):
    def azure(seen):
        if seen.path.endswith("/responses"):
            return responded("support-prod", headers)
        if "tools" in seen.body:
            return failure(400, "To use function tools, use /v1/responses.")
        return completion("42", model="gpt-5-2025-08-07")

    server.script, endpoint, notices = azure, server.endpoint(model="support-prod"), []
    jobs = [Job("bare", endpoint, ask()), Job("tooled", endpoint, ask(tools=TOOLS))]
    versions = {reply.model_version for reply in run(jobs, notify=notices.append).values()}
    assert (versions - {None}, notices) == ({"gpt-5-2025-08-07"}, [])


def test_an_effort_joins_the_audits_own_reasoning_fields(server):
    server.script = lambda seen: responded()
    options = {"api": "responses", "extra_body": {"reasoning": {"summary": "detailed"}}}
    reply_from(server, ask(sampling={"reasoning_effort": "low"}), options=options)
    assert server.requests[0].body["reasoning"] == {"summary": "detailed", "effort": "low"}


def test_an_organisation_that_gets_no_summaries_is_asked_for_them_once(server):
    unverified = failure(400, "Your organization must be verified.", param="reasoning.summary")
    server.script = lambda seen: unverified if "reasoning" in seen.body else responded()
    run(jobs_for(server.endpoint(options={"api": "responses"}, limits={"concurrency": 1}), 2))
    assert ["reasoning" in seen.body for seen in server.requests] == [True, False, False]


@pytest.fixture
def claude():
    with AnthropicServer() as running:
        yield running


def thinking_request(max_tokens=8000):
    return ask(sampling={"max_tokens": max_tokens, "reasoning_effort": "high"})


def older_claude(seen):
    if seen.body["thinking"]["type"] == "adaptive":
        return error(
            400, "invalid_request_error", "adaptive thinking is not supported on this model"
        )
    if "output_config" in seen.body:
        return error(
            400, "invalid_request_error", "This model does not support the effort parameter."
        )
    return "42"


def test_an_effort_turns_on_claudes_thinking_and_asks_to_see_it(claude):
    reply_from(claude, thinking_request())
    body = claude.requests[0].body
    assert body["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert body["output_config"] == {"effort": "high"}


def test_an_older_claude_thinks_on_a_budget_inside_max_tokens(claude):
    claude.script = older_claude
    assert reply_from(claude, thinking_request()).status == "ok"
    assert claude.requests[-1].body["thinking"] == {"type": "enabled", "budget_tokens": 4000}
    with pytest.raises(InputError, match="1024"):
        providers.preflight(claude.endpoint(), [thinking_request(500)])


def test_the_audits_own_thinking_field_wins(claude):
    chosen = {"type": "enabled", "budget_tokens": 2000}
    reply_from(claude, thinking_request(), options={"extra_body": {"thinking": chosen}})
    assert claude.requests[0].body["thinking"] == chosen


def test_both_clients_send_the_audits_headers(server, claude, monkeypatch):
    monkeypatch.setenv("TENANT", "tenant-4711-secret")
    server.script = lambda seen: completion(model="tenant-4711-secret")
    headers = {"X-Tenant": "id ${TENANT}", "user-agent": "desk/3"}
    for host in (claude, server):
        reply = reply_from(host, ask(sampling={"max_tokens": 9}), options={"headers": headers})
        sent = host.requests[0].headers
        assert (sent["x-tenant"], sent["user-agent"]) == ("id tenant-4711-secret", "desk/3")
    assert reply.model_version is None


@pytest.mark.parametrize(
    "headers", [{"X-Key": "${EVALGAP_PASSPHRASE}"}, {"X-A": "a\nb"}, {"Content-Length": "1"}]
)
def test_a_header_that_must_not_be_sent_is_refused_before_the_draw(server, headers):
    assert len(providers.check(server.endpoint(options={"headers": headers}), [ask()])) == 1


def cutting(context, **fields):
    """Drops the oldest messages until the rest fit, and counts what is left."""

    def script(seen):
        sizes = [len(message["content"]) // 4 + 4 for message in seen.messages]
        while sum(sizes) > context and len(sizes) > 1:
            del sizes[0]
        usage = {"prompt_tokens": sum(sizes), "completion_tokens": 1}
        return Response(completion("42", usage=usage).body | fields)

    return script


def thread(turns):
    roles = ("user", "assistant")
    said = "Where has my parcel got to now? " * 12
    return Request(turns=[{"role": roles[n % 2], "content": said} for n in range(turns)])


@pytest.mark.parametrize(("fields", "turns"), [({"system_fingerprint": "fp_ollama"}, 11), ({}, 31)])
def test_a_thread_that_the_server_cut_is_unscored_until_it_fits(server, fields, turns):
    server.script, journal = cutting(1050, **fields), MemoryJournal()
    endpoint = server.endpoint(limits={"concurrency": 1})
    jobs = [Job(str(n), endpoint, thread(n)) for n in (1, 9, turns)]
    assert [reply.status for reply in run(jobs, journal).values()] == ["ok", "ok", "error"]
    server.script = cutting(8000, **fields)
    assert run(jobs, journal)[str(turns)].status == "ok"


def test_threads_that_fit_cost_ollama_one_more_request_in_all(server):
    server.script = cutting(8000, system_fingerprint="fp_ollama")
    endpoint = server.endpoint(limits={"concurrency": 1})
    replies = run([Job(str(n), endpoint, thread(9)) for n in range(10)])
    assert (len(server.requests), replies["0"].lost_calls) == (11, 1)


def test_a_count_that_never_changes_proves_nothing(server):
    server.script = lambda seen: completion(usage={"prompt_tokens": 100, "completion_tokens": 1})
    assert reply_from(server, thread(31)).status == "ok"


@pytest.mark.parametrize(
    ("refuses", "fields"),
    [
        (
            lambda seen: len(seen.messages) > 2,
            {"thread": [RECORDED[0], {"role": "assistant", "content": "Hi"}]},
        ),
        (lambda seen: "tool_calls" in str(seen.messages), {"thread": RECORDED[:3]}),
        (lambda seen: "Thank you" in seen.prompt, {"followups": ["Sure?"]}),
    ],
)
def test_the_check_before_the_draw_has_what_the_probes_have_and_no_more(server, refuses, fields):
    server.script = lambda seen: failure(400) if refuses(seen) else "OK"
    system = {"provider": "openai", "model": "m", "base_url": server.base_url}
    stated = audit(system=system | {"version": "1", "tuned_on_eval_data": "no"}, ladder="pair")
    preflight_systems(stated, build_calls(stated, [probe(0, thread=[])]))
    with pytest.raises(OutsideError, match="No probe was sent"):
        preflight_systems(stated, build_calls(stated, [probe(0, **{"thread": []} | fields)]))
