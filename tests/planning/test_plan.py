"""A plan foretells the run, and leaves the workspace as it found it."""

import shutil

import pytest
from support.registry import acting_as, git
from support.server import Server
from support.workspaces import adds_up, edit, json_lines, sums, write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.planning.plan import plan
from evalgap.scaffold.init import init_workspace
from evalgap.spec.errors import RuleError


def evalgap(*arguments, stdin=None):
    return CliRunner().invoke(app, list(arguments), input=stdin)


@pytest.fixture
def server():
    with Server(adds_up) as server:
        yield server


@pytest.fixture
def folder(tmp_path, server, monkeypatch):
    with acting_as(tmp_path, "lead"):
        workspace = init_workspace(tmp_path / "work", "lead")
        monkeypatch.chdir(workspace.root)
        probes = json_lines(sums(30, marker=" quokka"))
        assert evalgap("probes", "add", "-", stdin=probes).exit_code == 0
        write_audit(workspace.root, server.base_url)
        yield workspace.audit("q1")


def state(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path: path.read_bytes() for path in files}, git(root, "for-each-ref")


def calls(found):
    return sum(cost.calls for cost in found.costs)


def test_a_plan_writes_nothing_calls_nothing_and_shows_no_wording(folder, server):
    before = state(folder.workspace.root)
    done = evalgap("plan", "q1")
    assert done.exit_code == 0
    assert done.output.startswith('Warning: Workload "billing" draws 10 probes, too few')
    assert "Uses: 10" in done.stdout and "quokka" not in done.output
    assert state(folder.workspace.root) == before
    assert not server.requests


def test_the_planned_calls_are_those_that_are_sent_and_then_cost_nothing(folder, server, caplog):
    before = plan(folder)
    draw(folder)
    assert "too few to land within its tolerance" in caplog.text
    drawn, greetings = plan(folder), len(server.requests)
    assert (drawn.recorded, drawn.uses, drawn.costs) == (True, 0, before.costs)
    assert before.pools["billing"].uses_left - drawn.pools["billing"].uses_left == before.uses
    collect(folder)
    assert len(server.requests) - greetings == calls(before) == plan(folder).answered
    assert "Calls: none" in evalgap("plan", "q1").stdout

    grade(folder)
    measure(folder)
    stored = folder.measures.read_text()
    assert '"vocabulary"' in stored and "quokka" not in stored


def test_an_interrupted_run_is_planned_from_where_it_stopped(folder, monkeypatch):
    whole = calls(plan(folder))
    draw(folder)
    monkeypatch.setattr("evalgap.registry.vault.Vault.mark_collected", lambda *_: None)
    collect(folder)
    (journal,) = folder.transcripts.glob("*.jsonl")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:7]))
    shutil.rmtree(folder.workspace.root / ".git/evalgap")
    assert calls(plan(folder)) == whole - 7


def test_a_pair_run_leaves_only_the_other_rungs_to_pay_for(folder):
    whole = calls(plan(folder))
    edit(folder.spec, "seed: 7", "seed: 7\nladder: pair")
    draw(folder)
    collect(folder)
    edit(folder.spec, "ladder: pair", "ladder: full")
    found = plan(folder)
    assert (found.uses, found.answered, calls(found)) == (0, 20, whole - 20)


def test_a_draw_that_the_pool_refuses_is_still_sized_and_exits_by_the_rule(folder):
    each = calls(plan(folder)) // 10
    edit(folder.spec, "probes: 10", "probes: 40")
    done = evalgap("plan", "q1")
    assert isinstance(done.exception, RuleError) and "drawing 40 needs 120" in str(done.exception)
    assert f"Calls: about {40 * each}." in done.stdout


def test_without_a_key_the_pools_are_checked_and_traffic_stands_in(folder, tmp_path):
    real = plan(folder)
    with acting_as(tmp_path, "visitor"):
        rough = plan(folder)
    assert (rough.sized_from, rough.pools, rough.uses) == ("traffic", real.pools, 10)
    assert calls(rough) == calls(real)


def test_a_judge_is_counted_for_what_it_settles_grades_and_compares(folder, server):
    assert plan(folder).judge_calls == 0
    judge = f"judge: {{provider: openai, model: judge, base_url: '{server.base_url}'}}"
    edit(folder.spec, "seed: 7", f"seed: 7\n{judge}")
    settling = plan(folder)
    assert settling.judge_calls == round(calls(settling) / 10) > 0
    edit(folder.spec, "seed: 7", "seed: 7\nsettle_unsure: false")
    edit(folder.spec, "grader: numeric", "grader: judge")
    assert plan(folder).judge_calls == calls(settling)
    edit(folder.spec, "grader: judge", "grader: pairwise")
    assert plan(folder).judge_calls == 2 * calls(settling)


def test_without_a_key_the_bank_stands_in_for_sealed_frames(folder, tmp_path):
    whole = calls(plan(folder))
    edit(folder.spec, "seed: 7", "seed: 7\nsealed_frames: true")
    with acting_as(tmp_path, "visitor"):
        assert calls(plan(folder)) == whole


def test_a_workload_with_neither_probes_nor_traffic_is_sized_by_a_guess(folder):
    edit(folder.spec, "- name: billing\n", "- name: shipping\n")
    done = evalgap("plan", "q1")
    assert 'Pool "shipping" has no probes' in str(done.exception)
    assert "Calls: about" in done.stdout and "Very rough" in done.stdout
