"""A model and how to reach it."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from evalgap.spec.base import Label, UserRecord

Provider = Literal["openai", "anthropic", "python", "http", "inspect", "local", "simulated"]

DEFAULT_TIMEOUT_S = 600.0
"""As in OpenAI's and Anthropic's SDKs. A reasoning model may think for minutes."""

INSPECT_SERVICES = frozenset(
    {"anthropic", "azureai", "bedrock", "cloudflare", "deepseek", "fireworks", "google", "grok"}
    | {"groq", "hf", "hf-inference-providers", "litellm-proxy", "llama-cpp-python", "meta"}
    | {"mistral", "mockllm", "moonshot", "nnterp", "ollama", "openai", "openai-api"}
    | {"openai-api-completions", "openrouter", "perplexity", "sagemaker", "sambanova", "sglang"}
    | {"together", "transformer_lens", "vllm", "vllm-completions"}
)
"""How Inspect's model names begin. They are listed, since the gate runs without Inspect."""


class Limits(UserRecord):
    """How hard an endpoint is driven. No limit is part of a draw's id."""

    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout_s: Annotated[float, Field(gt=0)] = 120
    """Read it through `time_limit_s`. Stored hashes leave out this value, so it stays."""
    retries: Annotated[int, Field(ge=0, le=20)] = 5
    safe_to_retry: bool = False
    """An application or agent does no harm by acting twice, so its failed calls are retried."""
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    tokens_per_minute: Annotated[float, Field(gt=0)] | None = None
    """Input and output together."""
    max_calls: Annotated[int, Field(ge=1)] | None = None
    """Model turns in the whole audit, over every run of it."""
    max_total_tokens: Annotated[int, Field(ge=1)] | None = None
    """Input and output in the whole audit, over every run of it."""

    @property
    def time_limit_s(self) -> float:
        """For one attempt, or one call of a tool."""
        return self.timeout_s if "timeout_s" in self.model_fields_set else DEFAULT_TIMEOUT_S


class Endpoint(UserRecord):
    provider: Provider
    model: Label
    """Name the model as its server does; for `python` module:function, for `inspect` a task
    or a model such as bedrock/NAME."""
    base_url: Label | None = None
    """Required for a server: a default address could send probes to the wrong company."""
    api_key_env: Label | None = None
    """The environment variable that holds the API key. Leave it out if there is no key."""
    options: dict[str, JsonValue] = Field(default={})
    """Settings of this provider alone."""
    limits: Limits = Limits()

    @property
    def is_inspect_task(self) -> bool:
        """Inspect also reaches plain models, which have no solver, setup or scorer."""
        service, slash, _ = self.model.partition("/")
        in_file = self.model.partition("@")[0].endswith(".py")
        plain_model = bool(slash) and service in INSPECT_SERVICES and not in_file
        return self.provider == "inspect" and not plain_model


class System(Endpoint):
    """An endpoint under audit."""

    name: Label | None = None
    """Tells apart systems that share a model."""
    version: Label
    """Name the snapshot or build that is audited."""
    tuned_on_eval_data: Label
    """Say what is known of tuning on eval-like data; `unknown` is an answer."""
    training_cutoff: date | None = None
    """The last day of its training data, tuning included. No part of a draw's id."""

    @property
    def label(self) -> str:
        return self.name or self.model


class Application(System):
    """What serves users, where that is more than the model that the benchmark runs on."""

    tuned_on_eval_data: Label = "unknown"

    @property
    def label(self) -> str:
        return f"{self.name or self.model} (production)"


_SNAPSHOT = re.compile(r"[-:@](?:latest|\d{4}-?\d\d-?\d\d)$")


def same_model(name: str, other_name: str) -> bool:
    """By name, whatever the host: a router's prefix and a snapshot's date make no other model."""
    return _bare_name(name) == _bare_name(other_name)


def _bare_name(model: str) -> str:
    return _SNAPSHOT.sub("", model.casefold().rpartition("/")[2])
