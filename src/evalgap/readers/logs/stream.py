"""Any log of conversations, streamed, in a format that is found from its content.

All that is left out is counted in a warning, and a damaged record is refused by its line. No
error quotes a message.
"""

import logging
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from evalgap.files.cells import CellError
from evalgap.files.dates import parse_datetime
from evalgap.files.json import JsonReader, as_list
from evalgap.files.json_fields import Fields, as_mapping, first, look_up, mappings, written
from evalgap.files.tables import stream_rows
from evalgap.files.text import InputFile, name_of
from evalgap.readers.conversation import Conversation, Tally
from evalgap.readers.logs import conventions, exchange, inspect, langfuse, rows, runs, spans
from evalgap.readers.logs.steps import TraceStep, model_calls
from evalgap.readers.logs.window import Window
from evalgap.readers.messages import add_messages, add_tools, is_message, role_of
from evalgap.readers.traffic import check_format
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.conversation import Session
from evalgap.spec.errors import InputError

_log = logging.getLogger(__name__)

LABELS = ("workload", "stratum", "id", "timestamp", "model")
FIELDS = (*LABELS, "messages", "prompt", "system", "response", "tools", "role", "content")
_MAPPED = (*FIELDS, "conversation_id")
_HIDDEN_HINT = "It has placeholders for its messages: turn on content capture where it is made."
_LISTS = ("data", "logs", "records", "rows", "items", "results", "traces", "requests", "sessions")


def stream_sessions(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    content: bytes | None = None,
) -> Iterator[Session]:
    """A session for each conversation, model call or Inspect sample, with its whole transcript.

    `columns` maps a field to a header, or to a path such as `metadata.team`. `content` is what
    the file holds, where the caller has unsealed it.
    """
    conversations = stream_logged(path, columns, sheet, content)
    return (logged.session() for logged in conversations)


def stream_logged(
    path: Path,
    columns: Mapping[str, str] | None,
    sheet: str | None,
    content: bytes | None = None,
) -> Iterator[Conversation]:
    """As `stream_sessions`, for a caller that makes sessions of only a few."""
    if unknown := [name for name in columns or () if name not in _MAPPED]:
        raise InputError(f"A log has no field {unknown[0]}.\nThe fields are {', '.join(_MAPPED)}.")
    if content is None and is_sealed(path):
        raise InputError(f"{name_of(path)} is sealed.\nName the log that it was made from.")
    log = _Log(InputFile(path, content), columns or {})
    has_any = False
    try:
        with log.file:
            for logged in log.conversations(sheet):
                has_any = True
                yield logged
    except RecursionError:
        raise InputError(f"{log.place}: the record is nested too deeply.") from None
    log.tally.warn(log.file.name)
    if log.has_more_pages:
        _log.warning(f"{log.file.name} is not the last page of its API's results. Fetch the rest.")
    if log.unmet:
        name = min(log.unmet)
        raise InputError(
            f'{log.file.name} has nothing under "{log.columns[name]}" to use as {name}.'
        )
    if not has_any:
        raise InputError(
            f"{log.file.name} holds no conversation with a user's message.\n{log.hint}"
        )


class _Log:
    def __init__(self, file: InputFile, columns: Mapping[str, str]) -> None:
        self.file, self.columns, self.tally = file, columns, Tally()
        self.unmet = set(columns)
        self.line = 1
        self.has_more_pages = False
        self.hint = (
            "Name the column that has them: --column prompt=HEADER or messages=HEADER, or for a "
            "row a message, content=HEADER."
        )
        self._traces: Window[TraceStep] = Window()
        self._halves: Window[dict[str, Any]] = Window()
        self._threads: Window[dict[str, Any]] = Window()

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.line}"

    def conversations(self, sheet: str | None) -> Iterator[Conversation]:
        if self.file.kind == "zip" and (log := inspect.from_archive(self.file)):
            yield from self._samples(log)
            return
        is_json = self.file.kind == "json"
        for line, record in (
            JsonReader(self.file).records(_is_turn) if is_json else self._table(sheet)
        ):
            self.line = line
            yield from self._record(record)
            yield from self._gathered(at_end=False)
        yield from self._gathered(at_end=True)

    def _table(self, sheet: str | None) -> Iterator[tuple[int, Any]]:
        known = (*rows.KNOWN, *self.columns.values())
        for row in stream_rows(self.file, known=known, sheet=sheet, unescape=False):
            cells = dict(row.cells)
            for name in cells.keys() & {*exchange.PROMPTS, *FIELDS} if row.flat else ():
                cells[name] = row.text(name)
            yield row.line, cells

    def _record(self, record: Any) -> Iterator[Conversation]:
        if not isinstance(record, dict):
            record = {"messages" if isinstance(record, list) else "prompt": record}
        if runs.is_run(record):
            self.hint = "Export the model's calls, with their input and output."
            self._hold(runs.step_of(record), record)
        elif spans.holds_spans(record):
            self.hint = "Its spans have no messages: turn on content capture where they are made."
            for span in spans.spans(record):
                self._hold(conventions.step_of(span), span.attributes)
        elif langfuse.holds_observations(record):
            self.hint = "Export the observations with their input and output."
            for step, fields in langfuse.steps(record):
                self._hold(step, fields)
        elif inspect.is_inspect_json(record):
            yield from self._samples(inspect.from_json(record, self.file.name))
        elif listed := _wrapped(record):
            self.has_more_pages = _has_more_pages(record)
            yield from chain.from_iterable(map(self._record, listed))
        else:
            yield from self._row(record)

    def _row(self, record: Fields) -> Iterator[Conversation]:
        row = rows.spelled(record)
        if "messages" in row:
            check_format(row, self.place)
        mapped = self._mapped(record)
        if mapped:
            if mapped.keys() & {"prompt", "messages"}:
                hidden = (*exchange.THREADS, *exchange.PROMPTS, *exchange.REQUESTS, "role")
                row = {key: value for key, value in row.items() if key not in hidden}
            row |= mapped
        if rows.is_no_chat(row):
            self.hint = "Export the calls of the chat model."
            self.tally.count("calls of retrievers, embedders and rerankers", self.line)
            return
        request = rows.half_of(row)
        if request:
            self._halves.add(request, row, 600 + len(written(row)))
            return
        if rows.is_one_message(row):
            group = rows.group_of(row)
            if group:
                self._threads.add(group, row, 600 + len(written(row)))
                return
            if role_of(row) != "user":
                raise InputError(
                    f"{self.place}: the row is one message, and nothing says of which "
                    "conversation.\nName that column with --column conversation_id=HEADER."
                )
        if rows.has_unknown_speaker(row):
            raise InputError(
                f"{self.place}: the role is unknown, so a reply could pass for a request.\nWrite "
                "user, assistant, system or tool; if every row is a request, name its column with "
                "--column prompt=HEADER."
            )
        _refuse_broken_thread(row, self.place)
        yield from self._kept(rows.from_row(row))

    def _samples(self, log: inspect.InspectLog) -> Iterator[Conversation]:
        self.hint = "Run the task again with its samples logged."
        run = as_mapping(log.header.get("eval"))
        for sample in log.samples:
            fields, logged = sample.fields, Conversation()
            add_messages(logged, sample.messages(), "user")
            add_tools(logged, sample.tools())
            logged.note(**self._labels(fields))
            logged.note(
                id=fields.get("id"),
                repeat=sample.repeat,
                timestamp=fields.get("started_at") or run.get("created"),
                model=as_mapping(fields.get("output")).get("model") or run.get("model"),
            )
            yield from self._kept(logged)

    def _mapped(self, fields: Fields) -> dict[str, Any]:
        values = {name: look_up(fields, path) for name, path in self.columns.items()}
        self.unmet -= {name for name, value in values.items() if value is not None}
        return values

    def _labels(self, fields: Fields) -> dict[str, Any]:
        values = self._mapped(fields)
        return {name: values[name] for name in LABELS if values.get(name) is not None}

    def _hold(self, step: TraceStep, fields: Fields) -> None:
        step.logged.labels |= self._labels(fields)
        step.line = self.line
        if step.kind != "tool" and not step.logged.drop_placeholders():
            self.hint = _HIDDEN_HINT
        if rows.NO_CHAT_MODEL.search(str(step.logged.labels.get("model"))):
            step.kind, step.logged.messages = "other", []
        if step.kind == "event" and not step.id and step.logged.has_request:
            step.kind = "call"
        if step.kind != "event" and not step.id:
            step.id = f"unnamed {id(step)}"
        self._traces.add(step.trace or step.id, step, step.logged.size + len(step.arguments))

    def _gathered(self, at_end: bool) -> Iterator[Conversation]:
        for steps in self._traces.complete(at_end=at_end):
            for step in model_calls(steps, self.tally):
                yield from self._kept(step.logged, step.line)
        for halves in self._halves.complete(at_end=at_end):
            yield from chain.from_iterable(map(self._kept, rows.from_halves(halves)))
        for messages in self._threads.complete(at_end=at_end):
            times = [parse_datetime(rows.time_of(row)) for row in messages]
            if all(times):
                order = sorted(range(len(messages)), key=lambda at: (times[at], at))
                messages = [messages[at] for at in order]
            yield from self._kept(rows.from_message_rows(messages))

    def _kept(self, logged: Conversation, line: int = 0) -> Iterator[Conversation]:
        line = line or self.line
        if not logged.drop_placeholders():
            self.hint = _HIDDEN_HINT
            self.tally.count("conversations whose text the log has hidden", line)
        elif logged.unknown_speaker:
            self.hint = "Give each message the role user, assistant, system or tool."
            self.tally.count("conversations with a message of an unknown role", line)
        elif any(message.role == "user" and message.text for message in logged.messages):
            for what in logged.dropped:
                self.tally.count(what, line)
            yield logged
        else:
            self.tally.count("records without a user's message", line)


def _is_turn(item: Any) -> bool:
    """Whether a list that starts with this is one conversation rather than a list of records."""
    if not is_message(item) or langfuse.holds_observations(item):
        return False
    row = rows.spelled(item)
    return rows.is_one_message(row) and not rows.group_of(row)


def _wrapped(record: Fields) -> list[dict[str, Any]]:
    """The records inside an API's page of them, such as {"data": [...]}."""
    if "messages" in record or first(record, *exchange.PROMPTS, *exchange.REQUESTS):
        return []
    listed = first(record, *_LISTS, "conversations", "traffic")
    inner = mappings(listed) if isinstance(listed, list) else []
    return [] if not inner or _is_turn(inner[0]) else inner


def _has_more_pages(page: Fields) -> bool:
    meta = {**page, **as_mapping(page.get("meta"))}
    number, last = meta.get("page"), first(meta, "totalPages", "total_pages")
    if isinstance(number, int) and isinstance(last, int):
        return number < last
    return bool(first(meta, "cursor", "next_cursor", "nextCursor", "has_more"))


def _refuse_broken_thread(row: Fields, place: str) -> None:
    """JSON that a spreadsheet has cut short must not pass as something that a user typed."""
    thread = row.get("messages")
    if isinstance(thread, str):
        try:
            as_list(thread)
        except CellError as error:
            raise InputError(f"{place}: messages {error}.") from None
