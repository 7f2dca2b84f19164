"""What a provider module offers the runner, and how it says that a call failed."""

from typing import Literal, Protocol

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Endpoint

Scope = Literal["request", "passing", "endpoint"]


class CallError(Exception):
    """One attempt that drew no reply. The reason is our own words: a server's may echo the prompt.

    The scope tells the runner what to do. `request`: this request will never be answered, though
    others may be. `passing`: try again. `endpoint`: nothing will be answered until someone acts.
    """

    def __init__(
        self,
        reason: str,
        scope: Scope,
        *,
        cure: str = "",
        retry_after_s: float | None = None,
        throttled: bool = False,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.scope = scope
        self.cure = cure
        self.retry_after_s = retry_after_s
        self.throttled = throttled
        """A rate limit, which is never the fault of the request that met it."""


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """One model turn. The runner runs tool loops and follow-ups, and does every retry.

        Calls to tools go in `tool_calls`. A `latency_s` left out is measured by the runner.
        Raises `CallError`, or an `EvalgapError` to stop the run with that message.
        """

    async def aclose(self) -> None: ...


class ProviderModule(Protocol):
    """A provider's module. It may also set `CONCURRENCY: int` to replace the default limit."""

    def connect(self, endpoint: Endpoint) -> Model: ...

    def unsupported(self, endpoint: Endpoint, request: Request) -> list[str]:
        """A sentence for each setting that cannot be honoured, found without the network."""
