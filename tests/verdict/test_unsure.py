"""Unsure grades are settled by deciding a random few."""

import pandas as pd
import pytest
from support.gates import TOLERANCE, audit, ids, judged, marks, outputs_of, probes

from evalgap.spec.scores import CORRECTED, SAMPLED, UNSURE

READING = "billing/accuracy/reading"


def scores_with(unsure=60, guess=1, right=0, wrong=0, sampled=True, shapes=("production",)):
    """600 right probes, but for `unsure` replies a shape, of which some are decided."""
    table = probes(accuracy=[marks(600)] * 2).reset_index(drop=True)
    table = table.assign(**dict.fromkeys((UNSURE, SAMPLED, CORRECTED), ""))
    for shape in shapes:
        rows = table.index[table["rung"] == shape][:unsure]
        table.loc[rows, ["accuracy", UNSURE]] = guess, "accuracy"
        decided = rows[: right + wrong]
        table.loc[decided, "accuracy"] = marks(right, wrong)
        table.loc[decided, [UNSURE, CORRECTED]] = "", f"accuracy={guess}"
        table.loc[decided, SAMPLED] = "accuracy" if sampled else ""
    return table


def gap(scores):
    return outputs_of(scores).results.workloads["billing"].dimensions["accuracy"].score_interval


def test_a_random_few_settle_a_reading():
    assert ids(judged(scores_with())) == [READING]
    assert judged(scores_with(right=15, wrong=1)).passed
    assert gap(scores_with(right=15, wrong=1)).mean == pytest.approx(-0.1 / 16)


def test_replies_that_were_picked_by_hand_say_nothing_of_the_rest():
    assert ids(judged(scores_with(unsure=90, right=16, sampled=False))) == [READING]


def test_decisions_that_go_against_the_grader_show_the_gap_that_it_hid():
    scores = scores_with(unsure=120, right=2, wrong=14)
    assert ids(judged(scores)) == [TOLERANCE]
    assert gap(scores).mean == pytest.approx(-0.2 * 14 / 16)


def test_decisions_clear_a_system_that_the_grader_marked_down():
    assert TOLERANCE in ids(judged(scores_with(unsure=90, guess=0)))
    assert judged(scores_with(unsure=90, guess=0, right=16)).passed


def test_more_decisions_narrow_the_interval():
    few, many = (gap(scores_with(unsure=200, right=7 * n, wrong=n)) for n in (2, 8))
    assert few.mean == pytest.approx(many.mean)
    assert few.low < many.low - 0.02


def test_shapes_that_the_decisions_tell_apart_are_estimated_apart():
    in_eval = scores_with(unsure=120, right=8, shapes=["eval"])
    in_production = scores_with(unsure=120, wrong=8)
    scores = pd.concat([in_eval[:600], in_production[600:]])
    assert gap(scores).mean == pytest.approx(-0.2)


BOTH = ("eval", "production")


def test_a_few_decisions_that_bear_the_grader_out_let_like_shapes_cancel():
    assert ids(judged(scores_with(unsure=240, shapes=BOTH))) == [READING]
    assert judged(scores_with(unsure=240, right=8, shapes=BOTH)).passed


def test_like_shapes_do_not_cancel_what_the_decisions_show():
    in_eval = scores_with(unsure=180, right=8, shapes=["eval"])
    in_production = scores_with(unsure=180, right=5, wrong=3)
    assert ids(judged(pd.concat([in_eval[:600], in_production[600:]]))) == [TOLERANCE]


def test_a_surplus_of_unsure_grades_is_as_uncertain_as_their_counts():
    """Production has 8 points more of them, and on other probes than the benchmark."""
    in_eval = scores_with(unsure=90, right=8, shapes=["eval"])
    in_production = scores_with(unsure=138, right=6, wrong=2)[600:]
    in_production = in_production.assign(probe=in_production["probe"].to_numpy()[::-1])
    assert ids(judged(pd.concat([in_eval[:600], in_production]))) == [TOLERANCE]


def test_that_no_reply_fails_is_never_estimated():
    spec = audit(dimensions={"accuracy": {"minimum": 1}})
    assert ids(judged(scores_with(unsure=20, right=16), now=spec)) == [READING]


def test_a_pass_and_a_warning_are_one_verdict():
    lenient = audit({"direction": "harmful"})
    assert judged(scores_with(unsure=120, shapes=["eval"]), now=lenient).passed
