"""The text inside a file, whatever holds it. It is streamed, and never unpacked to disk."""

import codecs
import io
import logging
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Literal, cast

from evalgap.files.text import encoding_of, unpacked
from evalgap.files.zstd import zipfile

PIECE = 1 << 18
_HEAD = 4096
_DEPTH = 5
_MOST_IN_MEMORY = 128 << 20
_CLOSED = {
    b"\x04\x22\x4d\x18": "is compressed with LZ4",
    b"7z\xbc\xaf\x27\x1c": "is a 7z archive",
    b"Rar!\x1a\x07": "is a RAR archive",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Office file",
}
_DAMAGED = "is damaged, encrypted or packed in an unknown way"
_AS_WINDOWS = "evalgap-windows-1252"


@dataclass(frozen=True)
class Gap:
    """Something that a scan could not see into."""

    place: str
    why: str
    kind: Literal["unread", "binary"] = "unread"


Reader = Callable[[str, Iterator[str]], None]
"""Takes a place and its text. It may stop before the end."""


def read_file(place: str, stream: IO[bytes], reader: Reader, depth: int = 0) -> Iterator[Gap]:
    """Gives the reader each text that the stream holds, and yields what it could not give."""
    try:
        yield from _read(place, stream, reader, depth)
    except _ReaderError:
        raise
    except Exception:  # Each format's library has errors of its own, and they may quote the file.
        yield Gap(place, _DAMAGED)


class _ReaderError(Exception):
    """The scan itself failed, which must not pass for a damaged file."""


def _read(place: str, stream: IO[bytes], reader: Reader, depth: int) -> Iterator[Gap]:
    head = b""
    while len(head) < _HEAD and (more := stream.read(_HEAD - len(head))):
        head += more
    whole = cast(IO[bytes], io.BufferedReader(_Rejoined(head, stream)))
    content = unpacked(whole)
    if depth > _DEPTH:
        yield Gap(place, f"is packed more than {_DEPTH} levels deep")
    elif content is not whole:
        yield from read_file(place, cast(IO[bytes], _InSmallReads(content)), reader, depth + 1)
    elif head[257:263] in (b"ustar\0", b"ustar "):
        with tarfile.open(fileobj=whole, mode="r|") as archive:
            for member in archive:
                if member.isfile() and (inner := archive.extractfile(member)):
                    yield from read_file(f"{place}!{member.name}", inner, reader, depth + 1)
    elif head.startswith((b"PK\x03\x04", b"PAR1\x15", b"%PDF-")):
        if depth or not stream.seekable():
            stream = io.BytesIO(whole.read(_MOST_IN_MEMORY))
            if whole.read(1):
                yield Gap(place, "is too large to open where it lies; give it as a file of its own")
                return
        stream.seek(0)
        opener = {b"PK": _zip, b"PA": _parquet, b"%P": _pdf}[head[:2]]
        yield from opener(place, stream, reader, depth)
    else:
        # A reader refuses a file that mixes encodings. A scan must find what is in each part.
        is_plain = head.isascii() and b"\0" not in head
        encoding = "utf-8" if is_plain else encoding_of(head).replace("cp1252", "utf-8")
        binary = encoding == "utf-8" and b"\0" in head
        _give(reader, place, _decoded(whole, encoding, binary))
        if why := next((why for magic, why in _CLOSED.items() if head.startswith(magic)), None):
            yield Gap(place, why)
        elif binary:
            yield Gap(place, "is binary", "binary")


def _give(reader: Reader, place: str, pieces: Iterator[str]) -> None:
    """The reader finishes with what there was before a failure to read is raised."""
    failures: list[Exception] = []

    def until_failure() -> Iterator[str]:
        try:
            yield from pieces
        except Exception as error:
            failures.append(error)

    try:
        reader(place, until_failure())
    except Exception as error:
        raise _ReaderError from error
    if failures:
        raise failures[0]


def _zip(place: str, stream: IO[bytes], reader: Reader, depth: int) -> Iterator[Gap]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            name = f"{place}!{member.filename}"
            try:
                inner = archive.open(member)
            except (RuntimeError, zipfile.BadZipFile):
                yield Gap(name, _DAMAGED)
                continue
            with inner:
                yield from read_file(name, inner, reader, depth + 1)


def _parquet(place: str, stream: IO[bytes], reader: Reader, depth: int) -> Iterator[Gap]:
    """A row counts as a line."""
    from pyarrow import parquet

    batches = parquet.ParquetFile(stream).iter_batches(batch_size=128)
    rows = ("".join(f"{[*row.values()]}\n" for row in batch.to_pylist()) for batch in batches)
    _give(reader, place, rows)
    yield from ()


def _pdf(place: str, stream: IO[bytes], reader: Reader, depth: int) -> Iterator[Gap]:
    """A page counts as a line."""
    from pypdf import PdfReader

    # Its warnings quote the file.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages = [" ".join(page.extract_text().split()) for page in PdfReader(stream).pages]
    _give(reader, place, (f"{page}\n" for page in pages))
    if not all(pages):
        yield Gap(place, "has pages without text", "binary" if any(pages) else "unread")


def _decoded(stream: IO[bytes], encoding: str, binary: bool) -> Iterator[str]:
    errors = _AS_WINDOWS if encoding == "utf-8" and not binary else "replace"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    # `read1`, so that a cut-off archive still gives up all that lies before the cut.
    held = bytearray()
    try:
        while chunk := cast(io.BufferedReader, stream).read1(PIECE):
            held += chunk
            if len(held) >= PIECE:
                yield decoder.decode(bytes(held))
                held.clear()
    except Exception:
        yield decoder.decode(bytes(held), final=True)
        raise
    yield decoder.decode(bytes(held), final=True)


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were read from it put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._read_on: Callable[[int], bytes] = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._head.read(len(buffer)) or self._read_on(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


class _InSmallReads(io.RawIOBase):
    """An unpacker that meets a cut drops all of that read, so no read asks for much."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read1(min(len(buffer), _HEAD))
        buffer[: len(chunk)] = chunk
        return len(chunk)
