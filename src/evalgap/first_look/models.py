"""The model that is looked at, and the writer and judge that may help."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalgap.files.text import name_of
from evalgap.files.validation import combined_error, field_errors
from evalgap.files.yaml import load_yaml
from evalgap.spec.conversation import Sampling
from evalgap.spec.errors import InputError
from evalgap.spec.graders import Judge
from evalgap.spec.system import Endpoint

_SERVED = ("openai", "anthropic")


def read_model(
    file: Path | None, given: Mapping[str, object], concurrency: int | None
) -> tuple[Endpoint, dict[str, Any]]:
    """The model, and those of its sampling settings that were stated.

    Args:
        file: YAML with any fields of an audit's `judge`, such as `limits` or `reasoning_effort`.
        given: The same fields from options, which override the file's.
        concurrency: Overrides the file's `limits.concurrency`.
    """
    data = load_yaml(file).data if file else {}
    if not isinstance(data, dict):
        raise InputError(
            f"{file}:1: these are no settings.\nWrite them as `limits: {{retries: 2}}`."
        )
    data = {"provider": "openai", **data, **given}
    try:
        model = Judge.model_validate(data)
    except ValidationError as error:
        place = f"{name_of(file)}: " if file else ""
        problems = [f"{place}{problem.message}" for problem in field_errors(error, Judge, data)]
        raise combined_error(problems) from None
    if model.provider in _SERVED and not model.base_url:
        raise InputError(
            "No server is named, and a default could send your items to the wrong company.\n"
            "Add --base-url, such as http://127.0.0.1:8000/v1 or https://api.openai.com/v1."
        )
    fields = model.model_dump(include=set(Endpoint.model_fields), exclude_unset=True)
    if concurrency:
        fields["limits"] = fields.get("limits", {}) | {"concurrency": concurrency}
    if model.provider == "local" and Path(model.model).is_dir():
        fields["model"] = str(Path(model.model).resolve())
    sampling = model.model_dump(include=set(Sampling.model_fields), exclude_unset=True)
    return Endpoint(**fields), sampling


def helper_of(
    looked_at: Endpoint, model: str, base_url: str | None, api_key_env: str | None
) -> Judge:
    """On the same server unless `base_url` names another, which never gets the first one's key."""
    if base_url:
        return Judge(provider="openai", model=model, base_url=base_url, api_key_env=api_key_env)
    server = looked_at.model_dump(exclude={"model"}, exclude_unset=True)
    return Judge(**server, model=model)
