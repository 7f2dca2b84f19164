"""The one reader for every table: CSV, TSV, JSON, JSON Lines, YAML, xlsx and Parquet.

However a table was saved or compressed, it gives the same columns and cells, or an error that
names the line and the cause. Every row keeps its line. No error and no `repr` shows a cell.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from evalgap.files import limits
from evalgap.files.cells import Cell, CellError, as_text, is_blank
from evalgap.files.delimited import Header, read_delimited
from evalgap.files.headers import Naming, Titles
from evalgap.files.json import JsonReader, Records
from evalgap.files.text import InputFile
from evalgap.files.validation import nearest
from evalgap.files.yaml import parse_yaml
from evalgap.spec.errors import InputError


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    line: int
    cells: Mapping[str, Cell] = field(repr=False)
    """By column. Empty cells are left out."""
    flat: bool = False
    """From CSV or a spreadsheet, where a list has to be written as text."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def text(self, column: str) -> str:
        """The cell as it was typed; "" if it is empty."""
        try:
            return as_text(self.cells.get(column))
        except CellError as error:
            raise InputError(f"{self.place}: {column} {error}.") from None


@dataclass(frozen=True)
class Table:
    file: str
    lines: Sequence[int] = field(repr=False)
    """The line on which each row starts."""
    cells: Mapping[str, Sequence[Cell]] = field(repr=False)
    """Each column from top to bottom, with "" for an empty cell."""
    naming: Naming = field(repr=False)
    header_line: int | None = None
    """None for JSON, YAML and Parquet; 0 for CSV that has no header."""
    separator: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    @property
    def place(self) -> str:
        """Where the columns are named."""
        return f"{self.file}:{self.header_line or next(iter(self.lines), 1)}"

    @property
    def rows(self) -> list[Row]:
        flat = self.header_line is not None
        return [
            Row(
                self.file,
                line,
                {name: column[at] for name, column in self.cells.items() if column[at] != ""},
                flat,
            )
            for at, line in enumerate(self.lines)
        ]

    def require(self, *names: str) -> None:
        """Refuses a table that has no rows or lacks one of these columns."""
        missing = [name for name in names if name not in self.cells]
        if missing and self.cells:
            spare = [name for name in self.cells if not self.naming.knows(name)]
            hints = [
                f" Is column {self.columns.index(close) + 1} meant to be {name}?"
                for name in missing
                if (close := nearest(name, spare))
            ]
            raise InputError(
                f"{self.place}: there is no column {' or '.join(missing)}. "
                f"{self.naming.listing()}{''.join(hints)}"
            )
        if not self.lines:
            raise InputError(f"{self.file} has no rows.")


def read_table(
    source: Path | InputFile,
    *,
    known: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    unescape: bool = True,
    content: bytes | None = None,
    headerless: Titles | None = None,
) -> Table:
    """Reads a whole table. Column names are in lower case, with `_` for spaces.

    `known` lists the names that the caller looks for, which tell the header from a title.
    `columns` maps a name that the caller wants to a title in the file: {"reply": "Model output"}.
    `unescape` takes off the apostrophe that keeps a CSV cell from being a formula.
    `content` is what the file holds, where the caller has that in memory.
    """
    lines, rows = [], []
    with InputFile(source, content) if isinstance(source, Path) else source as file:
        file.check_size(file.size, limits.FILE_BYTES)
        file.limit = limits.FILE_BYTES
        if file.kind in ("csv", "json"):
            file.check_cells()
        naming = Naming(file.name, known, columns or {})
        records, header_line, separator = _open(file, naming, sheet, unescape, headerless)
        for line, cells in records:
            lines.append(line)
            rows.append(cells)
            if not len(rows) % 1000:
                file.check_values(len(rows) * len(naming.titles))
    naming.check_mapping()
    by_column = {name: [row.get(name, "") for row in rows] for name in naming.titles}
    return Table(file.name, lines, by_column, naming, header_line, separator)


def stream_rows(
    source: Path | InputFile,
    *,
    known: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    unescape: bool = True,
) -> Iterator[Row]:
    """The rows of `read_table`. CSV, JSON and Parquet of any size take constant memory."""
    with InputFile(source) if isinstance(source, Path) else source as file:
        naming = Naming(file.name, known, columns or {})
        records, header_line, _ = _open(file, naming, sheet, unescape)
        if header_line:
            naming.check_mapping()
        for line, cells in records:
            yield Row(file.name, line, cells, flat=bool(header_line))
    naming.check_mapping()


def _open(
    file: InputFile,
    naming: Naming,
    sheet: str | None,
    unescape: bool,
    headerless: Titles | None = None,
) -> tuple[Records, int | None, str | None]:
    """The rows, the header's line and the separator."""
    separator = None
    match file.kind:
        case "csv":
            separator, header, lines = read_delimited(file.lines(), naming, unescape, headerless)
        case "zip":
            from evalgap.files.workbook import read_workbook  # openpyxl is slow to import.

            header, lines = read_workbook(file, naming, sheet)
        case "json":
            rows = JsonReader(file, typed=True).rows(partial(_wrapped_list, naming=naming))
            return _named(rows, naming), None, None
        case _:
            rows = _yaml_rows(file, naming) if file.kind == "yaml" else _parquet_rows(file)
            return _named(rows, naming), None, None
    return Header(header, naming).rows(lines), header[0], separator


def _wrapped_list(value: Any, naming: Naming) -> str | None:
    """The key of the rows, if `value` only wraps them, as in {"probes": [...]}."""
    if not isinstance(value, dict):
        return None
    lists = [
        key
        for key, entry in value.items()
        if isinstance(entry, list) and all(isinstance(item, dict) for item in entry)
    ]
    if len(lists) != 1 or any(key != "format" and naming.knows(key) for key in value):
        return None
    if str(value.get("format", 1)) != "1":
        raise InputError(f"{naming.file} has a format other than 1. Upgrade evalgap to read it.")
    return str(lists[0])


def _yaml_rows(file: InputFile, naming: Naming) -> Records:
    file.limit = limits.YAML_BYTES
    for document in parse_yaml("".join(file.text()), file.name, typed_keys=("arguments", "setup")):
        key = _wrapped_list(document.data, naming)
        loc, rows = ((), document.data) if key is None else ((key,), document.data[key])
        if isinstance(rows, list):
            yield from ((document.line((*loc, at)), row) for at, row in enumerate(rows))
        else:
            yield document.line(()), rows


def _parquet_rows(file: InputFile) -> Records:
    """A row counts as a line. Dates and decimals become text, as they would in JSON."""
    from pyarrow import ArrowException, parquet

    with suppress(ArrowException, OSError, ValueError, OverflowError):
        table = parquet.ParquetFile(file.seekable)
        if file.limit and table.metadata.num_rows * table.metadata.num_columns > limits.CELLS:
            raise InputError(f"{file.name} is over the limit of {limits.CELLS:,} values. Split it.")
        line = size = 0
        for batch in table.iter_batches(batch_size=64, use_threads=False):
            size = batch.nbytes + (size if file.limit else 0)
            file.check_size(size, limits.FILE_BYTES, "unpacks to")
            rows = json.loads(json.dumps(batch.to_pylist(), default=_parquet_text))
            yield from enumerate(rows, line + 1)
            line += len(rows)
        return
    raise InputError(f"{file.name} is a damaged Parquet file. Copy or export it again.")


def _parquet_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _named(records: Records, naming: Naming) -> Records:
    for line, record in records:
        if record is None:
            continue
        if not isinstance(record, dict):
            raise InputError(
                f"{naming.file}:{line}: a row must be a mapping of column names to values."
            )
        named = zip(naming.names(record, line), record.values(), strict=True)
        if cells := {name: cell for name, cell in named if name and not is_blank(cell)}:
            yield line, cells
