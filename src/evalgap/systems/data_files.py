"""The data files behind a system: listed with its replies, and compared with today's at the gate.

They are named from the workspace's root, as ./data/prices.json. A file that the code also writes
is its output, not its input, and one that may hold credentials is never hashed into a public file.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from evalgap.files.git import git_would_take
from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Endpoint
from evalgap.systems import opened_files, user_code
from evalgap.systems.modules import named_modules, reached_from, source_of

PREFIX = "./"
_WRITTEN = "written"
_CHANGED_IN_MID_RUN = "changed"
_NOT_DATA = re.compile(
    r"/\.(git|dvc|venv)(/|$)|/\.env[^/]*$|\.(env|netrc|pem|key)$|/[^/]*(secrets?|credentials)\.\w+$"
    r"|^\./registry(/|$)|^\./audits/[^/]+/(out(/|$)|(audit|dvc)\.(yaml|lock)$)",
    re.IGNORECASE,
)


class DataFiles:
    """What one endpoint's code and its tools' functions have opened in this process.

    Args:
        endpoint: A system, judge or drafter.
        requests: Name the functions of its tools.
    """

    def __init__(self, endpoint: Endpoint, requests: Sequence[Request]) -> None:
        tools = {id(tool): tool for request in requests for tool in request.tools}
        self._modules = reached_from(named_modules([endpoint], tools.values()))
        self._sources = {source_of(module) for module in self._modules}
        self._root = user_code.folders()[-1]
        self._earlier = len(opened_files.openings)
        self._taken = 0
        self._read: dict[Path, str] = {}
        self._written: set[Path] = set()
        self._databases: dict[Path, object] = {}
        self._listed: dict[Path, str] = {}

    def unlisted(self) -> dict[str, str]:
        """The hashes that are new since the last call, by name."""
        touched: set[Path] = set()
        while self._taken < len(opened_files.openings):
            touched |= self._note(opened_files.openings[self._taken], self._taken < self._earlier)
            self._taken += 1
        for path, stamp in self._databases.items():
            # SQLite opens every file for writing, so only a change shows that it was written.
            if opened_files.stamp_of(path) != stamp:
                self._written.add(path)
                touched.add(path)
        hashes = {}
        for path in touched & self._read.keys():
            digest = _WRITTEN if path in self._written else self._read[path]
            if self._listed.get(path) != digest:
                self._listed[path] = hashes[self._name(path)] = digest
        return hashes

    def _note(self, opening: opened_files.Opening, before_this_run: bool) -> set[Path]:
        """Returns the paths whose standing it may have changed."""
        path = opening.path
        ours = opening.modules & self._modules and path.is_relative_to(self._root)
        if not ours or path in self._sources or _NOT_DATA.search(self._name(path)):
            return set()
        if opening.use == "write":
            self._written |= {path, path.parent}
            return {path, path.parent}
        # What was read on import is still in memory. Anything else may be read afresh.
        afresh = before_this_run and not opening.on_import
        digest = opened_files.digest_of(path) if afresh else opening.digest
        if digest:
            self._read[path] = digest
        if opening.use == "connect":
            stamp = opened_files.stamp_of(path) if before_this_run else opening.stamp
            self._databases.setdefault(path, stamp)
        return {path}

    def _name(self, path: Path) -> str:
        return PREFIX + path.relative_to(self._root).as_posix()


def data_files(replies: Iterable[Reply]) -> dict[str, str]:
    """The hash of each input behind these replies. One that changed among them matches nothing."""
    digests: dict[str, set[str]] = {}
    for reply in replies:
        for name, digest in reply.opened_files.items():
            digests.setdefault(name, set()).add(digest)
    return {
        name: seen.pop() if len(seen) == 1 else _CHANGED_IN_MID_RUN
        for name, seen in sorted(digests.items())
        if _WRITTEN not in seen
    }


def digest_now(name: str) -> str | None:
    """None where it is not on this machine."""
    return opened_files.digest_of(_path(name))


def is_left_out_of_clones(name: str) -> bool:
    """Whether it is missing only because git does not carry it."""
    path = _path(name)
    # Git matches a pattern such as `index/` only if it can tell that the path is a folder.
    return not path.exists() and not git_would_take(path / "-")


def _path(name: str) -> Path:
    return user_code.folders()[-1] / name
