"""The calls and tokens that requests will take, with no tokenizer and no model."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from evalgap.spec.call import Call
from evalgap.spec.conversation import Request, Turn
from evalgap.spec.plan import Cost
from evalgap.spec.wording import Wording

BYTES_A_TOKEN = 4
TOKENS_A_MESSAGE = 5
"""For the role and the marks that a chat template puts round each message."""
_UNBOUNDED_REPLY = 256
"""The size taken for a reply that is sent back before a follow-up, where nothing caps it."""


def costs(calls: Iterable[Call]) -> list[Cost]:
    """Calls that share a reply count once, and each follow-up is a call of its own."""
    requests: dict[tuple[str, str], dict[str, Request]] = defaultdict(dict)
    for call in calls:
        requests[call.system, call.workload][call.key] = call.request
    return [_cost(*place, list(own.values())) for place, own in sorted(requests.items())]


def _cost(system: str, workload: str, requests: Sequence[Request]) -> Cost:
    caps = [(one.sampling.max_tokens or 0) * (1 + len(one.followups)) for one in requests]
    return Cost(
        system=system,
        workload=workload,
        calls=sum(1 + len(request.followups) for request in requests),
        input_tokens=sum(map(input_tokens, requests)),
        output_tokens=sum(caps) if all(caps) else None,
    )


def input_tokens(request: Request) -> int:
    """Each follow-up sends the whole conversation again."""
    sent = sum(map(_turn, request.turns))
    sent += sum(_tokens(tool.model_dump_json(exclude={"result"})) for tool in request.tools)
    if request.system_prompt:
        sent += _message(request.system_prompt)
    total = sent
    for followup in request.followups:
        reply = (request.sampling.max_tokens or _UNBOUNDED_REPLY) + TOKENS_A_MESSAGE
        sent += reply + _message(followup)
        total += sent
    return total


def _turn(turn: Turn) -> int:
    return _message(turn.content) + sum(_message(call.arguments) for call in turn.tool_calls)


def _message(text: Wording) -> int:
    return TOKENS_A_MESSAGE + _tokens(text.reveal_plaintext())


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_A_TOKEN)
