"""Probes from users' files: all of them, or one error that lists every fault and quotes nothing."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from evalgap.files.cells import Cell, CellError, as_flag, as_gold, as_text
from evalgap.files.dates import is_day_first, iso_date
from evalgap.files.json import as_list
from evalgap.files.json_fields import parsed
from evalgap.files.spreadsheet_damage import spreadsheet_errors
from evalgap.files.tables import Row, Table, read_table
from evalgap.files.validation import combined_error, field_errors, looks_like_a_name, nearest
from evalgap.readers.turns import read_turns
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Probe, pool_key

_FIELDS = tuple(Probe.model_fields)
_REQUIRED = tuple(name for name, field in Probe.model_fields.items() if field.is_required())
_LISTS = ("paraphrase", "choices", "followups", "production_followups", "context", "tags")
_THREADS = ("thread", "eval_thread")
_WORDED = ("eval", "production", "rubric", "reference", *_LISTS, *_THREADS)
_MAPPINGS = ("tool_results", "origin")
_DATES = ("written_on", "reviewed_on")
_FLAGS = ("example", "regression", "needs_choices")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")


@dataclass(frozen=True)
class SourcedProbe:
    probe: Probe
    place: str
    """As "file:line"."""


def read_probes(
    paths: Sequence[Path], *, columns: Mapping[str, str] | None = None, sheet: str | None = None
) -> list[SourcedProbe]:
    """`columns` maps a probe's field to its title in the files: {"eval": "Question"}."""
    entries: list[SourcedProbe] = []
    problems: list[str] = []
    for path in paths:
        try:
            table = read_table(path, known=_FIELDS, columns=columns, sheet=sheet, unescape=False)
            table.require(*_REQUIRED)
        except InputError as error:
            problems.append(str(error))
            continue
        problems += _unknown_columns(table) + spreadsheet_errors(table, _WORDED, "gold")
        day_first = is_day_first(cell for name in _DATES for cell in table.cells.get(name, ()))
        for row in table.rows:
            probe, sentences = _probe(row, day_first)
            problems += [f"{row.place}: {sentence}" for sentence in sentences]
            if probe:
                entries.append(SourcedProbe(probe, row.place))
    problems += [*_repeated_ids(entries), *_split_workloads(entries)]
    if problems:
        raise combined_error(problems)
    return _with_families(entries)


def _with_families(entries: list[SourcedProbe]) -> list[SourcedProbe]:
    """Probes that follow one recording rise and fall together. If all do, it is their setting."""
    kinds = Counter(
        workload for workload, _ in {(e.probe.workload, e.probe.trajectory) for e in entries}
    )
    return [
        replace(entry, probe=entry.probe.model_copy(update={"family": entry.probe.trajectory}))
        if not entry.probe.family and kinds[entry.probe.workload] > 1
        else entry
        for entry in entries
    ]


def _unknown_columns(table: Table) -> list[str]:
    """A column that was passed over could be the gold answers or the thread, under another name."""
    problems = []
    for number, (name, cells) in enumerate(table.cells.items(), 1):
        first = next((at for at, cell in enumerate(cells) if cell != ""), None)
        if first is None or name in _FIELDS or name in _NOTES or name.startswith("meta_"):
            continue
        unnamed = f"column {number}" if table.header_line else "one of the keys"
        what = name if looks_like_a_name(table.naming.titles[name]) else unnamed
        guess = nearest(name, _FIELDS)
        hint = f"Did you mean {guess}?" if guess else f"The fields are {', '.join(_FIELDS)}."
        problems.append(
            f"{table.file}:{table.header_line or table.lines[first]}: {what} is not a field of a "
            f"probe. {hint} To have it passed over, start its name with meta_."
        )
    return problems


def _probe(row: Row, day_first: bool | None) -> tuple[Probe | None, list[str]]:
    data: dict[str, object] = {}
    unreadable: dict[str, str] = {}
    for name in _FIELDS:
        if name in row.cells:
            try:
                data[name] = _field(name, row.cells[name], row.flat, day_first)
            except CellError as error:
                unreadable[name] = f"{name} {error}."
    sentences = list(unreadable.values())
    try:
        probe = Probe.model_validate(data)
    except ValidationError as error:
        faults = field_errors(error, Probe, data)
        others = [fault.message for fault in faults if unreadable.keys().isdisjoint(fault.loc)]
        return None, sentences + others
    return (None if sentences else probe), sentences


def _field(name: str, cell: Cell, flat: bool, day_first: bool | None) -> object:
    if name in _THREADS:
        return read_turns(cell, to_send=True)
    if name in _LISTS:
        return [_text(item) for item in as_list(cell, in_text=flat)]
    if name in _DATES:
        return iso_date(as_text(cell), day_first)
    if name == "setup" and isinstance(cell, dict | list):
        return cell
    if name in _MAPPINGS:
        return _mapping(cell)
    if name == "gold":
        return _text(as_gold(cell))
    if name in _FLAGS:
        return as_flag(cell)
    return as_text(cell).strip().lower() if name == "expect" else _text(cell)


def _mapping(cell: Cell) -> object:
    """A table's cell holds it as JSON."""
    mapping = parsed(cell) if isinstance(cell, str) else cell
    if not isinstance(mapping, dict):
        raise CellError('must be a mapping, such as {"read_email": "Lunch is at noon."}')
    _text(json.dumps(mapping, ensure_ascii=False, default=str))
    return mapping


def _text(cell: Cell) -> str:
    text = as_text(cell)
    if _SURROGATE.search(text):
        raise CellError("has half of a Unicode surrogate pair. Retype the character")
    return text


def _repeated_ids(entries: Sequence[SourcedProbe]) -> Iterator[str]:
    first: dict[str | None, SourcedProbe] = {}
    for entry in entries:
        earlier = first.setdefault(entry.probe.id, entry)
        if entry.probe.id and earlier is not entry:
            yield (
                f"{entry.place}: its id is also that of the probe at {earlier.place}. "
                "Give each its own."
            )


def _split_workloads(entries: Sequence[SourcedProbe]) -> Iterator[str]:
    """A slip would start a second pool, which some file systems keep in the first one's folder."""
    first: dict[str, SourcedProbe] = {}
    for entry in entries:
        earlier = first.setdefault(pool_key(entry.probe.workload), entry)
        if entry.probe.workload != earlier.probe.workload:
            yield (
                f"{entry.place}: workload differs only in capitals or a period from that at "
                f"{earlier.place}. Spell it one way."
            )
