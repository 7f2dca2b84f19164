"""A user's file, opened once: unpacked by xopen, and decoded as chardet says.

Every line of the text ends in LF. Bytes that are not text are refused by line number, and never
quoted.
"""

import codecs
import io
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal, Self, cast

from xopen import xopen

from evalgap.files import limits
from evalgap.files.zstd import zipfile
from evalgap.spec.errors import InputError

STANDARD_INPUT = Path("-")

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""With Cyrillic and East Asian code pages to choose from too, chardet misread 40 of 164 small
Western tables, under each of its settings: a gold of £5 became Ј5."""
_GARBLED = re.compile(
    r"[À-ÿ]{4}|[^\0-\x7f]{6}|[a-z][ŠŒŽŸ]|[Â-×][^\0-\x7fÀ-ÿ]|[à-ð][^\0-\x7fÀ-ÿ]{2}"
)
"""No language looks like this. chardet calls any other bytes Windows-1252, and so misread all of 78
Cyrillic, 34 East Asian and 12 half-UTF-8 files, which must be refused."""
_JSON_START = re.compile(r'\s*(\[\s*([\[{\]]|$)|\{\s*(["}]|$))')
_YAML_START = re.compile(r"---|%YAML|-(\s|$)|\w+:\s*(#.*)?$|(id|format|workload|eval): ")


def name_of(path: Path) -> str:
    """What messages call the file."""
    if path == STANDARD_INPUT:
        return "<stdin>"
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def unpacked(stream: IO[bytes]) -> IO[bytes]:
    """What a gzip, bzip2, xz or zstd stream holds. Any other stream is itself returned."""
    return xopen(stream, "rb", threads=0)


def encoding_of(sample: bytes) -> str:
    """The name of the codec that reads these bytes."""
    import chardet  # Slow to load, and many commands meet only ASCII.

    guess = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
    return codecs.lookup(guess["encoding"] or "utf-8").name


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    with InputFile(path, limit=limit) as file:
        return "".join(file.text())


class InputFile:
    """A file or standard input. `content` stands in for what it holds, if that is in memory."""

    def __init__(self, path: Path, content: bytes | None = None, limit: int | None = None) -> None:
        self.name, self.limit = name_of(path), limit
        self._raw = cast(Any, _open(path, self.name) if content is None else io.BytesIO(content))
        self.size = len(content or b"") or (path.stat().st_size if path.is_file() else 0)
        packed: Any = io.BufferedReader(self._raw)
        with self.unpacking():
            self._stream = cast(Any, unpacked(packed))
            self._head = self._stream.peek(io.DEFAULT_BUFFER_SIZE)
        self._unpacked = self._stream is not packed
        self._suffix = Path(path.stem if self._unpacked else path).suffix.lower()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._raw.close()

    @cached_property
    def kind(self) -> Literal["zip", "parquet", "json", "yaml", "csv"]:
        """By its first bytes, else its name, else its first line that is no comment."""
        if self._head.startswith((b"PK\x03\x04", b"PAR1\x15")):
            return "zip" if self._head.startswith(b"PK") else "parquet"
        if not self.start.strip():
            raise InputError(f"{self.name} is empty.")
        uncommented = re.search(r"^[ \t]*[^#\s].*", self.start, re.MULTILINE)
        first_line = uncommented[0] if uncommented else ""
        suffix = self._suffix
        if suffix in (".yaml", ".yml"):
            return "yaml"
        if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(first_line):
            return "json"
        if suffix not in (".csv", ".tsv") and _YAML_START.match(first_line):
            return "yaml"
        return "csv"

    @property
    def start(self) -> str:
        """The first piece of the text, which can be looked at before it is read."""
        return self._pieces[0]

    def text(self) -> Iterator[str]:
        """In pieces that may end anywhere in a line."""
        return chain([self.start], self._pieces[1])

    def lines(self) -> Iterator[str]:
        """Each with its LF. Unlike with `splitlines`, U+2028 in a prompt ends no line."""
        rest = ""
        for piece in self.text():
            whole, end, part = piece.rpartition("\n")
            if end:
                yield from io.StringIO(rest + whole + end)
                rest = ""
            rest += part
            self.check_size(len(rest), limits.FILE_BYTES, "has a line")
        if rest:
            yield rest

    @cached_property
    def seekable(self) -> IO[bytes]:
        """Archives and Parquet are read from their end, so a pipe is first held in memory."""
        if not self._unpacked and self._stream.seekable():
            return cast(IO[bytes], self._stream)
        self.limit = limits.FILE_BYTES
        content = b"".join(self._chunks())
        self.size = self.size if self._unpacked else len(content)
        return io.BytesIO(content)

    def archive(self) -> zipfile.ZipFile:
        with self.unpacking():
            return zipfile.ZipFile(self.seekable)

    @contextmanager
    def unpacking(self) -> Iterator[None]:
        try:
            yield
        except (InputError, RecursionError, MemoryError):
            raise
        except Exception:  # Each of the libraries behind xopen and zipfile has errors of its own.
            raise InputError(
                f"{self.name} is damaged or cut short.\n"
                "Copy it again, once the program that writes it has finished."
            ) from None

    def check_size(self, size: int, limit: int | None, verb: str = "is") -> None:
        if limit is not None and size > limit:
            raise InputError(
                f"{self.name} {verb} over the limit of {limits.megabytes(limit)}. Split it."
            )

    def check_cells(self) -> None:
        """Refuses a table with too many cells by their separators, before any of it is parsed."""
        start, later = self._pieces
        held = deque(later)
        self._pieces = start, (held.popleft() for _ in range(len(held)))
        if len(start) + sum(map(len, held)) <= limits.CELLS:
            return
        counts = {mark: sum(piece.count(mark) for piece in (start, *held)) for mark in ",\t;|\n"}
        lines = counts.pop("\n")
        if max(counts.values()) + lines > limits.CELLS:
            raise InputError(f"{self.name} is over the limit of {limits.CELLS:,} values. Split it.")

    def check_values(self, count: int) -> None:
        """A value takes some 100 bytes of memory, and can be packed into a hundredth of one."""
        if count > limits.CELLS:
            raise InputError(f"{self.name} is over the limit of {limits.CELLS:,} values. Split it.")
        most = max(limits.PACKED_VALUES, limits.PACKED_VALUES_PER_BYTE * self.size)
        if count > most and (self._unpacked or self.kind in ("zip", "parquet")):
            raise InputError(
                f"{self.name} unpacks to over {most:,} values, the limit for a file of its size.\n"
                "Unpack it, or convert it to CSV or JSON."
            )

    def _chunks(self) -> Iterator[bytes]:
        self.check_size(self.size, self.limit)
        size = 0
        with self.unpacking():
            while chunk := self._stream.read(limits.MEGABYTE):
                size += len(chunk)
                self.check_size(size, self.limit)
                yield chunk

    @cached_property
    def _pieces(self) -> tuple[str, Iterator[str]]:
        if self._head.startswith((b"\xd0\xcf\x11\xe0", b"%PDF-")):
            raise InputError(
                f"{self.name} is a PDF, or an old or password-protected Excel file. "
                "Save the data as xlsx or CSV."
            )
        pieces = self._decoded()
        return next(pieces).lstrip("\ufeff"), pieces

    def _decoded(self) -> Iterator[str]:
        """ASCII says nothing of an encoding, so chardet gets the first chunk that goes beyond it.

        A log is streamed, and its first accent may come after a gigabyte.
        """
        encoding, line = "ascii", 1
        decoder = codecs.getincrementaldecoder(encoding)()
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for chunk in chain(self._chunks(), [b""]):
            is_last = len(chunk) < limits.MEGABYTE
            if encoding == "ascii" and (not chunk.isascii() or b"\0" in chunk):
                encoding = encoding_of(chunk)
                decoder = codecs.getincrementaldecoder(encoding)()
            try:
                text = newlines.decode(decoder.decode(chunk, is_last), is_last)
            except UnicodeDecodeError as error:
                raise self._not_text(line + error.object.count(b"\n", 0, error.start)) from None
            if "\0" in text:
                raise self._not_text(line + text.count("\n", 0, text.index("\0")))
            garbled = _GARBLED.search(text) if encoding == "cp1252" else None
            if garbled:
                raise self._not_text(line + text.count("\n", 0, garbled.start()))
            line += text.count("\n")
            yield text.removesuffix("\x1a") if is_last else text

    def _not_text(self, line: int) -> InputError:
        return InputError(
            f"{self.name}:{line}: the text's encoding is mixed, damaged or not one of UTF-8, "
            "UTF-16 and Windows-1252, or it holds a NUL. Save the file as UTF-8."
        )


def _open(path: Path, name: str) -> IO[bytes]:
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.closed or sys.stdin.isatty():
            raise InputError("`-` reads standard input, and nothing is piped in. Name a file.")
        return sys.stdin.buffer
    try:
        file = io.FileIO(path)
        file.name = ""  # Or xopen would trust a .gz that a browser has already unpacked.
        return file
    except FileNotFoundError:
        why = "does not exist. Check the path"
    except IsADirectoryError:
        why = "is a folder. Name a file in it"
    except OSError as error:
        why = f"cannot be read: {error.strerror}"
    raise InputError(f"{name} {why}.")
