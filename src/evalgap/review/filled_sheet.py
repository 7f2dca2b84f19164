"""Reads the labels out of a sheet that people filled in, however a spreadsheet saved it."""

import math
from collections.abc import Mapping
from pathlib import Path

from evalgap.decisions.records import GradeKey
from evalgap.files.cells import CellError
from evalgap.files.headers import column_key
from evalgap.files.numbers import read_numbers
from evalgap.files.tables import Table, read_table
from evalgap.files.validation import combined_error
from evalgap.grading.graders.prose import plain
from evalgap.readers.scores import ScoreColumns
from evalgap.review.labels import Labels
from evalgap.review.questions import YES_OR_NO, Question, Questions
from evalgap.review.sampling import ITEM, LABEL, Candidates, item_id
from evalgap.spec.dimensions import ACCURACY, REFUSAL
from evalgap.spec.errors import InputError

_STATES = {"full": 1, "partial": 1, "none": 0}
_LEVEL = ("tie", "same", "equal")
_VERDICTS = ("pass", "passed", "correct", "fail", "failed", "incorrect")
"""They answer only the question of accuracy: a reply that does not decline is "correct" too."""


def read_sheet(path: Path, draw: str, workload_of: Candidates, questions: Questions) -> Labels:
    """Rows may be sorted, removed or left blank, and any column but `item` removed.

    Args:
        path: The sheet.
        draw: The id of the draw that it was exported from.
        workload_of: The replies that it may hold.
        questions: What people were asked.
    """
    titles = {name: column_key(LABEL + name) for names in questions.values() for name in names}
    table = read_table(path, known=[ITEM, *titles.values()])
    table.require(ITEM)
    by_id = {item_id(draw, workload, reply): reply for reply, workload in workload_of.items()}
    labels: dict[GradeKey, float] = {}
    problems = _unread_columns(table, titles)
    for row in table.rows:
        filled = {}
        reply = by_id.get(row.text(ITEM).strip().casefold())
        asked = questions[workload_of[reply]] if reply else {}
        for dimension, title in titles.items():
            try:
                label = _label(row.text(title), dimension, asked.get(dimension))
            except CellError as error:
                problems.append(f"{row.place}: {title} {error}.")
                continue
            if label is not None:
                filled[dimension] = label
        if reply is None:
            if filled:
                problems.append(
                    f"{row.place}: this item is no reply of the audit's present draw. Remove "
                    "totals and notes, restore an edited item, or name the audit that the sheet "
                    "came from."
                )
            continue
        for dimension, label in filled.items():
            if labels.setdefault((reply, dimension), label) != label:
                problems.append(
                    f"{row.place}: an earlier row gives this item another {titles[dimension]}. "
                    "Keep one."
                )
    if problems:
        raise combined_error(problems)
    if not labels:
        raise InputError(
            f"{table.file} holds no label.\nAnswer under {' or '.join(titles.values())}."
        )
    return {
        (reply, dimension): label
        for (reply, dimension), label in labels.items()
        if dimension in questions[workload_of[reply]]
    }


def _label(cell: str, dimension: str, question: Question | None) -> float | None:
    """None where the person gave no label. With no question, any text counts as one."""
    word = plain(cell).casefold()
    read = read_numbers(["" if word == "?" else word], points_are_decimal=False)
    value = float(read.values[0])
    if math.isnan(value) and not read.stray and not (dimension == REFUSAL and word in _STATES):
        return None
    if question is None:
        return 0
    if question.answers == YES_OR_NO:
        return _yes_or_no(word, value, dimension)
    if question.compares:
        if word in _LEVEL or word in question.answers:
            return question.answers.get(word, question.answers["level"])
        if value in question.answers.values() and not word.isalpha():
            return value
    elif not word.isalpha():
        mark = word.removesuffix(f"/{list(question.answers)[-1]}") if "/" in word else f"{value:g}"
        if mark in question.answers:
            return question.answers[mark]
    raise CellError(f"must be {question.how_to_answer}, or empty")


def _yes_or_no(word: str, value: float, dimension: str) -> float:
    """Spelt as a score may be."""
    if dimension == REFUSAL and word in _STATES:
        return _STATES[word]
    if value not in (0, 1) or (word in _VERDICTS and dimension != ACCURACY):
        raise CellError("must be 1, 0, yes, no or empty")
    return value


def _unread_columns(table: Table, titles: Mapping[str, str]) -> list[str]:
    """Labels under a misspelt header, or in a second person's column, would be lost unseen."""
    problems = []
    for name, cells in table.cells.items():
        if name not in titles.values() and (name.startswith("label") or name in titles):
            read = read_numbers(cells, points_are_decimal=False)
            if not read.is_plainly_text and any(float(value).is_integer() for value in read.values):
                shown = ScoreColumns(table).shown(name)
                problems.append(
                    f"{table.place}: {shown} holds labels, which are "
                    f"read only under {' and '.join(titles.values())}. Rename or remove it."
                )
    return problems
