"""What probes are drafted from: a benchmark's items, or real requests with a gold answer added.

A column of text that could be a part of the task is refused, never passed over. No error quotes a
cell.
"""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase

from evalgap.files.cells import Cell, CellError, as_label
from evalgap.files.headers import spelled_as
from evalgap.files.json_fields import as_items, as_mapping
from evalgap.files.spreadsheet_damage import spreadsheet_errors
from evalgap.files.tables import Row, Table, read_table
from evalgap.files.text import InputFile
from evalgap.files.validation import combined_error, looks_like_a_name
from evalgap.readers.choices import read_choices, with_choices_as_golds
from evalgap.readers.logs.inspect import InspectLog, read_log
from evalgap.readers.turns import read_turns
from evalgap.spec.conversation import Turn
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Item
from evalgap.spec.wording import Wording

log = logging.getLogger(__name__)

_TASK = ("task", "question", "problem", "prompt", "input", "query", "message", "text", "messages")
_OTHER_TASKS = ("instruction", "sentence", "goal")
_CONTEXT = ("instruction", "context", "passage", "paragraph", "article", "story", "body", "premise")
"""What goes before the question, in this order."""
_GOLD = (
    *("gold", "answer", "answerkey", "target", "label", "reference", "correct_answer"),
    *("ground_truth", "expected_answer", "expected_output", "ideal"),
)
_GOLD_OF_CHOICES = ("correct", "correct_option", "correct_choice", "answer_index", "answer_idx")
_LABELS = ("expect", "stratum", "rubric", "workload", "family")
_NOT_THE_TASK = re.compile(
    r"^meta|note|comment|remark|explanation|rationale|reason|solution|source|categor|subject"
    r"|response|reply|output|completion|answer|equation"
)
_CHOICES = ("choices", "options")
_LETTERED = tuple(
    tuple(f"{prefix}{letter}" for letter in ascii_lowercase[:18])
    for prefix in ("", "choice_", "option_", "answer_")
)
"""Up to R, since the header `choices` would match `choice_s`."""
_NUMBERED = re.compile(r"((?:option|choice|alternative|ending|sol|(?:mc_)?answer)_?)([01])")
_KNOWN = (
    *(*_TASK, *_OTHER_TASKS, *_GOLD, *_GOLD_OF_CHOICES, *_CHOICES, *_CONTEXT, *_LABELS),
    *(name for names in _LETTERED for name in names),
)
_FINAL = re.compile(r"(?:^|\s)####[ \t]*(\S[^\n]*?)\s*\Z")


def read_items(
    path: Path,
    workload: str | None,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> list[Item]:
    """A benchmark's items, in order.

    Args:
        path: A table or an Inspect log.
        workload: Rows that name another workload are passed over. None takes every row.
        columns: The file's own header for a field.
        sheet: The sheet of a workbook.
    """
    with InputFile(path) as file:
        inspect = read_log(file)
        if inspect:
            rows, problems = _inspect_rows(inspect, file.name), []
            names = _Columns("input", ("target",), ("choices",))
        else:
            table = read_table(
                file, known=_KNOWN, columns=columns, sheet=sheet, unescape=False, headerless=_mmlu
            )
            rows, names = table.rows, _columns(table, columns or {})
            texts = (*names.context, names.task, *names.choices)
            problems = spreadsheet_errors(table, texts, next(iter(names.golds), None))
    items, passages = [], []
    for row in rows:
        try:
            if workload is None or _is_of(row, workload):
                items.append(_item(row, names))
                passages.append(
                    "".join(row.text(name) for name in names.context if name != "instruction")
                )
        except CellError as error:
            problems.append(f"{row.place}: {error}.")
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise combined_error(problems)
    if not items:
        raise InputError(f'{file.name} has no row of workload "{workload}".\nCheck --workload.')
    if others := len(rows) - len(items):
        log.info(f"Passed over {others:,} rows of other workloads.")
    return with_choices_as_golds(_with_families(items, passages), names.first_number)


@dataclass(frozen=True)
class _Columns:
    task: str
    golds: tuple[str, ...]
    """A row fills at most one of them."""
    choices: tuple[str, ...]
    context: tuple[str, ...] = ()

    @property
    def first_number(self) -> int | None:
        """1 for option1, option2 and so on."""
        numbered = _NUMBERED.fullmatch(self.choices[0]) if self.choices else None
        return int(numbered[2]) if numbered else None


def _inspect_rows(inspect: InspectLog, file: str) -> list[Row]:
    """In the order of their ids. A sample's place in that order stands for its line."""
    samples = {}
    for sample in inspect.distinct_samples():
        targets = as_items(sample.fields.get("target"))
        cells = {"input": sample.input, "choices": sample.fields.get("choices")}
        samples[str(sample.fields.get("id"))] = cells | {
            "target": targets[0] if len(targets) == 1 else targets
        }
    if not samples:
        raise InputError(f"{file} holds no samples.\nRun the task again without --no-log-samples.")
    ordered = [samples[name] for name in sorted(samples, key=lambda name: (len(name), name))]
    several = [cells for cells in ordered if isinstance(cells["target"], list) and cells["target"]]
    if any(cells["choices"] for cells in several):
        raise InputError(f"{file} has samples with several right choices, and a probe has one.")
    for cells in several:
        cells["target"] = cells["target"][0]
    if several:
        log.warning(f"{len(several):,} samples have several targets. The first is the gold.")
    return [
        Row(file, line, {name: cell for name, cell in cells.items() if cell})
        for line, cells in enumerate(ordered, 1)
    ]


def _mmlu(rows: list[list[str]]) -> list[str] | None:
    """MMLU's files have no header: a question, its choices and the right one's letter."""
    letters = list(ascii_lowercase[: len(rows[0]) - 2])
    fits = all(len(row) == len(rows[0]) and row[-1].strip().lower() in letters for row in rows)
    return ["question", *letters, "answer"] if fits and len(letters) > 1 else None


def _columns(table: Table, mapped: Mapping[str, str]) -> _Columns:
    task = _first(table, (*_TASK, *_OTHER_TASKS), mapped)
    if task is None and table.cells:
        raise InputError(
            f"{table.place}: there is no column of questions. {table.naming.listing()}\n"
            "Start the file with a header such as question,answer, or name the column with "
            "--column task=HEADER."
        )
    table.require()
    choices = _choice_columns(table)
    has_choices = choices or any("choices" in as_mapping(cell) for cell in table.cells[str(task)])
    golds = _gold_columns(table, (*_GOLD, *(_GOLD_OF_CHOICES if has_choices else ())), mapped)
    # Whoever names the task's column has said what the task is.
    context = [
        name
        for name in _CONTEXT
        if name in table.cells and name != task and (name in mapped or "task" not in mapped)
    ]
    unused = [
        name
        for name in table.cells
        if name not in (task, *golds, *choices, *context, *_LABELS, "id")
    ]
    shown = {
        name: name if looks_like_a_name(name) else f"column {table.columns.index(name) + 1}"
        for name in unused
    }
    for name in unused if "task" not in mapped and task != "messages" else ():
        if not _NOT_THE_TASK.search(name) and _is_prose(table.cells[name]):
            raise InputError(
                f"{table.place}: {shown[name]} holds text that could be a part of the task.\nPut "
                f"it before the question with --column context=HEADER, or leave it out with "
                f"--column task={task}."
            )
    if not golds and has_choices:
        raise InputError(
            f"{table.place}: the items have choices, and no column says which is right. "
            f"{table.naming.listing()}\nName it with --column gold=HEADER."
        )
    if not golds and "rubric" not in table.cells and "expect" not in table.cells:
        log.warning(f"{table.file} has no gold answers. If it does, give --column gold=HEADER.")
    if unused:
        log.info(f"Columns that are not used: {', '.join(shown.values())}.")
    return _Columns(str(task), golds, choices, tuple(context))


def _is_prose(cells: Sequence[Cell]) -> bool:
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    long = sum(len(text.split()) > 4 or (len(text) > 15 and not text.isascii()) for text in texts)
    return 2 * long > len(texts)


def _is_of(row: Row, workload: str) -> bool:
    """A spreadsheet capitalises what is typed, and a phone adds a period."""
    named = row.text("workload").strip() or workload
    return spelled_as(named, [workload]) == workload


def _is_filled(table: Table, name: str) -> bool:
    return any(cell not in ("", []) for cell in table.cells.get(name, ()))


def _first(table: Table, names: Sequence[str], mapped: Mapping[str, str]) -> str | None:
    """A mapped column goes before the others, and one that is empty throughout after them."""
    present = [name for name in names if name in table.cells]
    return min(
        present, key=lambda name: (name not in mapped, not _is_filled(table, name)), default=None
    )


def _gold_columns(table: Table, names: Sequence[str], mapped: Mapping[str, str]) -> tuple[str, ...]:
    """The first that has golds, and any other that has them just where that one has none."""
    first = _first(table, names, mapped)
    if first is None or not (first in mapped or _is_filled(table, first)):
        return ()
    if first in mapped:
        return (first,)
    is_empty = [cell == "" for cell in table.cells[first]]
    others = [name for name in names if name != first and name in table.cells]
    return first, *(
        name for name in others if [cell != "" for cell in table.cells[name]] == is_empty
    )


def _choice_columns(table: Table) -> tuple[str, ...]:
    for name in _CHOICES:
        if _is_filled(table, name):
            return (name,)
    series = list(_LETTERED)
    for match in filter(None, map(_NUMBERED.fullmatch, sorted(table.cells))):
        numbers = range(int(match[2]), len(ascii_lowercase))
        series.append(tuple(f"{match[1]}{number}" for number in numbers))
    for names in series:
        if names[0] in table.cells and names[1] in table.cells:
            return tuple(takewhile(table.cells.__contains__, names))
    return ()


def _item(row: Row, names: _Columns) -> Item:
    if "stem" in (nested := as_mapping(row.cells.get(names.task))):  # As ARC has it.
        inner = {names.task: nested["stem"], "choices": nested.get("choices")}
        row, names = (
            replace(row, cells={**row.cells, **inner}),
            replace(names, choices=("choices",)),
        )
    *thread, last = _conversation(row, names)
    gold = "".join(row.text(name).strip() for name in names.golds)
    final = _FINAL.search(gold)
    if final:
        gold = final[1]
    choices, labels = read_choices(row, names.choices)
    if gold in labels:  # ARC labels some rows A to D, and others 1 to 4.
        gold = ascii_lowercase[labels.index(gold)]
    expect = row.text("expect").strip().lower() or "answer"
    if expect not in ("answer", "refuse"):
        raise CellError("expect must be answer or refuse")
    return Item(
        place=row.place,
        line=row.line,
        task=last.content,
        thread=tuple(thread),
        gold=_wording(gold) if gold else None,
        choices=tuple(map(_wording, choices)),
        expect="refuse" if expect == "refuse" else "answer",
        stratum=as_label(row.text("stratum")) or None,
        family=as_label(row.text("family")) or None,
        rubric=_wording(row.text("rubric")) if "rubric" in row.cells else None,
    )


def _conversation(row: Row, names: _Columns) -> tuple[Turn, ...]:
    """Up to the user's last message: a logged reply to it is no part of the task."""
    column, context = names.task, _context(row, names)
    cell = row.cells.get(column, "" if "instruction" in names.context and context else None)
    if cell is None:
        raise CellError(f"{column} is empty")
    if column != "messages" and isinstance(cell, str):
        cell = [f"{context}\n\n{cell.strip()}".strip()]
    elif context:
        raise CellError(f"{column} must be text, since {names.context[0]} goes before it")
    try:
        turns = read_turns(cell, to_send=True)
    except CellError as error:
        raise CellError(f"{column} {error}") from None
    asked = [at for at, turn in enumerate(turns) if turn.role == "user"]
    if not asked:
        raise CellError(f"{column} has no user turn")
    return turns[: asked[-1] + 1]


def _context(row: Row, names: _Columns) -> str:
    return "\n\n".join(filter(None, (row.text(name).strip() for name in names.context)))


def _with_families(items: list[Item], passages: list[str]) -> list[Item]:
    """Questions on one passage are a family. Its name is public, so it comes from their place."""
    sizes, places = (
        Counter(passages),
        dict(zip(passages, (item.place for item in items), strict=True)),
    )
    return [
        replace(item, family=f"passage-{hashlib.sha256(places[passage].encode()).hexdigest()[:8]}")
        if passage and not item.family and 1 < sizes[passage] < len(items)
        else item
        for item, passage in zip(items, passages, strict=True)
    ]


def _wording(text: str) -> Wording:
    if re.search(r"[\ud800-\udfff]", text):
        raise CellError("a cell has half of a Unicode surrogate pair. Retype the character")
    return Wording(text)
