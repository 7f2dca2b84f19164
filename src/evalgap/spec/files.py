"""Writing a file so that a kill leaves the old one or the new one, never a part."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes | str) -> None:
    """Not for plaintext wording: the content passes through a file beside `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        part.write_bytes(content.encode() if isinstance(content, str) else content)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
