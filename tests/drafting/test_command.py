import json
from itertools import count

import pytest
from support.anthropic_server import AnthropicServer
from support.drafts import add_up, between, drafting, enter_new_workspace, evalgap, rewritten
from support.server import Server, failure
from support.workspaces import json_lines, write_audit

from evalgap.drafting.provenance import most_dropped
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.spec.ledger import Seen

SECRET = "zebracorn"
ITEMS = [
    {"question": f"Add {a} and 2000 for the {SECRET}.", "answer": f"Sum them.\n#### {a + 2000}"}
    for a in range(1000, 1006)
]


def answering(model):
    return lambda seen: model(seen.prompt)


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "items.jsonl").write_text(json_lines(ITEMS))
    traffic = [
        {"workload": "billing", "prompt": "wheres my bill, im at someone@example.org"},
        {"workload": "other", "prompt": "unrelated chatter"},
    ]
    (tmp_path / "log.jsonl").write_text(json_lines(traffic))
    return enter_new_workspace(tmp_path, monkeypatch)


@pytest.fixture
def server():
    with Server(answering(drafting(add_up))) as running:
        yield running


def draft(server, *options, model="writer"):
    source = ("../items.jsonl", "--workload", "billing", "--traffic", "../log.jsonl")
    options = options if "--frames" in options else (*source, *options)
    return evalgap("probes", "draft", *options, "--model", model, "--base-url", server.base_url)


def test_drafts_are_sealed_marked_recorded_and_not_drawable(root, server, caplog):
    def write(task):
        return rewritten(task) | ({"production": "its 3001 right"} if "1001" in task else {})

    server.script = answering(drafting(lambda p: 0 if "1002" in p else add_up(p), write))
    printed = draft(server).output
    assert "Drafted 5 of 6" in printed
    assert "gave the answer away (line 2)" in printed
    assert "(line 3)" in printed
    assert "will see the items, some of your traffic" in printed + caplog.text
    registry = Registry.at(root)
    assert {(fact.status, fact.drafted_by) for fact in registry.facts()} == {("draft", "writer")}
    assert registry.unlock().pool_states(["billing"])["billing"].probes == 0
    (seen,) = (event for event in registry.events().values() if isinstance(event, Seen))
    assert (seen.role, seen.model, len(seen.probes)) == ("drafting", "writer", 5)
    written = b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
    assert SECRET.encode() not in written + printed.encode()
    sent = "".join(request.text for request in server.requests)
    assert "wheres my bill" in sent
    assert "someone@" not in sent
    assert "unrelated" not in sent


def test_an_interrupted_run_resumes_and_a_finished_one_asks_nothing(root, server):
    model, asked, answered = server.script, count(), []

    def until_it_fails(seen):
        return failure(401) if next(asked) >= 12 else model(seen)

    server.script = until_it_fails
    with pytest.raises(OutsideError):
        draft(server)
    assert not Registry.at(root).facts()
    server.script = lambda seen: answered.append(seen.prompt) or model(seen)
    assert "Drafted 6 of 6" in draft(server).stdout
    assert len(answered) == 24
    assert "Passed over 6" in draft(server).stdout
    assert len(answered) == 24


def test_one_item_that_the_server_rejects_is_dropped_and_tried_on_the_next_run(root, server):
    model = server.script
    server.script = lambda seen: failure(400) if "1003" in seen.prompt else model(seen)
    assert "failed or blocked a request (line 4)" in draft(server).stdout
    server.script = model
    assert "Drafted 1 of 6" in draft(server).stdout
    tags = Registry.at(root).unlock().tags().values()
    assert sorted(map(most_dropped, tags)) == [0, *[0.17] * 5]


def test_a_model_under_audit_is_refused_unless_that_is_meant(root, server):
    write_audit(root, server.base_url)
    with pytest.raises(RuleError, match="under audit in q1"):
        draft(server, model="team/Support-Bot-2026-11-20")
    assert not server.requests
    assert (
        "Drafted 1 of 1"
        in draft(server, "--allow-audited", "--limit", 1, model="support-bot").stdout
    )


def test_a_gold_that_the_grader_cannot_read_is_refused_before_any_call(root, server):
    (root.parent / "items.jsonl").write_text(json_lines([*ITEMS, {"question": "?", "answer": "x"}]))
    with pytest.raises(InputError, match=r"items\.jsonl:7: the gold is not one number"):
        draft(server, "--grader", "numeric")
    assert not server.requests


def test_a_run_that_keeps_nothing_fails(root, server):
    server.script = lambda seen: "I would rather not."
    with pytest.raises(RuleError, match="Nothing passed"):
        draft(server)


def test_real_requests_are_redacted_before_the_model_sees_them(root, server):
    rows = json_lines([{"prompt": "1000 and 2000? reply to someone@example.org", "gold": "3000"}])
    model = ("--model", "writer", "--base-url", server.base_url)
    options = ("--workload", "billing", "--from-requests", *model)
    assert "Drafted 1 of 1" in evalgap("probes", "draft", "-", *options, stdin=rows).stdout
    assert not any("someone@" in request.text for request in server.requests)


def test_drafted_frame_pairs_wait_for_approval_and_a_second_batch_is_new(root, server):
    numbers = count()
    frame = "<frame>«Exam|Note» {}\n{{task}}\n{{instruction}}</frame>"
    server.script = lambda seen: frame.format(next(numbers))
    for _ in range(2):
        assert "Drafted 3 of 3" in draft(server, "--frames", 3).stdout
    headers = [files[-1].header for files in Registry.at(root).pools().items.values()]
    assert [(h.kind, h.status) for h in headers] == [("frame-pair", "draft")] * 6


def test_a_model_file_names_any_provider_and_the_sample_may_be_sealed(root):
    evalgap("import", "traffic", "../log.jsonl", "--seal", "--out", "traffic.sealed")
    with AnthropicServer(answering(drafting(add_up))) as server:
        settings = (
            f"{{provider: anthropic, model: w, base_url: '{server.base_url}', max_tokens: 99}}"
        )
        (root / "writer.yaml").write_text(settings)
        options = ("--traffic", "traffic.sealed", "--model-file", "writer.yaml", "--limit", 1)
        printed = evalgap("probes", "draft", "../items.jsonl", "--workload", "billing", *options)
    assert "Drafted 1 of 1" in printed.stdout
    assert {request.body["max_tokens"] for request in server.requests} == {99}
    assert any("wheres my bill" in request.prompt for request in server.requests)


def test_a_model_that_cannot_keep_a_form_is_held_to_one(root, server):
    def small(seen):
        if not (task := between("task", seen.prompt)):
            return drafting(add_up)(seen.prompt)
        if "response_format" not in seen.body:
            return "Sure! Here are some versions."
        wanted = seen.body["response_format"]["json_schema"]["schema"]["required"]
        return json.dumps({name: rewritten(task)[name] for name in wanted})

    server.script = small
    assert "Drafted 2 of 2" in draft(server, "--limit", 2).output


def test_a_new_pool_is_announced_with_the_one_that_was_meant(root, server, caplog):
    caplog.set_level("INFO", "evalgap")
    for number in "12":
        probe = {"workload": "biling", "eval": f"Sum {number}.", "production": f"{number}?"}
        evalgap("probes", "add", "-", stdin=json.dumps(probe))
    draft(server, "--limit", 1)
    assert [line for line in caplog.messages if "new pool" in line] == [
        '"biling" is a new pool.',
        '"billing" is a new pool. Did you mean "biling"?',
    ]
