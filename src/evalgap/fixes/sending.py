"""Sends trials. Their replies are sealed, kept and capped as the audit's own are."""

import logging
from collections.abc import Mapping, Sequence

from evalgap.sealing.journal import Journal
from evalgap.spec.conversation import Reply, Request
from evalgap.spec.errors import RuleError
from evalgap.spec.progress import Progress, silent
from evalgap.spec.system import Endpoint
from evalgap.systems import runner
from evalgap.systems.cost import cost_of
from evalgap.systems.runner import Job
from evalgap.workspace.decrypted import DecryptedDraw

log = logging.getLogger(__name__)


class Sender:
    """Sends what the journal lacks, and counts the calls."""

    def __init__(self, opened: DecryptedDraw, progress: Progress) -> None:
        self.calls = 0
        self._opened, self._progress = opened, progress
        path = opened.folder.transcripts / f"{opened.draw.id}-trials.jsonl"
        self._journal = _ReadOnce(opened.vault.journal(path, opened.draw), opened.journal)
        self._replies: dict[str, Reply] = {}

    def send(self, jobs: Sequence[Job], label: str) -> Mapping[str, Reply]:
        """The jobs share an endpoint. Progress is shown if there is a label."""
        wanted = {job.key: job for job in jobs if job.key not in self._replies}
        if wanted:
            self._collect(list(wanted.values()), label)
        return {job.key: self._replies[job.key] for job in jobs}

    def recall(self, jobs: Sequence[Job], label: str = "") -> Mapping[str, Reply]:
        """Sends nothing: a reply that is not kept is missing."""
        self._journal.keys = [job.key for job in jobs]
        return runner.recorded(self._journal)

    def require_earlier_replies(self) -> None:
        """Where the ledger knows of earlier trials: without their replies an agent acts twice."""
        audit = self._opened.audit
        serving = audit.endpoint_of(audit.audited[0].label, "production")
        replies = self._opened.replies_so_far().values()
        acts = any(reply.steps or reply.state for reply in replies)
        acts = acts or any(call.request.setup for call in self._opened.calls)
        if acts and not serving.limits.safe_to_retry and not self._journal.trials:
            raise RuleError(
                "This agent has had trials that are not here, and may have acted on them.\n"
                "Fetch their replies with `git pull` and `dvc pull`. If acting twice is harmless, "
                "set limits.safe_to_retry."
            )

    def _collect(self, jobs: Sequence[Job], label: str) -> None:
        kept = self.recall(jobs)
        due = [job for job in jobs if runner.is_due(job, kept.get(job.key))]
        earlier = self._under_the_cap(jobs[0].endpoint) if due else []
        self._journal.keys += [job.key for job in earlier]
        progress = self._progress if due and label else silent
        with progress(label) as advance:
            replies = runner.collect(jobs, self._journal, advance, earlier=earlier)
        self._replies |= replies
        self.calls += sum(cost_of(job.request, replies[job.key]).calls for job in due)
        for sentence in runner.error_summary(due, replies):
            log.warning(sentence.replace("`evalgap run`", "The same command"))

    def _under_the_cap(self, endpoint: Endpoint) -> list[Job]:
        """A cap is on the whole audit, so its own calls count, and so do all earlier trials."""
        if not (endpoint.limits.max_calls or endpoint.limits.max_total_tokens):
            return []
        audit = self._opened.audit
        requests = dict.fromkeys(self._journal.trials, Request(turns=()))
        for call in self._opened.calls:
            if audit.endpoint_of(call.system, call.rung).limits is endpoint.limits:
                requests[call.key] = call.request
        return [Job(key, endpoint, request) for key, request in requests.items()]


class _ReadOnce:
    """The journals as the runner sees them: only the entries under `keys`.

    A search sends many small batches, and decrypting every entry for each would take longer than
    the calls do.
    """

    def __init__(self, trials: Journal, audited: Journal) -> None:
        self.keys: list[str] = []
        self.trials = trials.read()
        self._journal, self._audited = trials, audited.read()

    def prepare(self) -> None:
        self._journal.prepare()

    def append(self, key: str, payload: bytes) -> None:
        self._journal.append(key, payload)
        self.trials[key] = payload

    def read(self) -> dict[str, bytes]:
        return {key: self.trials.get(key) or self._audited.get(key, b"") for key in self.keys}
