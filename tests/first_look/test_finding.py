"""One whole first look: its finding, its folder, and the audit that starts from it."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from support.drafts import evalgap
from support.first_looks import (
    CUSTOMER,
    accuracy,
    has_thread,
    model,
    quick,
    write_items,
    write_log,
)
from support.registry import decoded, git
from support.server import MODEL_VERSION, Server
from typer.testing import CliRunner

from evalgap import Workspace
from evalgap.cli.app import app
from evalgap.registry.store import create_example_registry
from evalgap.scaffold.questions import answer, open_questions
from evalgap.spec.errors import InputError, OutsideError
from evalgap.workspace.preflight import load_audit_to_send


@pytest.fixture(scope="module")
def look(tmp_path_factory):
    top = tmp_path_factory.mktemp("project")
    git(top, "init", "-q")
    inputs = tmp_path_factory.mktemp("inputs")
    items, log = write_items(inputs), write_log(inputs)
    with Server(model(fails=has_thread)) as server:
        printed = quick(server, items, top / "look", "--traffic", log).stdout
    return SimpleNamespace(
        top=top, out=top / "look", printed=printed, url=server.base_url, items=items, log=log
    )


def test_the_gap_and_its_cause_are_found(look):
    result = accuracy(look.out)
    assert result["direction"] == "capability_overstatement"
    assert result["terms"]["length"]["high"] < 0
    assert look.printed.splitlines()[-1].endswith(f"evalgap view {look.out}")


def test_a_step_that_was_not_taken_has_no_number_and_names_its_option(look):
    result = accuracy(look.out)
    lacking = {name for name, term in result["terms"].items() if term["mean"] is None}
    assert lacking == {"tool", "shift", "safety_cue"}
    assert {result["terms"][name]["status"] for name in lacking} == {"not_measured"}
    headline = json.loads((look.out / "results.json").read_text())["headline"]
    options = [option in headline for option in ("--system-prompt", "--writer", "--traffic")]
    assert options == [True, True, False]


def test_page_one_says_that_it_is_no_audit(look):
    from pypdf import PdfReader

    first, *others = (page.extract_text() for page in PdfReader(look.out / "report.pdf").pages)
    assert "no audit" in first and "An audit still needs" in first
    assert not any(stand_in in "".join([first, *others]) for stand_in in ("not given", "shadow"))


def test_nothing_is_for_git_and_no_customer_can_be_read(look):
    assert git(look.top, "status", "--porcelain", "--untracked-files=all").strip() == ""
    assert subprocess.check_output(["git", "-C", look.top, "for-each-ref"]) == b""
    files = [path for path in look.out.rglob("*") if path.is_file()]
    assert not [path for path in files if CUSTOMER.encode() in decoded(path)]


def test_a_new_audit_carries_over_what_is_known_and_asks_for_the_rest(look, tmp_path):
    workspace = Workspace.init(tmp_path / "work", "lead")
    written = workspace.new("q1", look.out)
    audit = YAML(typ="safe").load(written.path)
    assert (audit["system"]["base_url"], audit["system"]["version"]) == (look.url, MODEL_VERSION)
    assert (audit["workloads"][0]["grader"], audit["workloads"][0]["probes"]) == ("numeric", 20)
    assert "not given" not in written.path.read_text()
    assert CUSTOMER.encode() not in decoded(written.path.parent / "traffic.jsonl")
    assert "--threads" in written.next_steps[0]

    typed = {"name": "app 2", "system_prompt": "none", "consent": "Shadow"}
    typed |= {"safety_dimensions": "refusal", "traffic_share": "60%", "tolerance": "0,1"}
    typed |= {"failure_cost": 'A "wrong" sum: #1 complaint.'}
    questions = open_questions(written.path)
    assert {question.loc[-1] for question in questions} == typed.keys()
    for question in questions:
        answer(written.path, question, typed[question.loc[-1]])
    (workload,) = load_audit_to_send(workspace.audit("q1")).workloads
    assert (workload.traffic_share, workload.tolerance) == (0.6, 0.1)
    assert workload.failure_cost == typed["failure_cost"]


def test_no_traffic_is_carried_to_a_registry_whose_key_is_published(look, tmp_path):
    create_example_registry(tmp_path, "a phrase")
    with pytest.raises(InputError, match="evalgap init"):
        Workspace(tmp_path).new("q1", look.out)
    assert not (tmp_path / "audits").exists()


def test_its_replies_open_from_any_directory(look, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    probe = json.loads(next(look.out.rglob("draw.json")).read_text())["probes"][0]["id"]
    assert CUSTOMER in evalgap("show", look.out, probe, "--wording").stdout


def test_a_rerun_needs_no_server_and_prints_the_finding_even_with_no_pdf(
    look, tmp_path, monkeypatch
):
    def no_pango(html):
        raise OutsideError("Pango is missing.")

    monkeypatch.setattr("evalgap.report.render.render_pdf", no_pango)
    copy = shutil.copytree(look.out, tmp_path / "look")
    command = ["quick", look.items, "--model", "sums", "--base-url", look.url, "--out", copy]
    command += ["--traffic", look.log]
    rerun = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert rerun.exit_code == 3 and "report.html" in rerun.stdout
    assert accuracy(copy)["delta"] == accuracy(look.out)["delta"]
