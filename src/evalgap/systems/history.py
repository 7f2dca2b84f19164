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
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_ACKNOWLEDGEMENT = Turn(role="assistant", content=Wording("OK."))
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
            result_at = results.get((at, number))
            if result_at is None:
                edits.append(("unanswered_call", at))
                if drop_unpaired or turn.role != "assistant":
                    continue
            elif any(between.role != "tool" for between in turns[at + 1 : result_at]):
                edits.append(("late_result", result_at))
            call_id = usable_id(call.id, taken)
            taken.add(call_id)
            edits += [("call_id", at)] if call_id != call.id else []
            calls.append(call.model_copy(update={"id": call_id}))
            content = UNANSWERED if result_at is None else turns[result_at].content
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
            fitting = [call for call in awaited if call[0] == named or not named]
            fitting += [call for call in awaited if match_unnamed_calls and not call[0]]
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
    candidates = (f"call{number:05d}" for number in count(len(taken)))
    return next(call_id for call_id in candidates if call_id not in taken)


def withheld_call() -> ToolCall:
    """Stands for a broken call that the server keeps to itself."""
    return ToolCall(id=fresh_id(()), name=NO_TEXT, arguments=NO_TEXT, malformed=True)


def with_short_ids(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """Each call's id as nine letters and digits. Ids that have that form already are kept."""
    ids = [call.id for turn in turns for call in turn.tool_calls]
    taken = {call_id for call_id in ids if _SHORT_ID.fullmatch(call_id)}
    renamed: dict[str, str] = {}
    for call_id in ids:
        if not _SHORT_ID.fullmatch(call_id):
            renamed[call_id] = fresh_id(taken)
            taken.add(renamed[call_id])

    def shortened(turn: Turn) -> Turn:
        calls = tuple(
            call.model_copy(update={"id": renamed.get(call.id, call.id)})
            for call in turn.tool_calls
        )
        answered = turn.tool_call_id and renamed.get(turn.tool_call_id, turn.tool_call_id)
        return turn.model_copy(update={"tool_calls": calls, "tool_call_id": answered})

    return tuple(map(shortened, turns))


def with_results_acknowledged(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """With a word from the assistant wherever the user speaks straight after a tool's result."""
    bridged: list[Turn] = []
    for turn in turns:
        if turn.role == "user" and bridged and bridged[-1].role == "tool":
            bridged.append(_ACKNOWLEDGEMENT)
        bridged.append(turn)
    return tuple(bridged)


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
