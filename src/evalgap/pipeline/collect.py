"""Send the ladder, and keep each reply sealed. A reply that is kept is never asked for again."""

import logging
from collections.abc import Callable, Sequence

from evalgap.files.records import write_record
from evalgap.registry.waves import Looked
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.probe import Probe
from evalgap.spec.progress import Progress, silent
from evalgap.spec.sequential import Waves
from evalgap.systems import runner
from evalgap.systems.own_files import changed_files
from evalgap.workspace.decrypted import DecryptedDraw, decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import follower
from evalgap.workspace.preflight import preflight_systems
from evalgap.workspace.resending import resent_jobs
from evalgap.workspace.vetting import vet_probes

log = logging.getLogger(__name__)


def collect(
    folder: AuditFolder,
    progress: Progress = silent,
    before_sending: Callable[[DecryptedDraw], None] = lambda opened: None,
) -> None:
    """`before_sending` gets the draw ahead of each wave, and may add replies to its journal."""
    opened = decrypt_draw(folder)
    _warn_of_changes(opened)
    sender = _Sender(progress, before_sending)
    if opened.draw.waves:
        opened = _send_in_waves(opened, sender, progress)
    else:
        sender.send(opened, "Collecting replies")
    for sentence in runner.error_summary(_jobs(opened), opened.replies_so_far()):
        log.warning(sentence)


class _Sender:
    """Sends what is due, and spares the errors' few reruns for later runs."""

    def __init__(self, progress: Progress, before_sending: Callable[[DecryptedDraw], None]) -> None:
        self._progress = progress
        self._before_sending = before_sending
        self._retried: set[str] = set()
        self._baseline_is_down = False

    def send(self, opened: DecryptedDraw, label: str) -> bool:
        """Returns whether there was anything to send."""
        self._before_sending(opened)
        replies, own, resent = opened.replies_so_far(), _jobs(opened), self._resent(opened)
        due = {job.key for job in (*own, *resent) if runner.is_due(job, replies.get(job.key))}
        due -= self._retried
        self._retried |= due & replies.keys()
        if due:
            only_retries = all(job.key in replies for job in own)
            with opened.sending(only_retries=only_retries) as on_acting:
                self._run(opened, own, resent, due, label, on_acting)
                try:
                    self._run(opened, resent, own, due, "Asking the last release", on_acting)
                except (InputError, OutsideError) as error:
                    self._baseline_is_down = True
                    log.warning(f"The last release's system stopped answering. {error}")
        opened.mark_collected()
        return bool(due)

    def _resent(self, opened: DecryptedDraw) -> list[runner.Job]:
        return [] if self._baseline_is_down else resent_jobs(opened) or []

    def _run(
        self,
        opened: DecryptedDraw,
        jobs: Sequence[runner.Job],
        others: Sequence[runner.Job],
        due: set[str],
        label: str,
        on_acting: Callable[[], None],
    ) -> None:
        """The `others` only count towards the caps."""
        if due.isdisjoint(job.key for job in jobs):
            return
        wanted = [job for job in jobs if job.key in due or job.key not in self._retried]
        with self._progress(label) as advance:
            runner.collect(
                wanted, opened.journal, advance, earlier=[*jobs, *others], on_acting=on_acting
            )


def _send_in_waves(opened: DecryptedDraw, sender: _Sender, progress: Progress) -> DecryptedDraw:
    from evalgap.sequential.waves import Looks  # A look needs the statistics, slow to load.

    looks = Looks(progress)
    while opened.draw.waves:
        waves = opened.draw.waves
        write_record(opened.folder.draw, opened.draw)  # A kill may have left it behind the ledger.
        label = f"Collecting wave {waves.released}" if waves.running else "Collecting replies"
        sender.send(opened, label)
        sender.send(opened, "Retrying errors")
        draw = _after_look(opened, waves, looks.look(opened, waves))
        if draw == opened.draw:
            break
        _tell(waves, draw.waves or waves)
        opened = decrypt_draw(opened.folder, opened.audit, opened.vault)
    return opened


def _after_look(opened: DecryptedDraw, waves: Waves, looked: Looked) -> Draw:
    if not (waves.running or looked.stops or looked.reopened):
        return opened.draw

    def preflight(probes: list[Probe], _later: list[Probe]) -> None:
        calls = vet_probes(opened.folder, opened.audit, opened.vault, probes)
        if not waves.running:
            preflight_systems(opened.audit, calls)

    try:
        return opened.vault.next_wave(opened.draw, looked, preflight)
    except (InputError, OutsideError) as error:
        if waves.running:
            raise
        # Rebuilding a finished audit must need neither the server nor its key.
        log.warning(f"More probes could settle {opened.folder.name}, but none can go out. {error}")
        return opened.draw


def _tell(before: Waves, after: Waves) -> None:
    for key in before.boundaries:
        if key in before.stops and key not in after.stops:
            log.info("%s: Its scores or its pool changed since it stopped, so it goes on.", key)
        elif key in before.running or before.stops[key].reason != after.stops[key].reason:
            log.info("%s: %s", key, after.sentence(key, before.look(key)))


def _jobs(opened: DecryptedDraw) -> list[runner.Job]:
    return [
        runner.Job(call.key, opened.audit.endpoint_of(call.system, call.rung), call.request)
        for call in opened.calls
        if call.same_as is None
    ]


def _warn_of_changes(opened: DecryptedDraw) -> None:
    """No refusal: mending a crash in mid-run is a change too, and must not cost a use."""
    changed, _ = changed_files(opened.audit, opened.order.own_files)
    if changed and not follower(opened.folder):
        log.warning(
            f"{', '.join(changed)} changed since the draw, and replies that are kept are not asked "
            "for again, so the gate will fail. If it answers differently "
            "now, give it a new `version` and the audit a new draw."
        )
