"""Whether a failure is the request's or the endpoint's.

A request is blamed only on evidence: right after it failed, the endpoint answered a harmless
control request. Otherwise the failure stops the run. An agent gets no control request, since it
could act on it or need a setup, so there a streak of failures is what stops the run.
"""

from collections.abc import Hashable

from evalgap.spec.conversation import Reply, Request, Turn
from evalgap.spec.wording import Wording
from evalgap.systems.attempts import Attempts
from evalgap.systems.protocol import CallError
from evalgap.systems.retry import Retrier
from evalgap.systems.tool_loop import play

CONTROL = Turn(role="user", content=Wording("Reply with the word OK."))
CONTROL_RETRIES = 2
"""After a request has used up its own, so that an outage ends the run soon."""
MAX_RERUNS = 3
"""Of a transient error. Every one shows the probe again under the same use."""
LONGEST_STREAK = 10


class FailureAttribution:
    def __init__(self, retrier: Retrier) -> None:
        self._retrier = retrier
        self._working: set[Hashable] = set()
        self._streak: list[CallError] = []

    def note(self, request: Request, reply: Reply) -> None:
        """Remembers which harnesses the endpoint has been seen to take."""
        if reply.status in ("ok", "truncated"):
            self._working.add(_harness(request))

    async def settle(self, request: Request, attempts: Attempts) -> Reply:
        """The request's final reply, which may be an error. `CallError` blames the endpoint."""
        ran_tools = False

        async def send(turn: Request) -> Reply:
            nonlocal ran_tools
            reply = await self._send(turn, attempts)
            ran_tools |= bool(reply.tool_calls) and any(tool.function for tool in turn.tools)
            return reply

        # Asked now, since another call's reply may settle the question while this one runs.
        undecided = self._retrier.is_agent(request) is None
        try:
            reply = await play(request, send, self._retrier.timeout_s)
        except CallError as error:
            await self._blame_request(request, error, attempts, undecided)
            only_if_agent = undecided and attempts.acted and not ran_tools
            return Reply(
                status="error",
                error=error.reason,
                reruns_left=MAX_RERUNS if error.scope == "transient" else 0,
                acted=(attempts.acted or ran_tools) and not only_if_agent,
                acted_if_agent=only_if_agent,
                lost_calls=attempts.lost_calls,
            )
        if reply.status == "blocked" and not (self._working or self._retrier.may_act(request)):
            await self._retrier.require_answer(self._control(request))
        self._streak.clear()
        self.note(request, reply)
        return reply.model_copy(update={"lost_calls": attempts.lost_calls})

    async def greet(self, request: Request) -> None:
        """Has a team's code answer a harmless request, which shows whether it is an agent."""
        await self._retrier.require_answer(self._control(request))

    def check_streak(self) -> None:
        if len(self._streak) >= LONGEST_STREAK:
            last = self._streak[-1]
            reason = f"{LONGEST_STREAK} requests in a row drew errors ({last.reason})"
            raise CallError(reason, "endpoint", hint=last.hint)

    async def _blame_request(
        self, request: Request, error: CallError, attempts: Attempts, undecided: bool
    ) -> None:
        """Raises where the endpoint is to blame."""
        if error.scope == "endpoint" or error.throttled:
            raise error
        if undecided and attempts.acted:
            return  # The runner puts it aside, and the blame is settled when it is sent again.
        if not self._retrier.may_act(request):
            await self._send_control(request, attempts)
        elif error.scope == "transient" and not (error.acted or error.retried):
            raise error  # It could not be reached.
        else:
            self._streak.append(error)

    async def _send(self, request: Request, attempts: Attempts) -> Reply:
        retrier = self._retrier
        try:
            return await retrier.send(request, attempts=attempts)
        except CallError as error:
            final = error.throttled or error.slow or retrier.may_act(request)
            if final or not retrier.may_retry(error, attempts):
                raise
            failure = error
        try:
            await self._send_control(request, attempts, min(CONTROL_RETRIES, retrier.retries))
        except CallError as error:
            raise CallError(error.reason, "endpoint", hint=error.hint) from None
        if not attempts.can_afford_another():
            raise failure
        # An outage may have ended between the last retry and the control.
        return await retrier.send(request, min(1, retrier.retries), attempts)

    async def _send_control(
        self, request: Request, attempts: Attempts, retries: int | None = None
    ) -> None:
        """Raises unless it is answered. After lost calls it counts, and the caps may forbid it."""
        if attempts.can_afford_another():
            if attempts.lost_calls:
                attempts.lose(request)
            await self._retrier.require_answer(self._control(request), retries)

    def _control(self, request: Request) -> Request:
        bare = Request(turns=(CONTROL,), sampling=request.sampling)
        # A system prompt or tool that has never worked may be this request's very fault.
        if _harness(request) not in self._working:
            return bare
        return bare.model_copy(
            update={"system_prompt": request.system_prompt, "tools": request.tools}
        )


def _harness(request: Request) -> Hashable:
    return request.system_prompt, tuple(tool.name for tool in request.tools), request.sampling
