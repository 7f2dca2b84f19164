"""`evalgap.Workspace`, as a program uses it."""

import asyncio
import subprocess
import sys

import pytest
from support.workspaces import AUDIT, act_as, json_lines, sums, write_audit

import evalgap

AGENT = """\
import re

def answer(messages, **settings):
    return str(sum(map(int, re.findall(r"\\b\\d{4}\\b", messages[-1]["content"])[-2:])))
"""


def with_audit(tmp_path, monkeypatch):
    act_as(monkeypatch, tmp_path / "home")
    monkeypatch.chdir(tmp_path)
    workspace = evalgap.Workspace.init("work", "lead")
    (tmp_path / "probes.jsonl").write_text(json_lines(sums(30)))
    assert workspace.probes.add("probes.jsonl").by_workload == {"billing": 30}
    text = AUDIT.replace("openai", "python").replace("support-bot", "desk:answer")
    folder = write_audit(workspace.root, "", text=text.replace("  base_url: BASE_URL\n", ""))
    (folder / "desk.py").write_text(AGENT)
    return workspace


def test_an_audit_is_planned_run_and_gated_from_another_directory(tmp_path, monkeypatch, capsys):
    workspace = with_audit(tmp_path, monkeypatch)
    monkeypatch.chdir("/")
    assert workspace.plan("q1").uses == 10
    results = workspace.run("q1")
    assert results.workloads["billing"].dimensions["accuracy"].delta.observed == 0
    gate = evalgap.Workspace(workspace.audit("q1").path).gate("q1")
    outcomes = {check.id: check.outcome for check in gate.checks}
    assert outcomes["billing/accuracy/tolerance"] == "fail"  # Ten probes settle nothing.
    assert not gate.passed
    assert workspace.plan("q1").uses == 0
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("name", ["", "absent"])
def test_a_folder_that_is_no_workspace_is_refused_by_its_path(tmp_path, name):
    with pytest.raises(evalgap.EvalgapError, match=str(tmp_path)):
        evalgap.Workspace(tmp_path / name)


def test_importing_the_class_loads_no_heavy_library():
    script = "import sys; from evalgap import Workspace; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "evalgap.api.workspace" in done.stdout.split()
    assert not {"pandas", "numpy", "pydantic", "cryptography", "dvc"} & set(done.stdout.split())


def test_replies_are_collected_from_a_notebook_whose_loop_is_running(tmp_path, monkeypatch):
    workspace = with_audit(tmp_path, monkeypatch)

    async def cell():
        workspace.stages.draw("q1")
        workspace.stages.collect("q1")

    asyncio.run(cell())
    assert workspace.plan("q1").costs == ()
