"""Workspaces as a release wrote them. They are never regenerated, and must open for ever."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from support.drafts import evalgap, scores_of

from evalgap.monitoring.series import read_series
from evalgap.registry.store import Registry
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import read_outputs

DRAWS = {
    "format-1": "84091e37fa73e10f08e0043428b635b7",
    "format-1-waves": "ff1f334479bb4fa6f6728daa0ce175de",
}
with_waves = pytest.mark.parametrize("folder", ["format-1-waves"], indirect=True)


def git(*arguments, stdin=None):
    return subprocess.run(["git", *arguments], input=stdin, capture_output=True, check=True).stdout


def no_call(*_):
    pytest.fail("A stored workspace called a model.")


@pytest.fixture(params=DRAWS)
def folder(request, tmp_path, monkeypatch):
    root = shutil.copytree(Path(__file__).parent / request.param, tmp_path / "workspace")
    monkeypatch.setattr(socket.socket, "connect", no_call)
    monkeypatch.chdir(root)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    git("init")
    git("fast-import", stdin=(root / "ledger.fast-export").read_bytes())
    return WorkspaceFolder(root).audit("q1")


def test_the_registry_opens_with_every_version(folder):
    evalgap("check")
    assert "sum-0" in evalgap("probes", "list").stdout
    assert "this once more" in evalgap("probes", "show", "sum-0", "--wording").stdout
    evalgap("status")
    evalgap("suite", "q1")


def journals(folder):
    return {path: path.read_bytes() for path in folder.out.glob("*/*.jsonl")}


def test_the_draw_replays_and_its_transcripts_answer_every_request(folder, request):
    stored = git("rev-parse", "probe-ledger"), folder.draw.read_bytes(), journals(folder)
    for stage in ("draw", "collect", "grade", "measure"):
        evalgap(stage, "q1")
    assert (git("rev-parse", "probe-ledger"), folder.draw.read_bytes(), journals(folder)) == stored
    opened = decrypt_draw(folder)
    assert opened.draw.id == DRAWS[request.node.callspec.params["folder"]]
    assert {call.key for call in opened.calls} == opened.all_replies().keys()
    assert opened.draw.waves or {pin.kind for pin in opened.draw.items} == {"trajectory"}


def test_the_results_are_still_current_and_make_a_report(folder):
    finished = read_outputs(folder)
    assert finished.stale == []
    accuracy = finished.results.workloads["billing"].dimensions["accuracy"]
    assert accuracy.probes == (64 if finished.measures.waves else 4)
    assert finished.results.grader_audits
    evalgap("report", "q1")
    assert folder.pdf.read_bytes().startswith(b"%PDF")
    assert len(read_series(folder, finished.measures.draw)) == 1


@with_waves
def test_corrections_keep_their_scores_and_reasons(folder):
    evalgap("grade", "q1")
    scores = {(row["probe"], row["rung"]): row["accuracy"] for row in scores_of(folder.path)}
    assert float(scores["sum-11", "production"]) == float(scores["sum-16", "eval"]) == 1
    vault = Registry.at(folder.workspace.root).unlock()
    reasons = {vault.open_file(path, "reason") for path in folder.path.glob("reasons/*")}
    assert reasons == {
        b"The total is right; the gold was mistyped.",
        b"A second reader accepts this total.",
    }


@with_waves
def test_the_earlier_audit_the_drafts_and_the_held_out_probes_are_kept(folder):
    earlier = folder.workspace.audit("q0")
    stored = git("rev-parse", "probe-ledger"), earlier.draw.read_bytes(), journals(earlier)
    for stage in ("draw", "collect"):
        evalgap(stage, "q0")
    assert (
        git("rev-parse", "probe-ledger"),
        earlier.draw.read_bytes(),
        journals(earlier),
    ) == stored
    probes = Registry.at(folder.workspace.root).facts()
    assert sum(probe.uses for probe in probes) == 10 + 64 + 4
    assert sum(probe.status == "draft" for probe in probes) == 2
    assert sum(probe.held_out for probe in probes) == 3
