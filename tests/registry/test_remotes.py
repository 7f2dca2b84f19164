"""Wherever a team's repository is cloned or forked, the uses are counted in one place."""

import pytest
from support.registry import clone, command, commit, draw, git, share, uses_left

from evalgap.ci.hook import install_hooks
from evalgap.sealing.identity import Identity
from evalgap.spec.errors import EvalgapError, InputError
from evalgap.workspace.folders import WorkspaceFolder


def fork_of(root):
    """A clone of a copy that has the default branch alone."""
    git(root, "init", "-q", "--bare", "-b", "main", fork := root.with_name("fork.git"))
    git(root, "push", "-q", fork, "main")
    return clone(fork, "forked")


def test_the_only_remote_counts_the_uses_whatever_its_name(root):
    remote = share(root)
    git(root, "remote", "rename", "origin", "github")
    first = draw(root)
    other = draw(clone(remote, "other", "--origin", "team"), audit="other")
    assert not {pin.id for pin in first.probes} & {pin.id for pin in other.probes}


def test_two_remotes_are_not_guessed_between(root):
    for name in ("one", "other"):
        git(root, "remote", "add", name, root.with_name(name))
    with pytest.raises(InputError, match="ledger_remote"):
        draw(root)


def test_after_a_grant_a_clone_can_draw_and_a_fork_cannot(root, monkeypatch):
    monkeypatch.chdir(root)
    install_hooks(WorkspaceFolder(root))
    command("keys", "grant", "colleague", str(Identity.generate().public))
    draw(clone(share(root), "colleague"))
    assert uses_left(root) == 16
    with pytest.raises(EvalgapError, match="this is a fork"):
        draw(fork_of(root))


def test_the_ledger_follows_the_first_push_and_no_fetch(root):
    install_hooks(WorkspaceFolder(root))
    draw(root)
    commit(root)
    git(root, "init", "-q", "--bare", "-b", "main", remote := root.with_name("remote.git"))
    (hook := remote / "hooks/update").write_text('#!/bin/sh\necho "$1" >> arrived\n')
    hook.chmod(0o755)
    git(root, "remote", "add", "origin", remote)
    git(root, "fetch", "-q", ".", "main:refs/remotes/origin/other")
    git(root, "push", "-q", "origin", "main")
    assert (remote / "arrived").read_text().split() == [
        "refs/heads/main",
        "refs/heads/probe-ledger",
    ]


@pytest.mark.parametrize("copied", [[], ["probe-ledger~"]])
def test_a_fork_is_known_by_the_uses_that_this_machine_saw(root, copied):
    share(root)
    draw(root)
    draw(root, "r2")
    forked = fork_of(root)
    for older in copied:
        git(root, "push", "-q", root.with_name("fork.git"), f"{older}:refs/heads/probe-ledger")
    with pytest.raises(InputError, match="This machine has seen uses"):
        draw(forked, "r3")
    assert uses_left(root) == 14


def test_a_fork_is_known_by_a_deleted_audit(root):
    share(root)
    (path := root / "audits/q1/out/draw.json").parent.mkdir(parents=True)
    path.write_text(draw(root).model_dump_json())
    commit(root)
    path.unlink()
    commit(root)
    with pytest.raises(InputError, match="holds a draw"):
        draw(fork_of(root), "r2")


def test_a_fork_is_known_by_its_upstream_and_can_count_there(root):
    remote = share(root)
    draw(root)
    forked = fork_of(root)
    git(forked, "remote", "add", "--fetch", "upstream", remote)
    with pytest.raises(InputError, match="upstream/probe-ledger records uses"):
        draw(forked, "r2")
    (forked / "registry/policy.yaml").write_text("format: 1\nledger_remote: upstream\n")
    draw(forked, "r2")
    assert uses_left(root) == 14
