"""Standard output that the shell has sent to a file, which git may take like any other."""

import os
import stat
import sys
from pathlib import Path


def redirected_to() -> Path | None:
    """The file after `>`. None for a terminal, a pipe, or a file that has no name."""
    try:
        descriptor = sys.stdout.fileno()
        opened = os.fstat(descriptor)
        if not stat.S_ISREG(opened.st_mode):
            return None
        path = _path_of(descriptor)
        return path if os.path.samestat(opened, path.stat()) else None
    except (OSError, ValueError):
        return None


def _path_of(descriptor: int) -> Path:
    if sys.platform == "darwin":
        import fcntl

        name = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
        return Path(os.fsdecode(name.rstrip(b"\0")))
    return Path(f"/proc/self/fd/{descriptor}").readlink()
