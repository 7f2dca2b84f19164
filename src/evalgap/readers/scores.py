"""A scores table, long or wide, as one validated long frame.

No row is dropped, no cell is turned into 0, and only columns that are plainly text are left out.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalgap.files.cells import CellError, Unreadable, as_label, as_text
from evalgap.files.headers import column_key
from evalgap.files.numbers import NumberColumn, factorize, read_numbers
from evalgap.files.tables import Table, read_table
from evalgap.files.validation import combined_error, looks_like_a_name, nearest
from evalgap.spec.dimensions import COLUMNS, GRADED
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import RUNGS
from evalgap.spec.scores import (
    FAMILY,
    OPTIONAL_COLUMNS,
    REQUIRED_COLUMNS,
    SCORES_FORMAT,
    is_dimension,
)

_TEXT_WORDS = {
    *("answer", "comment", "comments", "completion", "error", "gold", "id", "input", "model"),
    *("name", "note", "notes", "output", "prediction", "prompt", "question", "reason"),
    *("reply", "response", "target", "text", "version"),
}


_LABELS = (
    "workload",
    "probe",
    "rung",
    "system",
    "cluster",
    "stratum",
    "expect",
    "same_as",
    "unscored",
)
_KEY = ["system", "workload", "probe", "rung", "repeat"]
_PROBE_COLUMNS = ("probe", "probe_id", "id")
_KNOWN = (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS, *COLUMNS, *_PROBE_COLUMNS, *RUNGS)
_RUNG_NAMES: dict[str, str] = {**{rung: rung for rung in RUNGS}, "prod": "production"}
_ANY_RUNG = "|".join(sorted(_RUNG_NAMES, key=len, reverse=True))
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|average|avg|mean|overall):?", re.IGNORECASE)
_WIDE = (
    re.compile(rf"(?P<dimension>)(?P<rung>{_ANY_RUNG})"),
    re.compile(rf"(?P<dimension>.+?)[_.-](?P<rung>{_ANY_RUNG})"),
    re.compile(rf"(?P<rung>{_ANY_RUNG})[_.-](?P<dimension>.+)"),
)


def read_scores(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    content: bytes | None = None,
) -> pd.DataFrame:
    """A row a reply: the labels as text, `repeat`, any `meta_*`, then a float for each dimension.

    A label that is not given is "", and NaN is unscored.
    """
    table = read_table(path, known=_KNOWN, columns=columns, sheet=sheet, content=content)
    reader = ScoreColumns(table)
    reader.labels("format", _format)
    reader.stop_at_errors()
    probe = next((name for name in _PROBE_COLUMNS if name in table.cells), "probe")
    others = [name for name in table.columns if is_dimension(name) and name != probe]
    wide = {} if "rung" in table.cells else _wide_columns(others)
    table.require("workload", probe, *([] if wide else ["rung"]))

    labels = _labels(reader, probe, _no_total if wide else _given)
    frame = _from_wide(reader, labels, others, wide) if wide else _from_long(reader, labels, others)
    reader.stop_at_errors()
    if not dimensions(frame):
        raise InputError(
            f"{table.place}: no column holds scores. Add one of numbers, such as accuracy."
        )
    _check_labels(reader, labels)
    _check_rows_differ(reader, labels, [name for name in others if name not in {*frame, *wide}])
    reader.stop_at_errors()
    for name in frame.select_dtypes("category"):
        column = frame[name].cat
        frame[name] = pd.Series(column.categories, dtype=str).array.take(column.codes.to_numpy())
    return frame


class ScoreColumns:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.problems: list[str] = []

    def shown(self, name: str) -> str:
        return name if looks_like_a_name(name) else f"column {self.table.columns.index(name) + 1}"

    def fault(self, rows: NDArray[np.intp], sentence: str) -> None:
        """One message for all the rows that share a fault."""
        if len(rows):
            lines = [str(self.table.lines[row]) for row in rows[:4]]
            others = ", ".join(lines[1:]) + (
                f" and {len(rows) - 4:,} more" if rows[4:].size else ""
            )
            also = f" Also on line{'s' * (len(rows) > 2)} {others}." if others else ""
            self.problems.append(f"{self.table.file}:{lines[0]}: {sentence}{also}")

    def stop_at_errors(self) -> None:
        if self.problems:
            raise combined_error(self.problems)

    def labels(self, name: str, read: Callable[[str], str] = str) -> "pd.Categorical[str]":
        """The column as text. `read` gives each label's one spelling, or raises CellError."""
        if name not in self.table.cells:
            return pd.Categorical([""]).take(np.zeros(len(self.table.lines), dtype=np.intp))
        codes, distinct = factorize(self.table.cells[name])
        labels: list[str] = []
        refused: dict[str, list[int]] = {}
        for at, cell in enumerate(distinct):
            try:
                labels.append(read(as_label(as_text(cell))))
            except CellError as error:
                labels.append("")
                refused.setdefault(str(error), []).append(at)
        for why, cells in refused.items():
            self.fault(np.flatnonzero(np.isin(codes, cells)), f"{self.shown(name)} {why}.")
        return pd.Categorical(labels).take(codes)

    def numbers(self, dimensions: Mapping[str, str]) -> dict[str, NDArray[np.float64]]:
        """Those of these columns that are not text. `dimensions` gives each one's dimension."""
        table = self.table
        read = {
            name: read_numbers(table.cells[name], table.separator != ";") for name in dimensions
        }
        read = {name: read[name] for name in read if not _is_text(dimensions[name], read[name])}
        marks = {mark for column in read.values() for mark in column.marks}
        if marks == {","} and table.separator != ";":
            read = {name: read_numbers(table.cells[name], False) for name in read}
        return {name: self._values(name, dimensions[name], read[name], marks) for name in read}

    def _values(
        self, name: str, dimension: str, column: NumberColumn, marks: set[str]
    ) -> NDArray[np.float64]:
        shown = self.shown(name)
        if column.stray:
            self._stray(name, column.rows_of(column.stray), dimension in COLUMNS)
        values = column.settle(marks, self.table.separator)
        if values is None:
            self.fault(
                column.rows_of(column.if_comma),
                f"{shown} has a point or comma that could mark decimals or thousands. Write "
                "numbers with no thousands separator, and decimals with four places.",
            )
            return column.values[column.codes]
        bare = np.ones(len(values), dtype=bool)
        bare[column.percents] = False
        if "%" in self.table.naming.titles[name]:
            if np.nanmax(np.abs(values), initial=0, where=bare) <= 1:
                self.fault(
                    column.rows_of(np.flatnonzero(bare & (np.abs(values) > 0))),
                    f"{shown} has % in its header and no number over 1, so 1 could mean 1% or "
                    "100%. Take the % out of the header, or put it in each cell.",
                )
            values = np.where(bare, values / 100, values)
        elif column.percents and dimension not in GRADED:
            self.fault(
                column.rows_of(np.flatnonzero(bare & (np.abs(values) > 1))),
                f"{shown} has no % sign, unlike others in its column. Write them all one way.",
            )
        if dimension in GRADED:
            self.fault(
                np.flatnonzero(((values < 0) | (values > 1))[column.codes]),
                f"{shown} is outside 0 to 1. Write {dimension} as 0.85 or 85%, and give a score "
                "on another scale a name of its own.",
            )
        return values[column.codes]

    def _stray(self, name: str, rows: NDArray[np.intp], is_measure: bool) -> None:
        cell, shown = self.table.cells[name][rows[0]], self.shown(name)
        if isinstance(cell, Unreadable):
            self.fault(rows, f"{shown} {cell.why}.")
            return
        other = "" if is_measure else " If the column is no score, start its name with meta_."
        self.fault(
            rows,
            f"{shown} is not a number. Write the number alone, or leave the cell empty if the "
            f"reply is unscored.{other}",
        )


def _is_text(dimension: str, column: NumberColumn) -> bool:
    """A built-in column is never taken for text, whatever it holds."""
    if dimension in COLUMNS:
        return False
    if dimension.rpartition("_")[2] in _TEXT_WORDS:
        return bool(column.stray) or bool(np.isnan(column.values).all())
    return column.is_plainly_text


def dimensions(scores: pd.DataFrame) -> list[str]:
    return [name for name in scores.columns if is_dimension(name)]


def _format(text: str) -> str:
    if text not in ("", str(SCORES_FORMAT), f"{SCORES_FORMAT}.0"):
        if re.fullmatch(r"[1-9][0-9]{0,5}(\.0)?", text):
            raise CellError(
                f"is {text}, and this evalgap reads format {SCORES_FORMAT}. Upgrade evalgap"
            )
        raise CellError(f"must be {SCORES_FORMAT}. If it is your own column, name it meta_format")
    return text


def _given(text: str) -> str:
    if not text:
        raise CellError("is empty. Every row needs one; remove totals and notes")
    return text


def _no_total(text: str) -> str:
    if _TOTAL.fullmatch(text):
        raise CellError("names a total, which would count as a probe. Remove the row, or rename it")
    return _given(text)


def _one_of(names: Mapping[str, str], required: bool) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not text:
            return _given(text) if required else ""
        if (name := names.get(column_key(text).replace("-", "_"))) is not None:
            return name
        what = f'"{text}" is unknown' if looks_like_a_name(text) else "is unknown"
        guess = nearest(text, names)
        known = ", ".join(dict.fromkeys(names.values()))
        raise CellError(f"{what}. Write {names[guess] if guess else 'one of ' + known}")

    return read


def _repeat(text: str) -> str:
    whole = re.fullmatch(r"([0-9]{1,9})([.,]0+)?", text or "0")
    if not whole:
        raise CellError("must be a whole number, 0 or more")
    return whole[1]


def _labels(reader: ScoreColumns, probe: str, read_probe: Callable[[str], str]) -> pd.DataFrame:
    readings: dict[str, Callable[[str], str]] = {
        "workload": _given,
        "probe": read_probe,
        "rung": _one_of(_RUNG_NAMES, required=True),
        "same_as": _one_of(_RUNG_NAMES, required=False),
        "expect": _one_of({"answer": "answer", "refuse": "refuse"}, required=False),
    }
    frame = pd.DataFrame(
        {
            name: reader.labels(probe if name == "probe" else name, readings.get(name, str))
            for name in _LABELS
        }
    )
    repeats = reader.labels("repeat", _repeat)
    frame["repeat"] = np.array([int(text or 0) for text in repeats.categories])[repeats.codes]
    meta = {name: reader.labels(name) for name in reader.table.columns if name.startswith("meta_")}
    family = {FAMILY: reader.labels(FAMILY)} if FAMILY in reader.table.columns else {}
    return frame.assign(**family, **meta)


def _dimension_name(table: Table, name: str) -> str:
    """A table that evalgap wrote spells each dimension as the audit does, capitals included."""
    title = table.naming.titles[name]
    as_written = "format" in table.cells and name not in COLUMNS and title.lower() == name
    return title if as_written else name


def _from_long(reader: ScoreColumns, labels: pd.DataFrame, others: Sequence[str]) -> pd.DataFrame:
    numbers = reader.numbers({name: name for name in others})
    scores = {_dimension_name(reader.table, name): values for name, values in numbers.items()}
    return pd.concat([labels, pd.DataFrame(scores, index=labels.index)], axis=1)


def _wide_columns(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The dimension and rung of each column that is named for a rung."""
    matches = {
        name: match
        for name in names
        if (match := next(filter(None, (form.fullmatch(name) for form in _WIDE)), None))
    }
    # Beside `accuracy_eval`, a bare `eval` is likely to hold the wording.
    bare = "score" if any(m["dimension"] == "accuracy" for m in matches.values()) else "accuracy"
    return {name: (m["dimension"] or bare, _RUNG_NAMES[m["rung"]]) for name, m in matches.items()}


def _from_wide(
    reader: ScoreColumns,
    labels: pd.DataFrame,
    others: Sequence[str],
    wide: Mapping[str, tuple[str, str]],
) -> pd.DataFrame:
    place = reader.table.place
    numbers = reader.numbers({name: wide[name][0] if name in wide else name for name in others})
    sources: dict[tuple[str, str], str] = {}
    for name, values in numbers.items():
        shown = reader.shown(name)
        if name not in wide or not is_dimension(wide[name][0]):
            if not np.isnan(values).all():
                reader.problems.append(
                    f"{place}: {shown} holds numbers but does not name a dimension and a rung, as "
                    "accuracy_eval does. Rename it; if it is no score, start its name with meta_."
                )
        elif (first := sources.setdefault(wide[name], name)) != name:
            reader.problems.append(
                f"{place}: {reader.shown(first)} and {shown} hold the same score. Keep one."
            )
    rungs = [rung for rung in RUNGS if any(rung == given for _, given in sources)]
    if len(rungs) < 2:
        reader.problems.append(
            f"{place}: there is no column rung, and no pair of score columns such as "
            "accuracy_eval and accuracy_production. Add one or the other."
        )
        return labels
    frame = labels.loc[labels.index.repeat(len(rungs))].reset_index(drop=True)
    frame["rung"] = pd.Categorical(rungs).take(np.tile(np.arange(len(rungs)), len(labels)))
    unscored = np.full(len(labels), np.nan)
    for dimension in dict.fromkeys(dimension for dimension, _ in sources):
        by_rung = [numbers.get(sources.get((dimension, rung), ""), unscored) for rung in rungs]
        frame[dimension] = np.column_stack(by_rung).ravel()
    return frame


def _check_labels(reader: ScoreColumns, labels: pd.DataFrame) -> None:
    """A slip in a label would split one workload or system in two without a word."""
    for name in ("workload", "system"):
        spellings = labels[name].drop_duplicates().astype(str)
        folded = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
        reader.fault(
            spellings.index[folded.duplicated()].to_numpy(),
            f"{name} differs from an earlier one only in capitals or a period. Spell it one way.",
        )
    unnamed = (labels["system"] == "").to_numpy()
    if not unnamed.all():
        reader.fault(np.flatnonzero(unnamed), "system is empty, unlike other rows. Name it.")
    stated = labels.loc[labels["expect"] != "", ["workload", "probe", "expect"]].drop_duplicates()
    reader.fault(
        stated.index[stated.duplicated(["workload", "probe"])].to_numpy(),
        "expect differs from an earlier row of the same probe. Give a probe one expect.",
    )


def _check_rows_differ(reader: ScoreColumns, labels: pd.DataFrame, left_out: Sequence[str]) -> None:
    """Rows that share a key may be repeats, two systems or a double paste: only the user knows."""
    again = np.flatnonzero(labels.duplicated(_KEY))
    if not len(again):
        return
    table, row = reader.table, again[0]
    first = int((labels[_KEY] == labels[_KEY].iloc[row]).all(axis=1).to_numpy().argmax())
    shared = [name for name in _KEY if name in table.cells or name == "probe"]
    hint = (
        "Remove it, or give it a repeat of its own."
        if "repeat" in table.cells
        else "If it is another reply to the same request, number the replies in a column named "
        "repeat; if it is from another model, add a column named system; else remove it."
    )
    differing = [name for name in left_out if table.cells[name][row] != table.cells[name][first]]
    differ = f" They differ in {', '.join(map(reader.shown, differing))}." if differing else ""
    reader.fault(
        again,
        f"the row duplicates line {table.lines[first]}: it has the same {', '.join(shared)}."
        f"{differ} {hint}",
    )
