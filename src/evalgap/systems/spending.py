"""What calls cost, and the caps on it.

A cap is applied where a request starts, so nothing that was paid for is thrown away. Near the cap
requests go one at a time, so it is passed by the rest of one request at most.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalgap.spec.conversation import Reply, Request, Turn
from evalgap.spec.system import Limits, System
from evalgap.systems.dialogue import MAX_TOOL_ROUNDS
from evalgap.systems.server_text import wording_of

_CHARACTERS_A_TOKEN = 4
_UNBOUNDED_REPLY = 4096
"""The tokens set aside for a reply that has no max_tokens."""


@dataclass(frozen=True)
class Cost:
    calls: int = 0
    tokens: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.calls + other.calls, self.tokens + other.tokens)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.calls - other.calls, self.tokens - other.tokens)


def prompt_tokens(request: Request) -> int:
    """An estimate from the length alone."""
    declared = sum(len(str(tool.declaration)) for tool in request.tools)
    characters = len(request.system_prompt or "") + _length(request.turns) + declared
    return 1 + characters // _CHARACTERS_A_TOKEN


def cost_of(request: Request, reply: Reply) -> Cost:
    """By the server's own counts, or estimated where it gave none."""
    calls = 1 + sum(turn.role == "assistant" for turn in reply.turns)
    if reply.status == "error":
        return Cost(calls)
    if reply.tool_calls and reply.turns and reply.turns[-1].role == "assistant":
        calls -= 1  # It ended on a tool call, which is among the turns.
    written = len(reply.answer) + len(reply.reasoning) + _length(reply.turns)
    return Cost(
        calls,
        (reply.input_tokens or calls * prompt_tokens(request))
        + (reply.output_tokens or written // _CHARACTERS_A_TOKEN),
    )


def cap_faults(system: System, requests: Sequence[Request]) -> list[str]:
    """A sentence for each cap that these requests pass, however short their replies."""
    limits, faults = system.limits, []
    if limits.max_calls is None and limits.max_total_tokens is None:
        return []
    least = sum(map(_least, requests), Cost())
    for name, needed in _passed(limits, least):
        faults.append(
            f'"{system.label}" needs at least {needed:,} {_UNITS[name]}, and limits.{name} is '
            f"{getattr(limits, name):,}. Raise it, draw fewer probes, or set `ladder: pair`."
        )
    return faults


class Cap:
    def __init__(self, limits: Limits, earlier: Iterable[tuple[Request, Reply]]) -> None:
        self._limits = limits
        self._applies = bool(limits.max_calls or limits.max_total_tokens)
        self._spent = sum((cost_of(*pair) for pair in earlier if self._applies), Cost())
        self._reserved = Cost()
        self._settled = asyncio.Event()
        self._one_by_one = asyncio.Lock()
        self.reached: str | None = None
        """Says which cap, once one has turned a request away."""

    async def admit(self, request: Request) -> bool:
        """Whether the request may start. If so, `settle` must follow."""
        if not self._applies:
            return True
        most = _most(request)
        async with self._one_by_one:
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

    def settle(self, request: Request, reply: Reply) -> None:
        if self._applies:
            self._reserved -= _most(request)
            self._spent += cost_of(request, reply)
            self._settled.set()


_UNITS = {"max_calls": "calls", "max_total_tokens": "tokens"}


def _passed(limits: Limits, cost: Cost) -> list[tuple[str, int]]:
    amounts = ((name, getattr(cost, unit)) for name, unit in _UNITS.items())
    return [
        (name, amount) for name, amount in amounts if amount > (getattr(limits, name) or amount)
    ]


def _least(request: Request) -> Cost:
    """A word is a token or more."""
    calls = 1 + len(request.followups)
    return Cost(calls, calls * len(wording_of(request).split()))


def _most(request: Request) -> Cost:
    calls = (1 + len(request.followups)) * (1 + MAX_TOOL_ROUNDS if request.tools else 1)
    # Digits, code and most scripts take more tokens than English prose does.
    prompt = _CHARACTERS_A_TOKEN * prompt_tokens(request)
    return Cost(calls, calls * (prompt + (request.sampling.max_tokens or _UNBOUNDED_REPLY)))


def _length(turns: Iterable[Turn]) -> int:
    return sum(
        len(turn.content) + sum(len(call.arguments) for call in turn.tool_calls) for turn in turns
    )
