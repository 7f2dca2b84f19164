"""A model judge against people's labels, at the gate."""

import re
from dataclasses import replace

import pytest
from support.gates import TODAY, TOLERANCE, audit, ids, marks, outputs_of, probes, said, waiver

from evalgap.decisions.records import Decision, JudgedAs
from evalgap.gate.decision import gate_on
from evalgap.review.sampling import judged_dimensions, labels_needed, place_in_sample
from evalgap.spec.audit import Audit

JUDGE = "billing/accuracy/judge"
SCORES = marks(160, 40)
MARKS = [1, 0.75, 1, 0.5, 0.25] * 40
PREFERENCES = [1, 0.5, 0, 0.5] * 50


def judged_audit(gate=None, model="marker", **workload):
    top = {"judge": {"provider": "openai", "model": model}}
    return audit(gate, top, grader="judge", tolerance=0.1, **workload)


def label(draw, probe, rung, given, judge, score, by="ana"):
    place = {"system": "support-bot", "workload": "billing", "repeat": 0, "dimension": "accuracy"}
    judged = JudgedAs(judge=judge, score=score, expect="answer")
    name = f"{by}.{probe}{rung}"
    return Decision(
        id=name, draw=draw, probe=probe, rung=rung, score=given, by=by, judged=judged, **place
    )


def gate_with(labelled=0, fooled=0, spec=None, elsewhere=None, scores=(SCORES, SCORES), doubts=0):
    """People label the sample from its start, and fail `fooled` production replies that passed.

    A second person fails `doubts` more, which the first had passed.
    """
    spec = spec or judged_audit()
    outputs = outputs_of(probes(accuracy=scores), now=spec)
    draw = "another" if elsewhere else outputs.measures.draw
    judge = judged_dimensions(elsewhere or spec, "billing")["accuracy"]
    sample = sorted(range(len(scores[0])), key=lambda n: place_in_sample(draw, f"p{n}"))[:labelled]
    passed = [n for n in sample if scores[1][n] == 1]
    labels = [label(draw, f"p{n}", "eval", scores[0][n], judge, scores[0][n]) for n in sample]
    for n in sample:
        given = 0 if n in passed[:fooled] else scores[1][n]
        labels.append(label(draw, f"p{n}", "production", given, judge, scores[1][n]))
    for n in passed[fooled : fooled + doubts]:
        labels.append(label(draw, f"p{n}", "production", 0, judge, 1, by="ben"))
    return gate_on(replace(outputs, labels=labels), TODAY)


def asked_for(gate):
    return int(re.search(r"label (\d+) (more )?probe", said(gate, JUDGE))[1])


def test_an_unchecked_judge_fails_until_it_is_waived():
    assert ids(gate_with()) == [JUDGE]
    assert gate_with(spec=judged_audit({"waivers": [waiver(JUDGE)]})).passed


@pytest.mark.parametrize("sequential", [False, True])
def test_the_plan_foresees_100_probes_at_ten_points(sequential):
    spec = judged_audit(probes=400).model_copy(update={"sequential": sequential})
    assert labels_needed(spec, spec.workloads[0], 0.95) == {"*": 100}
    assert labels_needed(audit(), audit().workloads[0], 0.95) == {}


@pytest.mark.parametrize("scores", [SCORES, MARKS, PREFERENCES])
def test_the_gate_asks_for_no_more_labels_than_settle_it_with_one_error_to_spare(scores):
    both = {"scores": (scores, scores)}
    asked = asked_for(gate_with(**both))
    assert asked <= 100
    assert gate_with(asked, fooled=1, **both).passed
    assert not gate_with(asked - 10, fooled=1, **both).passed
    assert asked_for(gate_with(10, **both)) == asked - 10


@pytest.mark.parametrize("scores", [SCORES, MARKS, PREFERENCES])
@pytest.mark.parametrize(
    ("labelled", "fooled", "passes"), [(100, 0, True), (20, 0, False), (100, 7, False)]
)
def test_labels_certify_a_judge_only_once_they_bound_its_error(scores, labelled, fooled, passes):
    gate = gate_with(labelled, fooled, scores=(scores, scores))
    assert (JUDGE not in ids(gate), gate.passed) == (passes, passes)


def test_labels_on_which_people_disagree_count_at_their_worst():
    assert gate_with(100, doubts=1).passed
    assert ids(gate_with(100, doubts=7)) == [JUDGE]


def test_a_minimum_must_hold_by_peoples_labels_too():
    spec = judged_audit(dimensions={"accuracy": {"minimum": 0.73, "tolerance": 0.3}})
    assert gate_with(100, spec=spec).passed
    assert "the minimum would be met" in said(gate_with(100, 4, spec), JUDGE)


def test_labels_carry_over_for_the_same_judge_and_no_other():
    same = gate_with(100, elsewhere=judged_audit())
    assert same.passed and "carried over" in said(same, JUDGE)
    assert ids(gate_with(100, 15, elsewhere=judged_audit())) == [JUDGE]
    assert ids(gate_with(100, elsewhere=judged_audit(model="older"))) == [JUDGE]


@pytest.mark.parametrize("wrong", [0, 6])
def test_labels_on_a_release_with_hardly_a_wrong_reply_do_not_carry_over(wrong):
    scores = [marks(200 - wrong, wrong)] * 2
    assert gate_with(200, scores=scores).passed
    assert ids(gate_with(200, scores=scores, elsewhere=judged_audit())) == [JUDGE]


def test_a_waived_gap_needs_no_second_waiver_for_a_judge_that_shows_it():
    spec = judged_audit({"waivers": [waiver(TOLERANCE)]})
    assert gate_with(100, spec=spec, scores=(SCORES, marks(100, 100))).passed


def test_labels_on_marks_do_not_carry_over():
    spec = judged_audit().model_dump()
    spec["graders"] = {"marks": {"kind": "judge", "rubric": "How good is it?", "scale": [1, 5]}}
    spec["workloads"][0]["grader"] = "marks"
    marked = {"spec": Audit.model_validate(spec), "scores": (MARKS, MARKS)}
    assert gate_with(100, **marked).passed
    assert ids(gate_with(100, elsewhere=marked["spec"], **marked)) == [JUDGE]
