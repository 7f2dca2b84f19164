"""A proof runs on its own copy of the prompt, while the team goes on editing the original."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalgap.readers.audit import read_audit
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import predecessors

PROMPT_FILE = "fixed-prompt.txt"
"""The copy, in the proof's folder."""


@dataclass(frozen=True)
class Original:
    file: str
    """As an audit.yaml names it."""
    path: Path
    is_as_proved: bool


def original_prompt(proof: AuditFolder) -> Original | None:
    """None unless `prove` wrote this audit, for one whose prompt lies outside its own folder."""
    with suppress(InputError):  # An audit that cannot be read names no file.
        audit = read_audit(proof.spec)
        proved = audit.harness.production
        if not audit.mitigations or proved.system_prompt_file != PROMPT_FILE:
            return None
        for earlier in predecessors(proof, audit):
            production = read_audit(earlier.spec).harness.production
            file = production.system_prompt_file
            if file == PROMPT_FILE:
                continue
            path = (earlier.path / (file or "")).resolve()
            if not file or path.is_relative_to(earlier.path.resolve()):
                return None
            return Original(file, path, production.system_prompt == proved.system_prompt)
    return None
