"""How the outputs of earlier releases are read. No stored file is rewritten to upgrade it.

A field that an older record lacks takes its default, and needs nothing here. Anything else that
an earlier release stored differently has a function in this module, which the loader calls.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from evalgap.decisions.records import Decision, JudgedAs
from evalgap.files.records import data_digest, file_digest, read_record
from evalgap.files.tables import Row, read_table
from evalgap.spec.errors import InputError
from evalgap.spec.measures import Measures
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import CHECKSUM, Digest

_OLD = "csv-"
"""Starts the id of a decision that is a row of corrections.csv or labels.csv."""
_OLD_GRADE = ("draw", "system", "probe", "rung", "repeat", "dimension")


def changed_inputs(
    stored: Mapping[str, str], current: Callable[[Digest], Mapping[str, str]]
) -> list[str]:
    """The names of the inputs whose hash is no longer the stored one.

    The first release hashed a file's bytes, so a hash that it stored on Windows is of CRLF text.

    Args:
        stored: The hashes that an output recorded, by name.
        current: Gives today's hashes, with files hashed by the function that it is passed.
    """

    def differing(digest: Digest) -> set[str]:
        now = current(digest)
        return {name for name in stored.keys() | now.keys() if stored.get(name) != now.get(name)}

    changed = differing(file_digest) - {CHECKSUM}
    if changed:
        changed &= differing(partial(file_digest, line_end=b"\r\n"))
    return sorted(changed)


def measures_vouch_for_scores(folder: AuditFolder) -> bool:
    """The first release's scores.csv has no checksum of its own, but measures.json holds one."""
    try:
        measures = read_record(folder.made_by(folder.measures, "measure"), Measures)
    except InputError:
        return False
    return measures.inputs.get("scores.csv") == file_digest(folder.scores)


def old_corrections(folder: AuditFolder) -> list[Decision]:
    """The rows of corrections.csv, which 0.2.0 wrote. Later decisions can replace them."""
    columns = (*_OLD_GRADE, "score", "by", "on")
    corrections = []
    for row in _old_rows(folder.corrections, columns):
        fields: dict[str, object] = {name: row.text(name) for name in columns}
        fields["at"] = f"{fields.pop('on')}T00:00:00Z"
        corrections.append(_old_decision(row, fields))
    return _each_once(corrections)


def old_reason_file(folder: AuditFolder, correction: Decision) -> Path | None:
    """0.2.0 kept one reason a grade. Where a merge left two rows, whose it is cannot be told."""
    if not correction.id.startswith(_OLD):
        return None
    grade = correction.model_dump(include=set(_OLD_GRADE))
    rows = [row for row in old_corrections(folder) if row.model_dump(include=set(grade)) == grade]
    return folder.path / "reasons" / f"{data_digest(grade)[:20]}.sealed" if len(rows) == 1 else None


def old_labels(folder: AuditFolder, first_system: str = "") -> list[Decision]:
    """The rows of labels.csv, which name neither their author nor the system that was labelled."""
    columns = ("draw", "workload", "probe", "rung", "repeat", "dimension")
    labels = []
    for row in _old_rows(folder.labels, (*columns, "label"), JudgedAs.model_fields):
        if row.text("label") not in ("0", "1"):
            raise InputError(f"{row.place}: this is no label.\nRestore the file from git.")
        fields: dict[str, object] = {name: row.text(name) for name in columns}
        label = _old_decision(row, fields | {"score": row.text("label"), "by": "", "system": ""})
        judged = None
        if row.text("judge") and row.text("score") in ("0", "1"):
            judged = JudgedAs.model_validate(
                {name: row.text(name) for name in JudgedAs.model_fields}
            )
        labels.append(label.model_copy(update={"system": first_system, "judged": judged}))
    return _each_once(labels)


def _old_rows(path: Path, required: Sequence[str], optional: Iterable[str] = ()) -> Iterable[Row]:
    if not path.exists():
        return []
    table = read_table(path, known=["format", *required, *optional])
    table.require("format", *required)
    return table.rows


def _old_decision(row: Row, fields: dict[str, object]) -> Decision:
    """Its id comes from its content, so that every clone gives it the same one."""
    if row.text("format") == "1":
        with suppress(ValidationError):
            return Decision.model_validate(fields | {"id": _OLD + data_digest(fields)[:20]})
    raise InputError(
        f"{row.place}: this is no decision that this evalgap can read.\n"
        "If a merge left its marks there, delete them and keep the rows of both sides."
    )


def _each_once(decisions: Iterable[Decision]) -> list[Decision]:
    """A merge that kept both sides repeats the rows that they shared."""
    return list({decision.id: decision for decision in decisions}.values())
