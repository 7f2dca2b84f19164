"""A word diff of sealed content, for a key holder's own terminal."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import cast

from evalgap.registry.diff.changes import Change
from evalgap.registry.leaks.canary import canary_notice
from evalgap.registry.probe_file import ProbeFile, SealedFile, reveal_plaintext_content
from evalgap.registry.usage import pin_of
from evalgap.registry.vault import Vault
from evalgap.sealing.keyring import Keyring
from evalgap.spec.registry import DRAFT_REVIEW
from evalgap.spec.wording import Wording

_ANSWER = ("gold", "expect", "rubric", "reference")
_QUESTION = ("eval", "production", "choices", "context", "eval_thread", "thread", "followups")


def word_diff(vault: Vault, changes: Sequence[Change]) -> Wording:
    """Marked as [-removed-]{+added+}. The ledger notes who saw it before anyone does."""
    keyring = vault.holder.keyring
    lines = [f"# {canary_notice(keyring.registry)}"]
    for change in changes:
        old, new = _fields(keyring, change.before), _fields(keyring, change.after)
        lines += ["", f"{change.after.header.id}, version {change.after.header.version}"]
        for name in _fields_to_show(old, new):
            lines.append(f"  {name}: {_marked(old.get(name, ''), new.get(name, ''))}")
    for purpose, drafts in (("diff", False), (DRAFT_REVIEW, True)):
        shown = [change for change in changes if (change.after.header.status == "draft") == drafts]
        probes = [change.versions for change in shown if change.after.header.kind == "probe"]
        items = [change.after.header.id for change in shown if change.after.header.kind != "probe"]
        if shown:
            pins = [pin_of(cast("list[ProbeFile]", versions)) for versions in probes]
            vault.access_log.release(purpose, pins, items)
    return Wording("\n".join(lines))


def _fields_to_show(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Those that changed. Nobody can check a changed answer without its question."""
    names = [name for name in {**new, **old} if name != "id"]
    changed = {name for name in names if old.get(name) != new.get(name)}
    if any(name.partition(".")[0] in _ANSWER for name in changed):
        changed |= {name for name in names if name.partition(".")[0] in _QUESTION}
    return [name for name in names if name in changed]


def _fields(keyring: Keyring, file: SealedFile | None) -> dict[str, str]:
    return dict(_leaves("", json.loads(reveal_plaintext_content(keyring, file)))) if file else {}


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _leaves(f"{name}.{key}" if name else str(key), item)
    else:
        yield _visible(name), _visible(str(value))


def _visible(text: str) -> str:
    """A control code could hide a change from the reviewer."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _marked(before: str, after: str) -> str:
    old, new = (re.findall(r"\s+|\S+", text) for text in (before, after))
    parts = []
    for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[a:b]), "".join(new[c:d])
        if kind == "equal":
            parts.append(added)
        else:
            parts += [removed and f"[-{removed}-]", added and f"{{+{added}+}}"]
    return "".join(parts)
