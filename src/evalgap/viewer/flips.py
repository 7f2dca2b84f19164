"""Which probes moved, and on which step: the scores table by probe. Needs no key."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalgap.inference.sample import COLUMN
from evalgap.inference.table import Series, by_system, columns_of
from evalgap.inference.terms import summarize_likelihood
from evalgap.spec.dimensions import REFUSAL, column_of
from evalgap.spec.ladder import PAIR, RUNGS, Rung, rung_before
from evalgap.spec.scores import CORRECTED, DISPUTED, REGRESSION, TRUNCATED, UNSURE

GAP = "gap"
"""From `eval` to `production`, where a rung or a term could stand."""


@dataclass(frozen=True)
class Flips:
    lower: int
    higher: int

    @property
    def total(self) -> int:
        return self.lower + self.higher


def marks_of(rows: pd.DataFrame) -> pd.DataFrame:
    """What is true of each reply."""

    def text(column: str) -> pd.Series:
        return rows[column] if column in rows else pd.Series("", rows.index)

    marks = {
        "unsure": text(UNSURE) != "",
        "refused": rows[REFUSAL] == 1,
        "cut_off": text(TRUNCATED) == "1",
        "unscored": rows["unscored"] != "",
        "corrected": text(CORRECTED) != "",
        "disputed": text(DISPUTED) != "",
        "laddered": ~rows["rung"].isin(PAIR),
        "regression": text(REGRESSION) == "1",
    }
    return pd.DataFrame(marks)


class ProbeTable:
    """One system's scores."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows = rows
        self._means: dict[str, pd.DataFrame] = {}
        self.units = {column.name: column.unit for column in columns_of(rows)}

    @cached_property
    def probes(self) -> pd.DataFrame:
        """By id: the workload, the stratum, and what is true of any of its replies."""
        rows = self._rows
        labels = rows.groupby("probe")[["workload", "stratum"]].first()
        return labels.join(marks_of(rows).groupby(rows["probe"]).any())

    @cached_property
    def series(self) -> dict[tuple[str, str], Series]:
        """By workload and dimension, as the results count them."""
        table = next(by_system(self._rows))
        return {(series.workload, series.dimension): series for series in table.series()}

    def rungs_sent(self, probes: list[str]) -> dict[str, set[str]]:
        """A sequential audit sends the whole ladder for only some of its probes."""
        rows = self._rows[self._rows["probe"].isin(probes)]
        return {str(probe): set(rungs) for probe, rungs in rows.groupby("probe")["rung"]}

    def means(self, dimension: str) -> pd.DataFrame:
        """A row a probe and a column a rung, over the repeats."""
        if dimension not in self._means:
            cells = self._rows.groupby(["probe", "rung"])[column_of(dimension)]
            self._means[dimension] = cells.mean().unstack()
        return self._means[dimension]

    def moves(self, workload: str, dimension: str, on: str) -> pd.Series:
        """The change of each probe that moved over the gap, a term, or the step down to a rung."""
        series = self.series.get((workload, dimension))
        if series is None or not series.sample.paired.any():
            return pd.Series(dtype=float)
        sample = series.sample

        def step(above: Rung, below: Rung) -> np.ndarray:
            return np.nan_to_num(sample.means[:, COLUMN[below]] - sample.means[:, COLUMN[above]])

        change = np.zeros(len(series.probes))
        if on == GAP:
            change = step("eval", "production")
        elif on in RUNGS:
            sent = [rung for rung in RUNGS if sample.replies[:, COLUMN[rung]].any()]
            change = step(rung_before(on, sent) or on, on)
        else:
            for part in summarize_likelihood(sample).steps:
                cue = np.nan_to_num(sample.cue) if part.splits and sample.cue is not None else 0
                if on == part.term:
                    change += step(part.above, part.below) - cue
                if on == "safety_cue":
                    change += cue
        return pd.Series(change, series.probes)[np.abs(change) > 1e-9]

    def flips(self, workload: str, dimension: str, on: str) -> Flips:
        moves = self.moves(workload, dimension, on)
        return Flips(int((moves < 0).sum()), int((moves > 0).sum()))
