"""Replies as journal entries: a versioned format whose faults never quote a reply."""

import json
from typing import Protocol

from evalgap.spec.conversation import Reply
from evalgap.spec.errors import InputError
from evalgap.spec.wording import reveal_plaintext_fields

FORMAT = 1


class Journal(Protocol):
    """What the runner needs of a sealed journal."""

    def append(self, key: str, payload: bytes) -> None: ...

    def read(self) -> dict[str, bytes]: ...


def encode(reply: Reply) -> bytes:
    """The reply in the clear, for a journal to seal."""
    entry = {"format": FORMAT, "reply": reveal_plaintext_fields(reply)}
    return json.dumps(entry, separators=(",", ":")).encode()


def decode(key: str, payload: bytes) -> Reply:
    newer = False
    try:
        entry = json.loads(payload)
        newer = entry["format"] > FORMAT
        if not newer:
            return Reply.model_validate(entry["reply"])
    except (ValueError, KeyError, TypeError):
        pass
    if newer:
        raise InputError(f"The reply {key} was recorded by a newer evalgap.\nUpgrade evalgap.")
    raise InputError(
        f"The transcript's entry {key} is not a reply that this evalgap can read.\n"
        "Upgrade evalgap, or restore the transcript with `dvc pull`."
    )
