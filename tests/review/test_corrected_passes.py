from dataclasses import replace

import pytest
from support.gates import (
    GAP,
    TODAY,
    TOLERANCE,
    audit,
    ids,
    outputs_of,
    results_of,
    said,
    waiver,
)

from evalgap.decisions.corrections import corrected_grades, with_corrections
from evalgap.decisions.records import Decision
from evalgap.gate.decision import gate_on

CORRECTIONS = "billing/accuracy/corrections"


def gate_with(wrong_replies_corrected, now=None, scores=GAP, queue_start=None):
    now, scores = now or audit(), scores.reset_index(drop=True)
    usual = {
        "system": "support-bot",
        "repeat": 0,
        "draw": "d",
        "by": "lead",
        "queue_start": queue_start,
    }
    corrections = [
        Decision(
            id=f"s.{n}",
            probe=f"p{199 - n}",
            rung="production",
            dimension="accuracy",
            score=1,
            **usual,
        )
        for n in range(wrong_replies_corrected)
    ]
    table = with_corrections(scores, corrections)
    counted = corrected_grades(table, corrections, lambda graded: results_of(graded, now))
    outputs = outputs_of(table, now=now)
    results = outputs.results.model_copy(update={"corrections": counted})
    return gate_on(replace(outputs, results=results), TODAY)


def test_a_pass_that_rests_on_corrections_fails_until_it_is_waived():
    gate = gate_with(60)
    assert ids(gate) == [CORRECTIONS]
    assert TOLERANCE in said(gate, CORRECTIONS)
    assert gate_with(60, audit(gate={"waivers": [waiver(CORRECTIONS)]})).passed


def test_corrections_that_decide_nothing_are_only_counted():
    gate = gate_with(3)
    assert ids(gate) == [TOLERANCE]
    assert "lead corrected 3 grades." in said(gate, "corrected-grades")


def test_a_gap_that_was_waived_already_needs_no_second_waiver():
    assert gate_with(60, audit(gate={"waivers": [waiver(TOLERANCE)]})).passed


def test_confirming_the_grader_changes_no_verdict():
    gate = gate_with(5, scores=GAP.assign(accuracy=1.0))
    assert gate.passed
    assert "0 grades and confirmed 5" in said(gate, "corrected-grades")


@pytest.mark.parametrize(("queue_start", "failing"), [(0.5, []), (None, [CORRECTIONS])])
def test_answers_from_the_random_queue_need_no_waiver_and_picked_ones_do(queue_start, failing):
    doubted = GAP.assign(meta_unsure=GAP["accuracy"].map({0: "accuracy", 1: ""}))
    assert ids(gate_with(60, scores=doubted, queue_start=queue_start)) == failing
