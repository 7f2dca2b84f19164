"""A plain model through Inspect's own provider for it: Bedrock, Vertex, Mistral, transformers.

Inspect makes one attempt at one model turn. No eval is started, so it writes no log or trace, and
the retries, limits and tool loops are the runner's, as for every other provider.
"""

import asyncio
import contextvars
import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import GenerateConfig, ModelOutput, ResponseSchema
from inspect_ai.tool import ToolInfo, ToolParams
from inspect_ai.util import JSONSchema

from evalgap.files.json_fields import as_mapping
from evalgap.spec.conversation import Reply, Request, ToolCall
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems import http
from evalgap.systems.history import tools_of_history, usable_id, with_short_ids, withheld_call
from evalgap.systems.http_errors import Rejection
from evalgap.systems.protocol import CallError
from evalgap.systems.providers.inspect import translation
from evalgap.systems.providers.inspect.translation import ModelOptions
from evalgap.systems.untrusted import Screen, screen_for, wording_of

_FIELDS_OF_SETTINGS = {
    "temperature": r"temperature",
    "top_p": r"top_?p",
    "seed": r"(random_?)?seed",
    "stop": r"stop(_?sequences)?",
    "reasoning_effort": r".*(reasoning|thinking|effort).*",
}
"""What each is called in a request to any service."""
_CONVERSATION_FIELDS = ("messages", "input", "inputs", "contents", "tools", "toolConfig")


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    errors = http.option_errors(endpoint, ModelOptions) + translation.setting_errors(request)
    if endpoint.model.startswith("hf/"):
        errors += [
            f"Inspect's hf provider takes no {name}. Remove it from the harness."
            for name in ("seed", "reasoning_effort")
            if getattr(request.sampling, name) is not None
        ]
    return errors


class PlainModel:
    def __init__(self, endpoint: Endpoint) -> None:
        # Outside an eval its warnings would reach the terminal, and some quote a reply.
        logging.getLogger("inspect_ai").setLevel(logging.CRITICAL)
        self._endpoint = endpoint
        self._options = ModelOptions.model_validate(endpoint.options)
        self._key = translation.api_key(endpoint)
        self._in_process = endpoint.model.startswith("hf/")
        self._model = translation.set_up_model(endpoint.model, endpoint, self._options.model_args)
        self.cuts_prompts = True if endpoint.model.startswith("ollama/") else None

    async def complete(self, request: Request) -> Reply:
        limit = self._endpoint.limits.time_limit_s
        try:
            async with asyncio.timeout(limit) as deadline:
                # In a context of its own, so that Inspect's transcript ends with the call.
                output, events = await asyncio.create_task(
                    self._generate(request), context=contextvars.Context()
                )
        except Exception as error:
            if deadline.expired():
                raise http.timed_out(limit) from None
            return self._outcome(error, request)
        if any(translation.broke_a_call(event, request) for event in events):
            return Reply(status="truncated", tool_calls=(withheld_call(),), latency_s=output.time)
        screen = screen_for(self._endpoint, request, self._key, output.completion)
        calls = _tool_calls(output, request, screen)
        reply = translation.read_output(output, [output], screen, calls)
        if events and events[-1].call:
            http.refuse(self._endpoint, _dropped_settings(request, events[-1].call.request))
        as_received = output.message.model_dump_json() if output.choices else ""
        return reply.model_copy(
            update={"signed_reasoning": Wording(as_received), "latency_s": output.time}
        )

    async def aclose(self) -> None:
        if not self._in_process:
            await self._model.api.aclose()

    async def _generate(self, request: Request) -> tuple[ModelOutput, list[ModelEvent]]:
        """With Inspect's record of what it sent to the service, and what came back."""
        record = transcript()
        tools = [
            ToolInfo(
                name=tool.name,
                description=tool.description or tool.name,
                parameters=ToolParams.model_validate(tool.parameters),
            )
            for tool in request.tools or tools_of_history(request)
        ]
        # Every service takes Mistral's form of a call's id.
        request = request.model_copy(update={"turns": with_short_ids(request.turns)})
        output = await self._model.generate(
            translation.messages_of(request),
            tools,
            "auto" if request.tools else "none",
            self._config(request),
            cache=False,
        )
        return output, [event for event in record.events if isinstance(event, ModelEvent)]

    def _config(self, request: Request) -> GenerateConfig:
        config = translation.config_of(request)
        config.max_retries, config.max_connections = 0, self._endpoint.limits.concurrency
        if request.json_schema:
            schema = JSONSchema.model_validate(request.json_schema)
            config.response_schema = ResponseSchema(name="reply", json_schema=schema)
        if self._in_process and config.temperature == 0:
            # transformers refuses a temperature of 0. Sampling from one token is the same thing.
            config.temperature, config.top_k = None, 1
        if self._options.send_store:
            return translation.without_storage(config, self._endpoint.model)
        return config

    def _outcome(self, error: Exception, request: Request) -> Reply:
        """The reply, if the error reports what the model did. Otherwise raises `CallError`."""
        causes = list(_causes(error))
        for cause in reversed(causes):
            rejection = _rejection(cause, request)
            if rejection:
                reply = rejection.outcome(request)
                if reply is None:
                    raise rejection.failure()
                return reply
        if any(
            isinstance(cause, Exception) and self._model.should_retry(cause) for cause in causes
        ):
            raise http.unreachable(causes[-1])
        hint = "Its message is withheld, since it may quote a probe. Try the model in Inspect."
        raise CallError(f"Inspect raised {type(causes[-1]).__name__}", "request", hint=hint)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _rejection(error: BaseException, request: Request) -> Rejection | None:
    """The HTTP error in an SDK's exception. botocore and Google's SDK have shapes of their own."""
    response = getattr(error, "response", None)
    of_botocore = as_mapping(as_mapping(response).get("ResponseMetadata")).get("HTTPStatusCode")
    status = getattr(error, "status_code", None) or of_botocore or getattr(error, "code", None)
    if not (isinstance(status, int) and 300 <= status < 600):
        return None
    body = as_mapping(getattr(error, "body", None)) or {"message": str(error)}
    return Rejection(status, getattr(response, "headers", {}), body, wording_of(request))


def _tool_calls(output: ModelOutput, request: Request, screen: Screen) -> tuple[ToolCall, ...]:
    taken = {call.id for turn in request.turns for call in turn.tool_calls}
    calls = []
    for call in (output.message.tool_calls or ()) if output.choices else ():
        call_id = usable_id(screen(call.id), taken)
        taken.add(call_id)
        name, arguments = Wording(call.function), Wording(json.dumps(call.arguments, default=str))
        malformed = call.parse_error is not None
        calls.append(ToolCall(id=call_id, name=name, arguments=arguments, malformed=malformed))
    return tuple(calls)


def _dropped_settings(request: Request, sent: dict[str, Any]) -> list[str]:
    """Inspect leaves out what a model cannot take. The check before the draw meets this first."""
    fields = list(_fields_set(sent))
    return [
        f"Inspect does not send {setting} to this model. Remove it from the harness."
        for setting, spelling in _FIELDS_OF_SETTINGS.items()
        # Where thinking is off unless asked for, "none" needs no field.
        if getattr(request.sampling, setting) not in (None, "none")
        and not any(re.fullmatch(spelling, field, re.IGNORECASE) for field in fields)
    ]


def _fields_set(body: dict[str, Any]) -> Iterator[str]:
    for name, value in body.items():
        if value is not None and name not in _CONVERSATION_FIELDS:
            yield name
            yield from _fields_set(as_mapping(value))
