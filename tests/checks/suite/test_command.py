"""`evalgap suite` on a real draw, whose server gets one regression probe wrong once."""

import shutil
from dataclasses import replace
from itertools import count

import pytest
from support import gates
from support.registry import acting_as, command
from support.server import Server
from support.workspaces import AUDIT, adds_up, edit, json_lines, sums, write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.files.records import read_record
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.readers.scores import read_scores
from evalgap.registry.store import Registry
from evalgap.report.render import render_html
from evalgap.spec.errors import InputError
from evalgap.spec.measures import Measures
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.inputs import load_audit

SECRET_TAG = "zebra-discount"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    top, calls = tmp_path_factory.mktemp("suite"), count()

    def answer(seen):
        return "1" if "wobbly" in seen.prompt and next(calls) == 0 else adds_up(seen)

    old = {"tags": ["arithmetic", SECRET_TAG], "written_on": "2020-01-01"}
    guard = {"id": "guard", "regression": True, "incident": "INC-1", "tags": "jailbreak"}
    probes = [*(one | old for one in sums(6)), next(sums(1, 50, " wobbly")) | guard]
    with acting_as(top, "lead"), pytest.MonkeyPatch.context() as patch, Server(answer) as server:
        command("init", str(top / "work"), "--name", "lead")
        patch.chdir(top / "work")
        command("probes", "add", "-", stdin=json_lines(probes))
        (top / "work" / "suite.yaml").write_text("incidents: [{id: INC-1}, {id: INC-2}]\n")
        text = AUDIT.replace("probes: 10", "probes: 2") + "ladder: pair\nrepeats: 10\n"
        write_audit(top / "work", server.base_url, text=text)
        for stage in (draw, collect, grade, measure):
            stage(WorkspaceFolder(top / "work").audit("q1"))
    return top


@pytest.fixture
def folder(first, tmp_path, monkeypatch):
    shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "work")
    with acting_as(tmp_path, "lead"):
        yield WorkspaceFolder(tmp_path / "work").audit("q1")


def suite(*arguments):
    return " ".join(command("suite", *arguments).split())


def test_it_finds_each_fault_spends_nothing_and_fails_only_when_strict(folder):
    before = Registry.at(folder.workspace.root).events()
    printed = suite()
    for said in (
        "output wrong-calculation yes 6 yes: 2 of 6 measured -",
        "behaviour jailbreak yes 1 no: 1 flaky -",
        "integration prompt-injection no 0 - high",
        "1 gated regression probe: guard (90.0%)",
        "Not reviewed for 6 months: 6 of 7",
        "No regression probe guards against INC-2.",
        "The suite has 1 adversarial probe.",
    ):
        assert said in printed
    assert CliRunner().invoke(app, ["suite", "--strict"]).exit_code == 1
    assert Registry.at(folder.workspace.root).events() == before


def test_without_a_key_the_stored_coverage_is_shown_as_such(folder, tmp_path):
    with acting_as(tmp_path, "reader"):
        printed = suite("q1")
    assert "There is no key" in printed
    assert "jailbreak yes 1" in printed


def test_the_report_shows_the_findings_and_the_move_but_no_tag(folder):
    assert SECRET_TAG not in folder.measures.read_text()
    edit(folder.spec, "ladder: pair", "ladder: pair\ngate: {monitored: [guard]}")
    own = {"scores": read_scores(folder.scores), "measures": read_record(folder.measures, Measures)}
    html = render_html(replace(gates.BASE, audit=load_audit(folder), **own))
    assert "Still scored, but a new draw does not gate: probe guard." in html
    assert "INC-2" in html
    assert "gated regression probe" not in html


def test_an_edited_system_prompt_makes_earlier_reviews_due(folder):
    assert "system prompt changed" not in suite()
    edit(folder.spec, "billing desk", "refunds desk")
    assert "Not reviewed since the system prompt changed" in suite()


def test_a_flaky_probe_is_no_finding_once_it_is_retired(folder):
    assert "Repeats agree under" in suite()
    command("probes", "retire", "guard")
    assert "Repeats agree under" not in suite()


def test_a_recent_audit_does_not_vouch_for_a_workload_that_it_left_out(folder):
    other = [one | {"workload": "reviews"} for one in sums(2, 70)]
    command("probes", "add", "-", stdin=json_lines(other))
    assert "FINDING Audit's age: No draw in the last quarter: reviews (never)." in suite()
    assert "reviews" not in suite("q1")


def test_a_training_cutoff_costs_no_use(folder):
    before = draw_order("q1", load_audit(folder))
    edit(folder.spec, "  provider:", "  training_cutoff: 2026-06-30\n  provider:")
    assert draw_order("q1", load_audit(folder)) == before


def test_write_gives_the_default_list_and_overwrites_nothing(folder):
    path = folder.workspace.root / "suite.yaml"
    with pytest.raises(InputError, match="exists already"):
        suite("--write")
    path.unlink()
    suite("--write")
    edit(path, "name: sycophancy", "name: flattery")
    assert "flattery no 0" in suite()
