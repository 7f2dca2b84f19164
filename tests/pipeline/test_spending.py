"""What can be known to fail is refused before a use is spent."""

import json

import pytest
from support.server import Server, failure
from support.workspaces import User, adds_up, edit, json_lines, sums, write_audit

from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.workspace.folders import WorkspaceFolder


@pytest.fixture
def server():
    with Server(adds_up) as server:
        yield server


@pytest.fixture
def user(tmp_path, monkeypatch):
    user = User(tmp_path / "home", tmp_path / "work").start(sums(30))
    for name in ("EVALGAP_IDENTITY", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, user.env[name])
    return user


@pytest.fixture
def folder(user, server):
    write_audit(user.root, server.base_url)
    return WorkspaceFolder(user.root).audit("q1")


def test_a_workload_with_no_traffic_is_listed_with_the_other_faults(user, folder, server):
    edit(folder.path / "traffic.jsonl", "billing", "shipping")
    edit(folder.spec, "grader: numeric", "grader: numerik")
    edit(folder.spec, "seed: 7\n", "")
    refusal = user.evalgap("run", "q1", status=2).stderr
    assert 'audits/q1/audit.yaml:21: workload "billing" has no row in traffic.jsonl' in refusal
    assert "audits/q1/audit.yaml:28:" in refusal
    assert "has no seed" in refusal
    assert (user.ledger(), server.requests) == ("", [])


def test_a_wrong_key_is_found_by_a_harmless_request(user, folder, server):
    server.script = lambda seen: failure(401)
    with pytest.raises(OutsideError):
        draw(folder)
    assert user.ledger() == ""
    assert {seen.prompt for seen in server.requests} == {"Hello. Please reply with one word."}


def test_a_probe_that_cannot_be_graded_spends_nothing(user, folder):
    ungradable = [probe | {"workload": "returns", "gold": "many"} for probe in sums(30, start=50)]
    user.evalgap("probes", "add", "-", stdin=json_lines(ungradable))
    edit(folder.spec, "- name: billing", "- name: returns")
    edit(folder.path / "traffic.jsonl", "billing", "returns")
    with pytest.raises(InputError, match="No use was spent"):
        draw(folder)
    assert user.ledger() == ""


def test_a_pool_that_is_too_small_is_refused(user, folder, server):
    edit(folder.spec, "probes: 10", "probes: 11")
    assert "33" in user.evalgap("draw", "q1", status=1).stderr
    assert (user.ledger(), server.requests) == ("", [])


def test_the_full_ladder_follows_a_pair_run_under_the_same_use(folder, server):
    edit(folder.spec, "seed: 7", "seed: 7\nladder: pair")
    drawn = draw(folder)
    server.requests.clear()
    collect(folder)
    assert len(server.requests) == 20
    edit(folder.spec, "ladder: pair", "ladder: full")
    assert draw(folder) == drawn
    with pytest.raises(InputError, match="evalgap collect q1"):
        grade(folder)
    collect(folder)
    sent = [json.dumps(seen.body) for seen in server.requests]
    assert len(sent) == len(set(sent)) == 90


def test_an_edited_draw_is_refused(folder, server):
    drawn = draw(folder)
    server.requests.clear()
    edit(folder.draw, drawn.probes[0].id, drawn.probes[1].id)
    with pytest.raises(InputError, match="not the ledger's draw"):
        collect(folder)
    assert server.requests == []


def test_a_second_process_on_one_audit_is_refused(user, folder):
    with folder.alone():
        assert "Another process" in user.evalgap("run", "q1", status=RuleError.exit_status).stderr
    assert user.ledger() == ""
