"""The one place where wording is in a file: a private folder in memory, for the user's editor.

The editor's own swap and backup files land in the same folder, which goes however we end.
"""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evalgap.sealing.key_file import without_secrets
from evalgap.spec.errors import InputError

log = logging.getLogger(__name__)

_IN_MEMORY = ("tmpfs", "ramfs")
# Its standard input closes when we die, also by a signal that no handler sees.
_JANITOR = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
_VIMS = ("vim", "nvim", "gvim", "mvim")
_NO_TRACES = ["-n", "-i", "NONE", "-c", "set noundofile nobackup nowritebackup"]


@contextmanager
def plaintext_file(name: str, text: str) -> Iterator[Path]:
    parent = _memory_folder()
    if parent is None:
        log.warning(
            "this system has no folder in memory, so the wording is on disk until the editor "
            "closes. Pipe it to `evalgap probes edit ID -` to avoid that."
        )
    with tempfile.TemporaryDirectory(prefix="evalgap-edit-", dir=parent) as folder:
        command = [sys.executable, "-I", "-S", "-c", _JANITOR, folder]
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
