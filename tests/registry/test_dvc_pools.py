"""The registry under real DVC: pools in its cache, and counts across its experiments."""

import pytest
from dvc.repo import Repo
from support.registry import clone, command, commit, draw, git, offered, share, unlock, uses_left
from support.server import Server
from support.workspaces import User, adds_up, edit, sums, write_audit

from evalgap.pipeline.draw import draw as draw_stage
from evalgap.readers.probes import SourcedProbe
from evalgap.registry import folder, versions
from evalgap.registry.store import Registry
from evalgap.scaffold.init import init_workspace
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.probe import Probe
from evalgap.workspace.dvc import register

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")


def dvc(root, action, **options):
    with Repo(str(root)) as repo:
        return getattr(repo, action)([str(root / "registry/pools.dvc")], **options)


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "workspace"
    command("init", str(root), "--name", "lead", "--pools", "dvc")
    with Repo(str(root)) as repo, repo.config.edit() as config:
        config["core"]["remote"] = "store"
        config["remote"]["store"] = {"url": str(tmp_path / "store")}
    unlock(root).add([offered(number) for number in range(6)])
    return root


def test_pools_round_trip_through_a_dvc_remote_and_a_stale_copy_is_not_built_on(root):
    other = clone(share(root), "other")
    drawn = draw(root)
    assert "pools/" not in git(root, "ls-files", "registry")
    with pytest.raises(InputError, match="dvc pull"):
        draw(other, "r2")
    dvc(root, "push")
    dvc(other, "pull")
    assert len(draw(other, "r2").probes) == 2

    holder = Registry.at(root).keyholder()
    for change in (lambda: versions.retire(holder, ["sum-1"]), holder.rotate):
        change()
        assert dvc(root, "status") == {}
    dvc(root, "push")
    commit(root)
    git(root, "push", "-q", "origin", "main")
    git(other, "pull", "-q")
    with pytest.raises(RuleError, match="dvc pull"):
        unlock(other).add([offered(10)])
    dvc(other, "pull")
    assert Registry.at(other).verify() == []
    assert unlock(root).open_draw(drawn) == unlock(other).open_draw(drawn)
    assert uses_left(root) == uses_left(other)


def test_a_pointer_that_a_kill_left_behind_is_moved_by_the_next_command(root, monkeypatch):
    def killed(root):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(folder, "_point_at_pools", killed)
        unlock(root).add([offered(10)])
    assert dvc(root, "status") != {}
    assert len(Registry.at(root).pools().versions) == 7
    assert dvc(root, "status") == {}


def test_two_branches_that_add_probes_merge_their_pointers(root, tmp_path):
    commit(root)
    for number, branch in enumerate(("one", "two")):
        git(root, "checkout", "-qb", branch, "main")
        dvc(root, "checkout")
        unlock(root).add([offered(10 + number)])
        commit(root)
    User(tmp_path / "people/lead", root).git("merge", "--no-edit", "one")
    dvc(root, "checkout")
    assert len(Registry.at(root).pools().versions) == 8


def test_a_temporary_experiment_a_deleted_lock_and_an_old_checkout_lose_no_count(tmp_path):
    workspace = init_workspace(tmp_path / "plain", "lead")
    root, key = workspace.root, str(tmp_path / "people/lead/key")
    probes = [Probe(**fields) for fields in sums(30)]
    unlock(root).add([SourcedProbe(probe, "sums") for probe in probes])
    user = User(tmp_path / "people/lead", root, EVALGAP_IDENTITY=key)

    def spent():
        return sum(facts.uses for facts in Registry.at(root).facts())

    with Server(adds_up) as server:
        spec = write_audit(root, server.base_url) / "audit.yaml"
        register(workspace.audit("q1"))
        commit(root)
        user.run("dvc", "exp", "run", "--temp", "audits/q1/dvc.yaml:draw")
        assert spent() == 10
        for lock in root.glob("**/dvc.lock"):
            lock.unlink()
        user.run("dvc", "repro", "--single-item", "audits/q1/dvc.yaml:draw")
        assert spent() == 10
        git(root, "checkout", "-qb", "later")
        edit(spec, "seed: 7", "seed: 8")
        draw_stage(workspace.audit("q1"))
        commit(root)
        git(root, "checkout", "-q", "main")
        assert spent() == 20
        edit(spec, "seed: 7", "seed: 9")
        draw_stage(workspace.audit("q1"))
        commit(root)
        git(root, "merge", "--no-edit", "-X", "ours", "later")
    assert {facts.uses for facts in Registry.at(root).facts()} == {1}
