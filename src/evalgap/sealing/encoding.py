"""Stored bytes to records and back. A value has one spelling, so any changed bit shows."""

import base64
import json
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel

from evalgap.spec.errors import InputError

FORMAT = 1

Stored = TypeVar("Stored", bound=BaseModel)


class DamageError(InputError):
    """Stored bytes cannot be used. The message is a predicate; the caller puts the place first."""


def to_base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def from_base64(text: str | bytes) -> bytes:
    spelt = text.encode() if isinstance(text, str) else text
    with suppress(ValueError):
        raw = base64.b64decode(spelt)
        if base64.b64encode(raw) == spelt:
            return raw
    raise DamageError("is damaged: it holds invalid base64")


def compact_json(data: object) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode()


def parse(model: type[Stored], text: bytes) -> Stored:
    """Raises outside any handler, so that no chained exception holds the text."""
    with suppress(ValueError):
        return model.model_validate_json(text)
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        if (found := int(json.loads(text)["format"])) > FORMAT:
            raise DamageError(f"has format {found}, which needs a newer evalgap")
    raise DamageError("is damaged, or has fields that need a newer evalgap")
