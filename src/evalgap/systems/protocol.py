"""What a provider offers the runner: a reply with its thinking apart, or a failure in our words."""

import re
from collections.abc import Sequence
from threading import Event
from typing import Literal, NamedTuple, Protocol

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Endpoint

Scope = Literal["request", "transient", "endpoint"]
Status = Literal["ok", "truncated", "blocked"]


class CallError(Exception):
    """One attempt that drew no reply. The reason is our own words: a server's may echo the prompt.

    The scope tells the runner what to do. `request`: this request will never be answered, though
    others may be. `transient`: try again. `endpoint`: nothing will be answered until someone acts.
    """

    def __init__(
        self,
        reason: str,
        scope: Scope,
        *,
        hint: str = "",
        retry_after_s: float | None = None,
        throttled: bool = False,
        acted: bool | None = None,
        retried: bool = False,
        paid: bool = False,
        slow: bool = False,
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.scope = scope
        self.hint = hint
        self.retry_after_s = retry_after_s
        self.throttled = throttled
        """A rate limit, which is never the fault of the request that met it."""
        self.acted = acted
        """Whether the system got as far as acting on the request. None where nobody can tell."""
        self.retried = retried
        """The provider has done the retries itself, or none in this run would help."""
        self.paid = paid or slow
        """The server may have done the work, so the attempt counts against the caps."""
        self.slow = slow
        """A time limit ran out, which it will probably do again."""
        self.function_ended: Event | None = None
        """For a team's function that timed out: set once it has stopped running."""


class Model(Protocol):
    """It may also set these attributes.

    Attributes:
        acts: True if any call may change something, and None for code that shows this only by
            reporting steps or a state. False if left out.
        may_drop_tools: The preflight checks that tools reach the model.
        cuts_prompts: True if the server is known to cut long prompts in silence, and None if it
            might. False if left out.
    """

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


# A tag in backticks is being talked about, not used.
_OPEN = re.compile(r"(?<!`)<(think|thinking)>", re.IGNORECASE)
_CLOSE = re.compile(r"(?<!`)</(?:think|thinking)>", re.IGNORECASE)


def before_stop(text: str, stop: Sequence[str] | None) -> str:
    """For a provider that must apply the harness's `stop` itself."""
    places = [text.find(ending) for ending in stop or () if ending in text]
    return text[: min(places, default=None)]


class Split(NamedTuple):
    answer: str
    reasoning: str
    unfinished: bool


def split_thinking(text: str, *, starts_thinking: bool = False) -> Split:
    """`starts_thinking` says that the chat template has already opened the tag."""
    opening, closing = _OPEN.search(text), _CLOSE.search(text)
    if not (opening or closing or starts_thinking):
        return Split(text, "", unfinished=False)
    inside = opening is None or (closing is not None and closing.start() < opening.start())
    answer: list[str] = []
    thought: list[str] = []
    at = 0
    while tag := (_CLOSE if inside else _OPEN).search(text, at):
        (thought if inside else answer).append(text[at : tag.start()])
        at, inside = tag.end(), not inside
    (thought if inside else answer).append(text[at:])
    reasoning = "\n\n".join(part.strip() for part in thought if part.strip())
    return Split("" if inside else "".join(answer).strip(), reasoning, unfinished=inside)
