import re
import shutil

import pytest
from support.registry import MARKER, acting_as, commit, draw, git, new_workspace, offered, unlock
from support.workspaces import edit
from typer.testing import CliRunner

from evalgap.ci.diff import diff
from evalgap.cli.app import app
from evalgap.registry import versions
from evalgap.registry.diff.changes import Review
from evalgap.registry.diff.markdown import LONGEST, markdown
from evalgap.registry.store import Registry
from evalgap.scaffold.init import init_workspace
from evalgap.sealing.identity import Identity
from evalgap.spec.errors import InputError, NoKeyError, OutsideError
from evalgap.workspace.folders import WorkspaceFolder


@pytest.fixture
def root(tmp_path):
    with acting_as(tmp_path, "lead"):
        root = new_workspace(tmp_path / "workspace")
        commit(root)
        yield root


def summary(root, revision="HEAD"):
    return markdown(*diff(WorkspaceFolder(root), revision))


def change(root, number, **fields):
    holder = unlock(root).holder
    base = holder.pools().versions[f"sum-{number}"][-1].header
    versions.edit(holder, base, offered(number, **fields).probe)


def test_anyone_sees_what_was_added_changed_and_retired_but_no_wording(root, tmp_path):
    assert "No probe, key holder or rule changed." in summary(root)
    draw(root)
    unlock(root).add([offered(7), offered(8)])
    change(root, 1, gold="99")
    change(root, 2, production=f"two {MARKER} and another?")
    versions.retire(unlock(root).holder, ["sum-7"])
    versions.retire(unlock(root).holder, ["sum-3"])
    edit(root / "registry/policy.yaml", "uses: 3", "uses: 4")
    with acting_as(tmp_path, "stranger"):
        text = summary(root)
    assert "2 added, 2 changed, 1 retired." in text
    assert "| `sum-1` | `sums` | 1 → 2 | **gold answer** |" in text
    assert "| `sum-2` | `sums` | 1 → 2 | production wording |" in text
    assert "| `uses` | `3` | `4` |" in text
    assert "looser than the default" in text
    assert "| `sums` | 6 → 6 | 6 → 6 | 16 → 2" in text
    assert MARKER not in text


def test_a_rekey_is_no_edit_and_a_name_mentions_nobody(root):
    name = "x @everyone _now_"
    unlock(root).holder.grant(name, str(Identity.generate().public))
    unlock(root).holder.revoke(name)
    text = summary(root)
    assert "0 added, 0 changed, 0 retired." in text
    assert "not edited: 6 files" in text
    assert "**Key holders changed.**" in text
    assert f"revoked `{name}`" in text
    assert "@" not in re.sub("`[^`]*`", "", text)
    assert "Needs attention" not in text


def test_deleted_rewritten_and_stray_files_need_attention(root):
    pool = root / "registry/pools/sums"
    (pool / "sum-1.1.probe").unlink()
    (pool / "sum-2.1.probe").unlink()
    unlock(root).add([offered(2, gold="7")])
    (pool / f"{MARKER} [x](y).txt").write_text("")
    text = summary(root)
    assert re.search(r"deleted.*sum-1\.1\.probe", text)
    assert re.search(r"rewritten.*sum-2\.1\.probe", text)
    assert "Gold answers changed: 1" in text
    assert "Needs attention" in text and "Faults in registry/pools: 1" in text
    assert MARKER not in text


def test_a_dropped_access_record_needs_attention(root):
    unlock(root).holder.grant("ci", str(Identity.generate().public))
    commit(root)
    (root / "registry/access/000002.signed").unlink()
    assert "access records were replaced or removed" in summary(root)


def test_what_the_base_gained_since_is_not_called_deleted(root):
    git(root, "branch", "side")
    unlock(root).add([offered(7)])
    commit(root)
    git(root, "switch", "-q", "side")
    assert "No probe, key holder or rule changed." in summary(root, "main")


def test_the_summary_of_any_change_fits_a_comment():
    names = [f"{'`|<' * 90}{number}" for number in range(5000)]
    text = markdown(Review(deleted=names, rewritten=names), "0" * 40)
    assert len(text) <= LONGEST
    assert "4,950 more" in text
    assert "<" not in text


@pytest.mark.parametrize("revision", ["nowhere", "--output=file"])
def test_an_unknown_revision_is_bad_input(root, revision):
    with pytest.raises(InputError, match="knows no commit"):
        summary(root, revision)


def test_only_a_key_holder_gets_a_word_diff_and_the_ledger_notes_it(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    change(root, 1, eval=f"How many {MARKER} roots\x1b are 1 and 1?")
    command = ["probes", "diff", "HEAD", "--wording"]
    with acting_as(tmp_path, "stranger"):
        assert isinstance(CliRunner().invoke(app, command).exception, NoKeyError)
    text = CliRunner().invoke(app, command).stdout
    assert f"eval: How many {MARKER} [-stems-]{{+roots\\x1b+}} are 1 and 1?" in text
    assert "evalgap-canary-" in text.splitlines()[0]
    assert [event.kind for event in Registry.at(root).events().values()] == ["released"]


def test_a_changed_gold_stands_beside_its_question(root, monkeypatch):
    monkeypatch.chdir(root)
    change(root, 1, gold="9")
    text = CliRunner().invoke(app, ["probes", "diff", "HEAD", "--wording"]).stdout
    assert f"eval: How many {MARKER} stems are 1 and 1?" in text and "{+9+}" in text


def test_pools_in_dvc_are_compared_through_its_cache(tmp_path):
    with acting_as(tmp_path, "lead"):
        root = init_workspace(tmp_path / "work", "lead", dvc_pools=True).root
        unlock(root).add([offered(1), offered(2)])
        git(root, "add", "-A")
        git(root, "commit", "--no-verify", "-m", "Save")
        assert "probe" not in git(root, "ls-files")
        change(root, 1, gold="9")
        assert "0 added, 1 changed, 0 retired." in summary(root)
        (root / "registry/pools/sums/sum-2.1.probe").unlink()
        assert "deleted" in summary(root)
        shutil.rmtree(root / ".dvc/cache")
        with pytest.raises(OutsideError, match="dvc push"):
            summary(root)
