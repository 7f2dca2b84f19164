import os
import shutil
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from support.registry import MARKER, commit, decoded, draw, git, offered, share, unlock, uses_left

from evalgap.files.git import Git
from evalgap.registry import versions
from evalgap.registry.store import Registry
from evalgap.sealing.identity import Identity
from evalgap.spec.errors import InputError


def ids(root):
    return set(Registry.at(root).pools().versions)


def test_readable_metadata_tells_nothing_of_wording_or_answer(root):
    secret = {"gold": MARKER, "stratum": "vats", "tags": [MARKER], "expect": "refuse", "id": None}
    first, second = unlock(root).add([offered(10, **secret), offered(10_000_000, **secret)])
    draw(root)
    files = [str(decoded(path)) for path in (root / "registry").rglob("*") if path.is_file()]
    for text in files:
        assert MARKER not in text and "refuse" not in text and '"vats"' not in text
    # A draw counts its probes by kind and stratum, as scores.csv does.
    assert MARKER not in git(root, "log", "-p", "probe-ledger")
    one, other = (Registry.at(root).pools().versions[name][0] for name in (first, second))
    assert one.header.gold_tag != other.header.gold_tag
    assert len(one.to_bytes()) == len(other.to_bytes())


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"id": "SUM-1"}, "is taken"),
        ({"eval": f"how  MANY {MARKER}\nstems are 1 and\u00a01 ?"}, 'duplicate of "sum-1"'),
        ({"production": offered(1).probe.production}, "production wording is a duplicate"),
        ({"eval": offered(1).probe.eval, "example": True}, "duplicate"),
        ({"eval": offered(10).probe.eval}, "duplicate of the probe at new.yaml:11"),
        ({"eval": offered(1).probe.production}, 'eval wording is a duplicate of "sum-1"'),
        ({"production": offered(1).probe.eval}, 'production wording is a duplicate of "sum-1"'),
        ({"workload": "Sums"}, 'write the workload as "sums"'),
        ({"workload": "sums."}, 'write the workload as "sums"'),
    ],
)
def test_one_probe_at_fault_keeps_all_out(root, fields, fault):
    with pytest.raises(InputError, match=f"new.yaml:12: .*{fault}") as caught:
        unlock(root).add([offered(10), offered(11, **fields)])
    assert MARKER not in str(caught.value)
    assert len(ids(root)) == 6


def test_the_same_words_in_another_context_are_a_new_probe(root):
    def after(number, said):
        thread = [{"role": "assistant", "content": said}]
        return offered(number, eval="Which?", choices=[said, "no"], production="ok", thread=thread)

    assert len(unlock(root).add([after(10, "1 23"), after(11, "12 3")])) == 2


def test_two_branches_that_add_probes_merge(root):
    commit(root)
    for number, branch in enumerate(("one", "two")):
        git(root, "checkout", "-qb", branch, "main")
        unlock(root).add([offered(10 + number, id=None)])
        commit(root)
    git(root, "merge", "--no-edit", "one")
    assert len(ids(root)) == 8
    assert Registry.at(root).verify() == []


def test_a_wording_added_on_two_branches_stops_the_draw(root):
    commit(root)
    for branch in ("one", "two"):
        git(root, "checkout", "-qb", branch, "main")
        unlock(root).add([offered(10, id=branch)])
        commit(root)
    git(root, "merge", "--no-edit", "one")
    with pytest.raises(InputError, match='repeats the id or wording of "one"'):
        draw(root)


def test_any_flipped_bit_is_found_without_a_key(root):
    path = root / "registry/pools/sums/sum-1.1.probe"
    content = path.read_bytes()
    for at in range(0, len(content), 29):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        (fault,) = Registry.at(root).verify()
        assert "registry/pools/sums/sum-1.1.probe" in fault


def test_a_swapped_file_and_a_stray_one_are_named(root):
    pool = root / "registry/pools/sums"
    shutil.copy(pool / "sum-1.1.probe", pool / "sum-2.1.probe")
    (pool / "notes.yaml").write_text(MARKER)
    stray, swapped = Registry.at(root).verify()
    assert "notes.yaml is not a sealed probe" in stray
    assert "sum-2.1.probe was moved or swapped" in swapped


def test_edited_metadata_with_a_matching_checksum_spends_no_use(root):
    file = Registry.at(root).pools().versions["sum-1"][0]
    edited = replace(file, header_line=file.header_line[:-1] + b',"status":"retired"}')
    (root / "registry/pools/sums/sum-1.1.probe").write_bytes(edited.to_bytes())
    with pytest.raises(InputError, match=r"sum-1\.1\.probe does not open"):
        draw(root)
    assert uses_left(root) == 15


def dies_at(step, action):
    """Whether a child process that runs `action` was ended, with no clean-up, at that step."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    steps = count()

    def mortal(method):
        return lambda *args, **named: os._exit(9) if next(steps) == step else method(*args, **named)

    for name in ("write_bytes", "rename", "replace"):
        setattr(Path, name, mortal(getattr(Path, name)))
    Git.run = mortal(Git.run)
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


def test_a_kill_at_any_step_adds_all_or_none(root):
    added = set()
    for step in count():
        before = len(ids(root))
        batch = [offered(100 + 3 * step + number) for number in range(3)]
        died = dies_at(step, lambda batch=batch: unlock(root).add(batch))
        assert Registry.at(root).verify() == []
        if not died:
            break
        added.add(len(ids(root)) - before)
    assert added == {0, 3}


def test_a_kill_at_any_step_of_a_revoke_leaves_a_registry_that_opens(root):
    drawn, outcomes = draw(root), set()
    for step in count():
        if not Registry.at(root).chain.newest.named("ci"):
            Registry.at(root).keyholder().grant("ci", str(Identity.generate().public))
        died = dies_at(step, lambda: Registry.at(root).keyholder().revoke("ci"))
        assert Registry.at(root).verify() == []
        assert len(unlock(root).open_draw(drawn)) == 2
        if not died:
            break
        outcomes.add(Registry.at(root).chain.newest.action)
    assert outcomes == {"grant", "revoke"}


def test_a_kill_at_any_step_of_an_edit_leaves_the_old_version_or_both(root):
    def edit(header, probe):
        versions.edit(Registry.at(root).keyholder(), header, probe)

    grown = set()
    for step in count():
        before = Registry.at(root).pools().versions["sum-1"]
        died = dies_at(step, partial(edit, before[-1].header, offered(100 + step, id=None).probe))
        assert Registry.at(root).verify() == []
        after = Registry.at(root).pools().versions["sum-1"]
        assert after[: len(before)] == before
        if not died:
            break
        grown.add(len(after) - len(before))
    assert grown == {0, 1}


def test_a_kill_at_any_step_of_a_draw_and_a_rerun_spend_one_use_a_probe(root):
    unlock(root).add([offered(number) for number in range(10, 30)])
    share(root)
    spent_when_killed = set()
    for step in count():
        died = dies_at(step, partial(draw, root, f"r{step}"))
        spent_when_killed.add(78 - 2 * step - uses_left(root) if died else None)
        assert len(unlock(root).open_draw(draw(root, f"r{step}"))) == 2
        assert uses_left(root) == 78 - 2 * (step + 1)
        if not died:
            break
    assert spent_when_killed == {0, 2, None}
