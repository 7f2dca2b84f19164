import json
import re
import socket
from types import SimpleNamespace
from unittest import mock

import pytest
from pypdf import PdfReader
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.demo import story
from evalgap.demo.stockroom import CAUSES
from evalgap.spec.errors import InputError, OutsideError
from evalgap.workspace.folders import WorkspaceFolder


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    def no_network(*arguments):
        raise AssertionError("The demo opened a connection.")

    user, out = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("out")
    (user / "key").write_text("not a key, so reading it would fail")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(user)
        patch.setenv("EVALGAP_IDENTITY", str(user / "key"))
        patch.setenv("EVALGAP_TRUSTED_RECORD", "of the user's own registry")
        patch.setenv("XDG_STATE_HOME", str(user / "state"))
        patch.setattr(socket.socket, "connect", no_network)
        run = CliRunner().invoke(app, ["demo", "--out", str(out)], catch_exceptions=False)
    assert run.exit_code == 0, run.output
    steps = [" ".join(step.split()) for step in re.split(r"\n\d\. \w+\n", run.stdout)]
    return SimpleNamespace(run=run, steps=steps, user=user, out=out)


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def section(folder, name):
    page = (folder / "report.html").read_text(encoding="utf-8")
    text = page.split(f'<section id="{name}">')[1].split("</section>")[0]
    return " ".join(re.sub(r"<[^>]+>", " ", text).split())


def test_it_says_that_it_is_a_simulation_warns_of_nothing_and_leaves_only_its_reports(demo):
    assert demo.steps[0].startswith("This is a simulation")
    assert demo.run.stderr == ""
    assert [path.name for path in demo.user.iterdir()] == ["key"]
    for pdf in (demo.out / "before" / "report.pdf", demo.out / "report.pdf"):
        assert str(pdf) in demo.run.stdout
        assert "Simulation." in PdfReader(pdf).pages[0].extract_text()
        assert not [said for said in results_in(pdf.parent)["warnings"] if "reproduce" in said]


def test_each_planted_cause_is_recovered_and_the_gate_fails(demo):
    workloads = results_in(demo.out / "before")["workloads"]
    for workload, cause in CAUSES.items():
        term = workloads[workload]["dimensions"]["accuracy"]["terms"][cause]
        row = re.search(rf"{workload} {cause} −30\.0 −([\d.]+) \(.*?\) \S+ (\w+)", demo.steps[1])
        assert float(row[1]) == pytest.approx(-100 * term["mean"], abs=0.051)
        assert float(row[1]) == pytest.approx(30, abs=4)
        assert term["low"] < -0.3 < term["high"]
        assert (row[2] == "supported") == (cause == "residual")
    assert "The gate fails" in demo.steps[1]


def test_the_bad_line_is_named_and_rewording_it_is_the_cure(demo):
    assert re.findall(r"Line (\d) of the system prompt moves accuracy by −\d\d", demo.steps[2]) == [
        "3"
    ]
    assert "reworded.txt does best" in demo.steps[3]
    front = PdfReader(demo.out / "before" / "report.pdf").pages[0].extract_text()
    assert "line 3 of the system prompt" in " ".join(front.lower().split())


def test_the_mitigation_is_proved_on_held_out_probes_and_the_gate_passes(demo):
    for workload in CAUSES:
        assert re.search(
            rf"{workload} accuracy −\S+ \S+ \([^)]+\) 120 of 120 closed", demo.steps[4]
        )
    assert "The gate passes" in demo.steps[4]
    assert {outcome["verdict"] for outcome in results_in(demo.out)["mitigations"]} == {"closed"}
    assert "planted causes are taken out" in section(demo.out, "mitigations")


def test_the_monitor_names_the_prompt_change_on_the_one_workload_that_it_harms(demo):
    assert re.findall(r"Alarm on (\w+)", demo.steps[5]) == ["lamps"]
    front = " ".join(PdfReader(demo.out / "report.pdf").pages[0].extract_text().split())
    assert "an alarm is open" in front
    for text in (front, demo.steps[5], section(demo.out, "monitoring")):
        assert "It came with the prompt change from v1 to v2" in text


def test_the_demo_never_overwrites_files_that_it_did_not_write(tmp_path):
    (tmp_path / "results.json").write_text("a real audit's")
    for out in (tmp_path, tmp_path / "results.json"):
        with pytest.raises(InputError, match="Name another folder"), story.story(out):
            pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a real audit's"]


def test_a_second_run_replaces_the_first_and_keeps_its_html_if_the_pdf_fails(tmp_path, monkeypatch):
    roots = []

    def stops_at_the_pdf(folder):
        roots.append(folder.workspace.root)
        folder.out.mkdir()
        (folder.out / "report.html").write_text(f"run {len(roots)}")
        raise OutsideError("Pango is missing.")

    finished = SimpleNamespace(results=None)
    monkeypatch.setattr(story, "build_workspace", lambda root, seed: WorkspaceFolder(root))
    monkeypatch.setattr(story, "_STAGES", ())
    monkeypatch.setattr(story, "Workspace", mock.Mock())
    monkeypatch.setattr(story, "report", stops_at_the_pdf)
    monkeypatch.setattr(story, "read_outputs", lambda folder: finished)
    monkeypatch.setattr(story, "gate_on", lambda outputs, day: None)
    for _ in range(2):
        with pytest.raises(OutsideError, match="Pango"), story.story(tmp_path) as told:
            told.audit(lambda done, total: None)
            told.explain()
        assert not (tmp_path / "report.pdf").exists()
        (tmp_path / "report.pdf").write_text("left by the run before")
    assert (tmp_path / "before" / "report.html").read_text() == "run 2"
    assert not any(root.exists() for root in roots)
