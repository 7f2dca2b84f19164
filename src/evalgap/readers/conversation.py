"""A conversation while it is being read. It is cheap to build, since a sample keeps few of them."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from evalgap.files.cells import as_label
from evalgap.files.dates import parse_datetime
from evalgap.files.json_fields import as_string, label
from evalgap.readers.placeholders import is_placeholder
from evalgap.spec.conversation import Session, ToolCall, ToolDefinition, Turn
from evalgap.spec.wording import Wording

log = logging.getLogger(__name__)


def as_wording(text: str) -> Wording:
    return Wording(as_string(text))


@dataclass(slots=True, repr=False)
class Call:
    id: str
    name: str
    arguments: str
    malformed: bool = False


@dataclass(slots=True, repr=False)
class Message:
    role: Any
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    answers: str = ""
    """The id of the call that a tool result belongs to."""
    tool: str = ""

    def turn(self) -> Turn:
        calls = tuple(
            ToolCall(
                id=call.id,
                name=as_wording(call.name),
                arguments=as_wording(call.arguments),
                malformed=call.malformed,
            )
            for call in self.calls
        )
        return Turn(
            role=self.role,
            content=as_wording(self.text),
            reasoning=as_wording(self.reasoning),
            tool_calls=calls,
            tool_call_id=self.answers or None,
        )


@dataclass(slots=True, repr=False)
class Conversation:
    messages: list[Message] = field(default_factory=list)
    tools: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each tool's description and parameters."""
    labels: dict[str, Any] = field(default_factory=dict)
    """The session's other fields, as the log has them."""
    dropped: list[str] = field(default_factory=list)
    """What the messages held that is not kept, an entry for each."""
    unknown_speaker: bool = False
    """A message has a role that is not known, and may be a reply that passes for a request."""

    @property
    def has_request(self) -> bool:
        return any(message.role == "user" for message in self.messages)

    @property
    def filled_turns(self) -> int:
        return sum(bool(message.text or message.calls) for message in self.messages)

    @property
    def workload(self) -> str | None:
        return self.label("workload")

    @property
    def size(self) -> int:
        """Roughly its bytes in memory."""
        size = 600 + sum(len(text) + len(schema) for text, schema in self.tools.values())
        for message in self.messages:
            size += 300 + len(message.text) + len(message.reasoning)
            size += sum(len(call.arguments) for call in message.calls)
        return size

    def note(self, **labels: Any) -> None:
        """Fills in the labels that it still lacks."""
        for name, value in labels.items():
            if value is not None:
                self.labels.setdefault(name, value)

    def drop_placeholders(self) -> bool:
        """Leaves out what the log hid. Returns False if that leaves no conversation to keep.

        One can do without its system prompt or its last reply, but not without any other turn.
        """
        hidden = [message for message in self.messages if is_placeholder(message.text)]
        for message in hidden:
            is_reply = message.role == "assistant" and (
                message.calls or message is self.messages[-1]
            )
            if not (is_reply or message.role == "system"):
                self.messages = []
                return False
            self.dropped.append("text that the log has hidden")
            message.text = ""
            if not message.calls:
                self.messages = [other for other in self.messages if other is not message]
        return True

    def session(self) -> Session:
        return Session(
            id=self.label("id"),
            repeat=self.labels.get("repeat", 0),
            workload=self.workload,
            stratum=self.label("stratum"),
            timestamp=parse_datetime(self.labels.get("timestamp")),
            model=self.label("model"),
            messages=_turns(self.messages),
            tools=tuple(
                ToolDefinition(name=name, description=as_wording(text), parameters=as_wording(form))
                for name, (text, form) in self.tools.items()
            ),
        )

    def label(self, name: str) -> str | None:
        """One of the log's fields for it, such as `id` or `stratum`, as text."""
        return as_label(label(self.labels.get(name)) or "") or None


@dataclass
class Tally:
    """All of a log that was left out, by kind."""

    passed_over: Counter[str] = field(default_factory=Counter)
    first_line: dict[str, int] = field(default_factory=dict)

    def count(self, what: str, line: int) -> None:
        self.passed_over[what] += 1
        self.first_line.setdefault(what, line)

    def warn(self, file: str) -> None:
        for what, count in self.passed_over.items():
            log.warning(
                f"passed over {what}: {count}, the first at {file}:{self.first_line[what]}."
            )


def _turns(messages: list[Message]) -> tuple[Turn, ...]:
    """Some APIs give calls no id, and tie a result to its call by name or by order alone."""
    turns: list[Turn] = []
    waiting: list[Call] = []
    for message in messages:
        calls = [
            replace(call, id=call.id or f"call_{len(turns)}_{at}")
            for at, call in enumerate(message.calls)
        ]
        waiting = list(calls) if calls else waiting
        answers = _answered(message, waiting) if message.role == "tool" else ""
        turns.append(replace(message, calls=calls, answers=answers).turn())
    return tuple(turns)


def _answered(result: Message, waiting: list[Call]) -> str:
    if result.answers:
        matches = [call for call in waiting if call.id == result.answers]
    else:
        matches = [call for call in waiting if call.name == result.tool] or waiting
    return waiting.pop(waiting.index(matches[0])).id if matches else result.answers
