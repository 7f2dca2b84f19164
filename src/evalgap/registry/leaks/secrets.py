"""What a scan looks for: the text of every version of all that is sealed, and two marks."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evalgap.registry.leaks.canary import canary
from evalgap.registry.leaks.index import Role, Secret
from evalgap.registry.pools import Pools
from evalgap.registry.probe_file import SealedFile, reveal_plaintext_content
from evalgap.sealing.keyring import Keyring
from evalgap.spec.errors import InputError
from evalgap.spec.registry import AccessRecord, ProbeHeader
from evalgap.spec.wording import Wording

CANARY = "the registry's canary"
KEY_OF = "the private key of "

_CONTEXT = (
    *("thread", "eval_thread", "followups", "production_followups", "context", "tool_results"),
    *("choices", "gold", "rubric", "reference"),
)
# A replayed session shares these with the product, whose own files hold them.
_THE_PRODUCTS = ("system_prompt", "tools")
_PLACEHOLDER = re.compile(r"\{\w+\}")


def marks(records: Sequence[AccessRecord]) -> Iterator[Secret]:
    """They need no key. A key file is known by its opening, and a leaver's opens old history."""
    yield Secret(CANARY, "mark", Wording(canary(records[0].registry)))
    holders = {holder.public_key: holder.name for record in records for holder in record.holders}
    for key, name in holders.items():
        yield Secret(f'{KEY_OF}"{name}"', "mark", Wording(f"evalgap-secret-key public_key {key}"))


def wordings(keyring: Keyring, pools: Pools, errors: list[str]) -> Iterator[Secret]:
    """Authenticates each file on the way, and adds those that fail to `errors`."""
    entries: list[Sequence[SealedFile]] = [*pools.versions.values(), *pools.items.values()]
    for versions in entries:
        texts: dict[tuple[str | None, Role, str], None] = {}
        for file in versions:
            header = file.header
            try:
                fields = json.loads(reveal_plaintext_content(keyring, file))
            except InputError as error:
                errors.append(str(error))
                continue
            is_probe = isinstance(header, ProbeHeader)
            public = isinstance(header, ProbeHeader) and header.example
            owner = None if public else f"{header.kind.replace('-', ' ')} {header.id}"
            for role, text in _of_probe(fields) if is_probe else _of_item(fields, header.kind):
                texts[owner, role, text] = None
        yield from (Secret(owner, role, Wording(text)) for owner, role, text in texts)


def _of_probe(fields: dict[str, Any]) -> Iterator[tuple[Role, str]]:
    origin = fields.get("origin", {})
    if origin.get("erased"):
        return
    yield from (("context", text) for text in _strings(origin.get("calls", [])))
    follows = "eval_thread" in fields
    for text in (fields["eval"], *fields.get("paraphrase", ())):
        yield "reply" if follows else "task", text
    follows = follows or "thread" in fields or "trajectory" in fields
    yield "reply" if follows else "task", fields["production"]
    for name in _CONTEXT:
        if name in fields:
            yield from (("context", text) for text in _strings(fields[name]))
    yield from (("context", text) for text in _strings(json.loads(fields.get("setup", "null"))))


def _of_item(fields: dict[str, Any], kind: str) -> Iterator[tuple[Role, str]]:
    for text in _strings(fields):
        yield "context", text
        if kind == "frame-pair":
            yield from (("context", part) for part in _PLACEHOLDER.split(text))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict) and value.get("role") != "system":
        for name, item in value.items():
            if name not in ("role", "id", "tool_call_id", *_THE_PRODUCTS):
                yield from _strings(item)
