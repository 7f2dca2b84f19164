"""What one running viewer keeps between requests. None of it reaches the disk."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from flask import abort

from evalgap.api.workspace import Workspace
from evalgap.registry.store import Vault
from evalgap.spec.errors import InputError, NoKeyError
from evalgap.spec.wording import Wording
from evalgap.viewer.audit import ViewedAudit, versions_of
from evalgap.viewer.transcripts import Transcripts


@dataclass
class Done:
    """A decision that this viewer has saved, and can undo."""

    summary: str
    """Ids and numbers only."""
    address: str
    """Of the page on which it was made."""
    steps: list[Callable[[], object]]
    """Each undoes one save. The answers on one reply are undone together."""
    id: str = field(default_factory=lambda: secrets.token_hex(6))


class Session:
    """Requests are served one at a time, so the audit of the present one can be an attribute."""

    def __init__(self, workspace: Workspace, audit: str | None) -> None:
        self.workspace = workspace
        self.usual_audit = workspace.audit(audit).name if audit else None
        self.key: Vault | None = None
        self.shown: ViewedAudit | None = None
        """The audit that the request names, if it has scores."""
        self.searches: dict[str, Wording] = {}
        self.drafts_read: set[tuple[str, int]] = set()
        self.trails: dict[tuple[str, str], list[str]] = {}
        """By queue and draw, the replies that were shown, in order."""
        self.done: list[Done] = []
        self._name = self.usual_audit
        self._access: object = None
        self._audits: dict[str, ViewedAudit] = {}
        self.turn_to(None)

    def turn_to(self, audit: str | None) -> None:
        """Follows the files, so that a run, a merge or a `dvc pull` shows on the next page."""
        self.shown, self._name = None, audit or self.usual_audit
        self._follow_access()
        if self._name is None:
            return
        if self._name not in self.workspace.audits():
            abort(404, "This link is to an audit that is not here.\nFetch the branch that has it.")
        if not self.workspace.audit(self._name).scores.exists():
            return
        viewed = self._audits.get(self._name)
        if viewed is None or viewed.outdated:
            viewed = self._audits[self._name] = ViewedAudit(self.workspace, self._name)
        if self.key and not viewed.transcripts:
            viewed.try_to_open(self.key)
        self.shown = viewed

    def _follow_access(self) -> None:
        access = versions_of(sorted((self.workspace.root / "registry" / "access").glob("*")))
        if access == self._access:
            return
        try:
            self.key = self.workspace.registry.unlock()
        except NoKeyError:
            self.key = None
        self._access, self._audits = access, {}

    @property
    def viewed(self) -> ViewedAudit:
        hint = f"Run `evalgap run {self._name or 'AUDIT'}`, and view it."
        return self.shown or abort(404, f"There are no replies to show yet.\n{hint}")

    @property
    def vault(self) -> Vault:
        return self.key or abort(403, "You hold no key, so you see only ids and numbers.")

    @property
    def transcripts(self) -> Transcripts:
        return self.viewed.transcripts or abort(403, self.viewed.locked)

    @property
    def person(self) -> str:
        return self.vault.holder.name

    @property
    def queue_start(self) -> float:
        """How far through a queue this person begins. Key holders are spread evenly over it."""
        roster = [holder.name for holder in self.vault.holder.chain.newest.holders]
        return roster.index(self.person) / len(roster) if self.person in roster else 0

    def did(self, summary: str, address: str, undo: Callable[[], object], joins: str = "") -> None:
        """Offers an undo. With the id of the last `Done` in `joins`, it becomes a part of that."""
        if self.done and self.done[-1].id == joins:
            self.done[-1].steps.append(undo)
        else:
            self.done.append(Done(summary, address, [undo]))

    def undo(self, done_id: str) -> Done:
        """Only the last decision, so that an old tab cannot undo one that a later one rests on."""
        if not self.done or self.done[-1].id != done_id:
            raise InputError("That is no longer your last decision.\nReload the page.")
        done = self.done[-1]
        while done.steps:
            done.steps[-1]()
            done.steps.pop()
        return self.done.pop()
