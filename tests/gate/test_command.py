"""`evalgap gate` and `evalgap summary` on a real draw. Plain intervals stand in for the fit."""

import json
from datetime import date

import pytest
from support.gates import TOLERANCE, run_stages, waiver
from support.server import Server
from support.workspaces import AUDIT, User, act_as, adds_up, edit, keyless_copy, sums, write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.gate.decision import gate_at_draw
from evalgap.spec.errors import InputError, RuleError
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import read_outputs, scores_are_current


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Ten right answers in both shapes, which are too few for a tolerance of ten points."""
    top = tmp_path_factory.mktemp("gate")
    user = User(top / "home", top / "work").start(sums(30))
    with pytest.MonkeyPatch.context() as patch, Server(adds_up) as server:
        act_as(patch, top / "home")
        text = AUDIT.replace("[refusal]", "[]").replace("2026-12-01", "2026-12-01, headline: 0.913")
        write_audit(user.root, server.base_url, text=text + "ladder: pair\n")
        run_stages(WorkspaceFolder(user.root).audit("q1"))
        yield top


@pytest.fixture
def folder(first, tmp_path, monkeypatch):
    return keyless_copy(first, tmp_path, monkeypatch)


def evalgap(command, *options):
    return CliRunner().invoke(app, [command, "q1", *options], catch_exceptions=False)


def waive(folder, entry):
    with folder.spec.open("a") as file:
        file.write(f"gate: {json.dumps({'waivers': [entry]})}\n")


@pytest.mark.parametrize("form", ["text", "markdown", "junit"])
def test_every_format_exits_one_and_names_the_check_with_no_key(folder, form):
    done = evalgap("gate", "--format", form)
    assert done.exit_code == 1
    assert TOLERANCE in done.stdout
    assert "probes would settle it" in done.stdout


def test_a_waiver_needs_no_new_run_and_lapses_for_the_gate_but_not_the_report(folder, monkeypatch):
    waive(folder, waiver(TOLERANCE, expires="2999-01-31"))
    done = evalgap("gate")
    assert done.exit_code == 0
    assert "passes by waiver through 2999-01-31" in done.stdout
    monkeypatch.setattr("evalgap.spec.base.today", lambda: date(2999, 2, 1))
    done = evalgap("gate")
    assert (done.exit_code, "Lapsed after 2999-01-31" in done.stdout) == (1, True)
    assert gate_at_draw(read_outputs(folder)).passed


@pytest.mark.parametrize("field", ["check", "owner", "reason", "expires"])
def test_a_waiver_that_lacks_a_field_is_refused(folder, field):
    waive(folder, {key: value for key, value in waiver(TOLERANCE).items() if key != field})
    with pytest.raises(InputError, match=f"has no {field}"):
        evalgap("gate")


def test_the_ledger_keeps_what_was_registered_through_a_rerun(folder, monkeypatch, tmp_path):
    act_as(monkeypatch, tmp_path / "home")
    drawn = folder.draw.read_bytes()
    edit(folder.spec, "tolerance: 0.10", "tolerance: 0.40")
    edit(folder.workspace.params, "level: 0.95", "level: 0.6")
    run_stages(folder)
    assert folder.draw.read_bytes() == drawn
    assert "FAIL   level" in evalgap("gate").stdout
    for command in ("gate", "summary"):
        printed = evalgap(command).stdout
        assert "was ±10.0 points at the draw and is now ±40.0 points" in printed
        assert "was 95% at the draw and is now 60%" in printed


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        ("results.json", '"inconclusive"', '"within_tolerance"', "results.json was edited"),
        ("measures.json", 'tolerance": 0.1', 'tolerance": 0.9', "measures.json was edited"),
        ("draw.json", '"*": 0.1', '"*": 0.9', "draw.json is not the draw"),
        ("draw.json", '"regression": false', '"regression": true', "draw.json is not the draw"),
        ("scores.csv", ",answer,", ",refuse,", "older than a change to scores.csv"),
        ("../audit.yaml", "tolerance: 0.10", "tolerance: 0.90", "a change to audit.yaml"),
        ("../audit.yaml", "seed: 7", "seed: 8", "does not come from this audit.yaml"),
        ("measures.json", None, None, "measures.json is missing"),
        ("draw.json", None, None, "draw.json is missing"),
    ],
)
def test_an_edited_or_missing_output_fails_and_shows_no_number(folder, file, old, new, told):
    waive(folder, waiver(TOLERANCE, expires="2999-01-31"))
    if old:
        edit(folder.out / file, old, new)
    else:
        (folder.out / file).unlink()
    done = evalgap("gate")
    assert (done.exit_code, told in done.stdout, "%" in done.stdout) == (1, True, False)
    with pytest.raises(RuleError, match="out of date"):
        evalgap("summary")
    assert scores_are_current(folder) == (file == "results.json" or "to audit.yaml" in told)


def test_a_piped_summary_is_a_model_card_with_no_local_path(folder):
    folder.pdf.touch()
    done = evalgap("summary")
    assert "| billing | accuracy | 10 | 91.3% | 100.0% | 100.0% |" in done.stdout
    drawn_on = read_outputs(folder).measures.drawn_on
    for fact in ("version 2026-11-20", f"10 probes drawn on {drawn_on}", "95% interval"):
        assert fact in done.stdout
    assert str(folder.pdf) not in done.stdout
    assert str(folder.pdf) in evalgap("summary", "--format", "text").stdout
