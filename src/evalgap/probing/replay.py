"""A logged conversation as a trajectory that any provider takes and a user could speak after.

Nothing is changed that need not be, and each change is recorded by its kind and its turn.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from evalgap.probing.tool_inference import infer_parameters
from evalgap.spec.conversation import NO_TEXT, ToolCall, Turn
from evalgap.spec.traffic import Session, ToolDefinition
from evalgap.spec.trajectory import Edit, EditKind, Trajectory
from evalgap.spec.wording import Wording
from evalgap.systems.history import usable_id
from evalgap.systems.tools import parse_arguments

_Placed = tuple[int, Turn]


@dataclass
class _Editor:
    edits: list[Edit] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)

    def note(self, kind: EditKind, turn: int) -> None:
        self.edits.append(Edit(kind=kind, turn=turn))


def trajectory_of(logged: Session, redacted: Session, most: int | None = None) -> Trajectory | None:
    """Keeps at most the first `most` turns. None if the assistant never answers a user in them."""
    editor = _Editor()
    placed = list(enumerate(redacted.messages, 1))
    end = _end(placed[:most])
    if end is None:
        return None
    if end < len(placed):
        editor.note("cut", end + 1)
    for (at, turn), before in zip(placed[:end], logged.messages, strict=False):
        if _unreasoned(turn) != _unreasoned(before):
            editor.note("redaction", at)
    if redacted.tools != logged.tools:
        editor.note("redaction", 0)
    prompt = _system_prompt(placed[:end], editor)
    turns = tuple(_turns([each for each in placed[:end] if each[1].role != "system"], editor))
    tools = _tools(redacted.tools, placed, editor)
    edits = tuple(sorted(editor.edits, key=lambda edit: (edit.turn, edit.kind)))
    return Trajectory(format=1, system_prompt=prompt, tools=tools, turns=turns, edits=edits)


def _says_something(turn: Turn) -> bool:
    return bool(turn.content.reveal_plaintext().strip())


def _unreasoned(turn: Turn) -> Turn:
    return Turn(
        role=turn.role,
        content=turn.content,
        tool_calls=turn.tool_calls,
        tool_call_id=turn.tool_call_id,
    )


def _end(placed: Sequence[_Placed]) -> int | None:
    """The last turn after which it is the user's turn to speak."""
    asked = next((at for at, t in placed if t.role == "user" and _says_something(t)), len(placed))
    answers = (
        at
        for at, turn in placed[asked:]
        if turn.role == "assistant" and _says_something(turn) and not turn.tool_calls
    )
    return max(answers, default=None)


def _system_prompt(placed: Sequence[_Placed], editor: _Editor) -> Wording | None:
    opening = len(list(takewhile(lambda each: each[1].role == "system", placed)))
    texts = []
    for at, turn in placed:
        if turn.role == "system" and _says_something(turn):
            texts.append(turn.content.reveal_plaintext())
            if at > opening:
                editor.note("late_system_turn", at)
    return Wording("\n\n".join(texts)) if texts else None


def _turns(placed: Sequence[_Placed], editor: _Editor) -> Iterator[Turn]:
    claimed: set[int] = set()
    for index, (at, turn) in enumerate(placed):
        if turn.role == "tool":
            if at not in claimed:
                editor.note("stray_result", at)
            continue
        if turn.reasoning:
            editor.note("reasoning", at)
        after = list(takewhile(lambda each: each[1].role == "tool", placed[index + 1 :]))
        calls, results = [], {}
        for call in turn.tool_calls:
            free = [each for each in after if each[0] not in claimed and turn.role == "assistant"]
            if found := _result_of(call, free):
                claimed.add(found[0])
                calls.append(_sendable(call, at, editor))
                results[found[0]] = Turn(
                    role="tool", content=found[1].content, tool_call_id=calls[-1].id
                )
            else:
                editor.note("unanswered_call", at)
        if calls or _says_something(turn):
            said = turn.content if _says_something(turn) else NO_TEXT
            yield Turn(role=turn.role, content=said, tool_calls=tuple(calls))
            yield from (results[place] for place in sorted(results))
        elif not turn.tool_calls:
            editor.note("empty_turn", at)


def _result_of(call: ToolCall, results: Sequence[_Placed]) -> _Placed | None:
    """By its id; where either side has none, by its order."""
    named = [each for each in results if each[1].tool_call_id == call.id]
    unnamed = [each for each in results if not (call.id and each[1].tool_call_id)]
    return next(iter(named + unnamed), None)


def _sendable(call: ToolCall, at: int, editor: _Editor) -> ToolCall:
    call_id = usable_id(call.id, editor.ids)
    if call_id != call.id:
        editor.note("call_id", at)
    editor.ids.add(call_id)
    name = Wording(_tool_name(call.name.reveal_plaintext()))
    readable = parse_arguments(call.arguments) is not None
    if name != call.name or not readable:
        editor.note("malformed_call", at)
    return ToolCall(id=call_id, name=name, arguments=call.arguments if readable else Wording("{}"))


def _tool_name(logged: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", logged)[:64] or "unknown"


def _tools(
    defined: Sequence[ToolDefinition], placed: Sequence[_Placed], editor: _Editor
) -> tuple[ToolDefinition, ...]:
    """Calls in the part that was cut off count too: the agent had those tools all along."""
    tools = {
        _tool_name(tool.name): tool.model_copy(update={"name": _tool_name(tool.name)})
        for tool in defined
        if parse_arguments(tool.parameters) is not None
    }
    calls: dict[str, list[tuple[int, ToolCall]]] = {}
    for at, turn in placed:
        for call in turn.tool_calls:
            calls.setdefault(_tool_name(call.name.reveal_plaintext()), []).append((at, call))
    for name, made in calls.items():
        if name not in tools:
            schema = infer_parameters([parse_arguments(call.arguments) or {} for _, call in made])
            tools[name] = ToolDefinition(name=name, parameters=Wording(json.dumps(schema)))
            editor.note("inferred_tool", made[0][0])
    return tuple(tools.values())
