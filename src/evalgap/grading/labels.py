"""People's labels: read from a filled-in sheet, and kept as ids and numbers alone."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from evalgap.grading.labelling import ITEM, LABEL, Item
from evalgap.grading.prose import plain
from evalgap.readers.faults import refusal
from evalgap.readers.headers import column_key
from evalgap.readers.tables import Row, read_table
from evalgap.readers.writing import csv_text
from evalgap.spec.errors import InputError
from evalgap.spec.files import write_whole

FORMAT = 1
_COLUMNS = ("format", "draw", "workload", "probe", "rung", "repeat", "dimension", "label")
_BLANK = ("", "n/a", "-", "?")
_WORDS = {
    **dict.fromkeys(("1", "1.0", "1,0", "1.00", "1,00", "yes", "y", "true"), 1),
    **dict.fromkeys(("0", "0.0", "0,0", "0.00", "0,00", "no", "n", "false"), 0),
}
_STATES = {"full": 1, "partial": 1, "none": 0}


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
    faults = []
    for row in table.rows:
        cells = {name: plain(row.text(title)).casefold() for name, title in titles.items()}
        filled = {name: cell for name, cell in cells.items() if cell not in _BLANK}
        item = by_id.get(row.text(ITEM).strip().casefold())
        if filled and item is None:
            faults.append(f"{row.place}: this item is no reply of the audit's present draw.")
        for name, cell in filled.items() if item else ():
            label = (_WORDS | _STATES if name == "refusal" else _WORDS).get(cell)
            if label is None:
                faults.append(f"{row.place}: {titles[name]} must be 1, 0, yes, no or empty.")
            elif item and labels.setdefault(Labelled(draw, item, name), label) != label:
                faults.append(
                    f"{row.place}: an earlier row gives this item another {titles[name]}."
                )
    if faults:
        raise refusal(faults)
    if not labels:
        raise InputError(
            f"{table.file} holds no label.\nWrite 1 or 0 under {' or '.join(titles.values())}."
        )
    return {
        key: label
        for key, label in labels.items()
        if key.dimension in dimensions[key.item.workload]
    }


def read_kept(path: Path) -> Labels:
    if not path.exists():
        return {}
    table = read_table(path, known=_COLUMNS)
    table.require(*_COLUMNS)
    return dict(map(_kept, table.rows))


def _kept(row: Row) -> tuple[Labelled, int]:
    version, draw, workload, probe, rung, repeat, dimension, label = map(row.text, _COLUMNS)
    if version.isdecimal() and int(version) > FORMAT:
        raise InputError(f"{row.file} has a newer format than {FORMAT}.\nUpgrade evalgap.")
    if not (version == str(FORMAT) and repeat.isdecimal() and label in ("0", "1")):
        raise InputError(f"{row.place}: this is no label.\nRestore the file from git.")
    return Labelled(draw, Item(workload, probe, rung, int(repeat)), dimension), int(label)


def keep(path: Path, labels: Labels) -> None:
    rows = sorted((key.draw, *astuple(key.item), key.dimension, n) for key, n in labels.items())
    write_whole(path, csv_text(_COLUMNS, [(FORMAT, *row) for row in rows]))


def of_draw(labels: Labels, draw: str) -> pd.DataFrame:
    rows = [(*astuple(key.item), key.dimension, n) for key, n in labels.items() if key.draw == draw]
    return pd.DataFrame(rows, columns=list(_COLUMNS[2:]))
