"""The items of a drafting run that gave no draft, kept sealed for whoever reviews the others."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from evalgap.drafting.probes import REASONS, Reason
from evalgap.files.records import data_digest
from evalgap.registry.store import Vault
from evalgap.sealing.encoding import compact_json
from evalgap.spec.base import Record
from evalgap.spec.probe import Item
from evalgap.spec.wording import Wording, reveal_plaintext_fields

_HOLDS = "dropped-drafts"


class Dropped(Record):
    workload: str
    place: str
    why: str
    source: Wording
    written: tuple[Wording, ...]
    """The model's last attempt, where it could be read."""


class _Run(Record):
    format: Literal[1]
    dropped: tuple[Dropped, ...]


def _folder(root: Path) -> Path:
    """Ignored by git and DVC alike, as the drafting model's replies are."""
    return root / ".dvc" / "tmp" / "evalgap-dropped"


def keep_dropped(
    root: Path,
    vault: Vault,
    file: Path,
    workload: str,
    dropped: Sequence[tuple[Item, Reason, tuple[Wording, ...]]],
) -> None:
    """In place of those from an earlier run on the same file and workload."""
    path = _folder(root) / f"{data_digest([file.name, workload])[:16]}.sealed"
    if dropped:
        entries = (
            Dropped(workload=workload, place=i.place, why=REASONS[why], source=i.task, written=new)
            for i, why, new in dropped
        )
        record = _Run(format=1, dropped=tuple(entries))
        vault.seal_file(path, _HOLDS, compact_json(reveal_plaintext_fields(record)))
    else:
        path.unlink(missing_ok=True)


def read_dropped(root: Path, vault: Vault) -> list[Dropped]:
    runs = (vault.open_file(path, _HOLDS) for path in sorted(_folder(root).glob("*.sealed")))
    return [each for run in runs for each in _Run.model_validate_json(run).dropped]


def forget_dropped(root: Path) -> None:
    for path in _folder(root).glob("*.sealed"):
        path.unlink()
