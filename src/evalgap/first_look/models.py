"""The model that is looked at, and the writer and judge that may help."""

from pathlib import Path

from evalgap.spec.errors import InputError
from evalgap.spec.graders import Judge
from evalgap.spec.system import Endpoint, Limits, Provider

_SERVED: tuple[Provider, ...] = ("openai", "anthropic")


def endpoint_of(
    provider: Provider,
    model: str,
    base_url: str | None,
    api_key_env: str | None,
    concurrency: int | None,
) -> Endpoint:
    if not model.strip():
        raise InputError("--model is empty.\nName the model as its server does.")
    if provider in _SERVED and not (base_url or "").strip():
        raise InputError(
            "No server is named, and a default could send your items to the wrong company.\n"
            "Add --base-url, such as http://127.0.0.1:8000/v1 or https://api.openai.com/v1."
        )
    if provider == "local" and Path(model).is_dir():
        model = str(Path(model).resolve())
    return Endpoint(
        provider=provider,
        model=model,
        base_url=base_url or None,
        api_key_env=api_key_env or None,
        limits=Limits(concurrency=concurrency) if concurrency else Limits(),
    )


def helper_of(
    looked_at: Endpoint, model: str, base_url: str | None, api_key_env: str | None
) -> Judge:
    """On the same server unless `base_url` names another, which never gets the first one's key."""
    if base_url:
        return Judge(provider="openai", model=model, base_url=base_url, api_key_env=api_key_env)
    server = looked_at.model_dump(include={"provider", "base_url", "api_key_env", "limits"})
    return Judge(**server, model=model)
