"""The one wrapper around git. It needs no identity, never prompts in CI and leaves HEAD alone."""

import io
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from evalgap.spec.environment import without_secrets
from evalgap.spec.errors import OutsideError

SUBMODULE = "160000"

_TIMEOUT_S = 120
_EXPERIMENTS = (".dvc", "tmp", "exps")
# A git hook sets these for its own repository, which need not be the workspace's.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE")


class GitError(OutsideError):
    """Git failed. The message is git's own, without any credentials of a URL."""


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    """From the top of the repository."""
    mode: str
    blob: str


def home_of(root: Path) -> Path:
    """The workspace itself, also from the throwaway repository of `dvc exp run --temp`."""
    parts = root.resolve().parts
    for at in range(len(parts)):
        if parts[at : at + len(_EXPERIMENTS)] == _EXPERIMENTS:
            return Path(*parts[:at])
    return Path(*parts)


def git_would_take(path: Path) -> bool:
    """Whether this absolute path lies in a repository that does not ignore it."""
    if not any((parent / ".git").exists() for parent in path.parents):
        return False
    try:
        return not Git(next(parent for parent in path.parents if parent.is_dir())).ignores(path)
    except GitError:
        return True


class Git:
    """The repository that holds `folder`. Raises `GitError` if there is none."""

    def __init__(self, folder: Path, *, init: bool = False) -> None:
        self.top = folder
        self._environment = _environment()
        if init:
            self.run("init", "--quiet", "--initial-branch=main")
        asked = "--show-toplevel --absolute-git-dir --git-common-dir --is-shallow-repository"
        top, own, common, shallow = self.text("rev-parse", *asked.split()).splitlines()
        self.top, self.common_dir = Path(top), (folder / common).resolve()
        self.shallow = shallow == "true"
        # `git commit -a` and `git commit PATH` commit another index, which they name to the hook.
        index = self.top / os.environ.get("GIT_INDEX_FILE", "")
        if index.resolve().parent == Path(own).resolve():
            self._environment["GIT_INDEX_FILE"] = str(index)

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        with self._start(*arguments, stderr=subprocess.PIPE) as git:
            try:
                output, said = git.communicate(stdin, timeout=_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                git.kill()
                raise GitError(f"git {arguments[0]} took over {_TIMEOUT_S} s.") from None
        if git.returncode:
            message = " ".join(said.decode(errors="replace").split())
            raise GitError(re.sub(r"://\S*@", "://", message) or f"git {arguments[0]} failed.")
        return output

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def rows(self, command: str, *arguments: str) -> list[str]:
        """The output of a command that lists paths, whatever characters those hold."""
        return self.text("--literal-pathspecs", command, "-z", *arguments).split("\0")[:-1]

    def commit_of(self, revision: str) -> str | None:
        try:
            return self.text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def refs(self, *patterns: str) -> dict[str, str]:
        """The commit of each of these refs that exists."""
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(line.split() for line in lines.splitlines())

    def commits(self, *tips: str) -> list[str]:
        """Every commit that the tips reach, oldest first."""
        return self.text("rev-list", "--date-order", "--reverse", *tips).split() if tips else []

    def commit(self, files: dict[str, bytes], parents: list[str], subject: str) -> str:
        """A commit of exactly these files, on no branch yet."""
        listing = "".join(
            f"100644 blob {self.text('hash-object', '-w', '--stdin', stdin=content)}\t{name}\n"
            for name, content in files.items()
        )
        tree = self.text("mktree", stdin=listing.encode())
        links = [word for parent in parents for word in ("-p", parent)]
        return self.text("commit-tree", "--no-gpg-sign", *links, "-m", subject, tree)

    def ignores(self, path: Path) -> bool:
        """Never true of a tracked file."""
        try:
            self.run("check-ignore", "--quiet", "--", str(path))
        except GitError:
            return False
        return True

    def index(self) -> list[Entry]:
        rows = (row.split("\t", 1) for row in self.rows("ls-files", "--stage"))
        return [Entry(path, *facts.split()[:2]) for facts, path in rows]

    def tree(self, commit: str, under: str) -> list[Entry]:
        rows = (row.split("\t", 1) for row in self.rows("ls-tree", "-r", commit, "--", under))
        return [Entry(path, *facts.split()[::2]) for facts, path in rows]

    def unstaged(self) -> set[str]:
        """Paths whose file may differ from what is staged."""
        return set(self.rows("diff-files", "--name-only"))

    def staged(self) -> list[Entry]:
        """What the next commit adds or changes."""
        if not self.commit_of("HEAD"):
            return self.index()
        changed = set(self.rows("diff-index", "--cached", "--name-only", "HEAD", "--"))
        return [entry for entry in self.index() if entry.path in changed]

    def files(self, commits: list[str], name: str) -> dict[str, bytes]:
        """The named file in each commit that has it."""
        wanted = "".join(f"{commit}:{name}\n" for commit in commits).encode()
        output, found = io.BytesIO(self.run("cat-file", "--batch", stdin=wanted)), {}
        for commit in commits:
            if (size := output.readline().split()[-1]).isdigit():
                found[commit] = output.read(int(size) + 1)[:-1]
        return found

    def all_objects(self) -> Iterator[tuple[str, str]]:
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
        """For each name and path: those, its kind and a stream, which lasts until the next."""
        with self._start("cat-file", "--batch") as git:
            requests, answers = cast(IO[bytes], git.stdin), cast(IO[bytes], git.stdout)
            for name, path in wanted:
                requests.write(f"{name}\n".encode())
                requests.flush()
                answer = answers.readline().split()
                if len(answer) != 3:
                    raise GitError(f"git lacks the object {name}.\nCheck it with `git fsck`.")
                content = _Slice(answers, int(answer[2]))
                yield name, path, answer[1].decode(), cast(IO[bytes], io.BufferedReader(content))
                while content.left:
                    content.take(1 << 20)
                answers.read(1)

    def _start(
        self, *arguments: str, stderr: int = subprocess.DEVNULL
    ) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                ["git", *arguments],
                cwd=self.top,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except FileNotFoundError:
            raise GitError("git was not found.\nInstall it and put it on PATH.") from None


class _Slice(io.RawIOBase):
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


def _environment() -> dict[str, str]:
    environment = {name: text for name, text in without_secrets().items() if name not in _INHERITED}
    for role in ("AUTHOR", "COMMITTER"):
        environment[f"GIT_{role}_NAME"] = "evalgap"
        environment[f"GIT_{role}_EMAIL"] = "evalgap@localhost"
    # A replacement ref could hide an event or a leak.
    environment["GIT_NO_REPLACE_OBJECTS"] = "1"
    if not os.isatty(0):  # `sys.stdin` is closed once `-` has been read.
        environment["GIT_TERMINAL_PROMPT"] = "0"
    return environment
