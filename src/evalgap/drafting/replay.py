"""A logged conversation as a sealed trajectory that any provider takes and a probe can follow.

Nothing is changed that need not be, and each change is recorded by its kind and its turn.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from evalgap.files.text import name_of
from evalgap.readers.redaction import Redactor
from evalgap.registry.items import NewItem
from evalgap.registry.store import Registry
from evalgap.spec.conversation import Session, ToolCall, ToolDefinition, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Edit, EditKind, Trajectory
from evalgap.spec.wording import Wording
from evalgap.systems.history import parse_arguments, repair_history
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.traffic import open_sessions

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
_DEEPEST = 6


_Placed = tuple[int, Turn]


MOST_AT_ONCE = 200
"""More is likely a whole production log, given by mistake, and git never forgets."""


@dataclass(frozen=True)
class Sealed:
    position: int
    """Among the log's conversations, from 1."""
    id: str | None
    """None where the conversation cannot be replayed."""
    trajectory: Trajectory | None


def seal_trajectories(
    workspace: WorkspaceFolder,
    log: Path,
    name: str,
    *,
    only: Sequence[int] = (),
    turns: int | None = None,
    redact: bool = True,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> list[Sealed]:
    """One conversation takes `name` as its id; several take `name` and their position."""
    vault = Registry.at(workspace.root).unlock()
    found: dict[int, Trajectory | None] = {}
    position = 0
    for position, session in enumerate(open_sessions(log, columns=columns, sheet=sheet), 1):
        if not only or position in only:
            redacted = Redactor().session(session) if redact else session
            found[position] = trajectory_of(session, redacted, turns)
        if len(found) > MOST_AT_ONCE:
            raise InputError(
                f"{name_of(log)} has over {MOST_AT_ONCE} conversations.\nPick some with --only N."
            )
    if set(only) - found.keys():
        raise InputError(f"{name_of(log)} has conversations 1 to {position}.\nCorrect --only.")
    if not any(found.values()):
        raise InputError(
            f"{name_of(log)} has no conversation in which the assistant answers a user"
            f"{f' within {turns} turns' if turns else ''}.\nGive a log that holds the replies too."
        )
    ids: dict[Trajectory, str] = {}
    for at, trajectory in found.items():
        if trajectory:
            ids.setdefault(trajectory, name if len(found) == 1 else f"{name}-{at}")
    vault.add([], items=[NewItem("trajectory", each, given) for each, given in ids.items()])
    return [Sealed(at, ids[each] if each else None, each) for at, each in found.items()]


@dataclass
class _Editor:
    edits: list[Edit] = field(default_factory=list)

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
    turns = _turns([each for each in placed[:end] if each[1].role != "system"], editor)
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


def _turns(placed: Sequence[_Placed], editor: _Editor) -> tuple[Turn, ...]:
    turns = []
    for at, turn in placed:
        if turn.reasoning:
            editor.note("reasoning", at)
        calls = tuple(_well_formed(call, at, editor) for call in turn.tool_calls)
        turns.append(_unreasoned(turn).model_copy(update={"tool_calls": calls}))
    repaired = repair_history(turns, drop_unpaired=True)
    for kind, index in repaired.edits:
        editor.note(kind, placed[index][0])
    return repaired.turns


def _well_formed(call: ToolCall, at: int, editor: _Editor) -> ToolCall:
    name = Wording(_tool_name(call.name.reveal_plaintext()))
    readable = parse_arguments(call.arguments) is not None
    if name != call.name or not readable:
        editor.note("malformed_call", at)
    return ToolCall(id=call.id, name=name, arguments=call.arguments if readable else Wording("{}"))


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


def infer_parameters(calls: Sequence[Mapping[str, Any]], depth: int = 0) -> dict[str, Any]:
    """No argument is required: a few calls cannot show that one is."""
    names = dict.fromkeys(name for call in calls for name in call)
    properties = {name: _schema([c[name] for c in calls if name in c], depth) for name in names}
    return {"type": "object", "properties": properties}


def _schema(values: Sequence[Any], depth: int) -> dict[str, Any]:
    if not values or depth == _DEEPEST:
        return {}
    if all(isinstance(value, dict) for value in values):
        return infer_parameters(values, depth + 1)
    if all(isinstance(value, list) for value in values):
        items = [item for value in values for item in value]
        return {"type": "array", "items": _schema(items, depth + 1)}
    kinds = {_TYPES.get(type(value)) for value in values}
    return {"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}
