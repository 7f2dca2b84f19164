"""What requests cost in calls and tokens. Where no server counted, length gives an estimate."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalgap.spec.conversation import Call, Reply, Request, Turn
from evalgap.spec.plan import Cost
from evalgap.spec.wording import Wording

BYTES_A_TOKEN = 4
TOKENS_A_MESSAGE = 5
"""For the role and the marks that a chat template puts round each message."""
_TYPICAL_REPLY = 256
"""The size taken for a reply that is sent back before a follow-up, where nothing caps it."""


@dataclass(frozen=True)
class Spend:
    calls: int = 0
    tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.calls + other.calls, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.calls - other.calls, self.tokens - other.tokens)


def prompt_tokens(request: Request) -> int:
    """Of the first model turn."""
    tools = sum(_tokens(json.dumps(tool.declaration)) for tool in request.tools)
    system = _message(request.system_prompt) if request.system_prompt else 0
    return system + tools + sum(map(_turn, request.turns))


def cost_of(request: Request, reply: Reply) -> Spend:
    """By the server's own counts, or estimated where it gave none."""
    lost = lost_cost(request, reply.lost_calls)
    if reply.status == "error":
        return lost if reply.lost_calls else Spend(1)
    calls = 1 + sum(turn.role == "assistant" for turn in reply.turns)
    if reply.tool_calls and reply.turns and reply.turns[-1].role == "assistant":
        calls -= 1  # It ended on a tool call, which is among the turns.
    output = reply.answer.reveal_plaintext() + reply.reasoning.reveal_plaintext()
    return lost + Spend(
        calls,
        (reply.input_tokens or calls * prompt_tokens(request))
        + (reply.output_tokens or _tokens(output) + sum(map(_turn, reply.turns))),
    )


def lost_cost(request: Request, calls: int) -> Spend:
    """Of attempts that drew no reply. Each is taken to have used its whole budget."""
    if not calls:
        return Spend()
    return Spend(calls, calls * (prompt_tokens(request) + (request.sampling.max_tokens or 0)))


def costs(calls: Iterable[Call]) -> list[Cost]:
    """Calls that share a reply count once, and each follow-up is a call of its own."""
    requests: dict[tuple[str, str], dict[str, Request]] = defaultdict(dict)
    for call in calls:
        requests[call.system, call.workload][call.key] = call.request
    return [_cost(*place, list(by_key.values())) for place, by_key in sorted(requests.items())]


def _cost(system: str, workload: str, requests: Sequence[Request]) -> Cost:
    caps = [
        (request.sampling.max_tokens or 0) * (1 + len(request.followups)) for request in requests
    ]
    return Cost(
        system=system,
        workload=workload,
        calls=sum(1 + len(request.followups) for request in requests),
        input_tokens=sum(map(_input_tokens, requests)),
        output_tokens=sum(caps) if all(caps) else None,
    )


def _input_tokens(request: Request) -> int:
    """Each follow-up sends the whole conversation again."""
    total = sent = prompt_tokens(request)
    for followup in request.followups:
        reply = (request.sampling.max_tokens or _TYPICAL_REPLY) + TOKENS_A_MESSAGE
        sent += reply + _message(followup)
        total += sent
    return total


def _turn(turn: Turn) -> int:
    return _message(turn.content) + sum(_message(call.arguments) for call in turn.tool_calls)


def _message(text: Wording) -> int:
    return TOKENS_A_MESSAGE + _tokens(text.reveal_plaintext())


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_A_TOKEN)
