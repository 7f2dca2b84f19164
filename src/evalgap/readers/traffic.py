"""A sample of production requests. No error quotes one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from evalgap.readers import limits
from evalgap.readers.cells import CellError, as_label
from evalgap.readers.faults import refusal
from evalgap.readers.tables import Row, stream_rows
from evalgap.readers.text import name_of
from evalgap.readers.turns import read_turns
from evalgap.spec.errors import InputError
from evalgap.spec.traffic import Session

PROMPT_COLUMNS = ("prompt", "user_message", "question", "query", "message", "input", "text")
"""Where a row has no `messages`, the first of these that it has is the user's message."""

_KNOWN = ("workload", "stratum", "messages", *PROMPT_COLUMNS)


def read_traffic(
    path: Path, *, columns: Mapping[str, str] | None = None, sheet: str | None = None
) -> list[Session]:
    return list(stream_traffic(path, columns=columns, sheet=sheet))


def stream_traffic(
    path: Path, *, columns: Mapping[str, str] | None = None, sheet: str | None = None
) -> Iterator[Session]:
    """Sessions one at a time. Faulty rows are listed together, after the last good one."""
    problems: list[str] = []
    read = 0
    for row in stream_rows(path, known=_KNOWN, columns=columns, sheet=sheet, unescape=False):
        try:
            session = _session(row)
        except InputError as error:
            problems.append(str(error))
            if len(problems) == limits.FAULTS_SHOWN - 1:
                problems.append("Reading stopped here.")
                break
        else:
            read += 1
            yield session
    if problems:
        same_throughout = not read and len({p.split(": ", 1)[-1] for p in problems[:-1]}) == 1
        raise refusal(problems[:1] if same_throughout else problems)
    if not read:
        raise InputError(
            f"{name_of(path)} has no rows. It needs a request a row, under messages or prompt."
        )


def _session(row: Row) -> Session:
    column = next((name for name in ("messages", *PROMPT_COLUMNS) if name in row.cells), None)
    if column is None:
        raise InputError(
            f"{row.place}: the row has no messages and no prompt. Put the request in a column "
            "with one of those names."
        )
    cell = row.cells[column]
    if column != "messages" and isinstance(cell, str):
        cell = [cell]  # A prompt is what the user typed, even if that was JSON.
    try:
        turns = read_turns(cell, to_send=False)
        if not any(turn.role == "user" for turn in turns):
            raise CellError("has no user turn")
    except CellError as error:
        raise InputError(f"{row.place}: {column} {error}.") from None
    workload, stratum = (as_label(row.text(name)) or None for name in ("workload", "stratum"))
    return Session(workload=workload, stratum=stratum, messages=turns)
