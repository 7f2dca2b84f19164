"""Grades that people corrected: corrections.csv, and a scores table with and without them.

A correction is chosen, not sampled, so it says nothing of how often a grader errs. It replaces the
grader's score in scores.csv, where `meta_corrected` keeps what the grader gave.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import ValidationError

from evalgap.decisions.keys import REPLY, ReplyKey, rows_of
from evalgap.files.records import data_digest
from evalgap.files.tables import Row, read_table
from evalgap.files.write import csv_text, write_whole
from evalgap.spec.base import Name, Record
from evalgap.spec.dimensions import METERED
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import Rung
from evalgap.spec.results import CorrectedGrades, Results
from evalgap.spec.scores import CORRECTED, UNSURE, is_dimension

_COLUMNS = ("format", "draw", *REPLY, "dimension", "score", "by", "on")


class CorrectedGrade(Record):
    """A row of corrections.csv."""

    format: Literal["1"] = "1"
    draw: str
    system: str
    probe: Name
    rung: Rung
    repeat: int
    dimension: Name
    score: float
    by: str
    on: date

    @property
    def reply(self) -> ReplyKey:
        return ReplyKey(self.system, self.probe, self.rung, self.repeat)

    @property
    def id(self) -> str:
        """Names the file of its sealed reason."""
        return data_digest(self.model_dump(include={"draw", *REPLY, "dimension"}))[:20]


def read_corrections(path: Path, draw: str | None = None) -> list[CorrectedGrade]:
    """Of one draw, or of all."""
    if not path.exists():
        return []
    table = read_table(path, known=_COLUMNS)
    table.require(*_COLUMNS)
    corrections = map(_correction, table.rows)
    return [correction for correction in corrections if draw in (None, correction.draw)]


def _correction(row: Row) -> CorrectedGrade:
    try:
        return CorrectedGrade.model_validate({name: row.text(name) for name in _COLUMNS})
    except ValidationError:
        raise InputError(
            f"{row.place}: this is no correction that this evalgap can read.\n"
            "Restore the file from git, or upgrade evalgap."
        ) from None


def write_corrections(path: Path, corrections: Iterable[CorrectedGrade]) -> None:
    """Sorted, so that two people's corrections seldom conflict in git."""
    rows = sorted([getattr(correction, name) for name in _COLUMNS] for correction in corrections)
    if rows:
        write_whole(path, csv_text(_COLUMNS, rows))
    else:
        path.unlink(missing_ok=True)


def with_rows(
    scores: pd.DataFrame, corrections: Sequence[CorrectedGrade]
) -> Iterator[tuple[CorrectedGrade, list[int]]]:
    """Each correction that applies to this table, with the index of every row that it changes."""
    rows = rows_of(scores, [correction.reply for correction in corrections])
    for correction, indexes in zip(corrections, rows, strict=True):
        if indexes and correction.dimension in scores:
            yield correction, indexes


def graders_scores(cell: str) -> dict[str, float | str]:
    """A cell of `meta_corrected`: by dimension, the grader's score, or why it gave none."""
    scores: dict[str, float | str] = {}
    for part in cell.split():
        dimension, _, given = part.partition("=")
        scores[dimension] = given if given.isidentifier() else float(given)
    return scores


def with_corrections(scores: pd.DataFrame, corrections: Sequence[CorrectedGrade]) -> pd.DataFrame:
    """In place of any that the table holds already. A corrected grade is no longer unsure."""
    graded = as_graded(scores)
    if not corrections:
        return graded
    table = graded.copy()
    replaced: dict[int, dict[str, str]] = {}
    for correction, indexes in with_rows(graded, corrections):
        for index in indexes:
            given = _graders_score(graded, index, correction.dimension)
            replaced.setdefault(index, {})[correction.dimension] = given
            _replace(table, index, correction)
    table[CORRECTED] = ""
    for index, by_dimension in replaced.items():
        parts = [f"{dimension}={given}" for dimension, given in sorted(by_dimension.items())]
        table.at[index, CORRECTED] = " ".join(parts)
    return table


def _graders_score(graded: pd.DataFrame, index: int, dimension: str) -> str:
    row = graded.loc[index].to_dict()
    if pd.isna(row[dimension]):
        return str(row["unscored"] or "unscored")
    return repr(float(row[dimension])).removesuffix(".0")


def _replace(table: pd.DataFrame, index: int, correction: CorrectedGrade) -> None:
    table.at[index, correction.dimension] = correction.score
    if UNSURE in table:
        unsure = str(table.at[index, UNSURE]).split()
        table.at[index, UNSURE] = " ".join(name for name in unsure if name != correction.dimension)
    if table.at[index, "unscored"] and _has_every_grade(table, index):
        table.at[index, "unscored"] = ""


def _has_every_grade(table: pd.DataFrame, index: int) -> bool:
    """Of those that any reply of its workload has."""
    graded = [name for name in table if is_dimension(str(name)) and name not in METERED]
    workload = table.loc[table["workload"] == table.at[index, "workload"], graded]
    return bool(workload.dropna(axis=1, how="all").loc[index].notna().all())


def as_graded(scores: pd.DataFrame) -> pd.DataFrame:
    """With the graders' own scores back in place."""
    if CORRECTED not in scores:
        return scores
    table = scores.drop(columns=CORRECTED).copy()
    for index, cell in scores.loc[scores[CORRECTED] != "", CORRECTED].items():
        for dimension, given in graders_scores(cell).items():
            if isinstance(given, str):
                table.at[index, dimension] = float("nan")
                table.at[index, "unscored"] = given
            else:
                table.at[index, dimension] = given
    return table


def are_applied(scores: pd.DataFrame, corrections: Sequence[CorrectedGrade]) -> bool:
    """Whether the table holds just these corrections."""
    return _corrected_cells(scores) == _corrected_cells(with_corrections(scores, corrections))


def _corrected_cells(table: pd.DataFrame) -> dict[tuple[object, str], object]:
    cells: dict[tuple[object, str], object] = {}
    if CORRECTED in table:
        for index, cell in table.loc[table[CORRECTED] != "", CORRECTED].items():
            for dimension in graders_scores(cell):
                cells[index, dimension] = table.at[index, dimension]
    return cells


def corrected_grades(
    scores: pd.DataFrame,
    corrections: Sequence[CorrectedGrade],
    assess: Callable[[pd.DataFrame], Results],
) -> CorrectedGrades | None:
    """How many grades people corrected, and what the audit finds without those corrections.

    Args:
        scores: The table, with the corrections applied.
        corrections: Those of its draw.
        assess: Gives the results of a table. It is called only if a correction changed a grade.
    """
    graded = as_graded(scores)
    applied = list(with_rows(scores, corrections))
    if not applied:
        return None
    changed = 0
    for correction, indexes in applied:
        changed += bool(correction.score != graded.at[indexes[0], correction.dimension])
    return CorrectedGrades(
        changed=changed,
        confirmed=len(applied) - changed,
        by=tuple(sorted({correction.by for correction, _ in applied})),
        without=assess(graded).workloads if changed else {},
    )
