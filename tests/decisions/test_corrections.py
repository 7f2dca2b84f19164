from datetime import date

import numpy as np
import pandas as pd
import pytest

from evalgap.decisions.corrections import (
    CorrectedGrade,
    are_applied,
    as_graded,
    read_corrections,
    with_corrections,
    write_corrections,
)
from evalgap.spec.errors import InputError

SCORES = pd.DataFrame(
    [
        ("p1", "eval", "", "", 1.0, 0.0, ""),
        ("p1", "plain", "", "", 0.0, 0.0, "accuracy refusal"),
        ("p1", "production", "plain", "", 0.0, 0.0, "accuracy refusal"),
        ("p2", "eval", "", "judge_unparsed", np.nan, 0.0, ""),
        ("p2", "production", "", "judge_unparsed", np.nan, np.nan, ""),
    ],
    columns=["probe", "rung", "same_as", "unscored", "accuracy", "refusal", "meta_unsure"],
).assign(system="bot", workload="billing", repeat=0)


def correction(probe, rung, score, **other):
    usual = {"system": "bot", "repeat": 0, "dimension": "accuracy", "draw": "d1", "by": "lead"}
    return CorrectedGrade(probe=probe, rung=rung, score=score, on=date(2027, 1, 4), **usual | other)


def test_a_correction_reaches_every_rung_that_shares_the_reply_and_settles_it():
    table = with_corrections(SCORES, [correction("p1", "production", 1)])
    assert list(table["accuracy"][:3]) == [1, 1, 1]
    assert list(table["meta_corrected"]) == ["", "accuracy=0", "accuracy=0", "", ""]
    assert list(table["meta_unsure"][:3]) == ["", "refusal", "refusal"]


def test_a_reply_stays_unscored_while_any_of_its_grades_is_missing():
    table = with_corrections(SCORES, [correction("p2", rung, 1) for rung in ("eval", "production")])
    assert list(table["unscored"][3:]) == ["", "judge_unparsed"]


def test_the_graders_own_scores_can_be_put_back():
    table = with_corrections(SCORES, [correction("p1", "eval", 0), correction("p2", "eval", 1)])
    pd.testing.assert_frame_equal(as_graded(table), SCORES)


def test_a_correction_that_is_added_changed_or_removed_is_not_yet_applied():
    first, second = correction("p1", "eval", 0), correction("p2", "eval", 1)
    table = with_corrections(SCORES, [first])
    assert are_applied(table, [first])
    assert are_applied(SCORES, [correction("gone", "eval", 0)])
    for others in ([], [first, second], [correction("p1", "eval", 1)]):
        assert not are_applied(table, others)


def test_corrections_are_read_back_by_draw(tmp_path):
    path = tmp_path / "corrections.csv"
    mine = correction("007", "eval", 0.5, system="org/model: 1, b")
    write_corrections(path, [mine, correction("p1", "eval", 1, draw="d0")])
    assert read_corrections(path, "d1") == [mine]
    path.write_text(path.read_text().replace("\n1,d1", "\n2,d1"))
    with pytest.raises(InputError, match=r"corrections\.csv:3.*\n.*upgrade"):
        read_corrections(path)
