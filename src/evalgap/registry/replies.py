"""What keeps one use from buying the same replies again and again.

A clone that sends keeps a backup of its journals in git's own folder, where neither `git clean`
nor DVC reaches. A new clone has none, so the ledger notes how far each attempt got, and
whether its calls may have acted.
"""

import glob
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from evalgap.files.git import Git, GitError, home_of
from evalgap.files.write import write_whole
from evalgap.registry.access_log import event_fields
from evalgap.registry.keyholder import Keyholder
from evalgap.registry.ledger import Events, Ledger
from evalgap.registry.revocations import require_current_access
from evalgap.sealing.journal import Journal
from evalgap.spec.base import today
from evalgap.spec.errors import EvalgapError, RuleError
from evalgap.spec.ledger import Sending

RESTARTS = 1
"""How often a draw's unfinished replies may be lost and asked for again under the same use."""
_ACTING = ".acting"
"""Ends the name of a file with the nonce of the last acting attempt that this clone made."""


def backup_folder(root: Path, registry: str) -> Path:
    return Git(home_of(root)).common_dir / "evalgap" / "journals" / registry


def backup_of(root: Path, journal: str) -> Path | None:
    """Of a journal named from an audit's out/, such as `transcripts/ID.jsonl`."""
    with suppress(GitError):
        return next(backup_folder(root, "").glob(f"*/{glob.escape(journal)}"), None)
    return None


class Attempt:
    """One run's sending of a draw's requests."""

    def __init__(self, ledger: Ledger, holder: Keyholder, draw: str, journal: Journal) -> None:
        self._ledger, self._holder, self._draw, self._journal = ledger, holder, draw, journal
        self._acted = False

    @contextmanager
    def sending(self, *, only_retries: bool, may_repeat: bool) -> Iterator[Callable[[], None]]:
        """Raises first if replies would be lost, bought too often, or would act twice.

        Args:
            only_retries: Every request has a reply or an error already, so none can be bought
                again, and the ledger hears of the attempt only if it acts.
            may_repeat: The systems do no harm by acting twice.

        Yields:
            What to call before the first request that may act.
        """
        self._holder.check_may_seal()

        def begin(events: Events) -> Sending | None:
            require_current_access(events.values(), self._holder)
            if not may_repeat:
                self._refuse_acting_twice(events)
            if only_retries:
                return None
            backup, replies = self._journal.backup, len(self._journal.read())
            here = bool(backup and backup.exists())
            return self._event(restart=_is_restart(events, self._draw, replies, here))

        with self._alone():
            self._ledger.record(begin)
            try:
                self._journal.prepare()
                yield self._note_acting
            except BaseException:
                with suppress(EvalgapError):
                    self._ledger.record(lambda _: self._event(stopped=True))
                raise
            if self._acted:
                self._ledger.record(lambda _: self._event(stopped=True))

    def _alone(self) -> AbstractContextManager[object]:
        """The lock lies beside the backup, so it holds for all of a repository's work trees."""
        try:
            return FileLock(self._beside_backup(".sending")).acquire(timeout=0)
        except Timeout:
            raise RuleError(
                "Another work tree of this repository is sending this draw.\n"
                "Wait for it, or stop it. Its replies then serve here too."
            ) from None

    def _note_acting(self) -> None:
        if self._acted:
            return
        event = self._event().model_copy(update={"acted": True, "entries": self._journal.count()})
        write_whole(self._beside_backup(_ACTING), event.nonce)
        self._ledger.record(lambda _: event)
        self._acted = True

    def _refuse_acting_twice(self, events: Events) -> None:
        acting = [attempt for attempt in _attempts(events, self._draw) if attempt.acted]
        if not acting:
            return
        last = acting[-1]
        latest_here = self._beside_backup(_ACTING)
        ran_here = latest_here.exists() and latest_here.read_text() == last.nonce
        # An attempt that was killed elsewhere wrote at least one entry for whatever it did.
        if self._journal.count() < last.entries + (not last.stopped and not ran_here):
            raise RuleError(
                f'Requests that "{last.holder}" sent on {last.on} may have acted, and the record '
                "of which ones is not here, so none is sent.\nGo on in the clone that sent them, "
                "or fetch its replies with `git pull` and `dvc pull`. If acting twice is harmless, "
                "set `limits.safe_to_retry`; otherwise change `seed` to draw other probes."
            )

    def _beside_backup(self, suffix: str) -> Path:
        return (self._journal.backup or self._journal.path).with_suffix(suffix)

    def _event(self, *, stopped: bool = False, restart: bool = False) -> Sending:
        return Sending(
            **event_fields(self._holder),
            on=today(),
            draw=self._draw,
            replies=len(self._journal.read()),
            stopped=stopped,
            restart=restart,
            acted=self._acted,
            entries=self._journal.count() if self._acted else 0,
        )


def _attempts(events: Events, draw: str) -> list[Sending]:
    return [e for e in events.values() if isinstance(e, Sending) and e.draw == draw]


def _is_restart(events: Events, draw: str, replies: int, sent_from_here: bool) -> bool:
    """Whether going on from this many replies asks again for some. Raises if that is used up."""
    attempts = _attempts(events, draw)
    if not attempts:
        return False
    last = attempts[-1]
    # An attempt that was killed reported no count, but it got further than where it began.
    killed_elsewhere = not last.stopped and not sent_from_here
    if replies >= last.replies + killed_elsewhere:
        return False
    if sum(attempt.restart for attempt in attempts) >= RESTARTS:
        raise RuleError(
            f'Replies that "{last.holder}" collected on {last.on} are not here, and this draw was '
            "already sent again once under the same use.\nFetch them with `git pull` and "
            "`dvc pull`, go on in the clone that has them, or change `seed` in audit.yaml to spend "
            "another use."
        )
    return True
