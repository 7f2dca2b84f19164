"""Git plumbing that needs no identity, asks nothing without a terminal and leaves HEAD alone."""

import os
import re
import subprocess
import sys
from pathlib import Path

from evalgap.sealing.key_file import without_secrets
from evalgap.spec.errors import InputError, OutsideError

_TIMEOUT_S = 120
_EXPERIMENTS = (".dvc", "tmp", "exps")
# A git hook sets these for its own repository, which need not be the workspace's.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE")


class GitError(OutsideError):
    """Git failed. The message is git's own, without any credentials of a URL."""


def home_of(root: Path) -> Path:
    """The workspace itself, also from the throwaway repository of `dvc exp run --temp`."""
    parts = root.resolve().parts
    for at in range(len(parts)):
        if parts[at : at + len(_EXPERIMENTS)] == _EXPERIMENTS:
            return Path(*parts[:at])
    return Path(*parts)


class Git:
    def __init__(self, root: Path) -> None:
        self._home = home_of(root)
        try:
            common, shallow = self.text(
                "rev-parse", "--git-common-dir", "--is-shallow-repository"
            ).splitlines()
        except GitError as error:
            raise InputError(
                f"The ledger of uses is a git branch, and git cannot use {self._home}: {error}\n"
                "Work in a clone of the workspace, or run `git init` if it never had one."
            ) from None
        self.common_dir = self._home / common
        self.shallow = shallow == "true"

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._home,
                env=_environment(),
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_S,
                check=False,
            )
        except FileNotFoundError:
            raise OutsideError("git was not found.\nInstall it and put it on PATH.") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} took over {_TIMEOUT_S} s.") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise GitError(re.sub(r"://\S*@", "://", said) or f"git {arguments[0]} failed.")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).strip()

    def refs(self, *names: str) -> dict[str, str]:
        """The commit of each of these refs that exists."""
        lines = self.text("for-each-ref", "--format=%(refname) %(objectname)", *names)
        return dict(line.split() for line in lines.splitlines())

    def history(self, *tips: str) -> list[str]:
        """Every commit that the tips reach, oldest first."""
        return self.text("rev-list", "--date-order", "--reverse", *tips).split() if tips else []

    def files(self, commits: list[str], name: str) -> dict[str, bytes]:
        """The named file in each commit that has it."""
        wanted = "".join(f"{commit}:{name}\n" for commit in commits).encode()
        output, at, found = self.run("cat-file", "--batch", stdin=wanted), 0, {}
        for commit in commits:
            end = output.index(b"\n", at)
            size, at = output[at:end].split()[-1], end + 1
            if size.isdigit():
                found[commit] = output[at : at + int(size)]
                at += int(size) + 1
        return found

    def commit(self, files: dict[str, bytes], parents: list[str], subject: str) -> str:
        """A commit of exactly these files, on no branch yet."""
        listing = "".join(
            f"100644 blob {self.text('hash-object', '-w', '--stdin', stdin=content)}\t{name}\n"
            for name, content in files.items()
        )
        tree = self.text("mktree", stdin=listing.encode())
        links = [word for parent in parents for word in ("-p", parent)]
        return self.text("commit-tree", "--no-gpg-sign", *links, "-m", subject, tree)


def _environment() -> dict[str, str]:
    environment = {name: text for name, text in without_secrets().items() if name not in _INHERITED}
    for role in ("AUTHOR", "COMMITTER"):
        environment[f"GIT_{role}_NAME"] = "evalgap"
        environment[f"GIT_{role}_EMAIL"] = "evalgap@localhost"
    # A replacement ref could hide an event.
    environment["GIT_NO_REPLACE_OBJECTS"] = "1"
    if sys.stdin is None or not sys.stdin.isatty():
        environment["GIT_TERMINAL_PROMPT"] = "0"
    return environment


def git_would_take(path: Path) -> bool:
    """Whether this absolute path lies in a repository that does not ignore it."""
    if not any((parent / ".git").exists() for parent in path.parents):
        return False
    try:
        Git(path.parent).run("check-ignore", "--quiet", "--", str(path))
    except (GitError, InputError):
        return True
    return False
