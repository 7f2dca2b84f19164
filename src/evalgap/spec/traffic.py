"""A logged conversation: a sampled production request, or a whole transcript."""

import json
from datetime import datetime

from evalgap.spec.conversation import NO_TEXT, Tool, Turn
from evalgap.spec.record import Record
from evalgap.spec.wording import Wording

TRAFFIC_FORMAT = 1


class ToolDefinition(Record):
    """A tool as a log describes it, which may be in no form that a provider takes."""

    name: str
    description: Wording = NO_TEXT
    parameters: Wording = NO_TEXT
    """A JSON Schema as JSON text; empty where the log has none."""

    def as_tool(self) -> Tool:
        """Raises ValidationError if no provider would take the name."""
        schema = self.parameters.reveal_plaintext()
        given = {"parameters": json.loads(schema)} if schema else {}
        return Tool(name=self.name, description=self.description.reveal_plaintext(), **given)


class Session(Record):
    id: str | None = None
    """The log's own name for the row, the span or the sample."""
    repeat: int = 0
    """Tells apart several runs of one id."""
    workload: str | None = None
    stratum: str | None = None
    timestamp: datetime | None = None
    """In UTC."""
    model: str | None = None
    messages: tuple[Turn, ...]
    """With the system prompt first and the reply last, where the log has them."""
    tools: tuple[ToolDefinition, ...] = ()

    @property
    def system_prompt(self) -> Wording | None:
        texts = [turn.content.reveal_plaintext() for turn in self.messages if turn.role == "system"]
        return Wording("\n\n".join(texts)) if texts else None
