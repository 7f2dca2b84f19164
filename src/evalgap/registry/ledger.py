"""The append-only branch that counts uses, outside every work tree.

Each commit holds one event, and the ledger is the whole history, so no later commit can take an
event back. With a remote, an event counts as recorded only once a push without force took it.
"""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from evalgap.files.git import Git, GitError, home_of
from evalgap.files.records import write_json
from evalgap.registry.chain import record_name
from evalgap.registry.trust import KnownLedger
from evalgap.sealing.encoding import DamageError, parse
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.spec.ledger import EVENT_KINDS, Event
from evalgap.spec.registry import Policy

BRANCH = "probe-ledger"
ANCHOR = "registry/ledger.json"
_DRAWS = "audits/*/out/draw.json"
_HEAD = f"refs/heads/{BRANCH}"
_NEWEST = "refs/evalgap/newest"
"""The newest tip that this repository wrote, which shows a moved or deleted branch."""
_PUBLISHED = "refs/evalgap/published"
"""The newest tip that the remote was seen to hold, which shows a rewound remote."""
_EVENT_FILE = "event.json"
_ATTEMPTS = 30
_REFUSALS = 3
_WHOLE_HISTORY = "--depth=2147483647"

Events = dict[str, Event]
"""By commit, oldest first."""


@dataclass(frozen=True)
class _View:
    branch: str | None
    published: str | None
    tips: list[str]
    """One, or two where uses were recorded before the workspace had a remote."""
    events: Events


class Ledger:
    def __init__(self, root: Path, policy: Policy, registry: str) -> None:
        try:
            self._git = Git(home_of(root))
        except GitError as error:
            raise InputError(
                f"The ledger of uses is a git branch, and git cannot use {root}: {error}\n"
                "Work in a clone of the workspace, or run `git init` if it never had one."
            ) from None
        self._root = root
        self._registry = registry
        self._example = policy.example
        self._local = policy.ledger == "local"
        self._remote = self._choose_remote(policy)
        self._remote_is_named = bool(policy.ledger_remote)
        self._known = KnownLedger(registry)
        self._lock = FileLock(self._git.common_dir / "evalgap-ledger.lock")

    def events(self) -> Events:
        """This registry's events, as the remote has them now."""
        with self._locked():
            return self._own(self._look())

    def record(self, decide: Callable[[Events], Event | None]) -> Events:
        """Appends what `decide` makes of the events, asking again whenever another clone won."""
        refusals = 0
        with self._locked():
            view = self._look()
            for attempt in range(_ATTEMPTS):
                event = decide(self._own(view))
                if event is None and (not self._remote or view.tips in ([], [view.published])):
                    return self._own(view)
                commit = self._commit(event, view.tips)
                failure = self._push(commit)
                if failure is None:
                    self._advance(view.branch, commit, published=bool(self._remote))
                    return self._own(view) | ({commit: event} if event else {})
                time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
                before, view = view, self._look()
                if commit in view.events:  # The push arrived and only its answer was lost.
                    return self._own(view)
                refusals += view.published == before.published
                if refusals == _REFUSALS:
                    break
        raise OutsideError(
            f'The remote "{self._remote}" did not take {BRANCH}: {failure}\n'
            "Nothing was recorded. Check that you may push that branch, and try again."
        )

    def anchor(self) -> None:
        """Starts the ledger if need be, and names its first commit in registry/ for all clones."""
        if self._example or self._local or (self._root / ANCHOR).exists():
            return
        with self._locked():
            if not (tips := self._look().tips):
                tips = [self._git.commit({}, [], f"Start the ledger of {self._registry}")]
                self._advance(None, tips[0])
            first = self._git.commits(*tips)[0]
        write_json(self._root / ANCHOR, {"format": 1, "ledger_tip": first})
        self.publish()

    def publish(self) -> None:
        """Pushes what was recorded before the workspace had a remote."""
        self.record(lambda _: None)

    def drop(self) -> None:
        """Deletes an example's ledger, unless another registry counts on the same branch."""
        with self._locked():
            refs = self._git.refs(_HEAD, _NEWEST, _PUBLISHED)
            events = self._read(self._git.commits(*refs.values()))
            if _PUBLISHED in refs or any(e.registry != self._registry for e in events.values()):
                raise RuleError(
                    f"The {BRANCH} branch also counts another registry's uses, so it is kept.\n"
                    "Run the example in a repository of its own."
                )
            for name in refs:
                self._git.run("update-ref", "-d", name)

    def _choose_remote(self, policy: Policy) -> str | None:
        if policy.example or policy.ledger == "local":
            return None
        remotes = self._git.text("remote").split()
        wanted = policy.ledger_remote or "origin"
        if wanted in remotes:
            return wanted
        if not policy.ledger_remote:
            having = [name for name in remotes if self._git.refs(_tracking(name))] or remotes
            if len(having) == 1:
                return having[0]
            if not remotes and not self._git.refs(_PUBLISHED):
                return None
        raise InputError(
            f'The ledger is shared, but this repository has no remote "{wanted}".\n'
            "Add it with `git remote add`, or set `ledger_remote` in registry/policy.yaml."
        )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (GitError, OSError) as error:
            raise OutsideError(
                f"Cannot use the {BRANCH} branch: {error}\nPut that right and try again."
            ) from None

    def _look(self) -> _View:
        tracking = _tracking(self._remote or "origin")
        refs = self._git.refs(_HEAD, _NEWEST, _PUBLISHED, tracking)
        branch, published = refs.get(_HEAD), None
        # Read before the fetch, or a clone that draws meanwhile would make this look like a fork.
        known = self._known.tip()
        if self._remote:
            published = self._fetch(self._remote, refs.get(_PUBLISHED))
            shared = self._git.commits(published) if published else []
            for seen in (refs.get(_PUBLISHED), refs.get(tracking)):
                if seen and seen not in shared:
                    raise OutsideError(
                        f'{BRANCH} on "{self._remote}" was rewound or deleted: it lacks {seen}.\n'
                        f"Put the uses back with `git push {self._remote} {seen}:{_HEAD}`; "
                        "if that is rejected, merge the two histories and push the result."
                    )
        tips = list(dict.fromkeys(tip for tip in (published, branch) if tip))
        if len(tips) > 1:
            tips = self._git.text("merge-base", "--independent", *tips).split()
        history = self._git.commits(*tips)
        self._refuse_rewind(history, refs.get(_NEWEST))
        if self._remote and not self._remote_is_named:
            self._refuse_fork(history, known)
        if published and published != refs.get(_PUBLISHED):
            self._git.run("update-ref", _PUBLISHED, published)
            self._known.remember(published)
        if published and tips == [published] and branch != published:
            self._advance(branch, published)
            branch = published
        return _View(branch, published, tips, self._read(history))

    def _fetch(self, remote: str, known: str | None) -> str | None:
        try:
            lines = self._git.text("ls-remote", remote, _HEAD).splitlines()
            tip = next((line.split()[0] for line in lines if line.split()[1] == _HEAD), None)
            if tip and (tip != known or self._git.shallow):
                quiet = ["--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap="]
                depth = [_WHOLE_HISTORY] if self._git.shallow else []
                self._git.run("fetch", *quiet, "--no-recurse-submodules", *depth, remote, _HEAD)
        except GitError as error:
            raise OutsideError(
                f'Cannot reach the ledger on the remote "{remote}": {error}\n'
                "Uses are counted there, so restore access and try again. None was spent."
            ) from None
        return tip

    def _refuse_rewind(self, history: list[str], newest: str | None) -> None:
        commits = set(history)
        if newest and newest not in commits and not self._example:
            raise RuleError(
                f"The {BRANCH} branch was rewound or deleted: it lacks {newest}.\n"
                f"Put the uses back with `git branch -f {BRANCH} {newest}`."
            )
        if self._example:
            return
        # A fresh clone has seen no tip for itself, but the anchor and each draw name one.
        anchors = [] if self._local else self._root.glob(ANCHOR)
        for path in [*anchors, *sorted(self._root.glob(_DRAWS))]:
            tip = None
            with suppress(ValueError, KeyError, TypeError):
                tip = str(json.loads(path.read_bytes())["ledger_tip"])
            if tip and tip not in commits:
                raise (OutsideError if self._remote else RuleError)(
                    f"{path.relative_to(self._root)} names a commit that {BRANCH} lacks, so the "
                    "ledger was rewound or never pushed, or this is a fork.\nPush that branch from "
                    "a clone that has it, or make `origin` the team's own repository. If the file "
                    "came from another workspace, delete it."
                )

    def _refuse_fork(self, history: list[str], known: str | None) -> None:
        """Looks for uses that were counted somewhere else than on the remote that we guessed."""
        hint = "Set `ledger_remote` in registry/policy.yaml to the remote that counts the uses."
        for ref, tip in self._git.refs(_tracking("*")).items():
            if tip not in history and ref != _tracking(str(self._remote)):
                raise InputError(f'{ref} records uses that "{self._remote}" lacks.\n{hint}')
        if not history and (commit := self._commit_of_a_draw()):
            raise InputError(
                f'Commit {commit[:12]} holds a draw, but "{self._remote}" has no {BRANCH}.\n'
                f"Push that branch from the clone that drew. In a fork: {hint}"
            )
        if known and known not in history:
            raise InputError(
                f'This machine has seen uses that "{self._remote}" lacks, so it may be a fork.\n'
                f"{hint} Only if those uses do not count, delete {self._known.path}."
            )

    def _commit_of_a_draw(self) -> str | None:
        """From this registry, on any branch, even if the audit has been deleted since."""
        prefix = home_of(self._root).relative_to(self._git.top)
        added = ("log", "--branches", "--remotes", "--diff-filter=A", "--format=%H")
        commits = self._git.text(*added, "--", (prefix / _DRAWS).as_posix()).split()
        records = self._git.files(commits, (prefix / "registry" / record_name(1)).as_posix())
        return next((at for at, text in records.items() if self._registry.encode() in text), None)

    def _read(self, history: list[str]) -> Events:
        events = {}
        for commit, content in self._git.files(history, _EVENT_FILE).items():
            try:
                event = parse(Event, content)
                kind = EVENT_KINDS.get(event.kind)
                events[commit] = parse(kind, content) if kind else event
            except DamageError as error:
                raise InputError(
                    f"The event in commit {commit} of {BRANCH} {error}.\n"
                    "Uses cannot be counted without it. Upgrade evalgap, or see who wrote it."
                ) from None
        return events

    def _own(self, view: _View) -> Events:
        return {at: event for at, event in view.events.items() if event.registry == self._registry}

    def _commit(self, event: Event | None, parents: list[str]) -> str:
        if event is None:
            return self._git.commit({}, parents, "Publish uses recorded without a remote")
        content = event.model_dump_json(indent=1).encode() + b"\n"
        return self._git.commit({_EVENT_FILE: content}, parents, f"Record a {event.kind} event")

    def _push(self, commit: str) -> GitError | None:
        if self._remote:
            # The workspace's pre-push hooks are for its own branches, and may run evalgap itself.
            options = ["--no-verify", "--no-follow-tags", "--recurse-submodules=no"]
            try:
                self._git.run("push", *options, self._remote, f"{commit}:{_HEAD}")
            except GitError as error:
                return error
        return None

    def _advance(self, old: str | None, new: str, *, published: bool = False) -> None:
        moves = [f"update {_HEAD} {new} {old or '0' * len(new)}", f"update {_NEWEST} {new}"]
        if published:
            moves.append(f"update {_PUBLISHED} {new}")
            self._known.remember(new)
        self._git.run("update-ref", "--stdin", stdin="".join(f"{m}\n" for m in moves).encode())


def _tracking(remote: str) -> str:
    return f"refs/remotes/{remote}/{BRANCH}"
