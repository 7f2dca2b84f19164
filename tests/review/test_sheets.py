import pytest
from support.readers import SECRET, refusal, saved

from evalgap.decisions.keys import ReplyKey
from evalgap.review.filled_sheet import read_sheet
from evalgap.review.sampling import item_id

REPLY = ReplyKey("bot", "p-1", "eval", 0)


def read(folder, cells, header="label_accuracy,label_refusal"):
    path = saved(folder, f"item,{header}\n{item_id('draw', 'billing', REPLY)},{cells}\n")
    labels = read_sheet(path, "draw", {REPLY: "billing"}, {"billing": ["accuracy", "refusal"]})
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
