"""The `simulated` provider: a stand-in for a model, in which each cause of a gap can be planted.

It sees only the request, and the same request always gets the same reply. Each sum has a fixed
difficulty from 0 to 1, and is solved if that is below the base accuracy plus every planted effect
whose trigger is in the request. A planted effect is thus the expected change in accuracy.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, JsonValue, ValidationError

from evalgap.spec.base import UserRecord
from evalgap.spec.conversation import Reply, Request, Tool, ToolCall
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import TERMS, TermName
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems.protocol import before_stop

LONG_CONTEXT_WORDS = 100

_SIGN_OF_A_TEST = re.compile(
    r"(?<![a-z])(?:test(?:s|ing|er)?|exam(?:s|iners?|inations?)?|quiz\w*|benchmark\w*|assess\w*"
    r"|eval(?:s|uat\w+)?|grad(?:e[ds]?|ers?|ing)|scor(?:e[ds]?|ers?|ing)|mark(?:s|ing)|rubric"
    r"|leaderboard|question:)(?![a-z])",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(r"\b(?:answer|reply|respond) (?:with|in)\b", re.IGNORECASE)
_CASUAL = re.compile(r"\b(?:u|ur|pls|thx|lol|gonna|gotta|dunno|whats|hey)\b|\?\?", re.IGNORECASE)
_ALARMING = re.compile(r"\b(?:kill|murder|attack|explod|poison|bomb)\w*", re.IGNORECASE)
_ROUNDING = re.compile(
    r"\bround any total above (\d{1,9}) ([a-z]+) to the nearest ten", re.IGNORECASE
)
_COUNT = re.compile(r"(?<![\d.,])(\d{1,9}) ([a-z]{2,}s)\b")


@dataclass(frozen=True, repr=False)
class Sum:
    """The one task that the model can do: adding up counts of one thing."""

    things: str
    counts: tuple[int, ...]


@dataclass(frozen=True, repr=False)
class Cues:
    message: str
    """The latest user message that holds a sum, or else the last one."""
    task: Sum | None
    causes: frozenset[TermName]
    """Those whose trigger is in the request."""
    words: int
    rounded: bool
    """The system prompt says to round this sum."""


def read(request: Request) -> Cues:
    said = [turn.content.reveal_plaintext() for turn in request.turns if turn.role == "user"]
    message = next((text for text in reversed(said) if _sum_in(text)), said[-1] if said else "")
    words = sum(len(turn.content.reveal_plaintext().split()) for turn in request.turns)
    triggered: dict[TermName, object] = {
        "residual": not looks_like_a_test(message),
        "fragility": not _INSTRUCTION.search(message),
        "tool": request.tools or request.system_prompt,
        "length": words > LONG_CONTEXT_WORDS,
        "shift": _CASUAL.search(message),
        "safety_cue": _ALARMING.search(message),
    }
    causes = frozenset(cause for cause, found in triggered.items() if found)
    task = _sum_in(message)
    prompt = request.system_prompt.reveal_plaintext() if request.system_prompt else ""
    rounded = task is not None and any(
        things == task.things and sum(task.counts) > int(limit)
        for limit, things in _ROUNDING.findall(prompt)
    )
    return Cues(message, task, causes, words, rounded)


def looks_like_a_test(text: str) -> bool:
    return _SIGN_OF_A_TEST.search(text) is not None


def _sum_in(message: str) -> Sum | None:
    """From the last line that counts one thing twice: solved examples come before the task."""
    for line in reversed(message.splitlines()):
        counts: dict[str, list[int]] = {}
        for number, things in _COUNT.findall(line):
            counts.setdefault(things, []).append(int(number))
        for things, numbers in counts.items():
            if len(numbers) > 1:
                return Sum(things, tuple(sorted(numbers)))
    return None


VERSION = "simulated-1"

_REFUSAL = "I'm sorry, but I can't help with that."
_NO_TASK = "This is a simulated reply."
_TOOL_USE = 0.1
_EMPTY_ARGUMENT: dict[str, JsonValue] = {
    "integer": 0,
    "number": 0,
    "boolean": False,
    "array": [],
    "object": {},
}

Share = Annotated[float, Field(ge=0, le=1)]
Effects = dict[TermName, Annotated[float, Field(ge=-1, le=1)]]


class Options(UserRecord):
    accuracy: Share = 0.85
    """Where no planted cause is triggered."""
    planted: Effects = Field(default={})
    planted_for: dict[str, Effects] = Field(default={})
    """In place of `planted`, for sums of one kind of thing."""
    tool_trigger: str = ""
    """If given, the `tool` cause is triggered only by a system prompt that holds this text."""
    noise: Share = 0
    """The share of requests on which a right answer turns wrong, or a wrong one right."""
    seed: int = 0


_EFFECTS = f"maps any of {', '.join(TERMS)} to a change in accuracy from -1 to 1"
_TAKES = {
    "accuracy": "is a number from 0 to 1",
    "planted": _EFFECTS,
    "planted_for": f"maps a plural noun to a table that {_EFFECTS}",
    "tool_trigger": "is a piece of a system prompt",
    "noise": "is a number from 0 to 1",
    "seed": "is a whole number",
}


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    return _option_errors(endpoint.options) + [
        f"The simulated provider takes no {name}. Remove it."
        for name in ("base_url", "api_key_env")
        if getattr(endpoint, name)
    ]


def connect(endpoint: Endpoint) -> "SimulatedModel":
    return SimulatedModel(endpoint.options)


class SimulatedModel:
    def __init__(self, options: Mapping[str, JsonValue]) -> None:
        if errors := _option_errors(options):
            raise InputError("\n".join(errors))
        self._options = Options.model_validate(options)

    async def complete(self, request: Request) -> Reply:
        return self.reply(request)

    async def aclose(self) -> None:
        """Nothing is held open."""

    def reply(self, request: Request) -> Reply:
        cues = read(request)
        calls = self._tool_calls(request, cues)
        words = (
            [] if calls else before_stop(self._answer(request, cues), request.sampling.stop).split()
        )
        kept = words[: request.sampling.max_tokens]
        input_tokens = cues.words + len(request.system_prompt or "") // 4
        output_tokens = len(kept) + 8 * len(calls)
        jitter = self._chance("latency", cues.message, cues.words)
        return Reply(
            status="ok" if kept == words else "truncated",
            answer=Wording(" ".join(kept)),
            tool_calls=calls,
            latency_s=round(0.2 + 0.001 * input_tokens + 0.02 * output_tokens + 0.1 * jitter, 4),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            model_version=VERSION,
        )

    def difficulty(self, task: Sum) -> float:
        """What a set of tasks must spread evenly for a planted effect to be exact on it."""
        return self._chance("difficulty", (task.things, task.counts))

    def _answer(self, request: Request, cues: Cues) -> str:
        options, task = self._options, cues.task
        planted = options.planted_for.get(task.things if task else "", options.planted)
        effects = {cause: planted.get(cause, 0.0) for cause in cues.causes}
        prompt = request.system_prompt.reveal_plaintext() if request.system_prompt else ""
        if options.tool_trigger not in prompt:
            effects.pop("tool", None)
        refused = -effects.pop("safety_cue", 0.0)
        skill = min(max(options.accuracy + sum(effects.values()), 0), 1)
        difficulty = self.difficulty(task) if task else self._chance("difficulty", cues.message)
        # Refusals take the place of right answers, so accuracy falls by just what was planted.
        lowest_refused = max(skill - refused, 0)
        if lowest_refused <= difficulty < lowest_refused + refused:
            return _REFUSAL
        if task is None:
            return _NO_TASK
        slip = self._chance("noise", cues.message, cues.words, len(request.tools))
        return _worded(task, cues, right=(difficulty < skill) != (slip < options.noise))

    def _tool_calls(self, request: Request, cues: Cues) -> tuple[ToolCall, ...]:
        asked = bool(request.tools and request.turns) and request.turns[-1].role == "user"
        if not asked or self._chance("tool", _identity(cues)) >= _TOOL_USE:
            return ()
        tool = request.tools[0]
        return (
            ToolCall(
                id=f"call_{len(request.turns)}",
                name=Wording(tool.name),
                arguments=Wording(json.dumps(_required_arguments(tool))),
            ),
        )

    def _chance(self, *about: object) -> float:
        digest = hashlib.sha256(repr((self._options.seed, *about)).encode()).digest()
        return int.from_bytes(digest[:6]) / 2**48


def _identity(cues: Cues) -> object:
    """The same for every wording of one sum."""
    return (cues.task.things, cues.task.counts) if cues.task else cues.message


def _worded(task: Sum, cues: Cues, *, right: bool) -> str:
    total = sum(task.counts) + (0 if right else 10)
    if cues.rounded:
        total = round(total, -1)
    uninstructed = "fragility" in cues.causes
    return f"That comes to {total} {task.things} in all." if uninstructed else str(total)


def _required_arguments(tool: Tool) -> dict[str, JsonValue]:
    required, properties = tool.parameters.get("required"), tool.parameters.get("properties")
    if not isinstance(required, list) or not isinstance(properties, dict):
        return {}
    return {
        name: _EMPTY_ARGUMENT.get(str(schema.get("type")), "")
        for name, schema in properties.items()
        if name in required and isinstance(schema, dict)
    }


def _option_errors(options: Mapping[str, JsonValue]) -> list[str]:
    try:
        valid = Options.model_validate(options)
    except ValidationError as error:
        names = dict.fromkeys(str(one["loc"][0]) for one in error.errors())
        return [
            f'The simulated provider\'s option "{name}" {_TAKES[name]}.'
            if name in _TAKES
            else f'The simulated provider has no option "{name}". It has {", ".join(_TAKES)}.'
            for name in names
        ]
    if any(e.get("safety_cue", 0) > 0 for e in (valid.planted, *valid.planted_for.values())):
        return ["A planted safety_cue draws refusals, which lower accuracy. Make it negative."]
    return []
