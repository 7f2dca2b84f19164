"""Audits that follow one another: the paired baseline, history, and six releases in a row."""

import shutil
import zlib

import pytest
from support.gates import ids, said
from support.registry import clone, commit, git, share
from support.releases import PROMPT, Team, in_production, number_of, wrong_when
from support.server import completion, failure

from evalgap.ci.changed import changed_audits
from evalgap.pipeline.draw import draw

BASELINE = "billing/accuracy/baseline"


def chance(*about):
    return zlib.crc32(repr(about).encode()) / 2**32


def scoring(by_model):
    """Each model is right on so many of the sums, in both shapes alike."""
    return wrong_when(lambda seen: chance(number_of(seen)) >= by_model[seen.body["model"]])


@pytest.mark.slow
def test_a_drop_in_both_shapes_fails_and_a_failed_candidate_is_no_baseline(team):
    team.add(480)
    team.server.script = scoring({"old": 0.92, "new": 0.76})
    assert team.run("q1", model="old").passed
    gate = team.run("q2", model="new", follows="q1", probes=160)
    assert ids(gate) == [BASELINE] and "paired on" in said(gate, BASELINE)
    assert team.measures("q2").baseline.resent
    assert ids(team.run("q3", model="new", follows="q2", probes=160)) == [BASELINE]
    assert team.measures("q3").baseline.audit == "q1"


@pytest.mark.parametrize("gone", ["replaced in place", "retired", "answered by another"])
@pytest.mark.slow
def test_a_release_that_cannot_be_asked_again_is_paired_on_its_own_probes(team, gone):
    team.add(480)
    team.server.script = scoring({"old": 0.8})
    team.run("q1", model="old")
    earlier, name = set(team.uses()), "old" if gone == "replaced in place" else "new"
    answer = scoring({name: 0.8})

    def script(seen):
        if seen.body["model"] == name:
            return answer(seen)
        return failure(404) if gone == "retired" else completion("Hello", model=name)

    team.server.script = script
    assert team.run("q2", model=name, version="2", follows="q1", probes=160).passed
    again = {probe for probe, uses in team.uses().items() if uses == 2}
    assert not team.measures("q2").baseline.resent and len(again & earlier) >= 40


@pytest.mark.slow
def test_the_waves_wait_for_the_baseline(team):
    team.add(600)
    team.run("q1", model="old", probes=200)
    team.server.script = wrong_when(
        lambda seen: seen.body["model"] == "new" and number_of(seen) % 20 == 0
    )
    team.run("q2", model="new", follows="q1", probes=200)
    # Neither audit has a flip between the shapes, so the gap alone takes as many in both.
    sizes = [team.measures(name).workloads["billing"].drawn for name in ("q1", "q2")]
    assert sizes[0] < sizes[1], said(team.gate("q2"), BASELINE)


def test_taking_follows_out_after_the_draw_does_not_drop_the_comparison(team):
    team.add(240)
    team.server.script = scoring({"old": 1, "new": 0.5})
    team.run("q1", model="old")
    team.run("q2", model="new", follows="q1")
    assert ids(team.run("q2", model="new")) == [BASELINE]


@pytest.mark.slow
def test_six_releases_through_a_bare_remote_need_no_waiver(team):
    """Each release is audited in a fresh clone, with a model that is right nine times in ten."""

    def usual(seen):
        slips = chance(number_of(seen), seen.body["model"], seen.messages[0]["content"][:80]) < 0.01
        return chance(number_of(seen)) > 0.9 or (in_production(seen) and slips)

    team.server.script = wrong_when(usual)
    team.add(480)
    remote, clones = share(team.root), []

    def release(name, change=lambda team: None, **settings):
        here = Team(clone(remote, name), team.server)
        change(here)
        here.run(name, probes=160, **{"follows": clones[-1][0]} if clones else {}, **settings)
        clones.append((name, here))
        return here

    def ship(here, name):
        assert ids(here.gate(name)) == [] and not here.gate(name).waivers
        commit(here.root)
        assert list(changed_audits(here.folder(name).workspace, "origin/main")) == [name]
        git(here.root, "push", "-q", "--no-verify", "origin", "main")

    def edit_prompt(line):
        return lambda here: (here.root / "prompt.txt").write_text(f"{PROMPT} {line}")

    ship(release("r1", model="old"), "r1")
    ship(release("r2", edit_prompt("Be brief."), model="old"), "r2")
    ship(release("r3", model="new"), "r3")
    ship(release("r4", lambda here: here.add(120, 500), model="new"), "r4")

    team.server.script = lambda seen: (
        failure(503)
        if in_production(seen) and number_of(seen) % 4 == 0
        else wrong_when(usual)(seen)
    )
    here = release("r5", edit_prompt("Be kind."), model="new")
    assert not here.gate("r5").passed
    team.server.script = wrong_when(usual)
    here.run("r5")
    ship(here, "r5")

    team.server.script = wrong_when(
        lambda seen: usual(seen) or (seen.body["model"] == "cheap" and number_of(seen) % 4 == 0)
    )
    here = release("r6", model="cheap")
    assert BASELINE in ids(here.gate("r6"))
    assert all(here.gate(f"r{number}").passed for number in range(1, 6))
    assert max(here.uses().values()) <= 3
    assert not any(here.measures(name).workloads["billing"].earlier_draws for name, _ in clones)


def test_an_audit_that_another_follows_is_history(team):
    team.add(240)
    team.run("q1", probes=80)
    (team.root / "prompt.txt").write_text("Be brief.")
    assert ids(team.gate("q1")) == ["system-changed"]
    assert team.run("q2", model="new", follows="q1").passed
    uses = team.uses()
    draw(team.folder("q1"))
    assert team.gate("q1").passed and team.uses() == uses
    assert "history" in ids(team.gate("q1"), "warn")
    shutil.rmtree(team.folder("q1").path)
    assert BASELINE in ids(team.run("q2"), "pass")
