"""Workspaces as a release wrote them. They are never regenerated, and must open for ever."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.drafts import evalgap

from evalgap.monitoring.series import read_series
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import read_outputs


def git(*arguments, stdin=None):
    return subprocess.run(["git", *arguments], input=stdin, capture_output=True, check=True).stdout


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def folder(request, tmp_path, monkeypatch):
    root = shutil.copytree(request.param, tmp_path / "workspace")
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


def test_the_draw_replays_and_its_transcripts_answer_every_request(folder):
    ledger, draw = git("rev-parse", "probe-ledger"), folder.draw.read_bytes()
    transcripts = {file: file.read_bytes() for file in folder.transcripts.iterdir()}
    for stage in ("draw", "collect", "grade", "measure"):
        evalgap(stage, "q1")
    assert (git("rev-parse", "probe-ledger"), folder.draw.read_bytes()) == (ledger, draw)
    assert {file: file.read_bytes() for file in folder.transcripts.iterdir()} == transcripts
    opened = decrypt_draw(folder)
    assert {call.key for call in opened.calls} == opened.all_replies().keys()
    assert {pin.kind for pin in opened.draw.items} == {"trajectory"}


def test_the_results_are_still_current_and_make_a_report(folder):
    finished = read_outputs(folder)
    assert finished.stale == []
    assert finished.results.workloads["billing"].dimensions["accuracy"].probes == 4
    assert finished.results.grader_audits
    evalgap("report", "q1")
    assert folder.pdf.read_bytes().startswith(b"%PDF")
    assert len(read_series(folder, finished.measures.draw)) == 1
