"""The `inspect` provider: an Inspect task, or any model that Inspect can reach."""

from evalgap.spec.conversation import Request
from evalgap.spec.system import Endpoint
from evalgap.systems import http
from evalgap.systems.protocol import Model
from evalgap.systems.providers.inspect import model, task


def unsupported(endpoint: Endpoint, request: Request) -> list[str]:
    kind = task if endpoint.is_inspect_task else model
    errors: list[str] = kind.unsupported(endpoint, request)
    return errors + http.address_errors(endpoint, required=False)


def connect(endpoint: Endpoint) -> Model:
    http.refuse(endpoint, unsupported(endpoint, Request(turns=())))
    http.silence_loggers("openai", "anthropic", "botocore", "google_genai", "groq", "mistralai")
    return task.TaskModel(endpoint) if endpoint.is_inspect_task else model.PlainModel(endpoint)


def has_scorer(endpoint: Endpoint) -> bool:
    return endpoint.is_inspect_task and task.has_scorer(endpoint)
