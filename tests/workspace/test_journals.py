"""However replies were collected, `dvc push` carries them and no DVC command loses them."""

import json

import pytest
from support.server import Server, failure
from support.workspaces import AUDIT, User, act_as, adds_up, edit, sums, write_audit

from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.sealing.identity import Identity
from evalgap.workspace.dvc import refresh
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.journals import transcripts_digest

SMALL = AUDIT.replace("probes: 10", "probes: 4").replace(
    "  base_url:", "  limits: {retries: 0, concurrency: 1}\n  base_url:"
)
OLD_LOCK = """\
schema: '2.0'
stages:
  collect:
    cmd: evalgap collect q1
    outs:
    - {path: audits/q1/out/transcripts, hash: md5, md5: 0a1b.dir, size: 9000, nfiles: 1}
"""


@pytest.fixture
def server():
    with Server(adds_up) as server:
        yield server


@pytest.fixture
def user(tmp_path, server):
    user = User(tmp_path / "home", tmp_path / "work").start(sums(12))
    write_audit(user.root, server.base_url, text=SMALL)
    with (user.root / ".dvc/config").open("a") as config:
        config.write(f"    remote = store\n['remote \"store\"']\n    url = {tmp_path / 'store'}\n")
    user.evalgap("pipeline", "q1")
    return user


def transcripts(user):
    return [file.read_bytes() for file in user.root.glob("audits/q1/out/transcripts/*")]


def colleague_of(user, tmp_path):
    user.commit()
    user.run("dvc", "push")
    user.git("clone", ".", tmp_path / "clone")
    return User(tmp_path / "no-key", tmp_path / "clone")


def test_an_older_locks_pointer_is_kept_until_the_journal_is_here(tmp_path, monkeypatch):
    act_as(monkeypatch, tmp_path)
    write_audit(tmp_path, "http://127.0.0.1:9/v1")
    folder = WorkspaceFolder(tmp_path).audit("q1")
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc/config").write_text("[core]\n    no_scm = true\n")
    (folder.path / "dvc.yaml").write_text("stages: {}")
    (folder.path / "dvc.lock").write_text(OLD_LOCK)
    refresh(folder)
    assert transcripts_digest(folder) == ["0a1b.dir"]
    folder.transcripts.mkdir()
    (folder.transcripts / "a.jsonl").write_text("one\ntwo\n")
    refresh(folder)
    (md5,) = transcripts_digest(folder)
    assert (tmp_path / ".dvc/cache/files/md5" / md5[:2] / md5[2:]).read_text() == "one\ntwo\n"
    (folder.transcripts / "a.jsonl").write_text("one\n")
    refresh(folder)
    assert transcripts_digest(folder) == [md5]


@pytest.mark.slow
def test_an_interrupted_repro_is_pushed_and_an_experiment_resumes_it(user, server, tmp_path):
    user.evalgap("draw", "q1")
    server.requests.clear()
    server.script = lambda seen: adds_up(seen) if len(server.requests) <= 7 else failure(401)
    assert user.run("dvc", "repro", "audits/q1/dvc.yaml:collect", status=None).returncode
    colleague = colleague_of(user, tmp_path)
    colleague.run("dvc", "pull", "audits/q1/out/journals.dvc")
    (partial,) = transcripts(colleague)
    assert partial.count(b"\n") == 7

    server.script = adds_up
    user.evalgap("collect", "q1")
    whole = transcripts(user)
    user.git("checkout", "audits")
    server.requests.clear()
    user.run("dvc", "exp", "run", "audits/q1/dvc.yaml:collect")
    assert (transcripts(user), server.requests) == (whole, [])


@pytest.mark.slow
def test_after_run_a_colleague_pulls_and_repro_needs_no_key_even_for_a_revoke(user, tmp_path):
    user.evalgap("keys", "grant", "leaver", str(Identity.generate().public))
    user.evalgap("run", "q1")
    colleague = colleague_of(user, tmp_path)
    colleague.run("dvc", "pull")
    assert transcripts(colleague) == transcripts(user) != []
    assert (colleague.root / "audits/q1/out/report.pdf").exists()

    user.evalgap("keys", "revoke", "leaver")
    edit(user.root / "audits/q1/audit.yaml", "billing-team", "payments-team")
    user.commit()
    colleague.git("pull")
    colleague.run("dvc", "repro")
    out = colleague.root / "audits/q1/out"
    assert json.loads((out / "measures.json").read_text())["exposure"]["exposed"] == 4
    assert "payments-team" in (out / "report.html").read_text()


def test_after_git_clean_the_restored_journal_is_in_the_cache_for_dvc_push(
    user, tmp_path, monkeypatch
):
    act_as(monkeypatch, tmp_path / "home")
    folder = WorkspaceFolder(user.root).audit("q1")
    draw(folder)
    collect(folder)
    refresh(folder)
    user.git("add", "--all")
    paid_for = transcripts(user)
    user.git("clean", "-xdf")
    assert not transcripts(user)
    refresh(folder)
    user.run("dvc", "push", "audits/q1/out/journals.dvc")
    assert [file.read_bytes() for file in tmp_path.glob("store/files/md5/*/*")] == paid_for
