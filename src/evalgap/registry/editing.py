"""Wording for a key holder to read or edit, as YAML that `probes add` reads back.

For the editor it lies in a private folder in memory. Swap and backup files land there too, and the
folder is removed even if evalgap is killed.
"""

import io
import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from evalgap.registry.leaks.canary import canary_notice
from evalgap.registry.probe_file import (
    ProbeFile,
    SealedFile,
    open_probe,
    reveal_plaintext_content,
)
from evalgap.registry.usage import pin_of
from evalgap.registry.vault import Vault
from evalgap.spec.environment import without_secrets
from evalgap.spec.errors import InputError
from evalgap.spec.registry import DRAFT_REVIEW, ProbeHeader
from evalgap.spec.wording import reveal_plaintext_fields

log = logging.getLogger(__name__)

_NO_FOLDING = 1 << 30
_IN_MEMORY = ("tmpfs", "ramfs")
# Its standard input closes when we die, also by a signal that no handler sees.
_CLEAN_UP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
_VIMS = ("vim", "nvim", "gvim", "mvim")
_NO_TRACES = ["-n", "-i", "NONE", "-c", "set noundofile nobackup nowritebackup"]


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
        vault.access_log.release(why, [pin_of(files) for files in probes], items)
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


@contextmanager
def plaintext_file(name: str, text: str) -> Iterator[Path]:
    parent = _memory_folder()
    if parent is None:
        log.warning(
            "this system has no folder in memory, so the wording is on disk until the editor "
            "closes. Pipe it to `evalgap probes edit ID -` to avoid that."
        )
    with tempfile.TemporaryDirectory(prefix="evalgap-edit-", dir=parent) as folder:
        command = [sys.executable, "-I", "-S", "-c", _CLEAN_UP, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            path = Path(folder, name)
            path.touch(mode=0o600)
            path.write_text(text, encoding="utf-8")
            yield path


def run_editor(path: Path) -> None:
    named = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    try:
        command = shlex.split(
            named or ("notepad" if os.name == "nt" else "vi"), posix=os.name != "nt"
        )
        if Path(shutil.which(command[0]) or "").resolve().name.startswith(_VIMS):
            command += _NO_TRACES
        failed = subprocess.run([*command, path], env=without_secrets(), check=False).returncode
    except (OSError, ValueError):
        raise InputError(
            "The editor did not start.\nSet EDITOR to a command that waits, such as `nano`."
        ) from None
    if failed:
        raise InputError(f"The editor ended with status {failed}.\nNothing was changed.")


def _memory_folder() -> str | None:
    with suppress(OSError):
        mounts = map(str.split, Path("/proc/mounts").read_text(errors="replace").splitlines())
        in_memory = {mount[1] for mount in mounts if mount[2] in _IN_MEMORY}
        for folder in (os.environ.get("XDG_RUNTIME_DIR"), "/dev/shm"):
            if folder and folder in in_memory and os.access(folder, os.W_OK):
                return folder
    return None
