import pytest
from support.readers import SECRET, refusal, saved

from evalgap.decisions.keys import ReplyKey
from evalgap.review.filled_sheet import read_sheet
from evalgap.review.questions import YES_OR_NO, Question
from evalgap.review.sampling import item_id

REPLY = ReplyKey("bot", "p-1", "eval", 0)
YES_NO = dict.fromkeys(["accuracy", "refusal"], Question("?", YES_OR_NO))


def read(folder, cells, header="label_accuracy,label_refusal", questions=None):
    path = saved(folder, f"item,{header}\n{item_id('draw', 'billing', REPLY)},{cells}\n")
    labels = read_sheet(path, "draw", {REPLY: "billing"}, {"billing": questions or YES_NO})
    return {dimension: label for (_, dimension), label in labels.items()}


@pytest.mark.parametrize(
    "cells", ["WAHR,FALSCH", "1.00E+00,0.00E+00", '"1,00",0.000', "correct,none", "１,N"]
)
def test_a_label_may_be_spelt_as_a_score_may(tmp_path, cells):
    assert read(tmp_path, cells) == {"accuracy": 1, "refusal": 0}


@pytest.mark.parametrize("blank", ["NA", "NaN", "?", "-"])
def test_what_r_and_pandas_write_for_an_empty_cell_is_no_label(tmp_path, blank):
    assert read(tmp_path, f"{blank},1") == {"refusal": 1}


@pytest.mark.parametrize("cells", ["0.5,0", "2,0", "1,correct", "partial,0", f"{SECRET},0"])
def test_a_label_that_is_neither_yes_nor_no_is_refused(tmp_path, cells):
    assert "must be 1, 0" in refusal(read, tmp_path, cells)


@pytest.mark.parametrize("title", ["label_acuracy", "accuracy", "label_refusal_2"])
def test_labels_under_another_header_are_not_dropped(tmp_path, title):
    message = refusal(read, tmp_path, "1,0", f"{title},label_refusal")
    assert f"table.csv:1: {title} holds labels" in message


def test_a_labeller_s_notes_are_passed_over(tmp_path):
    assert read(tmp_path, f"{SECRET},0", "label_notes,label_refusal") == {"refusal": 0}


MARKS = {"accuracy": Question("?", {str(mark): (mark - 1) / 4 for mark in range(1, 6)})}
PREFERENCES = {"accuracy": Question("?", {"better": 1, "level": 0.5, "worse": 0})}


@pytest.mark.parametrize(
    ("questions", "cell", "score"),
    [
        *(
            (MARKS, cell, score)
            for cell, score in [("1", 0), ("4.0", 0.75), ("5", 1), ("2/5", 0.25)]
        ),
        *((PREFERENCES, cell, 0.5) for cell in ["Level", "tie", "0.5", '"0,5"']),
        (PREFERENCES, "BETTER", 1),
        (PREFERENCES, "0", 0),
    ],
)
def test_a_mark_or_a_preference_becomes_the_score_that_the_judge_would_give_it(
    tmp_path, questions, cell, score
):
    assert read(tmp_path, cell, "label_accuracy", questions) == {"accuracy": score}


@pytest.mark.parametrize(
    ("questions", "cell"),
    [(MARKS, "0"), (MARKS, "6"), (MARKS, "yes"), (MARKS, "3.5"), (PREFERENCES, "yes")],
)
def test_an_answer_that_the_question_does_not_offer_is_refused(tmp_path, questions, cell):
    assert "must be" in refusal(read, tmp_path, cell, "label_accuracy", questions)
