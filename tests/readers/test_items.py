import json

import pytest

from evalgap.readers.items import read_items
from evalgap.spec.errors import InputError


def read(tmp_path, rows, **options):
    path = tmp_path / "items"
    path.write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
    return read_items(path, "w", **options)


def golds(items):
    return [item.gold.reveal_plaintext() for item in items]


def choice_rows(answers, choices=("red", "green", "blue")):
    return [{"question": "Which?", "choices": choices, "answer": each} for each in answers]


def test_a_worked_solution_gives_its_final_answer(tmp_path):
    rows = [{"question": "Q?", "answer": a} for a in ("6 * 7 = 42\n#### 42", "#### 1,200\n", "007")]
    assert golds(read(tmp_path, rows)) == ["42", "1,200", "007"]


@pytest.mark.parametrize(
    "rows",
    [
        choice_rows([0, 2]),
        choice_rows([1, 3]),
        choice_rows(["A", "(c)"]),
        choice_rows(["red", "Blue"]),
        choice_rows("AC", {"text": ["red", "green", "blue"], "label": ["A", "B", "C"]}),
        "Question,A,B,C,D,Answer\nQ?,red,green,blue,,A\nR?,red,green,blue,,C\n",
    ],
)
def test_a_choice_is_named_by_letter_text_or_position(tmp_path, rows):
    assert golds(read(tmp_path, rows)) == ["red", "blue"]


@pytest.mark.parametrize("rows", [choice_rows([1, 2]), choice_rows([0, 2], ["2", "0", "4"])])
def test_golds_that_can_be_read_two_ways_are_refused(tmp_path, rows):
    with pytest.raises(InputError, match="could be"):
        read(tmp_path, rows)


def test_a_gold_that_names_no_choice_is_refused_by_line_and_not_quoted(tmp_path):
    with pytest.raises(InputError, match="items:3: the gold") as refusal:
        read(tmp_path, choice_rows(["A", "B", "mauve"]))
    assert "mauve" not in str(refusal.value)


def test_a_mapped_column_wins_and_other_workloads_are_passed_over(tmp_path):
    rows = "workload,question,Frage,Wert\nw,no,ja,1\nother,no,nein,2\n"
    (item,) = read(tmp_path, rows, columns={"text": "Frage", "gold": "Wert"})
    assert (item.task.reveal_plaintext(), golds([item]), item.line) == ("ja", ["1"], 2)


def test_a_logged_request_ends_at_the_users_last_message(tmp_path):
    roles = ("user", "assistant", "user", "assistant")
    messages = [{"role": role, "content": str(n)} for n, role in enumerate(roles)]
    (item,) = read(tmp_path, [{"messages": messages, "gold": "3"}])
    assert (item.task.reveal_plaintext(), len(item.thread)) == ("2", 2)


def test_a_capital_or_a_period_in_the_workload_drops_no_item(tmp_path):
    rows = [{"question": "Q?", "answer": name, "workload": name} for name in ("W", "w.", "x", "w")]
    assert golds(read(tmp_path, rows)) == ["W", "w.", "w"]
