"""Our requests in Inspect's terms, and its outputs in ours, for tasks and plain models alike."""

import json
import re
from collections.abc import Sequence
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.model import (
    ChatMessage,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    Model,
    ModelOutput,
    get_model,
)
from pydantic import Field, JsonValue, TypeAdapter, ValidationError

from evalgap.files.json_fields import as_mapping
from evalgap.spec.base import UserRecord
from evalgap.spec.conversation import NO_TEXT, Reply, Request, ToolCall, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.systems import http
from evalgap.systems.history import parse_arguments, sendable_name
from evalgap.systems.http_errors import Rejection, too_long
from evalgap.systems.protocol import Status, split_thinking
from evalgap.systems.untrusted import Screen, wording_of

_MESSAGES = TypeAdapter(list[ChatMessage])
_MAY_STORE = ("openai", "openai-api", "litellm-proxy", "openrouter")
"""The services that speak for OpenAI. Others have no such field, and some refuse it."""
_GEMINI_BROKE_A_CALL = re.compile(r'"finish_?reason": "malformed_function_call"', re.IGNORECASE)
_ASKED_AGAIN = "Please try again and generate valid function call JSON"
"""What Inspect says to Gemini behind LiteLLM after such a call."""


class ModelOptions(UserRecord):
    """A field's docstring ends the sentence "options.NAME must be"."""

    model_args: dict[str, JsonValue] = Field(default={})
    """a mapping of arguments for the model"""
    send_store: bool = True
    """true or false"""


def api_key(endpoint: Endpoint) -> str | None:
    """Without a key of its own, Inspect would send this address the one in OPENAI_API_KEY."""
    return http.read_api_key(endpoint) or ("unused" if endpoint.base_url else None)


def set_up_model(name: str, endpoint: Endpoint, arguments: dict[str, Any]) -> Model:
    """Raises `InputError`, which quotes nothing that Inspect said.

    Args:
        name: As Inspect names it, such as bedrock/NAME.
        endpoint: Gives the address and the key.
        arguments: For Inspect's provider.
    """
    key = api_key(endpoint)
    # Weights are loaded once. A client is bound to one event loop, so each run needs its own.
    in_process = name.startswith("hf/")
    try:
        model = get_model(
            name, base_url=endpoint.base_url, api_key=key, memoize=in_process, **arguments
        )
    except Exception as error:
        raise InputError(
            f"Inspect cannot set up the model {name} ({type(error).__name__}).\n{_remedy(error)}"
        ) from None
    client: Any = getattr(model.api, "client", None)
    if hasattr(client, "max_retries"):
        client.max_retries = 0  # An SDK's retries are unseen, and would resample a broken call.
    return model


def _remedy(error: Exception) -> str:
    """Only names are taken from its message, which may hold a key."""
    if isinstance(error, ModuleNotFoundError):
        return f"Install the package that provides {error.name}."
    install = re.search(r"pip install (?:--upgrade )?[\w -]*\w", str(error))
    variables = dict.fromkeys(re.findall(r"\b[A-Z][A-Z_]+_(?:KEY|TOKEN|URL)\b", str(error)))
    if install:
        return f"Run `{install[0]}`."
    if variables:
        return f"Set {' or '.join(variables)}, or give base_url and api_key_env."
    return "Check its name, its credentials and options.model_args."


def setting_errors(request: Request) -> list[str]:
    try:
        config_of(request)
    except ValidationError as error:
        names = sorted({str(fault["loc"][0]) for fault in error.errors()})
        return [f"Inspect takes no such {name}. Change it in the harness." for name in names]
    return []


def config_of(request: Request) -> GenerateConfig:
    settings = request.sampling.model_dump(mode="json", exclude_none=True)
    return GenerateConfig(stop_seqs=settings.pop("stop", None), **settings)


def without_storage(config: GenerateConfig, model_name: str) -> GenerateConfig:
    """Inspect sends `store: false` on the Responses API, but not on chat completions."""
    if model_name.partition("/")[0] not in _MAY_STORE:
        return config
    return config.model_copy(update={"extra_body": (config.extra_body or {}) | {"store": False}})


def messages_of(request: Request) -> list[ChatMessage]:
    """The system prompt and the turns. A live turn goes back as Inspect gave it, ids included."""
    prompt = [Turn(role="system", content=request.system_prompt)] if request.system_prompt else []
    messages: list[dict[str, Any]] = []
    calls: dict[str | None, dict[str, Any]] = {}
    for turn in (*prompt, *request.turns):
        message = json.loads(turn.signed_reasoning.reveal_plaintext() or "null") or _message(turn)
        ids = [call.id for call in turn.tool_calls]
        calls.update(zip(ids, message.get("tool_calls") or (), strict=False))
        answered = calls.get(turn.tool_call_id)
        if answered:  # Gemini ties a result to its call by the function's name.
            message |= {"tool_call_id": answered["id"], "function": answered["function"]}
        messages.append(message)
    return _MESSAGES.validate_python(messages)


def _message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.content.reveal_plaintext()}
    if turn.role == "tool":
        message["tool_call_id"] = turn.tool_call_id
    if turn.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "function": sendable_name(call),
                "arguments": parse_arguments(call.arguments) or {},
            }
            for call in turn.tool_calls
        ]
    return message


def broke_a_call(event: ModelEvent, request: Request) -> bool:
    """Whether the model wrote a call that its server could not parse.

    Inspect then asks again, and whatever comes of that is not the model's first try.
    """
    sent, received = (event.call.request, event.call.response) if event.call else (None, None)
    if event.error:
        body = as_mapping(received) or {"message": event.error}
        return Rejection(500, {}, body, wording_of(request)).unparsed
    if not event.tools:
        return False
    asked_again = _ASKED_AGAIN in str(sent) and _ASKED_AGAIN not in wording_of(request)
    return asked_again or bool(_GEMINI_BROKE_A_CALL.search(json.dumps(received, default=str)))


def read_output(
    output: ModelOutput,
    generated: Sequence[ModelOutput],
    screen: Screen,
    calls: tuple[ToolCall, ...] = (),
) -> Reply:
    """Raises `CallError` for a prompt that was too long, which Inspect passes on as a completion.

    Args:
        output: Holds the answer.
        generated: Every output of the model on the way to it, for their reasoning and tokens.
        screen: Passes a model's name if it is safe to keep in the open.
        calls: The tool calls that are left for evalgap to answer.
    """
    stop = output.stop_reason if output.choices else "stop"
    if stop == "model_length" and not (output.usage and output.usage.output_tokens):
        raise too_long("as Inspect reports")
    split = split_thinking(output.completion)
    thoughts = [*(_reasoning(step) for step in generated), split.reasoning]
    thinks = any(isinstance(part, ContentReasoning) for part in _parts(output))
    only_thought = (thinks or split.unfinished) and not (split.answer or calls)
    status: Status = "ok"
    if stop == "content_filter":
        status = "blocked"
    elif stop in ("max_tokens", "model_length") or only_thought:
        status = "truncated"
    refused = any(isinstance(part, ContentText) and part.refusal for part in _parts(output))
    usages = [step.usage for step in generated if step.usage]
    written = sum(usage.output_tokens for usage in usages)
    return Reply(
        status=status,
        answer=NO_TEXT if status == "blocked" else Wording(split.answer),
        declined=refused and status != "blocked",
        reasoning=Wording("\n\n".join(filter(None, thoughts))),
        tool_calls=calls,
        input_tokens=sum(usage.total_tokens for usage in usages) - written or None,
        output_tokens=written or None,
        model_version=screen(output.model) if usages else None,
    )


def _parts(output: ModelOutput) -> Sequence[object]:
    content = output.message.content if output.choices else ""
    return () if isinstance(content, str) else content


def _reasoning(output: ModelOutput) -> str:
    """Where the reasoning itself is encrypted, its summary."""
    texts = [
        part.summary if part.redacted else part.reasoning or part.summary
        for part in _parts(output)
        if isinstance(part, ContentReasoning)
    ]
    return "\n\n".join(text.strip() for text in texts if text)
