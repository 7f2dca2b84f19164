"""A model judge against people's labels, at the gate."""

from dataclasses import replace

import pytest
from support.gates import TODAY, TOLERANCE, audit, ids, marks, outputs_of, probes, said, waiver

from evalgap.files.write import csv_text
from evalgap.gate.decision import gate_on
from evalgap.results.planning import needs
from evalgap.review.sampling import default_size, judged_dimensions

JUDGE = "billing/accuracy/judge"
SCORES = marks(160, 40)
COLUMNS = "format draw workload probe rung repeat dimension label judge score expect family"


def judged_audit(gate=None, model="marker", **workload):
    top = {"judge": {"provider": "openai", "model": model}}
    return audit(gate, top, grader="judge", tolerance=0.1, **workload)


def gate_with(tmp_path, labelled=0, fooled=0, spec=None, elsewhere=None, production=SCORES):
    """People label every second probe first, and fail `fooled` production replies that passed."""
    spec = spec or judged_audit()
    outputs = outputs_of(probes(accuracy=(SCORES, production)), now=spec)
    draw = "another" if elsewhere else outputs.measures.draw
    judge = judged_dimensions(elsewhere or spec, "billing")["accuracy"]
    rows = []
    for at, n in enumerate([*range(0, 200, 2), *range(1, 200, 2)][:labelled]):
        for rung, score in (("eval", int(SCORES[n])), ("production", int(production[n]))):
            label = 0 if rung == "production" and at < fooled else score
            reply = (draw, "billing", f"p{n}", rung, 0, "accuracy")
            rows.append((1, *reply, label, judge, score, "answer", ""))
    if rows:
        (tmp_path / "labels.csv").write_text(csv_text(COLUMNS.split(), rows))
    return gate_on(replace(outputs, label_files=(tmp_path / "labels.csv",)), TODAY)


def test_an_unchecked_judge_fails_until_it_is_waived_and_says_how_many_labels_it_takes(tmp_path):
    gate = gate_with(tmp_path)
    assert ids(gate) == [JUDGE] and "label 100 probes in both shapes" in said(gate, JUDGE)
    assert gate_with(tmp_path, spec=judged_audit({"waivers": [waiver(JUDGE)]})).passed


def test_the_plan_and_the_sheet_ask_for_as_many_labels_as_the_gate():
    spec = judged_audit(probes=200)
    assert needs(spec, 0.95)[0].labels == default_size(spec, 0.95) == 100
    assert needs(audit(), 0.95)[0].labels is None


@pytest.mark.parametrize(
    ("labelled", "fooled", "passes"), [(100, 0, True), (20, 0, False), (100, 6, False)]
)
def test_labels_certify_a_judge_only_once_they_bound_its_error(tmp_path, labelled, fooled, passes):
    gate = gate_with(tmp_path, labelled, fooled)
    assert (JUDGE not in ids(gate), gate.passed) == (passes, passes)


def test_a_minimum_must_hold_by_peoples_labels_too(tmp_path):
    spec = judged_audit(dimensions={"accuracy": {"minimum": 0.73, "tolerance": 0.3}})
    assert gate_with(tmp_path, 100, spec=spec).passed
    assert "the minimum would be met" in said(gate_with(tmp_path, 100, 4, spec), JUDGE)


def test_labels_carry_over_for_the_same_judge_and_no_other(tmp_path):
    same = gate_with(tmp_path, 100, elsewhere=judged_audit())
    assert same.passed and "carried over" in said(same, JUDGE)
    assert ids(gate_with(tmp_path, 100, 15, elsewhere=judged_audit())) == [JUDGE]
    assert ids(gate_with(tmp_path, 100, elsewhere=judged_audit(model="older"))) == [JUDGE]


def test_a_waived_gap_needs_no_second_waiver_for_a_judge_that_shows_it(tmp_path):
    spec = judged_audit({"waivers": [waiver(TOLERANCE)]})
    assert gate_with(tmp_path, 100, spec=spec, production=marks(100, 100)).passed
