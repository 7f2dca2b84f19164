"""Makes any recorded conversation one that a strict API accepts, and says what it changed.

Real logs reuse call ids, lose results and hold empty turns. A valid history passes unchanged.
"""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NoReturn

from evalgap.spec.conversation import NO_TEXT, Request, Tool, ToolCall, Turn
from evalgap.spec.probe import EditKind
from evalgap.spec.wording import Wording

UNANSWERED = Wording("No result was recorded.")
ORPHAN = "Tool result: "

_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""Anthropic's alphabet and OpenAI's length."""
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True)
class Repaired:
    turns: tuple[Turn, ...]
    edits: tuple[tuple[EditKind, int], ...]
    """Each change, with the index of its turn among those given."""


def repair_history(turns: Sequence[Turn], *, drop_unpaired: bool = False) -> Repaired:
    """Every call gets an id of its own and exactly one result, straight after it.

    A call with no result gets a placeholder, and a result with no call becomes a user's turn,
    unless `drop_unpaired` leaves both out.
    """
    results = _results(turns, match_unnamed_calls=drop_unpaired)
    paired = set(results.values())
    out: list[Turn] = []
    edits: list[tuple[EditKind, int]] = []
    taken: set[str] = set()
    for at, turn in enumerate(turns):
        text = turn.content.reveal_plaintext()
        if turn.role == "tool":
            if at not in paired:
                edits.append(("stray_result", at))
                if text.strip() and not drop_unpaired:
                    out.append(Turn(role="user", content=Wording(ORPHAN + text)))
            continue
        calls, answers = [], []
        for number, call in enumerate(turn.tool_calls):
            found = results.get((at, number))
            if found is None:
                edits.append(("unanswered_call", at))
                if drop_unpaired or turn.role != "assistant":
                    continue
            elif any(between.role != "tool" for between in turns[at + 1 : found]):
                edits.append(("late_result", found))
            call_id = usable_id(call.id, taken)
            taken.add(call_id)
            edits += [("call_id", at)] if call_id != call.id else []
            calls.append(call.model_copy(update={"id": call_id}))
            content = UNANSWERED if found is None else turns[found].content
            answers.append(Turn(role="tool", content=content, tool_call_id=call_id))
        if calls or text.strip():
            out += (_with_calls(turn, calls), *answers)
        elif not turn.tool_calls:
            edits.append(("empty_turn", at))
    return Repaired(tuple(out), tuple(edits))


def _results(turns: Sequence[Turn], *, match_unnamed_calls: bool) -> dict[tuple[int, int], int]:
    """The index of each call's result. One without an id answers the call that is next in line."""
    results = {}
    awaited: list[tuple[str, tuple[int, int]]] = []
    for at, turn in enumerate(turns):
        if turn.role == "assistant":
            # The newest calls come first, since a reused id means the latest call that had it.
            awaited[:0] = [(call.id, (at, n)) for n, call in enumerate(turn.tool_calls)]
        elif turn.role == "tool":
            named = turn.tool_call_id
            fitting = [one for one in awaited if one[0] == named or not named]
            fitting += [one for one in awaited if match_unnamed_calls and not one[0]]
            if fitting:
                awaited.remove(fitting[0])
                results[fitting[0][1]] = at
    return results


def _with_calls(turn: Turn, calls: Sequence[ToolCall]) -> Turn:
    """Without its signature, which holds only for the server and conversation that it came from."""
    if not (turn.tool_calls or turn.tool_call_id is not None or turn.signed_reasoning):
        return turn
    reasoning = turn.reasoning if calls else NO_TEXT
    return Turn(role=turn.role, content=turn.content, tool_calls=tuple(calls), reasoning=reasoning)


def usable_id(given: str | None, taken: Collection[str]) -> str:
    return given if given and _ID.fullmatch(given) and given not in taken else fresh_id(taken)


def fresh_id(taken: Collection[str]) -> str:
    # Nine letters and digits is the strictest form that a server asks of an id.
    return next(made for n in count(len(taken)) if (made := f"call{n:05d}") not in taken)


def sendable_name(call: ToolCall) -> str:
    name = call.name.reveal_plaintext()
    return name if _TOOL_NAME.fullmatch(name) else "unknown"


def sendable_call(call: ToolCall) -> ToolCall:
    name, arguments = Wording(sendable_name(call)), Wording(sendable_arguments(call))
    return ToolCall(id=call.id, name=name, arguments=arguments)


def tools_of_history(request: Request) -> tuple[Tool, ...]:
    """Bare declarations of the tools once called: some servers take no tool turn without them."""
    names = (sendable_name(call) for turn in request.turns for call in turn.tool_calls)
    return tuple(Tool(name=name) for name in dict.fromkeys(names))


def sendable_arguments(call: ToolCall) -> str:
    """Servers reject a history that holds the broken call which they themselves returned."""
    return call.arguments.reveal_plaintext() if parse_arguments(call.arguments) else "{}"


def parse_arguments(arguments: Wording) -> dict[str, Any] | None:
    """The arguments if they are a JSON object. Servers write a call that has none as no text."""
    try:
        parsed = json.loads(arguments.reveal_plaintext().strip() or "{}", parse_constant=_not_json)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _not_json(constant: str) -> NoReturn:
    raise ValueError
