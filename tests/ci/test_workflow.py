import json
import os
import re
import shutil
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from support.registry import acting_as, commit, git, unlock
from support.workspaces import AUDIT, write_audit

from evalgap.ci.changed import changed_audits
from evalgap.files.write import write_whole
from evalgap.scaffold.init import WORKFLOW, init_workspace, public_source, workflow
from evalgap.scaffold.upgrade import upgrade
from evalgap.sealing.identity import Identity
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.inputs import load_audit

SOURCE = "git+https://git.example.org/tools/evalgap@0a1b"
SHARED_PROMPT = "system_prompt_file: ../../prompts/desk.txt"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
@pytest.mark.parametrize(("source", "dvc_pools"), [("", False), (SOURCE, True)])
def test_actionlint_accepts_the_workflow(source, dvc_pools):
    text = workflow(source, dvc_pools=dvc_pools, folder="evals" * dvc_pools)
    done = subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_pull_request_gets_no_secret_and_no_right_to_write():
    spec = YAML(typ="safe").load(workflow(SOURCE, dvc_pools=False))
    scan = spec["jobs"].pop("scan")
    assert "secrets." not in json.dumps(spec)
    assert set(spec["on"]) == {"pull_request", "merge_group", "push"}
    assert spec["permissions"] == {"contents": "read"}
    assert scan["if"].startswith("github.event_name == 'push' &&")
    assert scan["environment"] == "evalgap"


def test_without_a_source_the_workflow_stops_before_pip():
    steps = YAML(typ="safe").load(workflow("", dvc_pools=False))["jobs"]["review"]["steps"]
    script = next(step["run"] for step in steps if step.get("name") == "Install evalgap")
    done = subprocess.run(["/bin/sh", "-ec", script], env={"PATH": ""}, capture_output=True)
    assert done.returncode == 1
    assert b"EVALGAP_SOURCE" in done.stdout


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://ci:token@git.example.org/tools/evalgap", SOURCE),
        ("file:///home/lead/evalgap", ""),
        ("https://git.example.org/evalgap?token=1", ""),
        ("https://git.example.org/'}}${{secrets.KEY", ""),
    ],
)
def test_the_source_is_pinned_and_holds_no_credential_or_local_path(url, source):
    record = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "0a1b"}}
    assert public_source(json.dumps(record)) == source


def test_init_adds_its_guards_and_replaces_none(tmp_path):
    with acting_as(tmp_path, "lead"):
        root = init_workspace(tmp_path / "new", "lead").root
        assert os.access(root / ".git/hooks/pre-commit", os.X_OK)
        assert "/registry/access/" in (root / ".github/CODEOWNERS.example").read_text()
        for name in ("registry", "dvc.yaml", "params.yaml"):
            (root / name).rename(tmp_path / name)
        for name in (WORKFLOW, ".git/hooks/pre-commit"):
            (root / name).write_text("ours")
        init_workspace(root, "lead")
    assert (root / WORKFLOW).read_text() == (root / ".git/hooks/pre-commit").read_text() == "ours"


def step(job, name):
    steps = YAML(typ="safe").load(workflow(SOURCE, dvc_pools=False))["jobs"][job]["steps"]
    return next(step["run"] for step in steps if step.get("name", "").startswith(name))


@pytest.fixture
def root(tmp_path):
    with acting_as(tmp_path, "lead"):
        yield init_workspace(tmp_path / "work", "lead").root


def test_a_forks_pull_request_trusts_the_bases_newest_record(root, tmp_path):
    holder = unlock(root).holder
    for name in ("colleague", "stranger"):
        holder.grant(name, str(Identity.generate().public))
        commit(root)
    script, env = (
        step("review", "Trust the base"),
        {"GITHUB_ENV": str(tmp_path / "env"), "BASE": "HEAD^1"},
    )
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=root, env=os.environ | env)
    assert (tmp_path / "env").read_text() == f"EVALGAP_TRUSTED_RECORD={holder.chain.digests[1]}\n"


def test_upgrade_rewrites_the_workflow_and_keeps_its_source(root, monkeypatch):
    monkeypatch.setattr("evalgap.scaffold.upgrade.own_source", lambda: "")
    (root / WORKFLOW).write_text(f"source: ${{{{ vars.EVALGAP_SOURCE || '{SOURCE}' }}}}")
    commit(root)
    upgrade(WorkspaceFolder(root))
    assert (root / WORKFLOW).read_text() == workflow(SOURCE, dvc_pools=False)


def test_upgrade_replaces_no_edit_that_git_has_no_copy_of(root):
    commit(root)
    edited = [root / WORKFLOW, root / ".git/hooks/pre-commit"]
    for path in edited:
        path.write_text(path.read_text() + "# ours\n")
    with pytest.raises(InputError, match="not committed"):
        upgrade(WorkspaceFolder(root))
    assert all(path.read_text().endswith("# ours\n") for path in edited)


def test_upgrade_replaces_the_hook_that_an_earlier_version_wrote(root):
    hook = root / ".git/hooks/pre-commit"
    fresh = hook.read_text()
    earlier = re.sub(r"hook`, .*", "hook`, which overwrites any change.", fresh)
    hook.write_text(re.sub(r"(?m)^python=.*", "python=/old/bin/python", earlier))
    upgrade(WorkspaceFolder(root))
    assert hook.read_text() == fresh


@pytest.mark.parametrize(
    ("event", "branch", "given", "base"),
    [
        ("pull_request", "7/merge", {}, "HEAD^"),
        ("push", "feature", {"BEFORE": "HEAD^"}, "HEAD^^"),
        ("push", "main", {"BEFORE": "HEAD^"}, "HEAD^"),
        ("push", "main", {"BEFORE": "0" * 40}, None),
        ("merge_group", "gh-readonly-queue/main/pr-7", {"QUEUE_BASE": "HEAD^^"}, "HEAD^^"),
    ],
)
def test_the_gate_runs_on_every_event_from_where_its_change_starts(
    root, tmp_path, event, branch, given, base
):
    jobs = YAML(typ="safe").load(workflow(SOURCE, dvc_pools=False))["jobs"]
    assert "if" not in jobs["gate"] | jobs["review"]
    for number in range(3):
        (root / "notes.txt").write_text(str(number))
        commit(root)
    git(root, "update-ref", "refs/remotes/origin/main", "HEAD^^")
    env = os.environ | given | {"GITHUB_EVENT_NAME": event, "GITHUB_REF_NAME": branch}
    env |= {"DEFAULT_BRANCH": "main", "GITHUB_ENV": str(tmp_path / "env")}
    script = step("gate", "Find the commit")
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=root, env=env, check=True)
    assert (
        tmp_path / "env"
    ).read_text() == f"BASE={git(root, 'rev-parse', base) if base else ''}\n"


def test_a_workspace_inside_a_repository_is_in_its_clones(tmp_path):
    top = tmp_path / "mono"
    top.mkdir()
    git(top, "init", "-q")
    with acting_as(tmp_path, "lead"):
        init_workspace(top / "ml/evals", "lead")
        with pytest.raises(InputError, match="already has a workspace"):
            init_workspace(top / "other", "lead")
    commit(top)
    git(tmp_path, "clone", "-q", top, "clone")
    assert (tmp_path / "clone/ml/evals/registry/policy.yaml").exists()
    spec = YAML(typ="safe").load(tmp_path / "clone" / WORKFLOW)
    assert spec["defaults"]["run"]["working-directory"] == "ml/evals"
    assert "cd ./ml/evals " in (top / ".git/hooks/pre-commit").read_text()
    assert not (top / "other").exists()


@pytest.mark.parametrize(
    ("file", "text", "touched"),
    [
        ("prompts/desk.txt", "Be curt.", ["q1", "q2"]),
        ("prompts/desk.txt", None, ["q1", "q2"]),
        ("tone.py", "POLITE = False", ["agent"]),
        ("audits/q2/traffic.jsonl", "", ["q2"]),
        ("params.yaml", "fit: {level: 0.8}", ["agent", "q1", "q2"]),
        ("params.yaml", "audits: [q1]", []),
    ],
)
def test_every_audit_that_a_change_touches_is_gated(root, monkeypatch, file, text, touched):
    monkeypatch.setattr(sys, "path", [*sys.path])
    inline = "system_prompt: You answer for the billing desk."
    shared = AUDIT.replace(inline, SHARED_PROMPT)
    agent = AUDIT.replace("openai\n  model: support-bot", "python\n  model: desk_agent:answer")
    for name, spec in (("q1", shared), ("q2", shared), ("agent", agent)):
        write_audit(root, "http://127.0.0.1:9/v1", name, spec)
    for name in ("prompts/desk.txt", "tone.py", "desk_agent.py"):
        write_whole(root / name, "import tone")
    commit(root)
    if text is None:
        (root / file).unlink()
    else:
        (root / file).write_text(text)
    assert list(changed_audits(WorkspaceFolder(root), "HEAD")) == touched


@pytest.mark.parametrize(
    ("old", "new", "stale", "gated"),
    [
        ("2027.1", "2027.2", [], ["q2"]),
        ("2027.1", "2027.2", ["scores.csv"], ["q1", "q2"]),
        ("seed: 7", "seed: 8", [], ["q1", "q2"]),
        ("2027.1|support-bot", "other", [], ["q1", "q2"]),
    ],
)
def test_only_a_current_audit_of_the_next_release_stands_in(
    root, monkeypatch, old, new, stale, gated
):
    text = AUDIT.replace("system_prompt: You answer for the billing desk.", SHARED_PROMPT)
    write_audit(root, "http://127.0.0.1:9/v1", "q1", text)
    write_whole(root / "prompts/desk.txt", "Be kind.")
    commit(root)
    write_audit(root, "http://127.0.0.1:9/v1", "q2", re.sub(old, lambda _: new, text))
    write_whole(root / "prompts/desk.txt", "Be curt.")
    commit(root)
    measures = SimpleNamespace(drawn_on=date(2027, 1, 1), own_files={})

    def outputs(folder):
        audit = load_audit(folder)
        return SimpleNamespace(audit=audit, measures=measures, stale=stale, changed_since=())

    monkeypatch.setattr("evalgap.ci.changed.read_measures", lambda folder: measures)
    monkeypatch.setattr("evalgap.ci.changed.read_outputs", outputs)
    assert list(changed_audits(WorkspaceFolder(root), "HEAD^")) == gated
