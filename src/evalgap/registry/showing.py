"""Wording for a key holder to read, as YAML that `probes add` and `probes edit` read back."""

import io
import json
from collections.abc import Sequence
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from evalgap.registry.canary import canary_notice
from evalgap.registry.probe_file import (
    ProbeFile,
    SealedFile,
    open_probe,
    reveal_plaintext_content,
)
from evalgap.registry.usage import pin_of
from evalgap.registry.vault import Vault
from evalgap.spec.catalogue import DRAFT_REVIEW
from evalgap.spec.sealed import ProbeHeader
from evalgap.spec.wording import reveal_plaintext_fields

_NO_FOLDING = 1 << 30


def reveal_plaintext_yaml(
    vault: Vault, wanted: Sequence[Sequence[SealedFile]], purpose: str
) -> str:
    """The last of each list of versions. The ledger has the release before anyone has the text."""
    entries = []
    releases: dict[str, tuple[list[list[ProbeFile]], list[str]]] = {}
    for versions in wanted:
        header = versions[-1].header
        why = DRAFT_REVIEW if header.status == "draft" else purpose
        probes, items = releases.setdefault(why, ([], []))
        if isinstance(header, ProbeHeader):
            probes.append(cast("list[ProbeFile]", versions))
            entries.append(
                reveal_plaintext_fields(open_probe(vault.holder.keyring, probes[-1][-1]))
            )
        else:
            items.append(header.id)
            content = json.loads(reveal_plaintext_content(vault.holder.keyring, versions[-1]))
            entries.append({"id": header.id, header.kind: content})
    for why, (probes, items) in releases.items():
        vault.witness.release(why, [pin_of(files) for files in probes], items)
    return f"# {canary_notice(vault.holder.keyring.registry)}\n{as_yaml(entries)}"


def as_yaml(entries: list[dict[str, Any]]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = _NO_FOLDING
    yaml.dump(_styled(entries), text)
    # Only quoted text has such characters. A reviewer should see one that hides or turns a line.
    return "".join(
        char if char.isprintable() or char == "\n" else f"\\U{ord(char):08X}"
        for char in text.getvalue()
    )


def _styled(value: Any) -> Any:
    """Quoting escapes control characters, so a model's draft cannot drive the terminal."""
    if isinstance(value, dict):
        return {key: _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, str):
        return value
    lines = value.split("\n")
    tidy = value == value.strip() and all(s.isprintable() and s == s.rstrip() for s in lines)
    if not tidy:
        return DoubleQuotedScalarString(value)
    return LiteralScalarString(value) if len(lines) > 1 else value
