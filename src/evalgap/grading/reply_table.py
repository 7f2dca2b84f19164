"""Grading a user's own table of replies: a row out for each row in."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evalgap.files.cells import CellError, as_gold
from evalgap.files.headers import column_key
from evalgap.files.spreadsheet_damage import spreadsheet_errors
from evalgap.files.tables import Row, read_table
from evalgap.files.validation import combined_error
from evalgap.files.write import csv_text
from evalgap.grading.canaries import after_a_miss, missed, try_canaries
from evalgap.grading.case import Case, Grade
from evalgap.grading.config import name_error
from evalgap.grading.grader_set import DETECTORS, GraderSet, with_settlers
from evalgap.grading.graders.prose import without_thinking
from evalgap.grading.judge import ask
from evalgap.grading.rubrics import PAIRWISE
from evalgap.spec.conversation import NO_TEXT
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.graders import Grading
from evalgap.spec.wording import Wording

_LONGEST_SHOWN = 500


@dataclass(frozen=True)
class GradedTable:
    csv: str
    warnings: tuple[str, ...]
    """A sentence for each reason that left rows unscored."""


def grade_table(
    path: Path,
    name: str,
    reply: str,
    gold: str | None = None,
    prompt: str | None = None,
    grading: Grading | None = None,
) -> GradedTable:
    """Raises before any row is graded if the grader misses a canary.

    Args:
        path: A table with a reply in each row.
        name: The grader.
        reply: The column of replies.
        gold: The column of right answers; for `pairwise`, of the replies to compare with.
        prompt: The column of questions.
        grading: The judge and the team's own graders, if any.
    """
    declared = grading or Grading()
    error = name_error(name, declared)
    if error:
        hint = "\n--config FILE names a YAML file with `judge` or `graders`, such as an audit.yaml."
        raise InputError(error if grading else error + hint)
    grader_set = GraderSet(declared, partial(ask, declared.judge) if declared.judge else None)
    if gold is None and (name == PAIRWISE or grader_set.lacks_gold(name, Case(NO_TEXT))):
        raise InputError(f'The grader "{name}" needs the right answers: add --gold COLUMN.')
    columns = [column_key(title or "") or title or "" for title in (reply, gold, prompt)]
    named = list(dict.fromkeys(filter(None, columns)))
    table = read_table(path, known=[*named, "id"])
    table.require(*named)
    faults = spreadsheet_errors(table, named, columns[1])
    if faults:
        raise combined_error(faults)

    rows = table.rows
    cases = [_case(row, *columns) for row in rows]
    if name == "state":
        cases = [replace(case, state=case.reply) for case in cases]
    if name == PAIRWISE:
        cases = [replace(case, gold=None, reference=case.gold) for case in cases]
    misses = missed(try_canaries(grader_set, with_settlers([name], declared)))
    if misses:
        raise RuleError("\n".join([*misses, f"{after_a_miss(declared)} No row was graded."]))
    grades = _grades(grader_set, name, cases)
    grader = grader_set.offline(name)
    if grader and all(grade.unscored == "unreadable_gold" for grade in grades):
        error = grader.gold_error(cases[0]) or "matches none of the prompt's choices"
        raise InputError(
            f'{rows[0].place}: the gold {error}, and the grader "{name}" can read no other.\n'
            "Check --gold, or choose another grader."
        )

    out: dict[str, list[object]] = {"row": list(range(1, len(rows) + 1))}
    if "id" in table.columns and "id" not in named:
        out["id"] = [row.text("id") for row in rows]
    out["score"] = [grade.score for grade in grades]
    if name in DETECTORS:
        out["state"] = [grade.state for grade in grades]
    out["unscored"] = [grade.unscored for grade in grades]
    out["extracted"] = [_shown(grade.extracted) for grade in grades]
    out["unsure"] = [None if grade.score is None else grade.unsure for grade in grades]
    return GradedTable(
        csv_text(list(out), zip(*out.values(), strict=True)), _warnings(rows, grades)
    )


def _shown(extracted: Wording | None) -> str:
    """On one line, and without the characters that would command a terminal."""
    text = extracted.reveal_plaintext()[:_LONGEST_SHOWN] if extracted else ""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def _case(row: Row, reply: str, gold: str, prompt: str) -> Case:
    answer, finished = without_thinking(row.text(reply))
    asked = Wording(row.text(prompt))
    case = Case(Wording(answer), task=asked, prompt=asked, cut_off=not finished)
    try:
        right = as_gold(row.cells.get(gold))
    except CellError as error:
        raise InputError(f"{row.place}: {gold} {error}.") from None
    return replace(case, gold=Wording(right)) if right else case


def _grades(grader_set: GraderSet, name: str, cases: list[Case]) -> list[Grade]:
    wanted = [(name, case) for case in cases if case.reply or case.cut_off]
    given = iter(grader_set.grade(wanted, settle=True))
    return [next(given) if case.reply or case.cut_off else Grade(None, "missing") for case in cases]


def _warnings(rows: list[Row], grades: list[Grade]) -> tuple[str, ...]:
    places: dict[str, list[str]] = {}
    for row, grade in zip(rows, grades, strict=True):
        if grade.unscored:
            places.setdefault(grade.unscored, []).append(row.place)
    return tuple(
        f"{len(unscored):,} of {len(rows):,} rows unscored ({reason}), the first at {unscored[0]}."
        for reason, unscored in places.items()
    )
