import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import pytest
from support.registry import acting_as, clone, commit, draw, git, share, unlock

from evalgap.registry.ledger import Ledger
from evalgap.sealing.key_file import load_or_create_identity
from evalgap.spec.errors import OutsideError, RuleError


def opened(root):
    vault, drawn = unlock(root), draw(root)
    return vault, drawn, vault.journal(root / "out/transcripts/replies.jsonl", drawn)


def attempt(root, keys, *, killed=False):
    """Collects these replies and stops short. A kill leaves no time to say so."""
    vault, drawn, journal = opened(root)
    with suppress(KeyboardInterrupt), vault.sending(drawn, journal):
        for key in keys:
            journal.append(key, b"reply")
        if not killed:
            raise KeyboardInterrupt
    return journal


def test_a_cleaned_or_rolled_back_journal_is_restored(root):
    journal = attempt(root, "abc")
    whole = journal.path.read_bytes()
    git(root, "clean", "-fdx", "out")
    assert list(opened(root)[2].read()) == ["a", "b", "c"]
    journal.path.write_bytes(whole.splitlines(keepends=True)[0])
    assert list(attempt(root, "d").read()) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("killed", [False, True])
def test_new_checkouts_can_start_over_only_once(root, killed):
    remote = share(root)
    attempt(root, "ab", killed=killed)
    attempt(clone(remote, "second"), "ab", killed=killed)
    third = clone(remote, "third")
    for _ in range(2):
        with pytest.raises(RuleError, match="already sent again once"):
            attempt(third, "ab")
    shutil.copytree(root / "out", third / "out", dirs_exist_ok=True)
    assert len(attempt(third, "c").read()) == 3


def test_resuming_and_attempts_that_got_nothing_are_not_counted(root):
    remote = share(root)
    for name in "abc":
        attempt(clone(remote, name), "")
    for keys in ("", "", "", "a", "b"):
        attempt(root, keys, killed=True)
    assert '"restart": true' not in git(root, "log", "-p", "probe-ledger")


def test_nothing_is_sent_unless_the_journal_can_be_written(root):
    vault, drawn, journal = opened(root)
    (root / "out").write_text("in the way")
    with pytest.raises(OutsideError, match="Cannot write"), vault.sending(drawn, journal):
        pytest.fail("The requests were sent.")


def test_a_journal_that_dvc_linked_to_its_cache_is_not_written_through(root):
    path, cached = attempt(root, "a").path, root / "cached"
    cached.hardlink_to(path)
    before = cached.read_bytes()
    assert len(attempt(root, "b").read()) == 2
    assert cached.read_bytes() == before


def act(root, keys, *, killed=True, may_repeat=False):
    """Journals each call before it goes out, as the runner does for an agent."""
    vault, drawn, journal = opened(root)
    sending = vault.sending(drawn, journal, may_repeat=may_repeat)
    on_acting = sending.__enter__()
    on_acting()
    for key in keys:
        journal.append(key, b"interrupted")
    if killed:  # The system frees a dead process's lock, and nothing else is tidied up.
        with mock.patch.object(Ledger, "record"):
            sending.__exit__(None, None, None)
    else:
        sending.__exit__(None, None, None)


@pytest.mark.parametrize("killed", [False, True])
def test_a_fresh_clone_never_repeats_calls_that_may_have_acted(root, killed):
    remote = share(root)
    act(root, "ab", killed=killed)
    retried = clone(remote, "retried")
    with pytest.raises(RuleError, match="may have acted"):
        act(retried, "ab")
    shutil.copytree(root / "out", retried / "out", dirs_exist_ok=True)
    act(retried, "c")
    act(clone(remote, "harmless"), "ab", may_repeat=True)


def test_the_clone_that_was_killed_before_its_first_call_goes_on(root):
    act(root, "")
    act(root, "a")


def test_two_work_trees_take_turns_and_keep_one_whole_journal(root, tmp_path):
    commit(root)
    git(root, "worktree", "add", "-q", tmp_path / "linked")
    (vault, drawn, first), (other, _, second) = opened(root), opened(tmp_path / "linked")
    with vault.sending(drawn, first), pytest.raises(RuleError, match="Another work tree"):
        other.sending(drawn, second).__enter__()
    with ThreadPoolExecutor(2) as pool:
        for number in range(60):
            pool.submit((first, second)[number % 2].append, str(number), b"verdict")
    assert first.read() == second.read() and len(first.read()) == 60


def test_a_clone_from_before_a_revocation_draws_and_sends_nothing(root, tmp_path):
    with acting_as(tmp_path, "leaver"):
        leaver = str(load_or_create_identity().public)
    with acting_as(tmp_path, "ci"):
        ci = str(load_or_create_identity().public)
    for name, key in (("leaver", leaver), ("ci", ci)):
        unlock(root).holder.grant(name, key)
    stale = clone(share(root), "stale")
    with acting_as(tmp_path, "leaver"):
        draw(stale)
    vault = unlock(root)
    vault.holder.revoke("leaver")
    vault.record_revocations()
    for name, refusal in (("leaver", "revoked this key"), ("ci", "registry/access here is older")):
        with acting_as(tmp_path, name):
            with pytest.raises(RuleError, match=refusal):
                draw(stale, "r2")
            with pytest.raises(RuleError, match=refusal):
                attempt(stale, "a")
    assert len(draw(root, "r2").probes) == 2
