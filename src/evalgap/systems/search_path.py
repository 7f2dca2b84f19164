"""Where a team's own code and model folders are looked for.

An audit names them relative to itself, and those names are part of a draw's id, so they cannot be
made absolute. Like Python's import path, this one belongs to the process.
"""

from pathlib import Path

_folders: list[Path] = []


def look_in(*folders: Path) -> None:
    """Replaces the search path. Reading an audit sets its folder and the workspace's root."""
    _folders[:] = [folder.resolve() for folder in folders]


def folders() -> list[Path]:
    """The current folder stands in until an audit has been read."""
    return list(_folders) or [Path.cwd()]
