"""Sequential audits through the ledger and a loopback server."""

import json
import re
import shutil

import pytest
from support.server import Server, failure
from support.workspaces import AUDIT, User, act_as, adds_up, edit, sums, write_audit

from evalgap.gate.decision import gate_at_draw
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.planning.plan import plan
from evalgap.registry.store import Registry
from evalgap.registry.waves import Looked
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.outputs import read_measures, read_outputs

SEQUENTIAL = AUDIT.replace("seed: 7\n", "seed: 7\nsequential: true\n").replace(
    "probes: 10", "probes: 80"
)
LOOKS = (32, 46, 62, 80)


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    top = tmp_path_factory.mktemp("sealed")
    User(top / "home", top / "work").start(sums(240))
    return top


@pytest.fixture
def server():
    with Server(adds_up) as server:
        yield server


@pytest.fixture
def folder(sealed, server, tmp_path, monkeypatch):
    shutil.copytree(sealed, tmp_path, dirs_exist_ok=True)
    act_as(monkeypatch, tmp_path / "home")
    write_audit(tmp_path / "work", server.base_url, text=SEQUENTIAL)
    return WorkspaceFolder(tmp_path / "work").audit("q1")


def used(folder):
    return {p.id: p.uses for p in Registry.at(folder.workspace.root).facts() if p.uses}


def drawn(folder):
    return json.loads(folder.draw.read_text())


def stop_of(folder):
    return drawn(folder)["waves"]["stops"]["billing"]


def finish(folder):
    for stage in (draw, collect, grade, measure, fit):
        stage(folder)
    return read_outputs(folder)


def wrong_for_users(seen):
    number = int(re.findall(r"\b\d{4}\b", seen.prompt + " 1000")[0])
    return "7" if seen.prompt.startswith("hey") and number % 2 else adds_up(seen)


def test_a_sound_system_passes_early_and_only_the_probes_sent_lose_a_use(folder, server):
    draw(folder)
    assert len(used(folder)) == LOOKS[0]
    with pytest.raises(InputError, match="evalgap collect"):
        grade(folder)
    outputs = finish(folder)
    stop = stop_of(folder)
    assert (stop["reason"], stop["look"], stop["diagnosed"]) == ("pass", 3, False)
    assert used(folder) == {pin["id"]: 1 for pin in drawn(folder)["probes"]}
    sent = outputs.scores.groupby("rung")["probe"].nunique()
    assert (sent["eval"], sent["production"], sent["unmarked"]) == (62, 62, 32)
    accuracy = outputs.results.workloads["billing"].dimensions["accuracy"]
    assert gate_at_draw(outputs).passed and accuracy.cross_check is not None
    assert sum(term.mean for term in accuracy.terms.values()) == pytest.approx(accuracy.delta.mean)
    assert "missing-rung" not in outputs.results.warning_codes
    # One look at 62 probes with no flip would give 6.1 points.
    assert 0.08 < accuracy.score_interval.high <= 0.1

    before = len(server.requests), folder.draw.read_text()
    edit(folder.spec, "tolerance: 0.10", "tolerance: 0.01")
    draw(folder)
    collect(folder)
    assert (len(server.requests), folder.draw.read_text()) == before
    assert plan(folder).uses == 0


def test_the_judge_of_realism_reads_probes_that_have_every_rung(folder):
    block = "realism: {probes: 3}\njudge: {provider: python, model: 'unsure:judge'}\nseed: 7"
    block += "\nsettle_unsure: false"
    edit(folder.spec, "seed: 7", block)
    (folder.path / "unsure.py").write_text("def judge(messages, **_):\n    return 'Who knows?'\n")
    for stage in (draw, collect, grade, measure):
        stage(folder)
    rungs = read_measures(folder).realism.workloads["billing"].rungs
    assert [signals["p_eval"].unscored for signals in rungs.values()] == [3] * 9


def test_a_glaring_gap_is_diagnosed_and_stops_once_refusal_is_settled_too(folder, server):
    server.script = wrong_for_users
    outputs = finish(folder)
    assert (stop_of(folder)["reason"], len(used(folder))) == ("fail", LOOKS[2])
    accuracy = outputs.results.workloads["billing"].dimensions["accuracy"]
    assert accuracy.direction == "capability_overstatement" and accuracy.terms["shift"].high < 0
    assert not gate_at_draw(outputs).passed


def test_a_run_that_dies_inside_a_wave_resumes_and_repeats_nothing(folder, server):
    def dies_in_the_second_wave(seen):
        return failure(401) if len(server.requests) > 32 * 9 + 12 else adds_up(seen)

    server.script = dies_in_the_second_wave
    draw(folder)
    first = folder.draw.read_text()
    with pytest.raises(OutsideError):
        collect(folder)
    assert len(used(folder)) == LOOKS[1]
    folder.draw.write_text(first)  # As after a kill between the ledger's event and this file.
    server.requests.clear()
    server.script = adds_up
    collect(folder)
    assert len(drawn(folder)["probes"]) == len(used(folder)) == LOOKS[2]
    assert len(server.requests) <= 2 * (LOOKS[2] - LOOKS[0]) - 10


def test_two_audits_of_one_release_share_no_probe_and_a_short_pool_ends_them(folder, server):
    root = folder.workspace.root
    write_audit(root, server.base_url, "q2", SEQUENTIAL.replace("probes: 80", "probes: 200"))
    other = folder.workspace.audit("q2")
    edit(other.spec, "tolerance: 0.10", "tolerance: 0.05")
    for stage in (draw, collect):
        stage(folder)
        stage(other)
    assert set(used(folder).values()) == {1} and stop_of(folder)["reason"] == "pass"
    assert len(drawn(other)["probes"]) * 3 <= 240
    assert (stop_of(other)["reason"], stop_of(other)["lacking"]) == ("pool", 200 * 3 - 240)
    gate = gate_at_draw(finish(other))
    assert "inconclusive" in gate.having("fail")[0].detail
    assert any("Add 360 probes" in check.detail for check in gate.notices)


def test_a_clone_that_looks_late_takes_the_wave_that_is_recorded(folder):
    first = draw(folder)
    vault = Registry.at(folder.workspace.root).unlock()
    assert vault.next_wave(first, Looked()) == vault.next_wave(first, Looked())
    assert len(used(folder)) == LOOKS[1]


def test_a_wave_whose_replies_are_lost_is_not_bought_again(folder):
    draw(folder)
    collect(folder)
    shutil.rmtree(folder.transcripts)
    shutil.rmtree(folder.workspace.root / ".git" / "evalgap")
    with pytest.raises(RuleError, match="lacks its replies"):
        collect(folder)


def test_the_plan_gives_the_expected_cost_beside_the_largest(folder):
    found = plan(folder)
    assert (found.uses, sum(cost.calls for cost in found.costs)) == (80, 80 * 9)
    clean, *_, gapped = found.expected
    assert LOOKS[0] < gapped.probes < clean.probes <= 80 and gapped.calls < 80 * 9
    assert not used(folder) and not found.warnings
    draw(folder)
    assert plan(folder).uses == 80 - LOOKS[0]


def test_the_plan_and_the_draw_warn_of_a_pool_that_cannot_back_every_look(folder, caplog):
    edit(folder.spec, "probes: 80", "probes: 100")
    found = plan(folder)
    assert found.refusal is None and "add 60 with" in found.warnings[0]
    draw(folder)
    assert "add 60 with" in caplog.text


@pytest.mark.slow
def test_it_is_one_dvc_repro_and_a_second_does_nothing(folder, tmp_path):
    user = User(tmp_path / "home", folder.workspace.root)
    user.evalgap("pipeline", "q1")
    assert "Stopped at look 3 of 4" in user.run("dvc", "repro").stderr
    assert "after 62 of 80 probes" in (folder.out / "report.html").read_text()
    assert "Running stage" not in user.run("dvc", "repro").stdout
    user.evalgap("gate", "q1")
