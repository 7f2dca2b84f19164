import json

import numpy as np
import pytest
from support.registry import command, draw, offered, unlock
from support.reports import report_data
from support.workspaces import AUDIT, write_audit

from evalgap.checks.suite.drift import ProbeScore, Series, find_drift
from evalgap.readers.audit import read_audit
from evalgap.registry.lasting import audits_left, probes_to_write
from evalgap.registry.store import Registry
from evalgap.spec.errors import RuleError
from evalgap.spec.registry import Policy
from evalgap.workspace.hashes import scores_hash

POLICY = Policy(format=1)


@pytest.fixture(autouse=True)
def inside(root, monkeypatch):
    monkeypatch.chdir(root)


def test_status_says_how_many_audits_the_pool_really_lasts(root):
    assert "No audit names sums" in command("status")
    unlock(root).add([offered(10)])
    draw(root, "r0")
    name, *numbers = command("status", "--audits", "10").splitlines()[1].split()
    usable, uses, _, _, _, size, audits, to_write = map(int, numbers)
    assert (name, usable, uses, size) == ("sums", 7, 19, 2)
    for number in range(audits):
        draw(root, f"n{number}")
    with pytest.raises(RuleError):
        draw(root, "one more")
    assert "The next audit of sums needs" in command("status")
    assert to_write == probes_to_write([[1, 1, 0, 0, 0, 0, 0]], 2, POLICY, 10) > 0


@pytest.mark.parametrize("uses", [[], [0] * 50, [2] * 130, [0, 1, 2, 3] * 30])
def test_the_probes_to_write_are_the_fewest_that_suffice(uses):
    for audits in (1, 4, 12):
        new = probes_to_write([uses], 40, POLICY, audits)
        assert audits_left([uses, [0] * new], 40, POLICY) >= audits
        assert new == 0 or audits_left([uses, [0] * (new - 1)], 40, POLICY) < audits


def steady(rng, rates, repeats):
    for number, rights in enumerate(rng.binomial(repeats, rates, (3, len(rates))).T.tolist()):
        yield Series(str(number), "bot", "eval", [ProbeScore("a", n, repeats) for n in rights])


@pytest.mark.parametrize("repeats", [1, 3, 5, 10])
def test_noise_alone_seldom_flags_any_probe_of_a_registry(repeats):
    rng = np.random.default_rng(repeats)
    worlds = [rng.beta(shape, shape, 60) for shape in (0.02, 0.3, 50) for _ in range(40)]
    flagged = [bool(find_drift(steady(rng, rates, repeats)).drifted) for rates in worlds]
    assert np.mean(flagged) <= 0.05


def finish(root, name, right, repeats=5, version="2026-11-20", served="v1"):
    """An audit of all six probes, in which those named in `right` always pass."""
    text = AUDIT.replace("name: billing\n", "name: sums\n").replace("2026-11-20", version)
    folder = write_audit(root, "http://127.0.0.1:9/v1", name, text)
    basis, drawn = scores_hash(name, read_audit(folder / "audit.yaml")), draw(root, name, size=6)
    rows = [
        f"support-bot,sums,{pin.id},{rung},{repeat},{int(passed)},{basis}"
        for pin in drawn.probes
        for rung, passed in (("eval", True), ("production", pin.id in right))
        for repeat in range(repeats)
    ]
    header = "system,workload,probe,rung,repeat,accuracy,meta_basis"
    measures = report_data(("sums",), 10).measures.model_dump(mode="json")
    measures["model_versions"] = {"support-bot": [served]}
    (folder / "out").mkdir()
    (folder / "out/scores.csv").write_text("\n".join([header, *rows]))
    (folder / "out/draw.json").write_text(drawn.model_dump_json())
    (folder / "out/measures.json").write_text(json.dumps(measures))
    return drawn


@pytest.fixture
def first(root):
    (root / "registry/policy.yaml").write_text("format: 1\npool_factor: 1\n")
    return lambda repeats=5: finish(root, "q1", {"sum-1", "sum-2"}, repeats)


def test_a_drifted_probe_is_flagged_and_retired_for_later_draws_only(root, first):
    drawn = first()
    finish(root, "q2", {"sum-2"})
    assert "sum-1, production on support-bot: right 5 of 5 in q1, 0 of 5 in q2" in command("status")
    assert "Retired: 1." in command("probes", "retire", "--drifted")
    assert "retired for drift" in command("probes", "history", "sum-1")
    assert "Drift: 0 of 5" in command("status")
    assert len(unlock(root).open_draw(drawn)) == 6
    assert [facts.id for facts in Registry.at(root).facts() if facts.status != "active"] == [
        "sum-1"
    ]


@pytest.mark.parametrize("change", [{"version": "2027-01-05"}, {"served": "v2"}])
def test_another_version_of_the_model_is_another_system(root, first, change):
    first()
    finish(root, "q2", set(), **change)
    assert "Drift: not measured" in command("status")


def test_a_flip_with_one_repeat_is_named_but_not_retired(root, first):
    first(repeats=1)
    finish(root, "q2", {"sum-2"}, repeats=1)
    assert "too few repeats to tell from noise: 1 (sum-1)" in command("status")
    assert "Retired: 0" in command("probes", "retire", "--drifted")
