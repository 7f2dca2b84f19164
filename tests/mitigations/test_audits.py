"""A gap, then a fix proved on held-out probes, through the real stages and commands."""

import json
import shutil
from dataclasses import replace

import pytest
from ruamel.yaml import YAML
from support.registry import acting_as, command
from support.server import Server
from support.workspaces import AUDIT, adds_up, edit, json_lines, sums, write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.gate.decision import gate_at_draw
from evalgap.mitigations.warnings import repeated
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.releases.compare import compare_audits
from evalgap.spec.errors import InputError, RuleError
from evalgap.workspace.dvc import pipeline_text
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import read_outputs

SMALL = AUDIT.replace("probes: 10", "probes: 30").replace("tolerance: 0.10", "tolerance: 0.20")
SYSTEM = (
    "{provider: openai, model: %s, version: v1, base_url: 'BASE_URL', tuned_on_eval_data: some}"
)
FIRST = (
    'format: 1\nrelease: "2027.0"\nseed: 7\n'
    f"systems: [{SYSTEM % 'old-bot'}, {SYSTEM % 'rival-bot'}]\n{SMALL[SMALL.index('harness:') :]}"
)
SECOND = f"""{SMALL}held_out: true
mitigations:
  - {{kind: report, before: q1, what: The model card gives both scores.}}
  - {{kind: post_train, before: q1, what: Tuned on casual wording.}}
"""
OWN_GRADER = "graders: {own: {kind: python, function: 'checks:score'}}\n"
CHECKS = "def score(case):\n    return float(case['reply'] == case['gold'])\n"
REPEATED = next(repeated(("tried", "q2"), "q1"))


def reply(seen):
    answer = adds_up(seen)
    lost = seen.body["model"] == "old-bot" and "hey i got" in seen.prompt and int(answer) % 3
    return "7" if lost else answer


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    top = tmp_path_factory.mktemp("mitigated")
    root = top / "work"
    with pytest.MonkeyPatch.context() as patch, Server(reply) as server, acting_as(top, "lead"):
        root.mkdir()
        patch.chdir(root)
        command("init", ".", "--name", "lead")
        command("probes", "add", "-", stdin=json_lines(sums(150)))
        command("probes", "hold", "--workload", "billing", "--count", "60")
        for name, text in (("q1", FIRST), ("tried", SECOND), ("q2", SECOND)):
            folder = write_audit(root, server.base_url, name, text + OWN_GRADER)
            edit(folder / "audit.yaml", "grader: numeric", "grader: own")
            (folder / "checks.py").write_text(CHECKS)
        with pytest.raises(InputError, match="evalgap run q1"):
            draw(WorkspaceFolder(root).audit("q2"))
        stages = (draw, collect, grade, measure, fit)
        for name, run in (("q1", stages), ("tried", stages[:2]), ("q2", stages)):
            for stage in run:
                stage(WorkspaceFolder(root).audit(name))
        shutil.rmtree(root / "audits" / "tried")
    return root


@pytest.fixture
def workspace(made, tmp_path, monkeypatch):
    """As a clone has it, with no key and no posterior."""
    absent = shutil.ignore_patterns(".git", "pools", "posterior.nc", "transcripts")
    shutil.copytree(made, tmp_path / "work", ignore=absent)
    monkeypatch.chdir(tmp_path / "work")
    return WorkspaceFolder(tmp_path / "work")


def test_the_ledgers_proof_closes_the_gap_with_no_key(workspace):
    finished = read_outputs(workspace.audit("q2"))
    (outcome,) = finished.results.mitigations
    assert (outcome.verdict, outcome.untouched, outcome.change.shared) == ("closed", 30, 0)
    assert (outcome.held_out_draws, outcome.cautions) == (("tried", "q2"), (REPEATED,))
    assert not outcome.residual_change.excludes_zero
    assert "billing/accuracy/closed-the-gap" in [
        one.id for one in gate_at_draw(finished).having("pass")
    ]
    assert "came before cheaper steps" in CliRunner().invoke(app, ["gate", "q2"]).stdout


def test_a_change_to_the_earlier_audit_makes_the_later_one_stale(workspace):
    edit(workspace.audit("q1").scores, ",production,0,", ",production,00,")
    assert "audits/q1/out/scores.csv" in read_outputs(workspace.audit("q2")).stale[0]
    with pytest.raises(RuleError, match="q2 is out of date"):
        command("compare", "q2", "q1")
    with pytest.raises(InputError, match="earlier audit q1 do not match"):
        fit(workspace.audit("q2"))


def test_only_keyless_stages_depend_on_the_earlier_results(workspace):
    stages = YAML().load(pipeline_text(workspace.audit("q2")))["stages"]
    needing = [name for name, one in stages.items() if "audits/q1/out/results.json" in one["deps"]]
    assert needing == ["fit"]
    assert "audits/q1/out/scores.csv" in stages["draw"]["deps"]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("before: q1", "before: q2", "no other audit"),
        ("kind: report", "closes_gap: true, kind: report", "does not close it"),
        ("kind: report", "workloads: [sales], kind: report", "not in both audits"),
        ("kind: report", "kind: rewrite", "a name of its own"),
        ("kind: report", "kind: pray", "ci_evals"),
    ],
)
def test_a_faulty_mitigation_is_refused_with_its_line(workspace, old, new, fault):
    edit(workspace.audit("q2").spec, old, new)
    with pytest.raises(InputError, match=rf"audit.yaml:\d+: .*{fault}"):
        load_audit(workspace.audit("q2"))


def test_a_rewrite_must_keep_its_original(workspace):
    edit(workspace.audit("q2").spec, "kind: report", "kind: rewrite")
    edit(workspace.audit("q2").spec, "billing-qa", "plain-qa")
    with pytest.raises(InputError, match='Put "billing-qa" back'):
        load_audit(workspace.audit("q2"))


def test_two_audits_cannot_each_come_before_the_other(workspace):
    with workspace.audit("q1").spec.open("a") as file:
        file.write("mitigations: [{kind: report, before: q2, what: Told.}]\n")
    with pytest.raises(InputError, match="comes after this audit"):
        load_audit(workspace.audit("q1"))


def test_compare_pairs_the_systems_of_one_draw_and_no_others(workspace):
    accuracy = json.loads(command("compare", "q1", "q2", "--format", "json"))["comparisons"][0]
    assert [one["name"] for one in accuracy["readings"]] == ["q1/old-bot", "q1/rival-bot", "q2"]
    assert [one["shared"] for one in accuracy["differences"]] == [30, 0, 0]
    stored = read_outputs(workspace.audit("q1")).results.comparisons[0].differences[0]
    assert stored.delta.model_dump() == accuracy["differences"][0]["delta"]
    assert stored.delta.low > 0
    assert "q2 minus q1/old-bot" in command("compare", "q1", "q2")
    with pytest.raises(InputError, match="nothing to compare"):
        command("compare", "q2", "audits/q2/")


def compared_after(change, workspace, patch):
    def read(folder):
        finished = read_outputs(folder)
        return change(finished) if folder.name == "q1" else finished

    patch.setattr("evalgap.releases.compare.read_as_run", read)
    return " ".join(compare_audits(workspace, ["q1", "q2"]).warnings)


def test_compare_warns_of_a_grader_that_changed_under_one_name(workspace, monkeypatch):
    def regraded(finished):
        other = finished.audit.graders["own"].model_copy(update={"function_digest": "0"})
        return replace(
            finished, audit=finished.audit.model_copy(update={"graders": {"own": other}})
        )

    assert not compared_after(lambda finished: finished, workspace, monkeypatch)
    assert "grade accuracy on billing differently" in compared_after(
        regraded, workspace, monkeypatch
    )


def test_compare_doubts_the_systems_that_the_gate_does_not_judge(workspace, monkeypatch):
    def unsound(finished):
        rival = finished.results.other_systems["rival-bot"]
        fits = {n: one.model_copy(update={"ok": False}) for n, one in rival.diagnostics.items()}
        others = {"rival-bot": rival.model_copy(update={"diagnostics": fits})}
        versions = {"model_versions": {"rival-bot": ("a", "b")}}
        scores = finished.scores.copy()
        lost = (scores["system"] == "rival-bot") & (scores["rung"] == "production")
        scores.loc[scores.index[lost][:10], "accuracy"] = float("nan")
        return replace(
            finished,
            scores=scores,
            results=finished.results.model_copy(update={"other_systems": others}),
            measures=finished.measures.model_copy(update=versions),
        )

    said = compared_after(unsound, workspace, monkeypatch)
    for doubt in ("q1/rival-bot cannot be relied on", "converge", "model changed", "unscored"):
        assert doubt in said
