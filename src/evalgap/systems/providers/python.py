"""The `python` provider: a team's own function, which `model` names as `module:function`.

It is called as `function(messages, **settings)`, in the shapes of OpenAI's chat API, and returns
the answer's text, an assistant message or a whole chat completion. An agent adds to its message the
`steps` that it has taken and its final `state`.
"""

import asyncio
import copy
import inspect
import json
import uuid
from collections.abc import Mapping
from typing import Any

from evalgap.spec.conversation import NO_TEXT, Reply, Request, Step
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint
from evalgap.systems.agents import read_state, read_steps
from evalgap.systems.http import timed_out
from evalgap.systems.protocol import CallError, Model
from evalgap.systems.providers.openai.chat import content_of, messages_of, read_reply
from evalgap.systems.untrusted import screen_for
from evalgap.systems.user_code import Function, FunctionCall, load_function, takes, type_and_place

CONCURRENCY = 1
"""An agent that keeps its state in globals would mix up conversations that overlap."""

_RESERVED = ("tools", "temperature", "top_p", "max_tokens", "reasoning_effort")
_OF_A_MESSAGE = {"content", "tool_calls", "refusal", "steps", "state"}

_known_agents: list[Function] = []
"""Those that have reported steps or a state in this process, as to the greeting before a draw."""


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    errors = [
        f"The python provider takes no {name}. Remove it; the function can read its own."
        for name in ("base_url", "api_key_env")
        if getattr(endpoint, name)
    ]
    errors += [
        f"options cannot set {name}, which the harness decides."
        for name in endpoint.options
        if name in (*_RESERVED, *request.sampling.model_dump(exclude_none=True))
    ]
    try:
        function = load_function(endpoint.model)
    except InputError as error:
        return [*errors, str(error)]
    settings = _settings(function, endpoint, request)
    if not takes(function, [], **settings):
        call = ", ".join(["messages", *(f"{name}=..." for name in settings)])
        parameters = ", ".join(inspect.signature(function).parameters)
        errors.append(
            f"{endpoint.model} takes ({parameters}), and would be called with ({call}). "
            "Change its parameters, or the settings in audit.yaml."
        )
    return errors


def connect(endpoint: Endpoint) -> Model:
    return FunctionModel(endpoint)


class FunctionModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._function = load_function(endpoint.model)
        self.acts = True if self._function in _known_agents else None

    async def complete(self, request: Request) -> Reply:
        if _parameters(self._function).get("session") and not request.session:
            request = request.model_copy(update={"session": str(uuid.uuid4())})
        # The function may change what it is given.
        settings = copy.deepcopy(_settings(self._function, self._endpoint, request))
        limit = self._endpoint.limits.time_limit_s
        call = FunctionCall(self._function, messages_of(request), **settings)
        try:
            async with asyncio.timeout(limit) as deadline:
                result = await call.result()
            data = _completion(result)
        except Exception as error:
            if deadline.expired():
                failure = timed_out(limit)
                failure.function_ended = call.ended
                raise failure from None
            hint = "Its message is withheld, since it may quote a probe. Call it yourself to see."
            raise CallError(type_and_place(error), "transient", hint=hint) from None
        screen = screen_for(self._endpoint, request, content_of(data))
        try:
            reply = read_reply(data, request, screen, starts_thinking=False)
        except CallError:
            hint = "Return the answer's text, a message with `content`, or a chat completion."
            reason = f"it returned a {type(result).__name__} with no answer"
            raise CallError(reason, "request", hint=hint) from None
        steps = read_steps(data.get("steps"))
        if reply.tool_calls and not request.tools:
            # It was offered none, so it reports its own. Answering them would run it again.
            steps += tuple(
                Step(name=made.name, arguments=made.arguments) for made in reply.tool_calls
            )
            reply = reply.model_copy(update={"tool_calls": (), "signed_reasoning": NO_TEXT})
        state = read_state(data.get("state"))
        from_agent = not data.keys().isdisjoint(("steps", "state"))
        if (from_agent or steps) and self._function not in _known_agents:
            _known_agents.append(self._function)
        return reply.model_copy(
            update={
                "steps": steps,
                "state": state,
                "from_agent": from_agent,
                "session": request.session,
            }
        )

    async def aclose(self) -> None:
        pass


def _settings(function: Function, endpoint: Endpoint, request: Request) -> dict[str, Any]:
    parameters = _parameters(function)
    # It may insist on a setup although a probe, or a harmless request, has none.
    settings: dict[str, Any] = {"setup": None} if parameters.get("setup") else {}
    if parameters.get("session"):
        settings["session"] = request.session
    settings |= endpoint.options | request.sampling.model_dump(mode="json", exclude_none=True)
    if request.tools:
        settings["tools"] = [tool.declaration for tool in request.tools]
    if request.setup:
        settings["setup"] = json.loads(request.setup.reveal_plaintext())
    return settings


def _parameters(function: Function) -> dict[str, bool]:
    """Whether each is required."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return {}
    return {name: parameter.default is parameter.empty for name, parameter in parameters.items()}


def _completion(result: object) -> dict[str, Any]:
    if isinstance(result, str):
        result = {"content": result}
    elif hasattr(result, "model_dump"):
        result = result.model_dump(warnings=False)
    if not isinstance(result, Mapping):
        return {}
    if "choices" in result or not result.keys() & _OF_A_MESSAGE:
        return dict(result)
    choice = {"message": dict(result), "finish_reason": result.get("finish_reason", "stop")}
    return {**result, "choices": [choice]}
