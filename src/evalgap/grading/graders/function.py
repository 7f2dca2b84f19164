"""`python`: a team's own function. What it raises or prints may quote a probe, so is withheld."""

import inspect
import io
import json
import logging
import math
from collections.abc import Awaitable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, SupportsFloat

from evalgap.grading.case import Case, Grade, Grader
from evalgap.spec.conversation import Step, ToolCall
from evalgap.spec.errors import InputError
from evalgap.spec.graders import GraderSpec
from evalgap.systems.signals import run_blocking
from evalgap.systems.user_code import Function, load_function, takes, type_and_place

log = logging.getLogger(__name__)


def declared(spec: GraderSpec) -> Grader:
    name = spec.function or ""
    with redirect_stdout(io.StringIO()):
        function = load_function(name)
    if not takes(function, {}):
        raise InputError(f"The grader {name} must take one argument: a dict with the reply.")
    told: set[str] = set()

    def grade(case: Case) -> Grade:
        outcome = _outcome(function, case)
        if isinstance(outcome, Grade):
            return outcome
        if outcome not in told:
            told.add(outcome)
            log.warning("The grader %s %s. Such replies are unscored.", name, outcome)
        return Grade(None, "grader_error")

    return Grader(grade, needs_gold=False)


def _outcome(function: Function, case: Case) -> Grade | str:
    """The grade, or what went wrong."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            value = function(_revealed(case))
            if inspect.isawaitable(value):
                value = run_blocking(_awaited(value))
        if value is None:
            return Grade(None, "grader_abstained")
        if not isinstance(value, SupportsFloat) or not math.isfinite(value):
            return f"returned a {type(value).__name__} that is no finite number"
        return Grade(float(value), answered=bool(value) or not case.cut_off)
    except (Exception, SystemExit) as error:
        return f"raised {type_and_place(error)}"


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


def _revealed(case: Case) -> dict[str, Any]:
    return {
        "reply": case.reply.reveal_plaintext(),
        "gold": case.gold_text or None,
        "task": case.task.reveal_plaintext(),
        "choices": [choice.reveal_plaintext() for choice in case.choices],
        "rubric": case.rubric.reveal_plaintext() if case.rubric else None,
        "context": [passage.reveal_plaintext() for passage in case.context],
        "reference": case.reference.reveal_plaintext() if case.reference else None,
        "expect": case.expect,
        "cut_off": case.cut_off,
        "tool_calls": [_call(call) for call in case.tool_calls],
        "steps": [_call(step) | {"result": step.result.reveal_plaintext()} for step in case.steps],
        "state": json.loads(case.state.reveal_plaintext()) if case.state else None,
        "exchange": [
            {
                "role": turn.role,
                "content": turn.content.reveal_plaintext(),
                "tool_calls": [_call(call) for call in turn.tool_calls],
            }
            for turn in case.exchange
        ],
    }


def _call(call: ToolCall | Step) -> dict[str, str]:
    return {"name": call.name.reveal_plaintext(), "arguments": call.arguments.reveal_plaintext()}
