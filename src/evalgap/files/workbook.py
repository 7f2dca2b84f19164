"""The one table in an xlsx file, with each cell as the spreadsheet shows it.

Nothing is calculated and nothing is unpacked to disk.

openpyxl reads it, because python-calamine gives no cell's format and no formula: there a gold shown
as 007 or 85% is 7 or 0.85, and a formula with no saved result is an empty cell.
"""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from itertools import pairwise
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.escape import unescape

from evalgap.files import limits
from evalgap.files.cells import Cell, Number, Unreadable
from evalgap.files.delimited import Line
from evalgap.files.headers import Naming
from evalgap.files.text import InputFile
from evalgap.files.zstd import zipfile
from evalgap.spec.errors import InputError

_LAST_ROW = 1_048_576
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_ROW_END = re.compile(rb"[/:](?:row|si)>|<(?:row|hyperlink|mergeCell) ")
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+\d+):([A-Z]+\d+)"')
_RETYPE = "Format the column as text, and type the value again"


def read_workbook(
    file: InputFile, naming: Naming, sheet: str | None
) -> tuple[Line, Iterator[Line]]:
    """The header and the rows of the named sheet, or of the only visible one that fits."""
    sheets = _sheets(file, sheet)
    headers = {
        title: naming.find_header([cells for _, cells in lines[: limits.TITLE_ROWS]])
        for title, lines in sheets.items()
        if lines
    }
    if not headers:
        raise InputError(f"{naming.file} is empty.")
    most = max(known for _, known in headers.values())
    fitting = [title for title, (_, known) in headers.items() if known >= min(most, 2)]
    if len(fitting) > 1:
        raise InputError(
            f"{naming.file}: the sheets {', '.join(fitting)} could each be the table. "
            "Hide all but one, or save each as a file of its own."
        )
    lines, at = sheets[fitting[0]], headers[fitting[0]][0]
    width = len(lines[at][1])
    return lines[at], ((n, cells + [""] * (width - len(cells))) for n, cells in lines[at + 1 :])


def _sheets(file: InputFile, wanted: str | None) -> dict[str, list[Line]]:
    archive = file.archive()
    try:
        with warnings.catch_warnings(action="ignore"):
            _check_archive(archive, file)
            book = load_workbook(file.seekable, read_only=True, data_only=True, keep_links=False)
            sheets: list[Any] = book.worksheets
            if wanted is not None and wanted not in book.sheetnames:
                names = ", ".join(book.sheetnames)
                raise InputError(f'{file.name} has no sheet "{wanted}". Its sheets are {names}.')
            return {
                sheet.title: list(_lines(sheet, archive.read(sheet._worksheet_path), file))
                for sheet in sheets
                if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible")
            }
    except InputError:
        raise
    except Exception:  # A damaged file fails in many ways, and some of them quote a cell.
        pass
    raise InputError(
        f"{file.name} is damaged or is no xlsx workbook. Save it again as xlsx or CSV."
    )


def _check_archive(archive: zipfile.ZipFile, file: InputFile) -> None:
    """zipfile never unpacks more than a member's declared size, so that size can be trusted."""
    if any(name == "header.json" or name.startswith("_journal/") for name in archive.namelist()):
        raise InputError(
            f"{file.name} is an Inspect log, not a table.\nMake probes of its samples with "
            "`evalgap probes draft`, or read it with `evalgap import`."
        )
    members = archive.infolist()
    file.check_size(sum(member.file_size for member in members), limits.FILE_BYTES, "unpacks to")
    tags = 0
    for member in members:
        xml = archive.read(member)
        file.check_values(tags := tags + xml.count(b"<"))
        if re.search("worksheets/[^/]*$|sharedStrings", member.filename):
            ends = [0, *(match.end() for match in _ROW_END.finditer(xml)), len(xml)]
            longest = max(end - start for start, end in pairwise(ends))
            file.check_size(longest, limits.XLSX_ROW_BYTES, "has a row")
        if b"<!ENTITY" in xml:
            raise InputError(f"{file.name} defines XML entities, which are not read. Use CSV.")


def _lines(sheet: Any, xml: bytes, file: InputFile) -> Iterator[Line]:
    # openpyxl's streaming reader shows neither merged cells nor formulas that have no result.
    uncalculated = {coordinate_to_tuple(ref.decode()) for ref in _UNCALCULATED.findall(xml)}
    merged_until = {
        coordinate_to_tuple(first.decode()): coordinate_to_tuple(last.decode())[0]
        for first, last in _MERGED.findall(xml)
    }
    carried: dict[int, tuple[int, Cell]] = {}
    sheet.reset_dimensions()
    size = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        size += len(row)
        if size > limits.CELLS or line > _LAST_ROW:
            raise InputError(f"{file.name} is over the limit of {limits.CELLS:,} cells. Split it.")
        cells = [
            Unreadable("is a formula with no saved result. Open the workbook and save it")
            if (line, column) in uncalculated
            else _cell(cell)
            for column, cell in enumerate(row, 1)
        ]
        if any(cell != "" for cell in cells):
            if merged_until:
                _fill_merged(line, cells, merged_until, carried)
            yield line, cells


def _fill_merged(
    line: int,
    cells: list[Cell],
    merged_until: dict[tuple[int, int], int],
    carried: dict[int, tuple[int, Cell]],
) -> None:
    """A cell that is merged down over several rows holds for each of them."""
    for at, cell in enumerate(cells):
        if (line, at + 1) in merged_until:
            carried[at] = merged_until[line, at + 1], cell
    for at, (last, cell) in carried.items():
        if line <= last:
            cells.extend([""] * (at + 1 - len(cells)))
            cells[at] = cell


def _cell(cell: Any) -> Cell:
    value = cell.value
    if value is None or isinstance(value, bool):
        return "" if value is None else value
    if cell.data_type == "e":
        return Unreadable("holds a spreadsheet error. Correct it, or empty the cell")
    if isinstance(value, str):
        text = unescape(value).replace("\r\n", "\n").replace("\r", "\n")
        return text if "\n" in text.strip() else text.strip()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if cell.number_format in ("d-mmm", "mmm-yy"):
        return Unreadable(f"was turned into a date by the spreadsheet. {_RETYPE}")
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    return str(value)


def _number(value: float, shape: str) -> Cell:
    if abs(value) >= 1e15:
        return Unreadable(f"has more digits than a spreadsheet keeps. {_RETYPE}")
    if "%" in re.sub(r'"[^"]*"|\\.', "", shape):
        return Number.shown_as(f"{value * 100:.13g}%", value)
    if padded := re.fullmatch(r"(0+)(?:\.(0+))?", shape):
        text = f"{value:0{len(padded[0])}.{len(padded[2] or '')}f}"
        if float(text) == value:
            return Number.shown_as(text)
    return Number.shown_as(f"{value:.15g}", value)
