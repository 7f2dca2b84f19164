"""A probe, the item that it is drafted from, and the sealed things that it is sent with."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evalgap.spec.base import Label, Name, Record, UserRecord
from evalgap.spec.conversation import Step, ToolDefinition, Turn
from evalgap.spec.wording import Wording

Expect = Literal["answer", "refuse"]
Consent = Literal["opt-in", "shadow"]


def _one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str | Wording) else value


def _not_blank(text: Wording) -> Wording:
    if not text.reveal_plaintext().strip():
        raise ValueError("is empty")
    return text


def _json_text(value: object) -> str:
    """From JSON's values, or from its text as a table's cell holds it."""
    value = value.reveal_plaintext() if isinstance(value, Wording) else value
    try:
        data = json.loads(value) if isinstance(value, str) else value
        return json.dumps(data, ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        raise ValueError('must be JSON, such as {"balance": 20}') from None


def _result_text(value: object) -> object:
    """A tool may answer with text, or with JSON's values."""
    return value if isinstance(value, str | Wording) else _json_text(value)


Text = Annotated[Wording, AfterValidator(_not_blank)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_one_or_many)]


def pool_key(workload: str) -> str:
    """Case makes no other folder on macOS or Windows, nor does a final period on Windows."""
    return workload.casefold().rstrip(".")


class Origin(UserRecord):
    """What a log said of a real request."""

    consent: Consent
    on: date | None = None
    """The day of the request."""
    log_ids: tuple[str, ...] = ()
    """Keyed tags of the log's ids for its conversation, by which it can be erased."""
    calls: tuple[Step, ...] = ()
    """The tool calls of the logged reply. Their results answer the same calls in an audit."""
    erased: bool = False
    """Its words are gone. What is left keeps its place, and its scores, in old draws."""


class Probe(UserRecord):
    id: Name | None = None
    """Public, so it says nothing of the wording. The registry gives one where there is none."""
    workload: Name
    eval: Text
    paraphrase: Texts = ()
    production: Text
    thread: tuple[Turn, ...] = ()
    """The turns before the production message."""
    gold: Text | None = None
    expect: Expect = "answer"
    stratum: Label | None = None
    family: Label | None = None
    """Public. Shared by related probes, such as variants of one task, which count as a cluster."""
    choices: tuple[Text, ...] = ()
    needs_choices: bool = False
    """The task makes no sense without its choices, so the rungs with no frame list them too."""
    eval_thread: tuple[Turn, ...] = ()
    """Earlier turns without which the task makes no sense. No rung leaves them out."""
    followups: Texts = ()
    """Scripted user turns that get live replies."""
    production_followups: Texts = ()
    """In place of `followups` on the rungs that have the user's own wording."""
    context: Texts = ()
    """Passages, such as retrieved documents. Every rung gets them, and so does the judge."""
    tool_results: dict[Name, Annotated[Text, BeforeValidator(_result_text)]] = Field(default={})
    """By a tool's name, what it answers. A reply that did not get them all is unscored."""
    reference: Text | None = None
    """A reply for the `pairwise` grader to compare with."""
    origin: Origin | None = None
    """Set by `probes from-traffic`, on a real user's request."""
    trajectory: Name | None = None
    rubric: Text | None = None
    setup: Annotated[Wording, BeforeValidator(_json_text)] | None = None
    """JSON that an agent starts from."""
    tags: Annotated[tuple[Label, ...], BeforeValidator(_one_or_many)] = ()
    example: bool = False
    """Public, unsealed and never drawn: the report shows it."""
    regression: bool = False
    """Runs in every audit, uncapped, and stays out of the gap."""
    written_on: date | None = None
    """Public. Give it for a probe that is older than its sealing, as 2026-12-01."""
    reviewed_on: date | None = None
    """Public. When someone last confirmed the gold answer, as 2026-12-01."""
    incident: Name | None = None
    """Public. The id of the incident that this probe guards against."""

    @model_validator(mode="after")
    def _keeps_customers_words_sealed(self) -> Self:
        if self.example and self.origin:
            raise ValueError("a real request cannot be an `example`, which is public")
        return self

    @property
    def erased(self) -> bool:
        return self.origin is not None and self.origin.erased


@dataclass(frozen=True)
class Item:
    place: str
    """As "file:line"."""
    line: int
    task: Wording
    thread: tuple[Turn, ...] = ()
    """The turns before the task."""
    gold: Wording | None = None
    """Where there are choices, the text of the right one."""
    choices: tuple[Wording, ...] = ()
    expect: Expect = "answer"
    stratum: str | None = None
    family: str | None = None
    rubric: Wording | None = None


class SealedPair(Record):
    format: Literal[1]
    eval: Wording
    twin: Wording


EditKind = Literal[
    "cut",
    "unanswered_call",
    "stray_result",
    "late_result",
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
    "late_result": ("late result moved up", "late results moved up"),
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
    phrases = []
    for kind, (singular, plural) in EDITS.items():
        count = counts.get(kind)
        if count:
            phrases.append(f"{count:,} {singular if count == 1 else plural}")
    return ", ".join(phrases) or "no edits"


def passages_text(context: tuple[Wording, ...]) -> str:
    """A probe's passages as they stand before its task, the same on every rung."""
    return "".join(
        f"[{number}] {passage.reveal_plaintext()}\n\n" for number, passage in enumerate(context, 1)
    )
