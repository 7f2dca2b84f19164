"""Collects a reply for every job, journalling each as it arrives.

A kill loses only the calls in flight, and the same command resumes. It also sends again what ended
in a transient error, but never an outcome of the model or its filter. A call that may act is
journalled before it goes out, so that not even a kill makes it act twice.

A team's function shows that it is an agent by reporting steps or a state. A call that fails before
any reply has shown that either way is put aside, and is sent again only if it proves not to be one.
"""

import asyncio
import json
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Protocol

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.errors import InputError, OutsideError, RuleError
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import reveal_plaintext_fields
from evalgap.systems import providers
from evalgap.systems.attempts import Attempts
from evalgap.systems.attribution import MAX_RERUNS, FailureAttribution
from evalgap.systems.data_files import DataFiles
from evalgap.systems.limits import Cap
from evalgap.systems.protocol import CallError
from evalgap.systems.retry import Notify, Retrier, describe, log_notice
from evalgap.systems.signals import run_stoppably

FORMAT = 1
MAX_OPENING_ERRORS = 50
"""An endpoint that fails this many jobs before it answers one is given up on."""
MOST_PUT_ASIDE = 3
"""After this many, a harmless request decides whether a team's function is an agent."""

_INTERRUPTED = Reply(status="error", error="the run was interrupted", reruns_left=MAX_RERUNS)


class Journal(Protocol):
    """What the runner needs of a sealed journal."""

    def prepare(self) -> None:
        """Raises unless an entry could be written."""

    def append(self, key: str, payload: bytes) -> None: ...

    def read(self) -> dict[str, bytes]: ...


def encode(reply: Reply) -> bytes:
    """The reply in the clear, for a journal to seal."""
    entry = {"format": FORMAT, "reply": reveal_plaintext_fields(reply)}
    return json.dumps(entry, separators=(",", ":")).encode()


def decode(key: str, payload: bytes) -> Reply:
    newer = False
    try:
        entry = json.loads(payload)
        newer = entry["format"] > FORMAT
        if not newer:
            return Reply.model_validate(entry["reply"])
    except (ValueError, KeyError, TypeError):
        pass
    if newer:
        raise InputError(f"The reply {key} was recorded by a newer evalgap.\nUpgrade evalgap.")
    raise InputError(
        f"The transcript's entry {key} is not a reply that this evalgap can read.\n"
        "Upgrade evalgap, or restore the transcript with `dvc pull`."
    )


@dataclass(frozen=True)
class Job:
    key: str
    endpoint: Endpoint
    request: Request


def recorded(journal: Journal) -> dict[str, Reply]:
    return {key: decode(key, payload) for key, payload in journal.read().items() if payload}


def is_due(job: Job, reply: Reply | None) -> bool:
    """Whether a run would send it, given what the journal holds."""
    if reply is None:
        return True
    return reply.reruns_left > 0 and (job.endpoint.limits.safe_to_retry or not reply.acted)


def collect(
    jobs: Sequence[Job],
    journal: Journal | None,
    advance: Callable[[int, int], None],
    *,
    earlier: Sequence[Job] = (),
    notify: Notify = log_notice,
    on_acting: Callable[[], None] = lambda: None,
) -> dict[str, Reply]:
    """The reply for each key. Each endpoint gets its jobs in the order given, a key only once.

    Args:
        jobs: What to send, unless the journal has its reply.
        journal: Keeps each reply as it arrives.
        advance: Is told how many replies there are, and how many there will be.
        earlier: Jobs that are never sent, but whose replies count against the caps.
        notify: Is told of retries and of a change of model version.
        on_acting: Is called once, as soon as these calls are known to be able to act: before the
            first, unless only a reply can show it. Never under `safe_to_retry`.
    """
    unique: dict[str, Job] = {}
    for job in jobs:
        unique.setdefault(job.key, job)
    stored = {} if journal is None else recorded(journal)
    replies = {key: stored[key] for key in unique if key in stored}
    run = _Run(replies, len(unique), journal, advance, notify, cache(on_acting))
    advance(len(replies), len(unique))
    queues: list[_Queue] = []
    for job in ({job.key: job for job in earlier if job.key in stored} | unique).values():
        queue = _queue_of(job.endpoint, queues)
        if job.key in unique and is_due(job, stored.get(job.key)):
            queue.waiting.append(job)
            queue.only_reruns &= job.key in stored
        else:
            queue.finished.append((job.request, stored[job.key]))
    queues = [queue for queue in queues if queue.waiting]
    if queues:
        run_stoppably(_together(_drain(queue, run) for queue in queues), run.state)
    capped = [
        f"{describe(queue.endpoint)} reached {queue.capped}." for queue in queues if queue.capped
    ]
    if capped and len(replies) < len(unique):
        hint = f"Raise the cap in audit.yaml, which costs no use. {run.state()}"
        raise RuleError("\n".join([*capped, hint]))
    return {key: replies[key] for key in unique}


def error_summary(jobs: Sequence[Job], replies: Mapping[str, Reply]) -> list[str]:
    """scores.csv says only `error`. These give the reasons, in our words and not the server's."""
    failed: Counter[tuple[str, str | None, str]] = Counter()
    for job in jobs:
        reply = replies[job.key]
        if reply.status == "error":
            failed[describe(job.endpoint), reply.error, _next_step(job, reply)] += 1
    return [
        f"{name}: {reason}, on {count:,} of its requests, which are unscored. {next_step}"
        for (name, reason, next_step), count in failed.most_common()
    ]


def _next_step(job: Job, reply: Reply) -> str:
    if is_due(job, reply):
        return "`evalgap run` retries them, which costs no use."
    if reply.reruns_left:
        return "They may have acted. If doing so twice is harmless, set limits.safe_to_retry."
    return "They are final, so fix the cause before the next draw."


@dataclass(frozen=True)
class _Run:
    replies: dict[str, Reply]
    total: int
    journal: Journal | None
    advance: Callable[[int, int], None]
    notify: Notify
    on_acting: Callable[[], None]

    def keep(self, key: str, reply: Reply) -> None:
        self.replace(key, self._after_earlier_runs(key, reply))

    def replace(self, key: str, reply: Reply) -> None:
        self._write(key, reply)
        self.replies[key] = reply
        self.advance(len(self.replies), self.total)

    def mark(self, key: str, reply: Reply | None) -> None:
        """Stands in the journal until the reply replaces it. None takes it back."""
        self._write(key, self._after_earlier_runs(key, reply) if reply else self.replies.get(key))

    def _write(self, key: str, reply: Reply | None) -> None:
        if self.journal is not None:
            self.journal.append(key, encode(reply) if reply else b"")

    def state(self) -> str:
        if self.journal is None:
            return "Then run the same command again."
        return f"{len(self.replies)} of {self.total} replies are kept; the same command resumes."

    def _after_earlier_runs(self, key: str, reply: Reply) -> Reply:
        before = self.replies.get(key)
        if before is None:
            return reply
        reruns_left = before.reruns_left - 1 if reply.reruns_left else 0
        lost_calls = before.lost_calls + reply.lost_calls
        return reply.model_copy(update={"reruns_left": reruns_left, "lost_calls": lost_calls})


@dataclass
class _Queue:
    """The jobs of one endpoint."""

    endpoint: Endpoint
    waiting: list[Job] = field(default_factory=list)
    finished: list[tuple[Request, Reply]] = field(default_factory=list)
    only_reruns: bool = True
    capped: str | None = None


def _queue_of(endpoint: Endpoint, queues: list[_Queue]) -> _Queue:
    for queue in queues:
        if queue.endpoint is endpoint or queue.endpoint == endpoint:
            return queue
    queues.append(_Queue(endpoint))
    return queues[-1]


async def _drain(queue: _Queue, run: _Run) -> None:
    try:
        if run.journal is not None:
            run.journal.prepare()
        async with providers.connected(queue.endpoint, run.notify) as retrier:
            await _Sender(queue, run, retrier).send_all()
    except (InputError, OutsideError) as error:
        # Rebuilding a finished audit must need neither the server nor its key.
        if not queue.only_reruns:
            raise
        run.notify(f"Some errors of an earlier run could not be retried. {error}")


@dataclass(frozen=True)
class _PutAside:
    """A failed call to code that may or may not be an agent."""

    job: Job
    failure: Reply
    earlier_run: bool = False


class _Sender:
    def __init__(self, queue: _Queue, run: _Run, retrier: Retrier) -> None:
        self._queue, self._run, self._retrier = queue, run, retrier
        self._data_files = DataFiles(queue.endpoint, [job.request for job in queue.waiting])
        self._jobs: deque[Job] = deque()
        self._put_aside: list[_PutAside] = []
        self._cap = Cap(queue.endpoint.limits, queue.finished)
        self._attribution = FailureAttribution(retrier)
        self._answered = any(reply.status != "error" for _, reply in queue.finished)
        self._held: dict[str, Reply] = {}
        self._failed_at_first = 0
        self._failure: CallError | None = None
        for request, reply in queue.finished:
            self._attribution.note(request, reply)
            retrier.observe(reply)
        for job in queue.waiting:
            before = run.replies.get(job.key)
            self._cap.lose(job.request, before.lost_calls if before else 0)
            if before and before.acted_if_agent and not retrier.safe_to_retry:
                self._put_aside.append(_PutAside(job, before, earlier_run=True))
            else:
                self._jobs.append(job)

    async def send_all(self) -> None:
        workers = min(providers.concurrency(self._queue.endpoint), len(self._queue.waiting))
        try:
            await _together(self._work() for _ in range(workers))
        except CallError as error:
            self._failure = error
        if self._failure:
            raise self._retrier.stopped(self._failure, self._run.state())

    async def _work(self) -> None:
        while True:
            await self._decide_put_aside()
            if not self._jobs:
                return
            job = self._jobs.popleft()
            if not await self._cap.admit(job.request):
                self._queue.capped = self._cap.reached
                return
            try:
                await self._send(job)
            except CallError as error:
                if not self._retrier.may_act(job.request):
                    raise
                # Calls that may be acting are left to finish: they cannot be sent again.
                self._failure = self._failure or error
            if self._failure:
                return
            # A model that never waits would otherwise keep Ctrl-C from being heard.
            await asyncio.sleep(0)

    async def _decide_put_aside(self) -> None:
        """Once it is known whether the code is an agent, its failed calls are final or go again."""
        if not self._put_aside:
            return
        request = self._put_aside[0].job.request
        if self._retrier.is_agent(request) is None:
            if self._jobs and len(self._put_aside) < MOST_PUT_ASIDE:
                return
            await self._attribution.greet(request)
        put_aside, self._put_aside = self._put_aside, []
        for call in reversed(put_aside):
            agent = self._retrier.is_agent(call.job.request)
            may_retry = call.failure.reruns_left and self._retrier.retries
            failure = call.failure.model_copy(update={"acted": agent, "acted_if_agent": False})
            if agent:
                self._run.on_acting()
            if not agent and (call.earlier_run or may_retry):
                self._jobs.appendleft(call.job)
            elif call.earlier_run:
                self._run.replace(call.job.key, failure)
            else:
                self._record(call.job, failure)

    def _mark_acting(self, job: Job, acting: bool) -> None:
        if self._retrier.safe_to_retry:
            return
        certain = bool(self._retrier.is_agent(job.request))
        if acting and certain:
            self._run.on_acting()
        mark = _INTERRUPTED.model_copy(update={"acted": certain, "acted_if_agent": not certain})
        self._run.mark(job.key, mark if acting else None)

    async def _send(self, job: Job) -> None:
        attempts = Attempts(self._cap, partial(self._mark_acting, job))
        reply = None
        try:
            reply = None if self._failure else await self._attribution.settle(job.request, attempts)
        finally:
            self._cap.settle(job.request, reply)
        if reply is None:
            return
        if self._retrier.is_agent(job.request) and not self._retrier.safe_to_retry:
            self._run.on_acting()
        if reply.acted_if_agent:
            self._run.mark(job.key, reply)
            self._put_aside.append(_PutAside(job, reply))
        else:
            self._record(job, reply)

    def _record(self, job: Job, reply: Reply) -> None:
        if reply.status != "error":  # An error's entry may be replaced.
            reply = reply.model_copy(update={"opened_files": self._data_files.unlisted()})
            self._answered = True
        if reply.acted:
            self._run.keep(job.key, reply)
        else:
            # An endpoint that has answered no job is at fault itself, so its errors wait.
            self._held[job.key] = reply
        while self._answered and self._held:
            self._run.keep(*self._held.popitem())
        self._attribution.check_streak()
        if not self._answered:
            self._failed_at_first += 1
            if self._failed_at_first >= min(MAX_OPENING_ERRORS, len(self._queue.waiting)):
                raise CallError(
                    f"it answered none of {self._failed_at_first} requests ({reply.error})",
                    "endpoint",
                    hint="Check that it takes the harnesses' tools and prompts of this length.",
                )


async def _together(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Runs all; the first failure cancels the rest and is raised as itself, not in a group."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
