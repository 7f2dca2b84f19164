"""What a repository holds, streamed: the index, a commit's files and every object of history."""

import io
import os
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from evalgap.registry.git import GitError
from evalgap.sealing.key_file import without_secrets

SUBMODULE = "160000"
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE")


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    """From the top of the repository."""
    mode: str
    blob: str


class Repository:
    """Raises `GitError` where `folder` is in none."""

    def __init__(self, folder: Path) -> None:
        self.top = folder
        self._environment = {n: v for n, v in without_secrets().items() if n not in _OF_A_HOOK}
        self._environment |= {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1"}
        top, own = self.text("rev-parse", "--show-toplevel", "--absolute-git-dir").splitlines()
        self.top = Path(top)
        # `git commit -a` and `git commit PATH` commit another index, which they name to the hook.
        index = self.top / os.environ.get("GIT_INDEX_FILE", "")
        if index.resolve().parent == Path(own).resolve():
            self._environment["GIT_INDEX_FILE"] = str(index)

    def text(self, *arguments: str) -> str:
        with self._start(*arguments, stderr=subprocess.PIPE) as git:
            output, said = git.communicate()
        if git.returncode:
            raise GitError(" ".join(said.decode(errors="replace").split()) or "git failed.")
        return os.fsdecode(output).removesuffix("\n")

    def commit_of(self, revision: str) -> str | None:
        try:
            return self.text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def index(self) -> list[Entry]:
        rows = (row.split("\t", 1) for row in self._rows("ls-files", "--stage"))
        return [Entry(path, *facts.split()[:2]) for facts, path in rows]

    def tree(self, commit: str, under: str) -> list[Entry]:
        rows = (row.split("\t", 1) for row in self._rows("ls-tree", "-r", commit, "--", under))
        return [Entry(path, *facts.split()[::2]) for facts, path in rows]

    def unstaged(self) -> set[str]:
        """Paths whose file may differ from what is staged."""
        return set(self._rows("diff-files", "--name-only"))

    def staged(self) -> list[Entry]:
        """What the next commit adds or changes."""
        if not self.commit_of("HEAD"):
            return self.index()
        changed = set(self._rows("diff-index", "--cached", "--name-only", "HEAD", "--"))
        return [entry for entry in self.index() if entry.path in changed]

    def history(self) -> Iterator[tuple[str, str]]:
        """Each object that a ref reaches, once, and its path. It follows its oldest commit."""
        with self._start("rev-list", "--all", "--objects", "--in-commit-order", "--reverse") as git:
            for line in cast(IO[bytes], git.stdout):
                name, _, path = os.fsdecode(line).removesuffix("\n").partition(" ")
                yield name, path
        if git.returncode:
            raise GitError("git could not list the history.\nCheck it with `git fsck`.")

    def objects(
        self, wanted: Iterable[tuple[str, str]]
    ) -> Iterator[tuple[str, str, str, IO[bytes]]]:
        """For each name and path: those, its kind and its content, which lasts until the next."""
        with self._start("cat-file", "--batch", stdin=subprocess.PIPE) as git:
            asking, answers = cast(IO[bytes], git.stdin), cast(IO[bytes], git.stdout)
            for name, path in wanted:
                asking.write(f"{name}\n".encode())
                asking.flush()
                answer = answers.readline().split()
                if len(answer) != 3:
                    raise GitError(f"git lacks the object {name}.\nCheck it with `git fsck`.")
                content = _Stretch(answers, int(answer[2]))
                yield name, path, answer[1].decode(), cast(IO[bytes], io.BufferedReader(content))
                while content.left:
                    content.take(1 << 20)
                answers.read(1)

    def _rows(self, command: str, *arguments: str) -> list[str]:
        return self.text(command, "-z", *arguments).split("\0")[:-1]

    def _start(
        self, *arguments: str, stdin: int = subprocess.DEVNULL, stderr: int = subprocess.DEVNULL
    ) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                ["git", *arguments],
                cwd=self.top,
                env=self._environment,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except FileNotFoundError:
            raise GitError("git was not found.\nInstall it and put it on PATH.") from None


class _Stretch(io.RawIOBase):
    """The next so many bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self.left = stream, size

    def take(self, most: int) -> bytes:
        chunk = self._stream.read(min(most, self.left))
        if self.left and most and not chunk:
            raise GitError("git stopped in the middle of an object.\nCheck it with `git fsck`.")
        self.left -= len(chunk)
        return chunk

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.take(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)
