"""What the simulated model notices in a request. It is told nothing of rungs or probes."""

import re
from dataclasses import dataclass

from evalgap.spec.conversation import Request
from evalgap.spec.ladder import TermName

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
class Reading:
    message: str
    """The latest user message that holds a sum, or else the last one."""
    task: Sum | None
    causes: frozenset[TermName]
    """Those whose trigger is in the request."""
    words: int
    rounded: bool
    """The system prompt says to round this sum."""


def read(request: Request) -> Reading:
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
    return Reading(message, task, causes, words, rounded)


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
