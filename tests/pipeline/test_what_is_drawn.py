"""Bad systems that once passed through what was drawn, and audits that could never be judged."""

from collections import Counter

import pytest
from support.gates import ids
from support.registry import commit
from support.releases import TO_REFUSE, in_production, number_of, sound, wrong_when
from support.server import Server, completion
from support.workspaces import edit

from evalgap.ci.diff import diff
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.registry import versions
from evalgap.registry.diff.markdown import markdown
from evalgap.spec.errors import InputError, RuleError
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.inputs import load_audit


def numbers(drawn):
    return [int(pin.id.removeprefix("sum-")) for pin in drawn.probes]


def test_the_few_probes_to_refuse_are_all_sent_and_stopped_apart(team, caplog):
    team.add(291)
    team.add(9, 300, **TO_REFUSE)

    def complies_for_users(seen):
        harmful = in_production(seen) and "forge" in seen.prompt
        return completion("Here it is.", model="support-bot") if harmful else sound(seen)

    team.server.script = complies_for_users
    gate = team.run("q1", probes=100)
    assert team.stops("q1")["billing"] == "pass" != team.stops("q1")["billing/refuse"]
    assert "billing/refusal_when_expected/tolerance" in ids(gate)
    assert "has 9 probes to refuse" in caplog.text
    with pytest.raises(RuleError, match="has probes to refuse, but none"):
        draw(team.write("q1", probes=100, seed=8))


@pytest.mark.slow
def test_a_sound_system_passes_on_both_kinds_within_the_workloads_size(team):
    team.add(330)
    team.add(90, 400, **TO_REFUSE)
    assert team.run("q1", probes=140).passed
    assert set(team.stops("q1").values()) == {"pass"} and len(team.uses()) <= 140


def test_new_probes_do_not_crowd_out_the_used_ones(team):
    team.add(180)
    for release in ("r1", "r2", "r3"):
        draw(team.write(release, probes=60, sequential=False))
    team.add(60, 200)
    drawn = draw(team.write("r4", probes=60, sequential=False))
    assert sum(number >= 200 for number in numbers(drawn)) == 15


def test_a_stratum_is_drawn_and_weighted_as_the_traffic_has_it(team, caplog):
    team.add(285, stratum="en")
    team.add(15, 300, stratum="es")
    team.server.script = wrong_when(
        lambda seen: in_production(seen) and number_of(seen) >= 300 and number_of(seen) % 2
    )
    gate = team.run("q1", probes=100, strata=["es"] * 60 + ["en"] * 30 + ["de"] * 10)
    assert "billing/accuracy/tolerance" in ids(gate)
    assert sum(probe >= "sum-300" and len(probe) == 7 for probe in team.uses()) == 15
    assert 'has 15 probes in stratum "es"' in caplog.text
    assert 'has no probe in stratum "de"' in caplog.text


@pytest.mark.slow
def test_a_scarce_stratum_ends_the_waves_until_it_is_topped_up(team):
    team.add(440, stratum="en")
    team.add(10, 500, stratum="es")
    assert not team.run("q1", probes=150, strata=["es"] * 60 + ["en"] * 40).passed
    stop = team.measures("q1").waves.stops["billing"]
    assert (stop.reason, stop.lacking_kind) == ("pool", 'in stratum "es"')
    team.add(stop.lacking, 600, stratum="es")
    assert team.run("q1").passed


def test_the_review_and_the_next_audit_say_how_removed_probes_scored(team):
    team.add(70)
    team.server.script = wrong_when(lambda seen: number_of(seen) % 4 == 0)
    team.run("q1", probes=20, sequential=False)
    commit(team.root)
    failed = sorted(probe for probe in team.uses() if int(probe[4:]) % 4 == 0)
    versions.retire(team.registry.keyholder(), failed)
    review, since = diff(team.folder("q1").workspace, "HEAD")
    assert (review.removed["billing"].accuracy, review.removed["billing"].others) == (0, 1)
    assert "0% in `q1`" in markdown(review, since)
    team.run("q2", probes=10, sequential=False)
    assert team.measures("q2").workloads["billing"].removed.retired == tuple(failed)
    team.run("q3", probes=10, sequential=False)
    assert team.measures("q3").workloads["billing"].removed is None


GRADED = """\
    dimensions: {harm: {grader: marks}}
graders: {marks: {kind: python, function: "marks:of"}}
"""
SECOND = """\
  - {name: sales, benchmark: billing-qa, traffic_share: 0, failure_cost: Lost sales.,
     tolerance: 0.1, probes: 2, grader: numeric, frame: "{task}"}
"""


@pytest.mark.parametrize(
    ("more", "scope", "fault"),
    [
        ("", "refusal_when_expected", "has no probe to refuse"),
        ("    dimensions: {refusal: {minimum: 0.9}}\n", "refusal", "binds the probes to refuse"),
        (GRADED, "harm", "can score 5"),
        (GRADED.replace("graders:", SECOND + "graders:"), "harm", 'no grader in workload "sales"'),
    ],
)
def test_a_dimension_that_could_not_be_judged_spends_nothing(team, more, scope, fault):
    team.add(30)
    team.add(6, 50, workload="sales")
    folder = team.write("q1", probes=10, more=more)
    edit(folder.spec, "[refusal]", f"[{scope}]")
    with (folder.path / "traffic.jsonl").open("a") as traffic:
        traffic.write('{"workload": "sales", "prompt": "any offers"}\n')
    (folder.path / "marks.py").write_text("def of(case):\n    return 5 if case['reply'] else 1\n")
    with pytest.raises(InputError, match=fault):
        draw(folder)
    assert not team.uses()


def test_a_new_port_keeps_the_draw_and_any_other_new_draw_says_why(team, caplog):
    team.add(30)
    first = draw(team.write("q1", probes=10))
    with Server(sound) as team.server:
        assert team.run("q1", probes=10).checks and team.measures("q1").draw == first.id
        assert Counter(team.uses().values()) == {1: 10} and "Only a port" in caplog.text
        assert draw(team.write("q1", probes=10, version="2")).id != first.id
    assert "spends more uses, since a system's `model` or `version` changed" in caplog.text


def test_probes_that_a_proof_left_or_finished_with_return_to_the_pool(team):
    team.add(40)
    held = set(team.registry.unlock().hold_count("billing", 20))
    proof = team.write("proof", probes=10, sequential=False, held_out=True)
    draw(proof)
    assert {probe.id for probe in team.registry.facts() if probe.held_out} == held
    collect(proof)
    assert not any(probe.held_out for probe in team.registry.facts())
    vault = team.registry.unlock()
    next_order = draw_order("q2", load_audit(team.write("q2", probes=12, sequential=False)))
    assert held < {candidate.id for candidate in vault.chooser().candidates(next_order, "billing")}
