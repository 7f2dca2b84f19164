"""Keeps an endpoint under its requests and tokens a minute.

Attempts are spaced evenly, because providers enforce a minute's limit second by second.
"""

import asyncio
import time

from evalgap.spec.conversation import Reply, Request
from evalgap.spec.system import Limits
from evalgap.systems.spending import cost_of, prompt_tokens

_FIRST_GUESS = 256
"""A reply's tokens, until there is one to go by."""
_LOOK_AGAIN_S = 0.25
"""A reply that was cheaper than guessed shortens a wait that has begun."""


class Pacer:
    def __init__(self, limits: Limits) -> None:
        self._request_s = 60 / limits.requests_per_minute if limits.requests_per_minute else 0.0
        self._token_s = 60 / limits.tokens_per_minute if limits.tokens_per_minute else 0.0
        self._requests_free = self._tokens_free = time.monotonic()
        self._in_line = asyncio.Lock()
        self._replies = self._unforeseen = 0

    async def wait(self, request: Request) -> int:
        """Returns when the attempt may go, with the tokens that it was charged in advance."""
        if not (self._request_s or self._token_s):
            return 0
        async with self._in_line:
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
