"""A folder of decisions. Each save is a new file with a name of its own, so git merges any two
clones unaided, and an undo only deletes that file."""

import json
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from evalgap.decisions.records import Decision
from evalgap.files.text import name_of
from evalgap.files.write import write_whole
from evalgap.spec.errors import InputError

_SUFFIX = ".jsonl"


def new_save() -> tuple[str, datetime]:
    """A name for a save, and its time. Its decisions get the ids `NAME.0`, `NAME.1` and so on."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}", now


def save_of(decision: Decision) -> str:
    """Empty for a decision that an earlier release stored."""
    return decision.id.rpartition(".")[0]


def saves(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{_SUFFIX}"))


def read_decisions(folder: Path) -> list[Decision]:
    """Oldest first."""
    decisions = []
    for path in saves(folder):
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if line.strip():
                decisions.append(_decision(line, f"{name_of(path)}:{number}"))
    return sorted(decisions, key=lambda decision: decision.at.timestamp() if decision.at else 0)


def _decision(line: bytes, place: str) -> Decision:
    try:
        return Decision.model_validate_json(line)
    except ValidationError:
        raise InputError(
            f"{place}: this is no decision that this evalgap can read.\n"
            "Restore the file from git, or upgrade evalgap."
        ) from None


def write_save(folder: Path, decisions: Sequence[Decision]) -> None:
    lines = []
    for decision in decisions:
        fields = decision.model_dump(mode="json", exclude_defaults=True)
        lines.append(json.dumps({"format": decision.format, **fields}, ensure_ascii=False) + "\n")
    write_whole(folder / (save_of(decisions[0]) + _SUFFIX), "".join(lines))


def delete_save(folder: Path, save: str) -> None:
    """Git keeps no empty folder, so neither does this."""
    (folder / (save + _SUFFIX)).unlink(missing_ok=True)
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
