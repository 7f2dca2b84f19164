"""A scores table with and without people's corrections.

A correction is chosen, not sampled, so it says nothing of how often a grader errs. It replaces the
grader's score in scores.csv, where other columns keep what the grader gave. A grade on which people
disagree keeps the grader's score, and counts as unsure until someone settles it.
"""

from collections.abc import Callable, Sequence

import pandas as pd

from evalgap.decisions.keys import rows_of, sources_of
from evalgap.decisions.records import Decision, GradeKey, Opinions, by_grade, peoples_agreement
from evalgap.decisions.unsure_order import sampled_grades
from evalgap.spec.dimensions import METERED
from evalgap.spec.results import CorrectedGrades, Results
from evalgap.spec.scores import CORRECTED, DISPUTED, SAMPLED, UNSURE, WAS_UNSURE, is_dimension

_ADDED = (CORRECTED, WAS_UNSURE, SAMPLED, DISPUTED)
"""The columns that corrections add to a table."""


def corrections_by_grade(
    scores: pd.DataFrame, corrections: Sequence[Decision]
) -> dict[GradeKey, Opinions]:
    """Those that apply to this table, each under the rung whose request was really sent."""
    applying = [correction for correction in corrections if correction.dimension in scores]
    sources = sources_of(scores, [correction.reply for correction in applying])
    return by_grade(applying, lambda correction: sources.get(correction.reply))


def graders_scores(cell: str) -> dict[str, float | str]:
    """A cell of `meta_corrected`: by dimension, the grader's score, or why it gave none."""
    scores: dict[str, float | str] = {}
    for part in cell.split():
        dimension, _, given = part.partition("=")
        scores[dimension] = given if given.isidentifier() else float(given)
    return scores


def with_corrections(scores: pd.DataFrame, corrections: Sequence[Decision]) -> pd.DataFrame:
    """In place of any that the table holds already. `corrections` are those of its draw."""
    graded = as_graded(scores)
    decided = corrections_by_grade(graded, corrections)
    if not any(opinions.standing for opinions in decided.values()):
        return graded
    table, sampled = graded.copy(), sampled_grades(graded, decided)
    rows = rows_of(graded, [reply for reply, _ in decided])
    for (grade, opinions), indexes in zip(decided.items(), rows, strict=True):
        dimension = grade[1]
        for index in indexes if opinions.standing else ():
            if dimension in _marks(graded, index, UNSURE):
                _mark(table, index, WAS_UNSURE, dimension)
            if opinions.score is None:
                _leave_open(table, index, dimension)
                continue
            _mark(table, index, CORRECTED, f"{dimension}={_given(graded, index, dimension)}")
            _replace(table, index, dimension, opinions.score)
            if grade in sampled:
                _mark(table, index, SAMPLED, dimension)
    added = [column for column in _ADDED if column in table]
    return table[[*table.columns.drop(added), *added]]


def _given(graded: pd.DataFrame, index: int, dimension: str) -> str:
    score = graded.at[index, dimension]
    if pd.isna(score):
        return str(graded.at[index, "unscored"] or "unscored")
    return str(float(str(score))).removesuffix(".0")


def _replace(table: pd.DataFrame, index: int, dimension: str, score: float) -> None:
    table.at[index, dimension] = score
    _unmark(table, index, UNSURE, dimension)
    if table.at[index, "unscored"] and _has_every_grade(table, index):
        table.at[index, "unscored"] = ""


def _leave_open(table: pd.DataFrame, index: int, dimension: str) -> None:
    _mark(table, index, DISPUTED, dimension)
    # An unsure grade is tried at 0 and at 1, which bounds only a rate.
    if pd.notna(table.at[index, dimension]) and table[dimension].dropna().between(0, 1).all():
        _mark(table, index, UNSURE, dimension)


def _has_every_grade(table: pd.DataFrame, index: int) -> bool:
    """Of those that any reply of its workload has."""
    graded = [name for name in table if is_dimension(str(name)) and name not in METERED]
    workload = table.loc[table["workload"] == table.at[index, "workload"], graded]
    return bool(workload.dropna(axis=1, how="all").loc[index].notna().all())


def _marks(table: pd.DataFrame, index: int, column: str) -> set[str]:
    return set(str(table.at[index, column]).split()) if column in table else set()


def _mark(table: pd.DataFrame, index: int, column: str, mark: str) -> None:
    if column not in table:
        table[column] = ""
    table.at[index, column] = " ".join(sorted({*_marks(table, index, column), mark}))


def _unmark(table: pd.DataFrame, index: int, column: str, mark: str) -> None:
    if column in table:
        table.at[index, column] = " ".join(sorted(_marks(table, index, column) - {mark}))


def _marked(table: pd.DataFrame, column: str) -> list[tuple[int, str]]:
    """Each mark in a column, with the index of its row."""
    if column not in table:
        return []
    cells = table.loc[table[column] != "", column]
    rows = zip(cells.index, cells, strict=True)
    return [(index, mark) for index, cell in rows for mark in cell.split()]


def as_graded(scores: pd.DataFrame, *, keep_sampled: bool = False) -> pd.DataFrame:
    """With the graders' own scores and doubts back in place.

    Args:
        scores: A table, with or without corrections.
        keep_sampled: Leave the answers from the random queue, which nobody picked, as they are.
    """
    if not scores.columns.isin(_ADDED).any():
        return scores
    kept = set(_marked(scores, SAMPLED)) if keep_sampled else set()
    table = scores.drop(columns=list(_ADDED), errors="ignore").copy()
    for index, mark in _marked(scores, CORRECTED):
        ((dimension, given),) = graders_scores(mark).items()
        if (index, dimension) in kept:
            _mark(table, index, CORRECTED, mark)
            _mark(table, index, SAMPLED, dimension)
        elif isinstance(given, str):
            table.at[index, dimension] = float("nan")
            table.at[index, "unscored"] = given
        else:
            table.at[index, dimension] = given
    for index, dimension in _marked(scores, DISPUTED):
        _unmark(table, index, UNSURE, dimension)
    for index, dimension in _marked(scores, WAS_UNSURE):
        _mark(table, index, WAS_UNSURE if (index, dimension) in kept else UNSURE, dimension)
    return table


def are_applied(scores: pd.DataFrame, corrections: Sequence[Decision]) -> bool:
    """Whether the table holds just these corrections."""
    return _effects(scores) == _effects(with_corrections(scores, corrections))


def _effects(table: pd.DataFrame) -> object:
    corrected = {}
    for index, mark in _marked(table, CORRECTED):
        dimension = mark.partition("=")[0]
        corrected[index, dimension] = table.at[index, dimension]
    return corrected, _marked(table, SAMPLED), _marked(table, DISPUTED)


def corrected_grades(
    scores: pd.DataFrame,
    corrections: Sequence[Decision],
    assess: Callable[[pd.DataFrame], Results],
) -> CorrectedGrades | None:
    """How many grades people corrected, and what the audit finds without those that they picked.

    Args:
        scores: The table, with the corrections applied.
        corrections: Those of its draw.
        assess: Gives the results of a table. It is called only if a correction changed a grade.
    """
    graded = as_graded(scores)
    every = corrections_by_grade(graded, corrections)
    decided = {grade: opinions for grade, opinions in every.items() if opinions.standing}
    if not decided:
        return None
    changed = confirmed = 0
    rows = rows_of(graded, [reply for reply, _ in decided])
    for ((_, dimension), opinions), indexes in zip(decided.items(), rows, strict=True):
        if opinions.score == graded.at[indexes[0], dimension]:
            confirmed += 1
        elif not opinions.disputed:
            changed += 1
    people = {decision.by for opinions in decided.values() for decision in opinions.standing}
    return CorrectedGrades(
        changed=changed,
        confirmed=confirmed,
        by=tuple(sorted(people)),
        without=assess(as_graded(scores, keep_sampled=True)).workloads if changed else {},
        people=peoples_agreement(every.values()),
    )
