"""Where a scan looks: files, the index and history. A finding holds a place and an id, no text."""

import hashlib
import io
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from evalgap.files.git import SUBMODULE, Entry, Git
from evalgap.registry.leaks.files import Gap, read_file
from evalgap.registry.leaks.index import LeakIndex
from evalgap.registry.leaks.scan import Match, scan
from evalgap.registry.probe_file import SUFFIX
from evalgap.sealing.encoding import DamageError
from evalgap.sealing.envelope import read_envelope
from evalgap.spec.registry import ProbeHeader

_LARGEST_SEALED = 1 << 20


@dataclass(frozen=True)
class Leak:
    place: str
    """A file; `!` leads to a member of an archive."""
    match: Match
    within: str = ""
    """Where this is not the work tree: "staged", or a commit."""


class Search:
    """Gathers leaks and gaps. With `most_pieces`, it reads only the start of each text."""

    def __init__(self, index: LeakIndex, most_pieces: int | None = None) -> None:
        self.leaks: list[Leak] = []
        self.gaps: list[Gap] = []
        self.files = 0
        self._index = index
        self._most_pieces = most_pieces

    def stream(self, place: str, stream: IO[bytes], within: str = "") -> None:
        def reader(inner: str, pieces: Iterator[str]) -> None:
            if matches := scan(self._index, islice(pieces, self._most_pieces)):
                shown = self.shown(inner)
                self.leaks += [Leak(shown, match, within) for match in matches]

        self.files += 1
        for gap in read_file(place, stream, reader):
            self._gap(gap, within)

    def file(self, place: str, path: Path) -> None:
        try:
            stream = path.open("rb")
        except OSError as error:
            self._gap(Gap(place, f"cannot be read: {error.strerror}"))
        else:
            with stream:
                self.stream(place, stream)

    def folder(self, path: Path, skipped: Collection[str] = ()) -> None:
        """Follows links, but enters no folder twice. `skipped` holds real paths."""

        def unlisted(error: OSError) -> None:
            self._gap(Gap(error.filename, f"cannot be read: {error.strerror}"))

        entered = set()
        for parent, folders, names in os.walk(path, onerror=unlisted, followlinks=True):
            real = os.path.realpath(parent)
            folders[:] = [] if real in entered else sorted(set(folders) - {".git"})
            for name in [] if real in entered else sorted(names):
                if (
                    f"{real}{os.sep}{name}" not in skipped
                    and (file := Path(parent, name)).is_file()
                ):
                    self.file(str(file), file)
            entered.add(real)

    def tracked(self, repository: Git, entries: list[Entry], sealed: set[str]) -> None:
        """Each file, and its staged content where that differs. `sealed` files hold no text."""
        unstaged, differing = repository.unstaged(), []
        for entry in entries:
            if entry.path in sealed:
                differing += [entry] if entry.path in unstaged else []
                continue
            path = repository.top / entry.path
            if path.is_file() and not path.is_symlink():
                self.file(entry.path, path)
                with suppress(OSError):
                    if _blob_name(path, len(entry.blob)) == entry.blob:
                        continue
            differing.append(entry)
        self.staged(repository, differing)

    def staged(self, repository: Git, entries: Iterable[Entry]) -> None:
        """Leaves out what the work tree's copy has shown already."""
        known, first = {(leak.place, leak.match.owner) for leak in self.leaks}, len(self.leaks)
        blobs = []
        for entry in entries:
            if entry.mode == SUBMODULE:
                self._gap(Gap(entry.path, "is a submodule; give its path to have it scanned"))
            else:
                blobs.append((entry.blob, entry.path))
        for _, path, _, content in repository.objects(blobs):
            self._blob(path, content, "staged")
        self.leaks[first:] = [
            k for k in self.leaks[first:] if (k.place, k.match.owner) not in known
        ]

    def history(self, repository: Git) -> None:
        commit = ""
        for name, path, kind, content in repository.objects(repository.all_objects()):
            if kind in ("commit", "tag"):
                commit = f"{kind} {name[:12]}"
                while content.readline().strip(b"\n"):
                    pass
                self.stream("message", content, commit)
            elif kind == "blob":
                self._blob(path or f"blob {name[:12]}", content, commit)

    def shown(self, place: str) -> str:
        """A name may be made of wording, or hold codes that a terminal or a CI log would obey."""
        if scan(self._index, [place]):
            parts = place.replace("!", "/").split("/")
            starts = ("/".join(parts[: n + 1]) for n in range(len(parts)))
            kept = next((n for n, start in enumerate(starts) if scan(self._index, [start])), 0)
            place = "/".join([*parts[:kept], "<wording>"])
        printable = "".join(letter if letter.isprintable() else "?" for letter in place)
        return f"./{printable}" if printable.lstrip().startswith("::") else printable

    def _blob(self, path: str, content: IO[bytes], within: str) -> None:
        if path.endswith(SUFFIX):
            start = content.read(_LARGEST_SEALED)
            with suppress(DamageError):
                if not read_envelope(ProbeHeader, start).header.example:
                    return
            content = io.BytesIO(start + content.read())
        self.stream(path, content, within)

    def _gap(self, gap: Gap, within: str = "") -> None:
        place = self.shown(gap.place) + (f" ({within})" if within else "")
        self.gaps.append(Gap(place, gap.why, gap.kind))


def _blob_name(path: Path, digits: int) -> str:
    with path.open("rb") as file:
        opening = b"blob %d\0" % os.fstat(file.fileno()).st_size
        digest = hashlib.new("sha1" if digits == 40 else "sha256", opening, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: digest).hexdigest()
