import pytest
from support.gates import TOLERANCE, audit, ids, judged, marks, outputs_of, probes, said, waiver

from evalgap.gate.subjects import GateInputs
from evalgap.inference.table import columns_of
from evalgap.review.readings import with_readings

READING = "billing/accuracy/reading"


def unsure(table, on_eval, on_production):
    """Marks the last probes of each shape."""
    cells = [""] * (200 - on_eval) + ["accuracy"] * on_eval
    cells += [""] * (200 - on_production) + ["accuracy"] * on_production
    return table.assign(meta_unsure=cells)


def test_a_pass_that_rests_on_unsure_grades_fails_and_counts_them():
    table = unsure(probes(accuracy=(marks(200), marks(200))), 2, 50)
    gate = judged(table)
    assert ids(gate) == [READING]
    assert "Deciding a random 16 of them would settle it" in said(gate, READING)
    assert judged(table, now=audit({"waivers": [waiver(READING)]})).passed


def test_a_gap_that_a_lenient_reading_closes_is_put_down_to_the_grader_too():
    gate = judged(unsure(probes(accuracy=(marks(200), marks(150, 50))), 0, 50))
    assert set(ids(gate)) == {TOLERANCE, READING}


@pytest.mark.parametrize(("wrong", "failed"), [(0, []), (80, [TOLERANCE])])
def test_unsure_grades_that_change_no_verdict_fail_nothing(wrong, failed):
    gate = judged(unsure(probes(accuracy=(marks(200), marks(200 - wrong, wrong))), 3, 3))
    assert ids(gate) == failed
    assert READING in ids(gate, "pass")


def test_unsure_grades_that_are_as_common_in_both_shapes_need_not_cancel():
    assert ids(judged(unsure(probes(accuracy=(marks(200), marks(200))), 40, 40))) == [READING]


def test_a_minimum_is_tried_under_both_readings():
    table = unsure(probes(accuracy=(marks(200), marks(200))), 60, 60)
    gate = judged(table, now=audit(tolerance=0.45, dimensions={"accuracy": {"minimum": 0.9}}))
    assert ids(gate) == [READING]
    assert "its minimum depends on the reading" in said(gate, READING)


def test_the_results_give_both_deltas_and_the_unsure_share_of_each_rung():
    outputs = outputs_of(unsure(probes(accuracy=(marks(200), marks(170, 30))), 10, 50))
    results = with_readings(outputs.results, GateInputs.from_outputs(outputs))
    dimensions = results.workloads["billing"].dimensions
    readings = dimensions["accuracy"].readings
    assert (readings.strict.mean, readings.lenient.mean) == pytest.approx((-0.2, 0))
    assert readings.unsure == {"eval": 0.05, "production": 0.25}
    assert dimensions["refusal"].readings is None
    assert [column.name for column in columns_of(outputs.scores)] == ["accuracy", "refusal"]
