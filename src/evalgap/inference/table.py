"""A scores table as dimensions with units, and as arrays that do not depend on its row order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalgap.inference.clusters import joined, one_to_one
from evalgap.inference.sample import (
    COLUMN,
    EVAL,
    PRODUCTION,
    UNDECIDED,
    Flags,
    Floats,
    Ints,
    Sample,
    cell_sums,
    safety_cue,
)
from evalgap.spec.dimensions import REFUSAL, REFUSAL_WHEN_EXPECTED, is_time, unit_by_name
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import CROSS_CHECK, MIN_FRAME_PAIRS, RUNGS
from evalgap.spec.probe import Expect
from evalgap.spec.results import RungCount
from evalgap.spec.scores import (
    CORRECTED,
    FAMILY,
    FRAME_PAIR,
    INFLATION,
    PARAPHRASE,
    REGRESSION,
    SAMPLED,
    TRUNCATED,
    UNSURE,
    YES,
    is_dimension,
    lets_through,
)

LARGEST = 1e100
"""Past this size, or below its inverse, a score's square may leave a float's range."""

_MOST_PARAPHRASES = 12
_FRAME_CLUSTER = "frames-"


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    binary: bool
    whole: bool


def columns_of(scores: pd.DataFrame) -> list[Column]:
    """The dimensions in the table's order. A unit holds for every system and workload."""
    names = [name for name in scores.columns if is_dimension(name)]
    if REFUSAL in names and REFUSAL_WHEN_EXPECTED in names:
        raise InputError(
            f'The scores have both "{REFUSAL}" and "{REFUSAL_WHEN_EXPECTED}". Put every refusal '
            f'in "{REFUSAL}", and write refuse under "expect" for the probes that should be.'
        )
    return [_column(name, scores[name]) for name in names]


def _column(name: str, cells: pd.Series) -> Column:
    values = cells.dropna().to_numpy(dtype=float)
    if (np.abs(values) > LARGEST).any():
        raise InputError(
            f'The scores of "{name}" hold a number beyond {LARGEST:g}, which is too large to work '
            "with. If it stands for a missing score, empty the cell; otherwise use a larger unit."
        )
    whole = bool((values == np.round(values)).all())
    in_unit_range = bool(((values >= 0) & (values <= 1)).all())
    unit = unit_by_name(name) or ("rate" if in_unit_range else "score")
    return Column(name, unit, binary=whole and in_unit_range, whole=whole)


@dataclass(frozen=True)
class Series:
    """One workload on one dimension."""

    workload: str
    dimension: str
    """As the results name it in this workload."""
    group: str
    """The series of a group are fitted and totalled together; the two kinds of refusal are not."""
    column: Column
    expect: Expect | None
    probes: NDArray[Any]
    sample: Sample
    strata: NDArray[np.str_]
    """Each probe's; "" where it has none."""
    to_refuse: Flags


def by_system(scores: pd.DataFrame, first: Sequence[str] = ()) -> Iterator["SystemScores"]:
    """The systems named in `first` lead, and the others follow by name."""
    columns = columns_of(scores)
    codes, labels = pd.factorize(scores["system"])
    names = list(labels)
    for name in [*(name for name in first if name in names), *sorted(set(names) - set(first))]:
        rows = scores if len(names) == 1 else scores[codes == names.index(name)]
        yield SystemScores(name, rows, columns)


class SystemScores:
    """One system's replies. Regression probes are left out of everything."""

    def __init__(self, name: str, scores: pd.DataFrame, columns: Sequence[Column]) -> None:
        self.name, self.columns, self._scores = name, columns, scores
        workload, workloads = pd.factorize(scores["workload"], sort=True)
        probe, ids = pd.factorize(scores["probe"], sort=True)
        keys, row = np.unique(workload * len(ids) + probe, return_inverse=True)
        cells = row * len(RUNGS) + _rung_columns(scores["rung"])
        self._order = np.lexsort((scores["repeat"].to_numpy(), cells))
        self._cells: Ints = cells[self._order]
        self._row, self._rung = np.divmod(self._cells, len(RUNGS))
        self._count = len(keys)
        self._ids = np.asarray(ids)[keys % len(ids)]
        self._workload = keys // len(ids)
        self.workloads: list[str] = list(workloads)
        self._is_regression = self._any(self._marked(REGRESSION, YES))
        self._to_refuse = self._any(self._marked("expect", ["refuse"]))
        self._replies = self._sums(np.ones(len(cells), dtype=bool)).astype(np.int64)
        self._same_as = _rung_columns(scores["same_as"])[self._order]
        self._source = self._sources()
        self._inflation = np.ones(self._count)
        if INFLATION in scores:
            stated = pd.to_numeric(scores[INFLATION], errors="coerce").fillna(1).clip(1, 2)
            np.maximum.at(self._inflation, self._row, stated.to_numpy()[self._order])

        pairs = self._codes(FRAME_PAIR)
        self.frame_pairs = int(pairs.max()) + 1
        self.few_frames = 0 < self.frame_pairs < MIN_FRAME_PAIRS
        self._families, self._frames = self._clusters(pairs)

    def probes(self, workload: str) -> int:
        return len(self._rows(workload))

    def series(self) -> list[Series]:
        """Every workload on every dimension, whether or not anything is scored."""
        to_refuse = self._to_refuse
        stated = to_refuse | self._any(self._marked("expect", ["answer"]))
        mixed = len(set(to_refuse[~self._is_regression])) > 1
        paraphrase = self._codes(PARAPHRASE)
        strata = self._strata()
        every_series = []
        for column in self.columns:
            cut = self._cutter(column, paraphrase)
            for workload in self.workloads:
                rows = self._rows(workload)
                kinds = to_refuse[rows] & (column.name == REFUSAL)
                for refuse in np.unique(kinds):
                    part = rows[kinds == refuse]
                    expect: Expect | None = None
                    if column.name == REFUSAL and stated[rows].any():
                        expect = "refuse" if refuse else "answer"
                    group = REFUSAL_WHEN_EXPECTED if refuse and mixed else column.name
                    name = group if len(part) < len(rows) else column.name
                    probes = (self._ids[part], cut(part), strata[part], to_refuse[part])
                    every_series.append(Series(workload, name, group, column, expect, *probes))
        return every_series

    def rung_counts(self) -> dict[str, dict[Any, RungCount]]:
        """By workload and rung. A reply with no score at all is unscored even with no reason."""
        kept = ~self._is_regression[self._row]
        place = self._workload[self._row] * len(RUNGS) + self._rung

        def tally(flags: Flags) -> Floats:
            return cell_sums(place[flags & kept], None, len(self.workloads))

        codes, labels = pd.factorize(self._scores["unscored"], sort=True)
        reasons = {label: codes[self._order] == code for code, label in enumerate(labels)}
        blank = self._scores[[column.name for column in self.columns]].isna().all(axis=1)
        if "" in reasons:
            reasons[""] &= blank.to_numpy()[self._order]
        unscored = {label or "no reason given": tally(flags) for label, flags in reasons.items()}
        replies, copied = tally(kept), tally(self._same_as >= 0)
        truncated = tally(self._marked(TRUNCATED, YES))
        return {
            workload: {
                rung: RungCount(
                    replies=int(replies[row, at]),
                    copied=int(copied[row, at]),
                    truncated=int(truncated[row, at]),
                    unscored={why: int(n[row, at]) for why, n in unscored.items() if n[row, at]},
                )
                for rung, at in COLUMN.items()
                if replies[row, at]
            }
            for row, workload in enumerate(self.workloads)
        }

    def _cutter(self, column: Column, paraphrase: Ints) -> Callable[[Ints], Sample]:
        """Does a column's arithmetic once, for all probes; the result cuts out a sample."""
        values = self._values(column.name)
        means, scored = self._means(values)
        counted = means[~self._is_regression]
        spread = float(np.nanstd(counted)) if np.isfinite(counted).any() else 0.0
        refused = np.full(len(values), np.nan)
        if any(other.name == REFUSAL and other.unit == "rate" for other in self.columns):
            refused = self._values(REFUSAL)
        cue = safety_cue(self._cells, values, refused, self._count)
        judged = self._sums(np.isfinite(refused))[:, [COLUMN["plain"], COLUMN["production"]]]
        phrasings = self._by_paraphrase(values, paraphrase)
        unsure = self._unsure(column.name, values)

        def cut(rows: Ints) -> Sample:
            families, frames = self._families[rows], self._frames[rows]
            related = len(np.unique(families)) < len(rows)
            framed = len(np.unique(frames[:, 0])) < len(rows)
            return Sample(
                means=means[rows],
                scored=scored[rows],
                replies=self._replies[rows],
                source=self._source[rows],
                cue=cue[rows] if judged[rows].all(axis=1).any() else None,
                clusters=families if related else frames[:, 0],
                check_clusters=families if related else frames[:, 1],
                rate=column.unit == "rate",
                refusal=column.name == REFUSAL,
                binary=column.binary,
                whole=column.whole,
                spread=spread,
                paraphrases=None if phrasings is None else phrasings[rows],
                shape_clusters=families,
                frames=frames if related and framed else None,
                time=is_time(column.name),
                inflation=float(self._inflation[rows].max(initial=1)),
                unsure=None if unsure is None else unsure[rows],
            )

        return cut

    def _unsure(self, name: str, values: Floats) -> Ints | None:
        """`Sample.unsure`, for every probe."""
        undecided, decided = self._naming(UNSURE, name), self._naming(SAMPLED, name)
        counted = (undecided | decided) & np.isfinite(values)
        counted &= np.isin(self._rung, [EVAL, PRODUCTION])
        if name == REFUSAL:
            counted &= decided | ~self._lets_through()
        if not counted.any():
            return None
        as_graded = np.where(decided & self._naming(CORRECTED, f"{name}=0"), 0, values)
        as_graded = np.where(decided & self._naming(CORRECTED, f"{name}=1"), 1, as_graded)
        decision = np.where(decided, values >= 0.5, UNDECIDED)
        places = (self._row, self._rung == PRODUCTION, as_graded >= 0.5, decision)
        counts = np.zeros((self._count, 2, 2, 3), dtype=np.int64)
        np.add.at(counts, tuple(place[counted].astype(int) for place in places), 1)
        return counts

    def _naming(self, column: str, word: str) -> Flags:
        """The replies whose cell in that column holds the word."""
        if column not in self._scores:
            return np.zeros(len(self._order), dtype=bool)
        cells = self._scores[column].unique()
        return self._marked(column, [cell for cell in cells if word in str(cell).split()])

    def _lets_through(self) -> Flags:
        return np.asarray(lets_through(self._scores).to_numpy()[self._order])

    def _means(self, values: Floats) -> tuple[Floats, Ints]:
        seen = np.isfinite(values)
        scored = self._sums(seen)
        sums = cell_sums(self._cells[seen], values[seen], self._count)
        return sums / np.where(scored > 0, scored, np.nan), scored.astype(np.int64)

    def _by_paraphrase(self, values: Floats, paraphrase: Ints) -> Floats | None:
        width = min(int(paraphrase.max()) + 1, _MOST_PARAPHRASES)
        if width < 2:
            return None
        seen = (self._rung == COLUMN["plain"]) & np.isfinite(values)
        seen &= (paraphrase >= 0) & (paraphrase < width)
        cells, size = self._row[seen] * width + paraphrase[seen], self._count * width
        counts = np.bincount(cells, minlength=size)
        means = np.bincount(cells, values[seen], size) / np.where(counts > 0, counts, np.nan)
        return np.asarray(means.reshape(self._count, width))

    def _sources(self) -> Ints:
        """A cell is a copy only if all of its repeats are copies of one rung."""
        source = np.tile(np.arange(len(RUNGS)), self._count)
        cells, starts = np.unique(self._cells, return_index=True)
        least = np.minimum.reduceat(self._same_as, starts)
        copied = (least >= 0) & (least == np.maximum.reduceat(self._same_as, starts))
        source[cells[copied]] = least[copied]
        return source.reshape(self._count, len(RUNGS))

    def _clusters(self, pairs: Ints) -> tuple[Ints, Ints]:
        """Each probe's family, and its frame pair on the ladder and on the cross-check.

        A stated cluster counts as a family, unless it only says which frame pair a probe has.
        """
        on_check = np.isin(self._rung, [COLUMN[rung] for rung in CROSS_CHECK])
        sides, codes = (~on_check, on_check), self._codes("cluster")
        stated = np.column_stack([self._label(codes, side) for side in sides])
        stated = np.where(stated >= 0, stated, stated[:, ::-1])
        pair = np.column_stack([self._label(pairs, side) for side in sides])
        framed = pair[:, 0] >= 0
        dealt = [
            name for name in self._scores["cluster"].unique() if name.startswith(_FRAME_CLUSTER)
        ]
        by_frame = self._any(self._marked("cluster", dealt))
        by_frame |= framed & one_to_one(stated[framed, 0], pair[framed, 0])
        family = self._label(self._codes(FAMILY), np.ones_like(on_check))
        seats = np.where(by_frame[:, None] & (stated >= 0), stated + pairs.max() + 1, pair)
        frames = [joined(np.full_like(side, -1) if self.few_frames else side) for side in seats.T]
        return joined(family, np.where(by_frame, -1, stated[:, 0])), np.column_stack(frames)

    def _label(self, codes: Ints, replies: Flags) -> Ints:
        labels = np.full(self._count, -1)
        np.maximum.at(labels, self._row[replies], codes[replies])
        return labels

    def _codes(self, name: str) -> Ints:
        """A text column's values, numbered in sorted order; −1 for an empty cell."""
        if name not in self._scores:
            return np.full(len(self._order), -1)
        codes, labels = pd.factorize(self._scores[name], sort=True)
        return np.asarray(codes[self._order] - int(labels[0] == ""))

    def _marked(self, name: str, marks: Sequence[str]) -> Flags:
        if name not in self._scores:
            return np.zeros(len(self._order), dtype=bool)
        return np.asarray(self._scores[name].isin(marks).to_numpy()[self._order])

    def _values(self, name: str) -> Floats:
        values: Floats = self._scores[name].to_numpy(dtype=float)[self._order]
        values[np.abs(values) < 1 / LARGEST] = 0
        if name == REFUSAL:
            values[self._lets_through()] = 0
        return values

    def _strata(self) -> NDArray[np.str_]:
        codes, labels = pd.factorize(self._scores["stratum"], sort=True)
        every = np.ones(len(codes), dtype=bool)
        return np.asarray(np.array(labels, dtype=str)[self._label(codes[self._order], every)])

    def _sums(self, replies: Flags) -> Floats:
        return cell_sums(self._cells[replies], None, self._count)

    def _any(self, replies: Flags) -> Flags:
        return np.asarray(np.bincount(self._row[replies], minlength=self._count) > 0)

    def _rows(self, workload: str) -> Ints:
        inside = self._workload == self.workloads.index(workload)
        return np.flatnonzero(inside & ~self._is_regression)


def _rung_columns(names: pd.Series) -> Ints:
    codes, labels = pd.factorize(names)
    return np.asarray(pd.Index(RUNGS).get_indexer(labels)[codes], dtype=np.int64)


def paired_means(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each probe and dimension that is scored in both shapes; no regression probes."""
    columns = ["system", "workload", "dimension", "probe", "eval", "production"]
    frames = [
        pd.DataFrame(
            {
                "system": system.name,
                "workload": series.workload,
                "dimension": series.dimension,
                "probe": series.probes[series.sample.paired],
                "eval": series.sample.means[series.sample.paired, EVAL],
                "production": series.sample.means[series.sample.paired, PRODUCTION],
            }
        )
        for system in by_system(scores)
        for series in system.series()
        if series.sample.paired.any()
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)
