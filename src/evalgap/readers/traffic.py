"""An audit's sample of production requests: drawn, read and written. No error quotes one.

It takes one pass, and memory for about twice the sample, however long the stream is.
"""

import heapq
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from evalgap.files import limits
from evalgap.files.cells import CellError, as_label
from evalgap.files.tables import Row, stream_rows
from evalgap.files.text import InputFile, name_of
from evalgap.files.validation import combined_error
from evalgap.readers.logs.exchange import PROMPTS
from evalgap.readers.openai_message import encode_tool, encode_turn
from evalgap.readers.turns import check_is_request, read_turns
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.conversation import TRAFFIC_FORMAT, Session
from evalgap.spec.errors import InputError

_KNOWN = ("workload", "stratum", "messages", *PROMPTS)
Item = TypeVar("Item")

_ALWAYS_KEPT = 64
"""A group keeps its items whose lots are under twice the sampling rate, and at least this many.
The chance that these fall short of its share is under one in ten million."""


def read_traffic(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    content: bytes | None = None,
) -> list[Session]:
    """Every session of a traffic sample.

    Args:
        path: A table with a request a row.
        columns: The file's own names for our columns.
        sheet: The sheet of a workbook.
        content: What the file holds, where the caller has unsealed it.
    """
    return list(stream_traffic(path, columns=columns, sheet=sheet, content=content))


def stream_traffic(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    content: bytes | None = None,
) -> Iterator[Session]:
    """Sessions one at a time. Faulty rows are listed together, after the last good one."""
    if content is None and is_sealed(path):
        raise InputError(
            f"{name_of(path)} is sealed.\nName it in an audit.yaml, whose stages open it."
        )
    problems: list[str] = []
    sessions_read = 0
    file = InputFile(path, content)
    for row in stream_rows(file, known=_KNOWN, columns=columns, sheet=sheet, unescape=False):
        check_format(row.cells, row.place)
        try:
            session = _session(row)
        except InputError as error:
            problems.append(str(error))
            if len(problems) == limits.ERRORS_SHOWN - 1:
                problems.append("Reading stopped here.")
                break
        else:
            sessions_read += 1
            yield session
    if problems:
        faults = {problem.split(": ", 1)[-1] for problem in problems[:-1]}
        same_throughout = not sessions_read and len(faults) == 1
        raise combined_error(problems[:1] if same_throughout else problems)
    if not sessions_read:
        raise InputError(
            f"{name_of(path)} has no rows. It needs a request a row, under messages or prompt."
        )


def _session(row: Row) -> Session:
    column = next((name for name in ("messages", *PROMPTS) if name in row.cells), None)
    if column is None:
        raise InputError(
            f"{row.place}: the row has no messages and no prompt. Put the request in a column "
            "with one of those names, or convert the log with `evalgap import traffic`."
        )
    cell = row.cells[column]
    if column != "messages" and isinstance(cell, str):
        check_is_request(row, column)
        cell = [cell]  # A prompt is what the user typed, even if that was JSON.
    try:
        turns = read_turns(cell, to_send=False)
        if not any(turn.role == "user" for turn in turns):
            raise CellError("has no user turn")
    except CellError as error:
        raise InputError(f"{row.place}: {column} {error}.") from None
    workload, stratum = (as_label(row.text(name)) or None for name in ("workload", "stratum"))
    return Session(workload=workload, stratum=stratum, messages=turns)


def check_format(row: Mapping[str, Any], place: str) -> None:
    version = row.get("format")
    if isinstance(version, int) and version > TRAFFIC_FORMAT:
        raise InputError(
            f"{place}: the row has format {version}, and this evalgap reads format "
            f"{TRAFFIC_FORMAT}.\nUpgrade evalgap."
        )


def reveal_plaintext_line(session: Session) -> bytes:
    """The session as a line of JSON, with its messages and tools in OpenAI's shape."""
    labels = session.model_dump(mode="json", exclude={"messages", "tools"}, exclude_defaults=True)
    messages = [encode_turn(turn, "reasoning_content") for turn in session.messages]
    row = {"format": TRAFFIC_FORMAT, **labels, "messages": messages}
    if session.tools:
        row["tools"] = [encode_tool(tool) for tool in session.tools]
    text = json.dumps(row, ensure_ascii=False)
    # JSON allows these as they are, but many programs take them for the end of a line.
    for sign in "\x85\u2028\u2029":
        text = text.replace(sign, f"\\u{ord(sign):04x}")
    return text.encode(errors="replace") + b"\n"


def stratified(items: Iterable[tuple[str, Item]], size: int, seed: int) -> list[Item]:
    """`size` of the items, in their order. Each draws a lot, and a group's lowest lots win."""
    lots = random.Random(seed)
    counts: Counter[str] = Counter()
    kept: defaultdict[str, list[tuple[float, int, Item]]] = defaultdict(list)
    for number, (group, item) in enumerate(items, 1):
        counts[group] += 1
        heap = kept[group]
        heapq.heappush(heap, (-lots.random(), number, item))
        while len(heap) > _ALWAYS_KEPT and -heap[0][0] > 2 * size / number:
            heapq.heappop(heap)
    winners = []
    for group, quota in quotas(counts, size).items():
        winners += heapq.nlargest(quota, kept[group])
    return [item for _, _, item in sorted(winners, key=lambda entry: entry[1])]


def quotas(counts: Mapping[str, int], size: int) -> dict[str, int]:
    """One for each group while there are enough, then the rest by Sainte-Laguë's method."""
    places = dict.fromkeys(counts, 0)
    claims = [(False, -float(count), group) for group, count in counts.items()]
    heapq.heapify(claims)
    for _ in range(min(size, sum(counts.values()))):
        group = heapq.heappop(claims)[2]
        places[group] += 1
        if places[group] < counts[group]:
            heapq.heappush(claims, (True, -counts[group] / (2 * places[group] + 1), group))
    return places
