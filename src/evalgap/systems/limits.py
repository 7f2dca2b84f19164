"""Holds an endpoint to its caps on calls and tokens, and to its rates a minute.

A cap is applied where a request starts, so nothing that was paid for is thrown away. Near the cap
requests go one at a time, so it is passed by the rest of one request at most. An attempt that
timed out counts, and is repeated only if there is room.

Attempts are spaced evenly, because providers enforce a minute's limit second by second.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Limits, System
from evalgap.systems.cost import BYTES_A_TOKEN, Spend, cost_of, lost_cost, prompt_tokens
from evalgap.systems.untrusted import wording_of

_UNITS = {"max_calls": "calls", "max_total_tokens": "tokens"}
_UNBOUNDED_REPLY = 4096
"""The tokens set aside for a reply that has no max_tokens."""
_FIRST_GUESS = 256
"""A reply's tokens, until there is one to go by."""
_LOOK_AGAIN_S = 0.25
"""A reply that was cheaper than guessed shortens a wait that has begun."""


def cap_errors(system: System, requests: Sequence[Request]) -> list[str]:
    """A sentence for each cap that these requests pass, however short their replies."""
    limits, errors = system.limits, []
    if limits.max_calls is None and limits.max_total_tokens is None:
        return []
    least = sum(map(_least, requests), Spend())
    for name, needed in _passed(limits, least):
        errors.append(
            f'"{system.label}" needs at least {needed:,} {_UNITS[name]}, and limits.{name} is '
            f"{getattr(limits, name):,}. Raise it, draw fewer probes, or set `ladder: pair`."
        )
    return errors


class Cap:
    def __init__(self, limits: Limits, earlier: Iterable[tuple[Request, Reply]]) -> None:
        self._limits = limits
        self._applies = bool(limits.max_calls or limits.max_total_tokens)
        self._spent = sum((cost_of(*pair) for pair in earlier if self._applies), Spend())
        self._reserved = Spend()
        self._settled = asyncio.Event()
        self._lock = asyncio.Lock()
        self.reached: str | None = None
        """Says which cap, once one has turned a request away."""

    async def admit(self, request: Request) -> bool:
        """Whether the request may start. If so, `settle` must follow."""
        if not self._applies:
            return True
        most = _most(request)
        async with self._lock:
            while self._reserved.calls and _passed(
                self._limits, self._spent + self._reserved + most
            ):
                self._settled.clear()
                await self._settled.wait()
            for name, _ in _passed(self._limits, self._spent + _least(request)):
                self.reached = (
                    f"limits.{name} ({getattr(self._limits, name):,}) after "
                    f"{self._spent.calls:,} calls and {self._spent.tokens:,} tokens"
                )
            if self.reached is None:
                self._reserved += most
            return self.reached is None

    def lose(self, request: Request, calls: int = 1) -> None:
        """Counts attempts that drew no reply and may have been paid for."""
        if self._applies:
            self._spent += lost_cost(request, calls)

    def has_room(self) -> bool:
        """Whether a request that was admitted may make one more attempt."""
        return not _passed(self._limits, self._spent + self._reserved)

    def settle(self, request: Request, reply: Reply | None) -> None:
        if self._applies:
            self._reserved -= _most(request)
            if reply:  # Its lost calls were counted as they happened.
                self._spent += cost_of(request, reply) - lost_cost(request, reply.lost_calls)
            self._settled.set()


def _passed(limits: Limits, cost: Spend) -> list[tuple[str, int]]:
    amounts = ((name, getattr(cost, unit)) for name, unit in _UNITS.items())
    return [
        (name, amount) for name, amount in amounts if amount > (getattr(limits, name) or amount)
    ]


def _least(request: Request) -> Spend:
    """A word is a token or more."""
    calls = 1 + len(request.followups)
    return Spend(calls, calls * len(wording_of(request).split()))


def _most(request: Request) -> Spend:
    calls = (1 + len(request.followups)) * (1 + request.max_tool_rounds if request.tools else 1)
    # Digits, code and most scripts take more tokens than English prose does.
    prompt = BYTES_A_TOKEN * prompt_tokens(request)
    return Spend(calls, calls * (prompt + (request.sampling.max_tokens or _UNBOUNDED_REPLY)))


class Pacer:
    def __init__(self, limits: Limits) -> None:
        self._request_s = 60 / limits.requests_per_minute if limits.requests_per_minute else 0.0
        self._token_s = 60 / limits.tokens_per_minute if limits.tokens_per_minute else 0.0
        self._requests_free = self._tokens_free = time.monotonic()
        self._lock = asyncio.Lock()
        self._replies = self._unforeseen = 0

    async def wait(self, request: Request) -> int:
        """Returns when the attempt may go, with the tokens that it was charged in advance."""
        if not (self._request_s or self._token_s):
            return 0
        async with self._lock:
            while (early := max(self._requests_free, self._tokens_free) - time.monotonic()) > 0:
                await asyncio.sleep(min(early, _LOOK_AGAIN_S))
            first = min(request.sampling.max_tokens or _FIRST_GUESS, _FIRST_GUESS)
            beyond_prompt = self._unforeseen // self._replies if self._replies else first
            charged = max(1, prompt_tokens(request) + beyond_prompt)
            now = time.monotonic()
            self._requests_free = now + self._request_s
            self._tokens_free = now + charged * self._token_s
        return charged

    def correct(self, request: Request, reply: Reply, charged: int) -> None:
        """Replaces the charge with what the server counted."""
        if self._token_s:
            tokens = cost_of(request, reply).tokens
            self._replies += 1
            self._unforeseen += tokens - prompt_tokens(request)
            owed = (tokens - charged) * self._token_s
            start = max(self._tokens_free, time.monotonic()) if owed > 0 else self._tokens_free
            self._tokens_free = start + owed
