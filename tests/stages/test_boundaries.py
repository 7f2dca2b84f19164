"""What an ordinary change or a stranger's audit.yaml must not bring about unnoticed."""

import os
import subprocess
import sys

import pytest
from support.registry import acting_as, command, git
from support.workspaces import AUDIT, json_lines, sums, write_audit

from evalgap.registry.leak_git import Repository
from evalgap.registry.store import create_registry
from evalgap.stages.workspace import Workspace

AGENT = "def answer(messages, **settings): return '7'\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "work"
    root.mkdir()
    git(root, "init", "-q")
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", [*sys.path])
    with acting_as(tmp_path, "lead"):
        create_registry(root, "lead")
        yield root


@pytest.fixture
def folder(root):
    command("probes", "add", "-", stdin=json_lines(sums(6)))
    text = AUDIT.replace("  base_url: BASE_URL\n", "").replace("probes: 10", "probes: 2")
    text = text.replace("openai\n  model: support-bot", "python\n  model: own_desk:answer")
    (write_audit(root, "", text=text) / "own_desk.py").write_text(AGENT)
    return Workspace(root).audit("q1")


def test_git_is_not_given_the_key_while_it_is_read_for_leaks(root, monkeypatch):
    monkeypatch.setenv("EVALGAP_KEY", "secret")
    given, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda *a, **k: given.append(k.get("env") or os.environ) or popen(*a, **k),
    )
    Repository(root).index()
    assert given and not any("EVALGAP_KEY" in environment for environment in given)
