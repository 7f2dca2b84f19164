"""A recorded conversation, sealed once and replayed before any number of probes."""

from typing import Literal

from evalgap.spec.conversation import Turn
from evalgap.spec.record import Record
from evalgap.spec.traffic import ToolDefinition
from evalgap.spec.wording import Wording

EditKind = Literal[
    "cut",
    "unanswered_call",
    "stray_result",
    "empty_turn",
    "reasoning",
    "late_system_turn",
    "call_id",
    "malformed_call",
    "redaction",
    "inferred_tool",
]
EDITS: dict[EditKind, tuple[str, str]] = {
    "cut": ("ending cut", "endings cut"),
    "unanswered_call": ("unanswered call dropped", "unanswered calls dropped"),
    "stray_result": ("stray result dropped", "stray results dropped"),
    "empty_turn": ("empty turn dropped", "empty turns dropped"),
    "reasoning": ("turn's reasoning dropped", "turns' reasoning dropped"),
    "late_system_turn": ("system turn moved up", "system turns moved up"),
    "call_id": ("call id replaced", "call ids replaced"),
    "malformed_call": ("malformed call repaired", "malformed calls repaired"),
    "redaction": ("turn redacted", "turns redacted"),
    "inferred_tool": ("tool inferred", "tools inferred"),
}
"""How to count one and several of each kind."""


class Edit(Record):
    kind: EditKind
    turn: int
    """In the log, from 1. For a cut, the first turn left out; 0 for a tool's definition."""


class Trajectory(Record):
    format: Literal[1]
    system_prompt: Wording | None = None
    tools: tuple[ToolDefinition, ...] = ()
    turns: tuple[Turn, ...]
    """Every call has its result, and the last turn is the assistant's word to the user."""
    edits: tuple[Edit, ...] = ()
    """All that differs from the log."""


def counted_edits(counts: dict[EditKind, int]) -> str:
    said = [f"{n:,} {names[n != 1]}" for kind, names in EDITS.items() if (n := counts.get(kind))]
    return ", ".join(said) or "no edits"
