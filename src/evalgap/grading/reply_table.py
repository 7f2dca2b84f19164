"""Grading a user's own table of replies: a row out for each row in, with no wording."""

from dataclasses import dataclass, replace
from pathlib import Path

from evalgap.grading import refusal
from evalgap.grading.case import Case, Grade, Grader
from evalgap.grading.graders import GRADERS, unknown_grader
from evalgap.grading.prose import without_thinking
from evalgap.readers.headers import column_key
from evalgap.readers.tables import Row, read_table
from evalgap.readers.writing import csv_text
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class GradedTable:
    csv: str
    warnings: tuple[str, ...]
    """A sentence for each reason that left rows unscored."""


def grade_table(
    path: Path, name: str, reply: str, gold: str | None = None, prompt: str | None = None
) -> GradedTable:
    """`reply`, `gold` and `prompt` name columns."""
    if name not in GRADERS:
        raise InputError(unknown_grader(name))
    grader = GRADERS[name]
    if grader.needs_gold and gold is None:
        raise InputError(f'The grader "{name}" needs the right answers: add --gold COLUMN.')
    columns = [column_key(title or "") or title or "" for title in (reply, gold, prompt)]
    named = list(dict.fromkeys(filter(None, columns)))
    table = read_table(path, known=[*named, "id"])
    table.require(*named)

    rows = table.rows
    cases = [_case(row, *columns) for row in rows]
    grades = [_grade(grader, case) for case in cases]
    if all(grade.unscored == "unreadable_gold" for grade in grades):
        fault = grader.gold_fault(cases[0]) or "matches none of the prompt's choices"
        raise InputError(
            f'{rows[0].place}: the gold {fault}, and the grader "{name}" can read no other.\n'
            "Check --gold, or choose another grader."
        )

    out: dict[str, list[object]] = {"row": list(range(1, len(rows) + 1))}
    if "id" in table.columns and "id" not in named:
        out["id"] = [row.text("id") for row in rows]
    out["score"] = [grade.score for grade in grades]
    if grader is refusal.GRADER:
        out["state"] = [refusal.state_of(case) for case in cases]
    out["unscored"] = [grade.unscored for grade in grades]
    return GradedTable(
        csv_text(list(out), zip(*out.values(), strict=True)), _warnings(rows, grades)
    )


def _case(row: Row, reply: str, gold: str, prompt: str) -> Case:
    answer, finished = without_thinking(row.text(reply))
    asked = Wording(row.text(prompt))
    case = Case(Wording(answer), task=asked, prompt=asked, cut_off=not finished)
    return replace(case, gold=Wording(row.text(gold))) if row.text(gold) else case


def _grade(grader: Grader, case: Case) -> Grade:
    if not case.reply and not case.cut_off:
        return Grade(None, "missing")
    if grader.needs_gold and case.gold is None:
        return Grade(None, "no_gold")
    return grader.grade(case)


def _warnings(rows: list[Row], grades: list[Grade]) -> tuple[str, ...]:
    places: dict[str, list[str]] = {}
    for row, grade in zip(rows, grades, strict=True):
        if grade.unscored:
            places.setdefault(grade.unscored, []).append(row.place)
    return tuple(
        f"{len(found):,} of {len(rows):,} rows unscored ({reason}), the first at {found[0]}."
        for reason, found in places.items()
    )
