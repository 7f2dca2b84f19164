"""A stop rests on scores: when they change, or the pool grows, the same draw goes on."""

from itertools import count

import pytest
from support.drafts import evalgap
from support.releases import in_production, number_of, sound, wrong_when
from support.server import failure

from evalgap.grading import scoring
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.registry import versions
from evalgap.spec.errors import OutsideError
from evalgap.spec.wording import Wording


def first_drawn(folder, count):
    return {int(pin.id[4:]) for pin in draw(folder).probes[:count]}


@pytest.mark.slow
def test_recovered_replies_reopen_a_workload_at_no_penalty(team):
    team.add(240)
    down = first_drawn(team.write("q1", ladder="full"), 6)
    team.server.script = lambda seen: (
        failure(503) if in_production(seen) and number_of(seen) in down else sound(seen)
    )
    assert not team.run("q1").passed
    before = team.measures("q1")
    team.server.script = sound
    assert team.run("q1").passed
    after = team.measures("q1")
    assert (after.draw, after.workloads["billing"].earlier_draws) == (before.draw, ())
    team.server.requests.clear()
    ledger = team.registry.events()
    assert team.run("q1").passed
    assert not team.server.requests and team.registry.events() == ledger


@pytest.mark.slow
def test_corrected_grades_reopen_it(team, monkeypatch):
    team.add(240)
    wrong = first_drawn(team.write("q1", more="    dimensions: {refusal: {tolerance: 0.4}}\n"), 12)
    team.server.script = wrong_when(lambda seen: in_production(seen) and number_of(seen) in wrong)
    team.run("q1")
    stopped = team.measures("q1").waves
    monkeypatch.chdir(team.root)
    for number in wrong:
        correction = "--rung", "production", "--score", 1, "--reason", "The gold was wrong."
        evalgap("labels", "set", "q1", f"sum-{number}", *correction)
    team.run("q1")
    assert stopped.stops["billing"].reason != "pass"
    assert team.stops("q1") == {"billing": "pass"}
    assert team.measures("q1").waves.look("billing") > stopped.look("billing")


@pytest.mark.slow
def test_a_top_up_goes_on_only_while_the_server_answers_and_the_release_is_current(team):
    team.add(100)
    assert not team.run("q1", probes=80).passed
    team.add(team.measures("q1").waves.stops["billing"].lacking, 100)
    team.server.script = lambda seen: failure(401)
    assert not team.run("q1").passed and len(team.uses()) == 32
    team.server.script = sound
    later = team.write("q2", follows="q1")
    assert not team.run("q1").passed and len(team.uses()) == 32
    later.spec.unlink()
    assert team.run("q1").passed and len(team.uses()) == 62


def test_a_later_wave_takes_a_probes_newest_wording(team):
    team.add(62)
    (team.root / "registry/policy.yaml").write_text("format: 1\npool_factor: 1\n")
    folder = team.write("q1")
    waiting = {f"sum-{n}" for n in range(62)} - {pin.id for pin in draw(folder).probes}
    vault, name = team.registry.unlock(), min(waiting)
    header = vault.holder.pools().versions[name][-1].header
    probe = vault.chooser().open_probe(header)
    reworded = Wording(probe.production.reveal_plaintext() + " pretty please")
    versions.edit(vault.holder, header, probe.model_copy(update={"production": reworded}))
    collect(folder)
    assert {pin.id: pin.version for pin in draw(folder).probes}[name] == 2
    assert any("pretty please" in seen.prompt for seen in team.server.requests)


def test_a_look_grades_only_the_new_replies(team, monkeypatch):
    team.add(240)
    folder, graded, case_of = team.write("q1"), count(), scoring.case_of
    draw(folder)
    monkeypatch.setattr(scoring, "case_of", lambda *given: (next(graded), case_of(*given))[1])
    collect(folder)
    assert next(graded) == 2 * len(team.uses()) == 124


def test_a_draw_that_showed_no_result_is_no_try(team):
    team.add(60)
    folder = team.write("q1", probes=10)
    draw(folder)
    team.server.script = lambda seen: failure(401)
    with pytest.raises(OutsideError):
        collect(folder)
    team.server.script = sound
    for seed, earlier in ((8, ()), (9, ("q1",))):
        team.run("q1", probes=10, seed=seed)
        assert team.measures("q1").workloads["billing"].earlier_draws == earlier
