"""People's labels: read from a filled-in sheet, and kept as ids and numbers alone."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from evalgap.files.cells import CellError
from evalgap.files.headers import column_key
from evalgap.files.numbers import read_numbers
from evalgap.files.records import read_record
from evalgap.files.tables import Row, Table, read_table
from evalgap.files.validation import combined_error
from evalgap.files.write import csv_text, write_whole
from evalgap.grading.corrections import as_graded
from evalgap.grading.graders.prose import plain
from evalgap.readers.scores import ScoreColumns
from evalgap.review.sampling import ITEM, LABEL, Item, judged_dimensions
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError
from evalgap.spec.scores import FAMILY
from evalgap.workspace.folders import AuditFolder

FORMAT = 1
_COLUMNS = ("format", "draw", "workload", "probe", "rung", "repeat", "dimension", "label")
_FOR_OTHER_AUDITS = ("judge", "score", "expect", "family")
"""What a model judge made of the reply, so that the label can speak for that judge elsewhere."""
REPLY = ["workload", "probe", "rung", "repeat"]
_STATES = {"full": 1, "partial": 1, "none": 0}
_VERDICTS = ("pass", "passed", "correct", "fail", "failed", "incorrect")
"""They answer only the question of accuracy: a reply that does not decline is "correct" too."""


class Labelled(NamedTuple):
    draw: str
    item: Item
    dimension: str


Labels = dict[Labelled, int]


def read_sheet(
    path: Path, draw: str, items: Sequence[Item], dimensions: Mapping[str, Sequence[str]]
) -> Labels:
    """Rows may be sorted, removed or left blank, and any column but `item` removed."""
    titles = {name: column_key(LABEL + name) for names in dimensions.values() for name in names}
    table = read_table(path, known=[ITEM, *titles.values()])
    table.require(ITEM)
    by_id = {item.id(draw): item for item in items}
    labels: Labels = {}
    problems = _unread_columns(table, titles)
    for row in table.rows:
        filled = {}
        for name, title in titles.items():
            try:
                if (label := _label(row.text(title), name)) is not None:
                    filled[name] = label
            except CellError as error:
                problems.append(f"{row.place}: {title} {error}.")
        item = by_id.get(row.text(ITEM).strip().casefold())
        if filled and item is None:
            problems.append(
                f"{row.place}: this item is no reply of the audit's present draw. Remove totals "
                "and notes, restore an edited item, or name the audit that the sheet came from."
            )
        problems += [
            f"{row.place}: an earlier row gives this item another {titles[name]}. Keep one."
            for name, label in filled.items()
            if item and labels.setdefault(Labelled(draw, item, name), label) != label
        ]
    if problems:
        raise combined_error(problems)
    if not labels:
        raise InputError(
            f"{table.file} holds no label.\nWrite 1 or 0 under {' or '.join(titles.values())}."
        )
    return {
        key: label
        for key, label in labels.items()
        if key.dimension in dimensions[key.item.workload]
    }


def _label(cell: str, dimension: str) -> int | None:
    """Spelt as a score may be. None where the person gave no label."""
    word = plain(cell).casefold()
    if dimension == "refusal" and word in _STATES:
        return _STATES[word]
    read = read_numbers(["" if word == "?" else word], points_are_decimal=False)
    value = read.values[0]
    if math.isnan(value) and not read.stray:
        return None
    if value not in (0, 1) or (word in _VERDICTS and dimension != "accuracy"):
        raise CellError("must be 1, 0, yes, no or empty")
    return int(value)


def _unread_columns(table: Table, titles: Mapping[str, str]) -> list[str]:
    """Labels under a misspelt header, or in a second person's column, would be lost unseen."""
    problems = []
    for name, cells in table.cells.items():
        if name not in titles.values() and (name.startswith("label") or name in titles):
            read = read_numbers(cells, points_are_decimal=False)
            if not read.is_plainly_text and any(value in (0, 1) for value in read.values):
                shown = ScoreColumns(table).shown(name)
                problems.append(
                    f"{table.place}: {shown} holds labels, which are "
                    f"read only under {' and '.join(titles.values())}. Rename or remove it."
                )
    return problems


def read_kept(path: Path) -> Labels:
    return {key: int(cells[0]) for key, cells in _read(path).items()}


def read_labels(paths: Iterable[Path]) -> pd.DataFrame:
    """A row a label, however many of the files hold it. `score` is NaN without a `judge`."""
    kept = {key: cells for path in paths for key, cells in _read(path).items()}
    frame = pd.DataFrame(_rows(kept), columns=[*_COLUMNS[1:], *_FOR_OTHER_AUDITS])
    return frame.assign(
        label=frame["label"].astype(float), score=pd.to_numeric(frame["score"], errors="coerce")
    )


def add_labels(folder: AuditFolder, audit: Audit, scores: pd.DataFrame, new: Labels) -> None:
    """`scores` must be current: every label of their draw is kept beside its judge's score."""
    draw = read_record(folder.made_by(folder.draw, "draw"), Draw).id
    kept = _read(folder.labels) | {key: (str(label), "", "", "", "") for key, label in new.items()}
    graded = as_graded(scores)
    own = graded[graded["system"] == audit.audited[0].label]
    replies = {Item(*(row[name] for name in REPLY)): row for row in own.to_dict("records")}
    judges = {one.name: judged_dimensions(audit, one.name) for one in audit.workloads}
    for key, (label, *_) in kept.items():
        judge = judges.get(key.item.workload, {}).get(key.dimension)
        reply = replies.get(key.item) if key.draw == draw else None
        if judge and reply and reply[key.dimension] in (0, 1):
            family = reply.get(FAMILY, "")
            kept[key] = (label, judge, f"{reply[key.dimension]:g}", reply["expect"], family)
    rows = [(FORMAT, *row) for row in _rows(kept)]
    write_whole(folder.labels, csv_text([*_COLUMNS, *_FOR_OTHER_AUDITS], rows))


def _read(path: Path) -> dict[Labelled, tuple[str, ...]]:
    """Each label, followed by its cells for other audits, which older files lack."""
    if not path.exists():
        return {}
    table = read_table(path, known=[*_COLUMNS, *_FOR_OTHER_AUDITS])
    table.require(*_COLUMNS)
    return dict(map(_kept, table.rows))


def _kept(row: Row) -> tuple[Labelled, tuple[str, ...]]:
    version, draw, workload, probe, rung, repeat, dimension, label = map(row.text, _COLUMNS)
    if version.isdecimal() and int(version) > FORMAT:
        raise InputError(f"{row.file} has a newer format than {FORMAT}.\nUpgrade evalgap.")
    if not (version == str(FORMAT) and repeat.isdecimal() and label in ("0", "1")):
        raise InputError(f"{row.place}: this is no label.\nRestore the file from git.")
    key = Labelled(draw, Item(workload, probe, rung, int(repeat)), dimension)
    return key, (label, *map(row.text, _FOR_OTHER_AUDITS))


def _rows(kept: Mapping[Labelled, tuple[str, ...]]) -> list[tuple[object, ...]]:
    return sorted(
        (key.draw, *astuple(key.item), key.dimension, *cells) for key, cells in kept.items()
    )
