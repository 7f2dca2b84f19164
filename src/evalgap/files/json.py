"""JSON and JSON Lines of any size, a record at a time and each with its line; and lists in cells.

The standard decoder does the parsing, on a window of the text. No error quotes the text.

ijson cannot take its place. It refuses the NaN that Inspect and pandas write and a raw tab in a
string, gives no record's line, and reads a gold answer of 1e2 as 1E+2.
"""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from evalgap.files import limits
from evalgap.files.cells import Cell, CellError, Number
from evalgap.files.text import InputFile
from evalgap.files.validation import looks_like_a_name
from evalgap.spec.errors import InputError

Records = Iterator[tuple[int, Any]]

_GAP = re.compile(r"[\s,:\ufeff]*")
_LONGEST_TOKEN = 16
"""An error this near the end of the window may be a word or an escape that it cuts in two."""
_CHARACTERS_A_VALUE = 16
"""Long text counts toward the limit on values too, since it is copied as it is worked on."""
_TOO_DEEP = f"is nested over the limit of {limits.DEPTH} levels"
_MEANT_AS_DATA = re.compile(r"""\s*(\[\s*[{"'“‘]|\{\s*["'“‘])""")
_LONGEST_PYTHON_TEXT = 1_000_000


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key is refused, never resolved."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        what = f"the key {key}" if looks_like_a_name(key) else "a key"
        raise CellError(f"has {what} twice. Keep one of them")
    return mapping


def _float(text: str) -> float:
    value = float(text)
    return value if repr(value) == text else Number.shown_as(text)


_AS_LOGGED = json.JSONDecoder(strict=False)
_AS_TYPED = json.JSONDecoder(object_pairs_hook=unique_keys, parse_float=_float, strict=False)


class _CutShortError(CellError):
    pass


def _decode(text: str, at: int, typed: bool) -> tuple[Any, int]:
    """The value that starts at `at`, and its end. The decoder's own errors hold the whole text."""
    kind = CellError
    try:
        value, end = (_AS_TYPED if typed else _AS_LOGGED).raw_decode(text, at)
    except json.JSONDecodeError as error:
        if len(text) - error.pos < _LONGEST_TOKEN or error.msg.startswith("Unterminated"):
            kind = _CutShortError
        line = text.count("\n", at, error.pos) + 1
        problem = re.sub("( starting)? at$", "", error.msg).lower()
        place = f"character {error.colno}" + f" of its line {line}" * (line > 1)
        why = f"is not valid JSON, or is cut short: at {place}, {problem}"
    except CellError as error:
        why = str(error)
    except RecursionError:
        why = _TOO_DEEP
    except ValueError:
        why = "has a number too long to read. Put it in quotes"
    else:
        if not typed:
            return value, end
        brackets = text.count("[", at, end) + text.count("{", at, end)
        if brackets <= limits.DEPTH or not _too_deep(value):
            return value, end
        why = _TOO_DEEP
    raise kind(why)


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(limits.DEPTH):
        inner = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for child in chain.from_iterable(inner) if isinstance(child, list | dict)]
    return bool(level)


class JsonReader:
    """`typed` is for files that people write: numbers keep their spelling, and keys are unique."""

    def __init__(
        self, file: InputFile, pieces: Iterator[str] | None = None, *, typed: bool = False
    ) -> None:
        self._file, self._pieces, self._typed = file, pieces or file.text(), typed
        self._text, self._at, self._line = "", 0, 1

    def records(self, belongs_together: Callable[[Any], bool] = lambda item: False) -> Records:
        """Each value, and each item of a list unless its first `belongs_together` with the rest."""
        while sign := self._peek():
            if sign != "[":
                yield self._line, self.value()
                continue
            line, items = self._line, self._items()
            for start in items:
                if belongs_together(start[1]):
                    yield line, [item for _, item in chain([start], items)]
                else:
                    yield from chain([start], items)

    def rows(self, wrapped_list: Callable[[Any], str | None]) -> Records:
        """The records; or if the file is one object, those of the list that it wraps."""
        if self._peek() == "{":
            value, end = self._look(typed=False)
            is_whole_file = not self._text[end:].strip()
            key = wrapped_list(value) if is_whole_file else None
            if key is not None:
                yield from self._under(key)
        yield from self.records()

    def value(self) -> Any:
        self._peek()
        value, end = self._look(self._typed)
        self._move(end)
        return value

    def _under(self, key: str) -> Records:
        self._at += 1
        seen = False
        while self._peek() != "}":
            if self.value() != key:
                self.value()
            elif seen or self._peek() != "[":
                raise self._error("has a key twice. Keep one of them")
            else:
                seen = True
                yield from self._items()
        self._at += 1

    def _items(self) -> Records:
        self._at += 1
        while self._peek() != "]":
            yield self._line, self.value()
        self._at += 1

    def _peek(self) -> str:
        """The first character of what comes next; "" at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._move(gap.end() if gap else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _look(self, typed: bool) -> tuple[Any, int]:
        while True:
            try:
                return _decode(self._text, self._at, typed)
            except CellError as error:
                why, cut = str(error), isinstance(error, _CutShortError)
            if not cut or not self._read_more():
                raise self._error(why)

    def _error(self, why: str) -> InputError:
        return InputError(f"{self._file.name}:{self._line}: the record {why}.")

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Doubles the window, so that a large value is not parsed over and over."""
        held = [self._text[self._at :]]
        before = size = len(held[0])
        if before > limits.FILE_BYTES:
            raise self._error(
                f"is over the limit of {limits.megabytes(limits.FILE_BYTES)}. Write one record a "
                "line, or for an Inspect log, convert it to .eval"
            )
        self._file.check_values(sum(map(held[0].count, ",[{")) + before // _CHARACTERS_A_VALUE)
        for piece in self._pieces:
            held.append(piece)
            size += len(piece)
            if size > min(2 * before, limits.FILE_BYTES):
                break
        self._text, self._at = "".join(held), 0
        return size > before


def parse_json(text: str) -> Any:
    """One value as it was typed, or a CellError."""
    text = text.strip()
    value, end = _decode(text, 0, typed=True)
    if end < len(text):
        raise CellError("has more text after its JSON value")
    return value


def as_list(cell: Cell, *, in_text: bool = True) -> list[Cell]:
    """A real list, JSON text, Python text as pandas writes it, or a single value.

    Text that starts like a list of strings or objects must be one.
    """
    if in_text and isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        try:
            cell = parse_json(cell)
        except CellError as error:
            if _MEANT_AS_DATA.match(cell):
                cell = _python_list(cell)
            if cell is None:
                raise CellError(f"starts like a list, but {error}") from None
    return cell if isinstance(cell, list) else [cell]


def _python_list(text: str) -> list[Cell] | None:
    # NumPy prints arrays with no commas, and Python would join such strings into one.
    if len(text) > _LONGEST_PYTHON_TEXT or re.search(r"""["']\s+["']|["']{2}\w""", text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text.strip())
        return parse_json(json.dumps(value)) if isinstance(value, list) else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
