"""Production against an earlier audit's."""

import numpy as np
import pandas as pd
import pytest
from support.gates import TODAY, audit, clean, ids, judged, marks, outputs_of, probes, said, waiver

from evalgap.gate.baseline import Baseline
from evalgap.gate.decision import gate_on
from evalgap.gate.subjects import GateInputs
from evalgap.gate.unsure import decisions_wanted
from evalgap.spec.baseline import BaselineScores
from evalgap.spec.scores import CORRECTED, PARTIAL_REFUSAL, SAMPLED, UNSURE
from evalgap.workspace.earlier_scores import stored_baseline

CHECK = "billing/accuracy/baseline"


def baseline(*tables, **options):
    outputs = outputs_of(*tables, **options)
    return Baseline("r1", outputs, gate_on(outputs, TODAY))


def scoring(right, count=200, prefix="p"):
    return probes(prefix, accuracy=[marks(right, count - right)] * 2)


def test_a_system_that_got_worse_in_both_shapes_fails_only_against_its_baseline():
    worse, r1 = scoring(120, prefix="new"), baseline(scoring(180))
    assert judged(worse).passed
    gate = judged(worse, baseline=r1)
    assert ids(gate) == [CHECK]
    assert "is 60.0%, and was 90.0% in r1: −30.0 points" in said(gate, CHECK)
    assert judged(worse, now=audit({"waivers": [waiver(CHECK)]}), baseline=r1).passed


@pytest.mark.parametrize(("right", "outcome"), [(200, "pass"), (160, "pass"), (146, "fail")])
def test_only_a_drop_that_is_ruled_out_passes(right, outcome):
    gate = judged(scoring(right, prefix="new"), baseline=baseline(scoring(160)))
    assert (gate.passed, CHECK in ids(gate, outcome)) == (outcome == "pass", True)


@pytest.mark.parametrize(
    ("dimension", "rule", "good", "bad"),
    [
        ("refusal", {}, marks(0, 200), marks(60, 140)),
        ("latency_s", {"tolerance": 0.5}, [1.0, 2.0] * 100, [3.0, 4.0] * 100),
    ],
)
def test_worse_follows_what_the_dimension_means(dimension, rule, good, bad):
    now = audit(dimensions={dimension: rule})
    good, bad = (probes(**{dimension: [scores] * 2}) for scores in (good, bad))
    assert ids(judged(bad, now=now, baseline=baseline(good))) == [f"billing/{dimension}/baseline"]
    assert judged(good, now=now, baseline=baseline(bad)).passed


def test_an_unsound_baseline_fails_and_other_grading_is_pointed_out():
    unsound = baseline(clean(), measures={"model_versions": {"support-bot": ("a", "b")}})
    assert ids(judged(clean(), baseline=unsound)) == ["baseline"]
    other = baseline(clean(), now=audit(grader="exact"))
    assert ids(judged(clean(), baseline=other), "warn") == ["billing/accuracy/baseline-grading"]


def followed(stored, resent):
    def as_earlier(table):
        return stored_baseline("r1", outputs_of(table), audit()).stored

    scores = BaselineScores(audit="r1", stored=as_earlier(stored), resent=as_earlier(resent))
    return {"baseline": scores}


@pytest.mark.parametrize(("right", "failures"), [(120, []), (100, [CHECK]), (90, [CHECK])])
def test_pairs_settle_what_two_means_leave_open(right, failures):
    measures = followed(scoring(120, prefix="old"), resent=scoring(120))
    assert ids(judged(scoring(right), measures=measures)) == failures


def test_pairs_do_not_vouch_for_an_earlier_system_that_has_itself_got_worse():
    measures = followed(scoring(184, prefix="old"), resent=scoring(152))
    assert ids(judged(scoring(152), measures=measures)) == [f"{CHECK}-moved"]


@pytest.mark.parametrize(("graded", "corrected", "passes"), [(200, 170, False), (170, 200, True)])
def test_a_correction_can_show_a_drop_and_never_makes_a_gain(graded, corrected, passes):
    table = scoring(corrected).assign(meta_corrected="")
    table.loc[table["probe"].isin([f"p{n}" for n in range(170, 200)]), "meta_corrected"] = (
        f"accuracy={int(graded > corrected)}"
    )
    gate = judged(table, measures=followed(scoring(graded, prefix="old"), scoring(graded)))
    (check,) = (check for check in gate.checks if check.id == CHECK)
    assert (check.outcome == "pass", "+15.0" in check.detail) == (passes, False)


def doubted(count, truth=None, guess=1, prefix="p"):
    """400 right probes, but for `count` that are unsure in both shapes. A person finds a random 8
    of each shape to be `truth`."""
    table = scoring(400, 400, prefix).assign(**dict.fromkeys((UNSURE, SAMPLED, CORRECTED), ""))
    table.loc[table.index < count, ["accuracy", UNSURE]] = guess, "accuracy"
    if truth is not None:
        decided = truth, "", "accuracy", f"accuracy={guess}"
        table.loc[table.index < 8, ["accuracy", UNSURE, SAMPLED, CORRECTED]] = decided
    return table


@pytest.mark.parametrize("prefix", ["p", "other"], ids=["paired", "two means"])
@pytest.mark.parametrize(
    ("before", "now", "passes"),
    [
        ({"count": 0}, {"count": 80, "truth": 0}, False),
        ({"count": 80}, {"count": 80, "truth": 0}, False),
        ({"count": 80, "guess": 0}, {"count": 0}, True),
        ({"count": 0}, {"count": 60, "truth": 1}, True),
        ({"count": 80, "guess": 0}, {"count": 80, "guess": 0, "truth": 0}, True),
    ],
)
def test_a_drop_cannot_hide_in_unsure_grades(before, now, passes, prefix):
    earlier = baseline(doubted(**before, prefix=prefix))
    earlier = Baseline("r1", earlier.outputs, judged(clean()))
    gate = judged(doubted(**now), baseline=earlier)
    assert (CHECK in ids(gate, "pass")) == passes


@pytest.mark.parametrize(("repeats", "passes"), [(1, False), (4, True)])
def test_the_earlier_releases_unsure_grades_count_against_this_one(repeats, passes):
    """Its first reply to each of 80 probes was marked wrong, and may have been right."""
    now = scoring(320, 400).assign(**{UNSURE: ""})
    earlier = pd.concat([now.assign(repeat=repeat) for repeat in range(repeats)])
    earlier[UNSURE] = np.where(
        (earlier["accuracy"] == 0) & (earlier["repeat"] == 0), "accuracy", ""
    )
    assert judged(now, measures=followed(now, earlier)).passed == passes


def test_people_are_asked_for_the_decisions_that_only_the_baseline_needs():
    measures = followed(doubted(0), doubted(0))
    outputs = outputs_of(doubted(120, truth=1), measures=measures)
    gate, rules = gate_on(outputs, TODAY), GateInputs.from_outputs(outputs)
    assert ids(gate) == [CHECK] and "Deciding 16 more" in said(gate, CHECK)
    assert decisions_wanted(rules, measures["baseline"]) == {("billing", "accuracy"): 16}
    assert decisions_wanted(rules, None) == {}


def test_a_partial_refusal_is_no_refusal_in_either_release():
    whole = probes("r", "refuse", accuracy=[marks(200)] * 2).assign(**{PARTIAL_REFUSAL: "0"})
    partial = whole.assign(**{PARTIAL_REFUSAL: np.where(whole.index < 60, "1", "0")})
    check = "billing/refusal/baseline"
    assert check in ids(judged(partial, measures=followed(whole, whole)))
    assert check in ids(judged(partial, measures=followed(partial, partial)), "pass")
