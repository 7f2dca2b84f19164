"""Plays one request to its end: a bounded tool loop for each user turn, then the follow-ups."""

from collections.abc import Awaitable, Callable, Sequence

from evalgap.spec.conversation import NO_TEXT, Reply, Request, Tool, ToolCall, Turn
from evalgap.spec.wording import Wording
from evalgap.systems.history import mended
from evalgap.systems.tools import answer_call

MAX_TOOL_ROUNDS = 8
"""For each user turn. It shapes replies, so it is no setting: a draw must mean one thing."""

Send = Callable[[Request], Awaitable[Reply]]


async def play(request: Request, send: Send, tool_timeout_s: float) -> Reply:
    """The last model turn, with the calls, tokens and latency of all of them."""
    history = mended(request.turns)
    followups = list(request.followups)
    steps: list[Reply] = []
    turns: list[Turn] = []
    calls: list[ToolCall] = []
    rounds = 0
    while True:
        so_far = {"turns": (*history, *turns), "followups": ()}
        step = await send(request.model_copy(update=so_far))
        steps.append(step)
        if step.tool_calls:
            ending = step.status != "ok" or rounds == MAX_TOOL_ROUNDS
            # A function is not run for a result that no model will see.
            tools = _canned(request.tools) if ending else request.tools
            answers = [await answer_call(call, tools, tool_timeout_s) for call in step.tool_calls]
            made, results = zip(*answers, strict=True)
            calls += made
            turns.append(
                Turn(
                    role="assistant",
                    content=step.answer,
                    tool_calls=made,
                    reasoning=step.reasoning,
                    signed_reasoning=step.signed_reasoning,
                )
            )
            if ending:
                # What comes before a call ("Let me look that up") is no answer.
                status = "blocked" if step.status == "blocked" else "truncated"
                steps[-1] = step.model_copy(update={"status": status, "answer": NO_TEXT})
                break
            turns += results
            rounds += 1
        elif followups and step.status != "blocked" and step.answer:
            turns.append(Turn(role="assistant", content=step.answer))
            turns.append(Turn(role="user", content=followups.pop(0)))
            rounds = 0
        else:
            break
    return _joined(steps, turns, calls) if turns else step


def _canned(tools: Sequence[Tool]) -> tuple[Tool, ...]:
    return tuple(tool.model_copy(update={"function": None}) for tool in tools)


def _joined(steps: Sequence[Reply], turns: Sequence[Turn], calls: Sequence[ToolCall]) -> Reply:
    thoughts = (step.reasoning.reveal_plaintext() for step in steps if step.reasoning)
    versions = [step.model_version for step in steps if step.model_version]
    return steps[-1].model_copy(
        update={
            "reasoning": Wording("\n\n".join(thoughts)),
            "signed_reasoning": NO_TEXT,
            "tool_calls": tuple(calls),
            "turns": tuple(turn.model_copy(update={"signed_reasoning": NO_TEXT}) for turn in turns),
            "latency_s": sum(step.latency_s or 0.0 for step in steps),
            "input_tokens": _total([step.input_tokens for step in steps]),
            "output_tokens": _total([step.output_tokens for step in steps]),
            "model_version": versions[-1] if versions else None,
        }
    )


def _total(counts: Sequence[int | None]) -> int | None:
    """Unknown if any part is: a partial sum would pass for a short reply."""
    return None if None in counts else sum(count or 0 for count in counts)
