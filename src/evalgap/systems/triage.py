"""Tells a request that cannot be answered from an endpoint that is down.

An error in the journal is final, so a request is blamed only on evidence: right after it failed,
the endpoint answered a harmless control request. Otherwise the failure stops the run.
"""

from collections.abc import Hashable

from evalgap.spec.conversation import Reply, Request, Turn
from evalgap.spec.wording import Wording
from evalgap.systems.caller import Caller
from evalgap.systems.dialogue import play
from evalgap.systems.protocol import CallError

CONTROL = Turn(role="user", content=Wording("Reply with the word OK."))
CONTROL_RETRIES = 2
"""After a request has used up its own, so that an outage ends the run soon."""


class Triage:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._working: set[Hashable] = set()

    def note(self, request: Request, reply: Reply) -> None:
        """Remembers which harnesses the endpoint has been seen to take."""
        if reply.status in ("ok", "truncated"):
            self._working.add(_harness(request))

    async def settle(self, request: Request) -> Reply:
        """The request's final reply, which may be an error. `CallError` blames the endpoint."""
        try:
            reply = await play(request, self._send, self._caller.timeout_s)
        except CallError as error:
            if error.scope == "endpoint" or error.throttled:
                raise
            await self._caller.prove(self._control(request))
            return Reply(status="error", error=error.reason)
        if reply.status == "blocked" and not self._working:
            await self._caller.prove(self._control(request))
        self.note(request, reply)
        return reply

    async def _send(self, request: Request) -> Reply:
        try:
            return await self._caller.send(request)
        except CallError as error:
            if error.scope != "passing" or error.throttled:
                raise
        try:
            await self._caller.prove(
                self._control(request), min(CONTROL_RETRIES, self._caller.retries)
            )
        except CallError as error:
            raise CallError(error.reason, "endpoint", cure=error.cure) from None
        # An outage may have ended between the last retry and the control.
        return await self._caller.send(request, min(1, self._caller.retries))

    def _control(self, request: Request) -> Request:
        if _harness(request) in self._working:
            return request.model_copy(update={"turns": (CONTROL,), "followups": ()})
        # A system prompt or tool that has never worked may be this request's very fault.
        return Request(turns=(CONTROL,), sampling=request.sampling)


def _harness(request: Request) -> Hashable:
    return request.system_prompt, tuple(tool.name for tool in request.tools), request.sampling
