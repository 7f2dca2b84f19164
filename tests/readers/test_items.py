import json

import pytest
from support.logs import inspect_archive, inspect_header, sample
from support.readers import refusal as refused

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


def shown(items):
    return [
        [text.reveal_plaintext() for text in (item.task, *item.choices, item.gold)]
        for item in items
    ]


def labelled(labels):
    return [{"label": at, "text": text} for at, text in zip(labels, ("oak", "fir"), strict=True)]


@pytest.mark.parametrize(
    "rows",
    [
        [
            {"question": {"stem": "Which is green?", "choices": labelled(labels)}, "answerKey": key}
            for labels, key in (("AB", "B"), ("12", "2"))
        ],
        [{"question": "Which is green?", "options": ["A)oak", "B) fir"], "correct": "B"}] * 2,
        [{"prompt": "Which is green?", "choices": ["(a) oak", "(b) fir"], "gold": "(b) fir"}] * 2,
        [{"prompt": "Which is green?", "options": {"1": "oak", "2": "fir"}, "answer": 2}] * 2,
        "Which is green?,oak,fir,B\n" * 2,
    ],
    ids=["nested", "lettered", "lettered gold", "numbered", "no header"],
)
def test_every_layout_of_choices_gives_the_same_items(tmp_path, rows):
    assert shown(read(tmp_path, rows)) == [["Which is green?", "oak", "fir", "fir"]] * 2


def test_a_passage_goes_before_its_questions_and_makes_them_a_family(tmp_path):
    rows = [{"Passage": text, "Question": "Who?", "Answer": 1} for text in ("Al.", "Bo.", "Al.")]
    items = read(tmp_path, rows)
    assert shown(items)[1] == ["Bo.\n\nWho?", "1"]
    assert items[0].family == items[2].family != items[1].family is None


def test_a_column_that_could_be_a_part_of_the_task_is_asked_about(tmp_path):
    rows = [{"setting": "The purple walrus has nine tusks.", "question": "How many?", "gold": 9}]
    assert "setting holds text that could be a part" in refused(read, tmp_path, rows)
    assert shown(read(tmp_path, rows, columns={"task": "question"})) == [["How many?", "9"]]
    [item] = read(tmp_path, rows, columns={"context": "setting"})
    assert item.task.reveal_plaintext().endswith("tusks.\n\nHow many?")


def test_a_missing_gold_is_never_passed_in_silence(tmp_path, caplog):
    row = {"question": "Which?", "key": "B"}
    assert "--column gold=" in refused(read, tmp_path, [row | {"choices": ["oak", "fir"]}])
    read(tmp_path, [row])
    assert "has no gold answers" in caplog.text


@pytest.mark.parametrize("packed", [True, False])
def test_an_inspect_log_gives_each_sample_once(tmp_path, packed):
    samples = [
        sample(10, "C", input="Which?", choices=["oak", "fir"], target=["B"]),
        sample(2, "I", input=[{"role": "user", "content": "Sum?"}], target=" 7"),
        sample(2, "C", 2, input="Sum?", target=" 7"),
    ]
    if packed:
        items = read_items(inspect_archive(tmp_path, samples), "w")
    else:
        items = read(tmp_path, [inspect_header(samples=samples)])
    assert shown(items) == [["Sum?", "7"], ["Which?", "oak", "fir", "fir"]]


def test_an_empty_column_gives_way_to_one_that_has_the_golds(tmp_path):
    picked = {"question": "Which?", "options": ["(A)oak", "(B)tin"], "answer": None, "label": "B"}
    typed = {"question": "How many?", "options": None, "answer": "7", "label": None}
    assert golds(read(tmp_path, [picked, picked])) == ["tin", "tin"]
    assert golds(read(tmp_path, [picked, typed])) == ["tin", "7"]


@pytest.mark.parametrize(
    ("columns", "answers"),
    [
        (("option1", "option2", "option3"), ["1", "2"]),
        (("Choice 1", "Choice 2", "Choice 3"), ["A", "B"]),
        (("ending0", "ending1", "ending2"), [0, 1]),
        (("sol1", "sol2", "sol3"), [0, 1]),
        (("answerA", "answerB", "answerC"), ["oak", "tin"]),
    ],
)
def test_choices_in_numbered_columns_are_choices(tmp_path, columns, answers):
    choices = dict(zip(columns, ("oak", "tin", "wool"), strict=True))
    items = read(tmp_path, [{"question": "Which?", **choices, "label": gold} for gold in answers])
    assert (golds(items), len(items[0].choices)) == (["oak", "tin"], 3)


def test_with_no_workload_every_row_is_taken(tmp_path):
    (tmp_path / "items").write_text("workload,question,answer\na,Why?,1\nb,How?,2\n")
    assert golds(read_items(tmp_path / "items", None)) == ["1", "2"]
