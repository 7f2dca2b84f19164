import hashlib
import shutil
import subprocess

import pytest
from support.registry import (
    MARKER,
    acting_as,
    clone,
    commit,
    draw,
    git,
    new_workspace,
    offered,
    share,
    unlock,
)
from support.workspaces import AUDIT, edit, json_lines, sums, write_audit
from typer.testing import CliRunner

from evalgap.ci.check import check, describe
from evalgap.ci.hook import install_hooks
from evalgap.cli.app import app
from evalgap.files.records import write_record
from evalgap.registry import versions
from evalgap.registry.items import NewItem
from evalgap.registry.leaks.canary import canary_notice
from evalgap.registry.store import Registry, create_example_registry
from evalgap.spec.audit import FramePair
from evalgap.spec.errors import InputError, RuleError
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.inputs import load_audit

WORDING = f"How many {MARKER} stems are 3 and 1?"


@pytest.fixture
def root(tmp_path):
    with acting_as(tmp_path, "lead"):
        yield new_workspace(tmp_path / "workspace")


def found(root, *paths, **options):
    return [describe(leak) for leak in check(WorkspaceFolder(root), paths, **options).leaks]


def test_the_command_names_file_line_and_probe_but_no_text(root, monkeypatch):
    monkeypatch.chdir(root)
    commit(root)
    assert CliRunner().invoke(app, ["check"]).exit_code == 0
    (root / "notes.md").write_text(f"# Notes\n{WORDING}\n")
    commit(root)
    result = CliRunner().invoke(app, ["check"])
    assert result.exit_code == 1
    assert "notes.md:2: wording of probe sum-3\n" in result.stdout
    assert MARKER not in result.output


def test_staged_content_is_read_and_not_just_the_file(root):
    (root / "notes.md").write_text(WORDING)
    git(root, "add", "-A")
    (root / "notes.md").write_text("Cleaned up.")
    assert found(root) == ["notes.md:1: wording of probe sum-3 (staged)"]


def test_history_covers_every_ref_and_message(root):
    commit(root)
    git(root, "switch", "-qc", "side")
    (root / "old.txt").write_text(WORDING)
    commit(root)
    leaked = git(root, "rev-parse", "HEAD")[:12]
    git(root, "rm", "-q", "old.txt")
    git(root, "commit", "-qm", f"Remove it\n\n{WORDING}")
    git(root, "switch", "-q", "main")
    assert found(root) == []
    assert found(root, history=True) == [
        f"old.txt:1: wording of probe sum-3 (commit {leaked})",
        f"message:3: wording of probe sum-3 (commit {git(root, 'rev-parse', 'side')[:12]})",
    ]


def test_old_versions_retired_probes_turns_and_frames_are_found_in_a_folder(root, tmp_path):
    turn = "my neighbour borrowed the trowel and left it rusting in the pond"
    frame = "Ledger of the lighthouse keepers' guild, entry the ninth:\n{task}"
    vault = unlock(root)
    vault.add(
        [offered(7, thread=[{"role": "user", "content": turn}]), offered(8, example=True)],
        items=[NewItem("frame-pair", FramePair(eval=frame, twin="{task}"), "guild")],
    )
    base = vault.holder.pools().versions["sum-3"][0].header
    versions.edit(vault.holder, base, offered(3, eval="Count four reeds, please.").probe)
    versions.retire(vault.holder, ["sum-3"])
    (tmp_path / "blog").mkdir()
    example = offered(8).probe.eval.reveal_plaintext()
    (tmp_path / "blog/post").write_text(
        "\n".join([WORDING, turn, example, frame.format(task="Hi")])
    )
    commit(root)
    assert [line.rpartition("post:")[2] for line in found(root, tmp_path / "blog")] == [
        "1: wording of probe sum-3",
        "2: wording of probe sum-7",
        "4: wording of frame pair guild",
    ]


def test_a_path_that_is_missing_or_unreadable_never_passes(root, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        found(root, tmp_path / "absent")
    (tmp_path / "set.zip").write_bytes(b"PK\x03\x04 cut off")
    checked = check(WorkspaceFolder(root), [tmp_path / "set.zip"])
    assert checked.exit_status == 2
    assert "set.zip, which is damaged" in checked.skipped[0]


def test_a_source_file_warns_while_loose_and_fails_once_in_git(root):
    (root / ".gitignore").write_text("/ignored.txt\n")
    (root / "ignored.txt").write_text(WORDING)
    (root / "new.jsonl").write_text(json_lines(sums(2)))
    checked = check(WorkspaceFolder(root))
    assert [warning.split()[0] for warning in checked.warnings] == ["ignored.txt", "new.jsonl"]
    assert checked.exit_status == 0
    git(root, "add", "-A")
    assert check(WorkspaceFolder(root)).errors[0].startswith("new.jsonl is in git")


def test_without_a_key_it_says_what_it_skipped_and_still_finds_exports_and_keys(root, tmp_path):
    (root / "notes.md").write_text(WORDING)
    commit(root)
    with acting_as(tmp_path, "stranger"):
        checked = check(WorkspaceFolder(root))
        assert checked.exit_status == 0
        assert "leak scan" in checked.skipped[0]
        (root / "export.csv").write_text(canary_notice(Registry.at(root).chain.newest.registry))
        shutil.copy(tmp_path / "people/lead/key", root / "key.json")
        commit(root)
        assert found(root) == [
            "export.csv:1: the registry's canary, which marks exported wording",
            'key.json:1: the private key of "lead"',
        ]


def test_require_key_takes_neither_a_stranger_nor_an_example(root, tmp_path, monkeypatch):
    command = ["check", "--require-key"]
    monkeypatch.chdir(root)
    assert CliRunner().invoke(app, command).exit_code == 0
    with acting_as(tmp_path, "stranger"):
        assert CliRunner().invoke(app, command).exit_code == 2
        shutil.rmtree(root / "registry")
    create_example_registry(root, "known to all")
    with acting_as(tmp_path, "ci"):
        assert CliRunner().invoke(app, command).exit_code == 2


def test_a_local_ledger_may_be_absent_from_a_clone_but_not_rewound(root):
    edit(root / "registry/policy.yaml", "ledger: shared", "ledger: local")
    write_record(root / "audits/q1/out/draw.json", draw(root))
    assert check(WorkspaceFolder(clone(share(root), "copy"))).exit_status == 0
    git(root, "branch", "-D", "probe-ledger")
    assert "rewound" in check(WorkspaceFolder(root)).errors[0]


def test_a_forged_header_fails_with_a_key_only(root, tmp_path):
    path = root / "registry/pools/sums/sum-1.1.probe"
    header, sealed, _ = path.read_text().splitlines()
    lines = f'{header[:-1]},"regression":true}}\n{sealed}\n'
    path.write_text(f"{lines}{hashlib.sha256(lines.encode()).hexdigest()}\n")
    assert "sum-1.1.probe does not open" in check(WorkspaceFolder(root)).errors[0]
    with acting_as(tmp_path, "stranger"):
        assert check(WorkspaceFolder(root)).errors == []


def test_clones_that_drew_apart_fail_until_the_probes_are_retired(root, tmp_path):
    edit(root / "registry/policy.yaml", "uses: 3", "uses: 1")
    other = shutil.copytree(root, tmp_path / "other")
    drawn = draw(root)
    draw(other, audit="another")
    remote = share(root)
    git(root, "push", "-q", "origin", "probe-ledger")
    git(other, "remote", "add", "origin", remote)
    over, twice = check(WorkspaceFolder(other)).errors
    assert "more uses than the cap" in over
    assert f"one release for {drawn.probes[0].id}" in twice
    versions.retire(unlock(other).holder, [pin.id for pin in drawn.probes])
    assert check(WorkspaceFolder(other)).errors == []


def test_a_tighter_cap_does_not_condemn_earlier_draws(root):
    for release in "abcd":
        draw(root, release)
    edit(root / "registry/policy.yaml", "uses: 3", "uses: 1")
    checked = check(WorkspaceFolder(root))
    assert checked.errors == []
    assert "looser policy" in checked.warnings[0]


def test_a_low_pool_fails_only_a_listed_audit_that_has_yet_to_draw(root):
    edit(root / "registry/policy.yaml", "uses: 3", "uses: 1")
    text = AUDIT.replace("name: billing\n", "name: sums\n").replace("probes: 10", "probes: 2")
    write_audit(root, "http://127.0.0.1:1/v1", text=text)
    (root / "params.yaml").write_text("format: 1\naudits: [q1]\n")
    workspace = WorkspaceFolder(root)
    assert check(workspace).warnings == []
    unlock(root).draw(draw_order("q1", load_audit(workspace.audit("q1"))), lambda now, later: None)
    write_audit(root, "http://127.0.0.1:1/v1", "q2", text)
    checked = check(workspace)
    assert checked.errors == []
    assert "q1 is drawn" in checked.warnings[0]
    assert "q2 cannot be drawn" in checked.warnings[1]
    (root / "params.yaml").write_text("format: 1\naudits: [q1, q2]\n")
    assert "q2 cannot be drawn" in check(workspace).errors[0]


def test_an_unreachable_ledger_is_no_pass_but_stops_no_commit(root):
    remote = share(root)
    copy = clone(remote, "copy")
    shutil.rmtree(remote)
    assert check(WorkspaceFolder(copy)).exit_status == 3
    assert check(WorkspaceFolder(copy), staged=True).exit_status == 0


def test_the_hook_refuses_a_leak_that_commit_all_would_add(root):
    (root / "notes.md").write_text("Nothing yet.")
    install_hooks(WorkspaceFolder(root))
    commit(root)
    (root / "notes.md").write_text(WORDING)
    with pytest.raises(subprocess.CalledProcessError) as refused:
        git(root, "commit", "-am", "Note")
    assert "notes.md:1: wording of probe sum-3" in refused.value.stderr


def test_another_hook_and_a_shared_hook_folder_are_left_alone(root, tmp_path):
    hook = root / ".git/hooks/pre-commit"
    install_hooks(WorkspaceFolder(root))
    install_hooks(WorkspaceFolder(root))
    hook.write_text("make lint")
    with pytest.raises(RuleError, match="evalgap check --staged"):
        install_hooks(WorkspaceFolder(root))
    assert hook.read_text() == "make lint"
    git(root, "config", "core.hooksPath", tmp_path / "shared")
    with pytest.raises(RuleError, match="others may share"):
        install_hooks(WorkspaceFolder(root))
    assert not (tmp_path / "shared").exists()


def test_a_traffic_sample_that_git_holds_in_plaintext_is_pointed_out(root):
    write_audit(root, "http://127.0.0.1:9/v1")
    git(root, "add", "audits")
    (warning,) = check(WorkspaceFolder(root), staged=True).warnings
    assert warning.startswith("audits/q1/traffic.jsonl is in git")
