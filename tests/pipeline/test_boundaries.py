"""What an ordinary change or a stranger's audit.yaml must not bring about unnoticed."""

import logging
import os
import shutil
import subprocess
import sys

import pytest
from support.registry import acting_as, command, git
from support.workspaces import AUDIT, edit, json_lines, sums, write_audit
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.files.git import Git
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.registry.store import create_registry
from evalgap.registry.vault import Vault
from evalgap.spec.errors import InputError, NoKeyError, RuleError
from evalgap.workspace.folders import WorkspaceFolder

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
    return WorkspaceFolder(root).audit("q1")


def test_git_is_not_given_the_key_while_it_is_read_for_leaks(root, monkeypatch):
    monkeypatch.setenv("EVALGAP_KEY", "secret")
    given, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda *a, **k: given.append(k.get("env") or os.environ) or popen(*a, **k),
    )
    Git(root).index()
    assert given and not any("EVALGAP_KEY" in environment for environment in given)


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("evalgap"), "propagate", True)
    return caplog


def test_replies_from_code_that_has_since_changed_draw_a_warning(folder, warnings):
    first = draw(folder)
    collect(folder)
    assert "changed since the draw" not in warnings.text
    edit(folder.path / "own_desk.py", "'7'", "'8'")
    assert draw(folder) == first
    collect(folder)
    assert "own_desk changed since the draw" in warnings.text


def test_the_cause_of_requests_that_failed_for_good_is_told_unquoted(folder, warnings):
    (folder.path / "own_desk.py").write_text(
        "def answer(messages, **settings):\n"
        "    return {}[str(messages)] if 'invoices' in str(messages) else '7'\n"
    )
    edit(folder.spec, "  provider: python\n", "  provider: python\n  limits: {retries: 0}\n")
    draw(folder)
    for _ in ("collecting", "with a finished journal"):
        warnings.clear()
        collect(folder)
        assert "KeyError at own_desk.py:2, on 2 of its requests" in warnings.text
        assert "invoices" not in warnings.text


def test_without_a_key_no_code_of_the_audit_is_imported(folder, tmp_path):
    (folder.path / "own_desk.py").write_text(f"open('imported', 'w').close()\n{AGENT}")
    with acting_as(tmp_path, "stranger"):
        command("plan", "q1")
        command("check")
        with pytest.raises(NoKeyError):
            draw(folder)
    assert not (folder.workspace.root / "imported").exists()


def test_replies_that_were_graded_cannot_be_bought_again_under_the_same_use(folder, monkeypatch):
    draw(folder)
    with monkeypatch.context() as killed_at_the_end:
        killed_at_the_end.setattr(Vault, "mark_collected", lambda *arguments: None)
        collect(folder)
    grade(folder)
    shutil.rmtree(folder.transcripts)
    shutil.rmtree(folder.workspace.root / ".git/evalgap")
    with pytest.raises(RuleError, match="was collected"):
        collect(folder)


def test_a_judge_that_is_under_audit_is_pointed_out(folder, warnings):
    judge = "judge: {provider: python, model: 'own_desk:answer'}\nsettle_unsure: false"
    edit(folder.spec, "seed: 7", f"seed: 7\n{judge}")
    draw(folder)
    assert 'The judge "own_desk:answer" is under audit' in warnings.text


def test_a_stratum_that_would_publish_wording_is_refused(root):
    (probe,) = sums(1)
    with pytest.raises(InputError, match="stratum repeats its wording") as caught:
        command("probes", "add", "-", stdin=json_lines([probe | {"stratum": probe["eval"]}]))
    assert "invoices" not in str(caught.value)


def test_a_stratum_that_is_the_gold_answer_draws_a_warning(root, caplog):
    probes = [probe | {"stratum": probe["gold"]} for probe in sums(2)]
    result = CliRunner().invoke(app, ["probes", "add", "-"], input=json_lines(probes))
    assert "Added 2" in result.stdout
    assert "the stratum is the gold answer in 2" in caplog.text
