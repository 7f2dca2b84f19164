"""The columns of a scores table as labels and numbers, with the faults met on the way."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalgap.readers.cells import CellError, Unreadable, as_label, as_text
from evalgap.readers.faults import looks_like_a_name, refusal
from evalgap.readers.numbers import NumberColumn, factorize, read_numbers
from evalgap.readers.tables import Table

RATES = ("accuracy", "refusal")
MEASURES = (*RATES, "latency_s", "tool_calls", "output_tokens")
"""Never taken for text, whatever they hold."""

_TEXT_WORDS = {
    *("answer", "comment", "comments", "completion", "error", "gold", "id", "input", "model"),
    *("name", "note", "notes", "output", "prediction", "prompt", "question", "reason"),
    *("reply", "response", "target", "text", "version"),
}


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

    def stop_at_faults(self) -> None:
        if self.problems:
            raise refusal(self.problems)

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
            self._stray(name, column.rows_of(column.stray), dimension in MEASURES)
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
        elif column.percents and dimension not in RATES:
            self.fault(
                column.rows_of(np.flatnonzero(bare & (np.abs(values) > 1))),
                f"{shown} has no % sign, unlike others in its column. Write them all one way.",
            )
        if dimension in RATES:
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
    if dimension in MEASURES:
        return False
    if dimension.rpartition("_")[2] in _TEXT_WORDS:
        return bool(column.stray) or bool(np.isnan(column.values).all())
    return column.is_plainly_text
