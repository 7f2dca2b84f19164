"""An append-only file of sealed entries that survives a kill, `git clean` and `dvc checkout`.

An entry is bound to its draw, its key and its place in the file. A torn last line is passed
over; any other damage is an error. Each entry also goes to a backup outside the work tree, from
which a deleted or shortened file is restored. Work trees share that backup, and so its lock.
"""

import mmap
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from evalgap.files.write import write_whole
from evalgap.sealing.encoding import DamageError, parse
from evalgap.sealing.envelope import Envelope, seal
from evalgap.sealing.keyring import Keyring
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.registry import JournalHeader

_KEY_LENGTH_BYTES = 4
_ROOM = 1 << 16
"""Bytes that must fit on the disk before a request is sent."""


class Journal:
    def __init__(
        self,
        path: Path,
        keyring: Keyring,
        draw: str,
        guard: Callable[[], None] = lambda: None,
        backup: Path | None = None,
    ) -> None:
        """`guard` raises if nothing may be sealed under this keyring; reading does not ask it."""
        self.path = path
        self.backup = backup
        self._keyring = keyring
        self._draw = draw
        self._guard = guard
        self._lock = threading.Lock()
        self._backup_lock = FileLock(backup.with_suffix(".lock")) if backup else nullcontext()
        self._prepared = False

    def prepare(self) -> None:
        """Raises unless an entry can be appended. Call it before paying for one."""
        self._guard()
        with self._writing():
            self._restore()
            content = self.path.read_bytes() if self.path.is_file() else b""
            # A new file, since DVC may have left a read-only link into its cache.
            for path in filter(None, (self.path, self.backup)):
                write_whole(path, content[: content.rfind(b"\n") + 1])
            with self.path.open("a+b") as file:
                file.write(bytes(_ROOM))
                file.flush()
                _drop_torn_line(file)
        self._prepared = True

    def append(self, key: str, payload: bytes) -> None:
        if not self._prepared:
            self.prepare()
        self._guard()
        with self._writing():
            self._restore()
            with self.path.open("a+b") as file:
                offset = _drop_torn_line(file)
                line = self._line(key, payload, offset)
                file.write(line)
            if self.backup and _size(self.backup) == offset:
                with self.backup.open("ab") as file:
                    file.write(line)
            elif self.backup:  # A kill tore it, or another work tree's entries are in it.
                write_whole(self.backup, self.path.read_bytes())

    def read(self) -> dict[str, bytes]:
        """The last entry for each key."""
        with self._writing():
            self._restore()
        return dict(self._entries())

    def count(self) -> int:
        """How many entries it has, the replaced ones too."""
        with self._writing():
            self._restore()
            return self.path.read_bytes().count(b"\n") if self.path.is_file() else 0

    def rewrite(self, replace: Callable[[str, bytes], bytes]) -> bool:
        """Gives every entry, in the backup too, the payload that `replace` makes of its own.

        Returns:
            Whether any payload changed. If none did, the file keeps its bytes.
        """
        self._guard()
        with self._writing():
            self._restore()
            before = list(self._entries())
            after = [(key, replace(key, payload)) for key, payload in before]
            if after == before:
                return False
            content = bytearray()
            for key, payload in after:
                content += self._line(key, payload, len(content))
            for path in filter(None, (self.backup, self.path)):
                write_whole(path, bytes(content))
        return True

    def _line(self, key: str, payload: bytes, offset: int) -> bytes:
        name = key.encode()
        header = JournalHeader(
            format=1,
            kind="journal",
            registry=self._keyring.registry,
            epoch=self._keyring.epoch,
            draw=self._draw,
            offset=offset,
        )
        entry = seal(self._keyring, header, len(name).to_bytes(_KEY_LENGTH_BYTES) + name + payload)
        return entry.header_line + b"\t" + entry.sealed_line + b"\n"

    def _entries(self) -> Iterator[tuple[str, bytes]]:
        if not self.path.is_file():
            return
        offset = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    yield self._open(line[:-1], offset)
                except DamageError as error:
                    raise InputError(
                        f"{self.path}:{number}: this entry {error}.\n"
                        "Delete the file, then restore it with `dvc pull` or `dvc checkout`."
                    ) from None
                offset += len(line)

    def _restore(self) -> None:
        """Only where the backup continues the file: a colleague's copy may have other entries."""
        if self.backup and _size(self.backup) > (size := _size(self.path)):
            content = self.backup.read_bytes()
            if not size or content.startswith(self.path.read_bytes()):
                write_whole(self.path, content)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock, self._backup_lock:
                yield
        except OSError as error:
            raise OutsideError(
                f"Cannot write {self.path}: {error.strerror}.\n"
                "Put that right and run the command again; what was written is kept."
            ) from None

    def _open(self, line: bytes, offset: int) -> tuple[str, bytes]:
        header_line, _, sealed_line = line.partition(b"\t")
        header = parse(JournalHeader, header_line)
        plaintext = Envelope(header, header_line, sealed_line).open(self._keyring)
        if header.draw != self._draw:
            raise DamageError("belongs to another draw")
        if header.offset != offset:
            raise DamageError("is out of place: a line before it was removed, added or moved")
        end = _KEY_LENGTH_BYTES + int.from_bytes(plaintext[:_KEY_LENGTH_BYTES])
        return plaintext[_KEY_LENGTH_BYTES:end].decode(), plaintext[end:]


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _drop_torn_line(file: BinaryIO) -> int:
    """The file's size, once it ends with a whole line."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        return 0
    file.seek(-1, os.SEEK_END)
    if file.read(1) == b"\n":
        return size
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        whole = content.rfind(b"\n") + 1
    return file.truncate(whole)
