"""What is said to a model and what comes back, live or logged, in one shape for all providers."""

import json
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, JsonValue

from evalgap.spec.base import Label, Record, UserRecord
from evalgap.spec.ladder import Rung
from evalgap.spec.wording import Wording

NO_TEXT = Wording("")
MAX_TOOL_ROUNDS = 8
"""For each user turn, unless the harness sets another limit."""


class ToolCall(UserRecord):
    id: str
    name: Wording
    arguments: Wording
    """JSON text, exactly as the model wrote it."""
    malformed: bool = False


class Turn(UserRecord):
    role: Literal["system", "user", "assistant", "tool"]
    content: Wording = NO_TEXT
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    reasoning: Wording = NO_TEXT
    """What led to the tool calls or the answer. Some servers want it back."""
    signed_reasoning: Wording = NO_TEXT
    """The same as its server signed it, in JSON that only its provider reads. Never stored."""


class Step(UserRecord):
    """An action that an agent has already taken. evalgap records it and never runs it."""

    name: Wording
    arguments: Wording = NO_TEXT
    """JSON text."""
    result: Wording = NO_TEXT


class Tool(UserRecord):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    description: str = ""
    parameters: dict[str, JsonValue] = Field(default={"type": "object", "properties": {}})
    """A JSON Schema for the arguments."""
    result: str | None = None
    """The canned reply to a call."""
    function: Label | None = None
    """In place of `result`: a `module:function` that takes the arguments as keywords."""

    @property
    def declaration(self) -> dict[str, JsonValue]:
        """All that a model is told of it, in OpenAI's shape."""
        told = self.model_dump(include={"name", "description", "parameters"})
        return {"type": "function", "function": told}


_StopText = Annotated[str, Field(min_length=1)]


def _stop_texts(value: object) -> object:
    return (value,) if isinstance(value, str) else value or None


class Sampling(UserRecord):
    """A setting left out is left to the provider."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    reasoning_effort: Label | None = None
    seed: int | None = None
    stop: Annotated[tuple[_StopText, ...] | None, BeforeValidator(_stop_texts)] = None
    """Texts at which a reply ends."""


class Request(Record):
    system_prompt: Wording | None = None
    turns: tuple[Turn, ...]
    followups: tuple[Wording, ...] = ()
    """Scripted user turns, each sent after a live reply."""
    tools: tuple[Tool, ...] = ()
    tool_results: tuple[Step, ...] = ()
    """They answer a call before its tool does. One with no arguments answers any call to it."""
    sampling: Sampling = Sampling()
    max_tool_rounds: int = MAX_TOOL_ROUNDS
    setup: Wording | None = None
    """JSON text: what an agent starts from."""
    target: Wording | None = None
    """The gold, set only where the system's own scorer grades the reply. No model is shown it."""
    json_schema: dict[str, JsonValue] | None = None
    """A form that the answer should take. A provider that cannot enforce it passes it over."""
    session: str | None = None
    """From the reply before, in a conversation that goes on."""


class Reply(Record):
    """How a request ended, after its tool calls and follow-ups."""

    status: Literal["ok", "truncated", "blocked", "error"] = "ok"
    """`blocked` is the provider's content filter, never the model's own refusal."""
    answer: Wording = NO_TEXT
    """The last thing said to the user, without the reasoning."""
    declined: bool = False
    """The provider marked the answer as the model's own refusal."""
    reasoning: Wording = NO_TEXT
    signed_reasoning: Wording = NO_TEXT
    """On its way into the next `Turn` of a tool loop."""
    tool_calls: tuple[ToolCall, ...] = ()
    """Every call made, malformed ones too."""
    turns: tuple[Turn, ...] = ()
    """What lies between the request and the answer: calls, results, earlier replies, follow-ups."""
    steps: tuple[Step, ...] = ()
    """What an agent did by itself, in order."""
    state: Wording | None = None
    """JSON text: an agent's state at the end."""
    score: float | None = None
    """From the system's own scorer, from 0 to 1."""
    session: str | None = None
    """On its way into the next `Request` of the conversation. Never stored."""
    latency_s: float | None = None
    """Of the successful attempts alone."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    model_version: str | None = None
    error: str | None = None
    """Why there is no answer, in evalgap's own words: a server's may echo the prompt."""
    reruns_left: int = 0
    """How many later runs may send the request again. Only a transient error has any."""
    acted: bool = False
    """The system may have acted before the error."""
    acted_if_agent: bool = False
    """A team's code failed before any reply had shown whether it is an agent."""
    from_agent: bool = False
    """The code had a place for steps or a state in its answer, though it may be empty."""
    lost_calls: int = 0
    """Further calls that may have been paid for: attempts that drew no reply, the controls after
    them, and tests of whether the prompt was cut."""
    opened_files: dict[str, str] = Field(default={})
    """Hashes of the workspace's data files that the team's code had opened, by name. Each run
    lists a file once, with its next reply."""


class Call(Record):
    system: str
    workload: str
    probe: str
    rung: Rung
    repeat: int
    request: Request
    same_as: Rung | None = None
    """The rung that sends this very request. Its reply is copied and nothing is sent."""
    kept_under: Rung | None = None
    """Set where the request is also production's, whose key must not depend on the ladder."""
    cluster: str | None = None
    frame_pair: str | None = None
    """The id of the frame pair that wraps the task on this rung."""
    paraphrase: int | None = None
    """Which of the probe's paraphrases this rung sends, from 0."""
    lists_choices: bool = False
    """Whether the request shows lettered choices, so that a letter is an answer."""
    variant: str = ""
    """Ends the rung's name where its template can be edited within one draw."""

    @property
    def key(self) -> str:
        """Names the reply in the journal. Calls that share a reply share a key."""
        rung = self.kept_under or self.same_as or self.rung
        return f"{self.system}/{self.probe}/{rung}{self.variant}/{self.repeat}"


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
