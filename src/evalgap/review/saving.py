"""Adds one save of decisions to an audit, or undoes one. The caller holds the audit's lock."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evalgap.decisions import store
from evalgap.decisions.records import Decision
from evalgap.spec.errors import InputError
from evalgap.workspace.dvc import refresh
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditFiles


class Save:
    """Decisions that one person makes at one time. They are stored, and undone, together."""

    def __init__(self, files: AuditFiles, by: str) -> None:
        self.name, self._at = store.new_save()
        self._files, self._by = files, by
        self.decisions: list[Decision] = []

    def add(self, fields: Mapping[str, object]) -> None:
        stamp = {"draw": self._files.draw.id, "by": self._by, "at": self._at}
        name = f"{self.name}.{len(self.decisions)}"
        self.decisions.append(Decision.model_validate({**fields, **stamp, "id": name}))

    def write(self, saves: Path) -> str:
        """Into the folder of corrections or of labels. Returns the save's name."""
        is_first = not saves.exists()
        store.write_save(saves, self.decisions)
        if is_first:
            refresh(self._files.folder)  # A stage depends on the folder while there is one.
        return self.name


def reason_file(folder: AuditFolder, save: str) -> Path:
    return folder.path / "reasons" / f"{save}.sealed"


def exists(folder: AuditFolder, save: str) -> bool:
    saves = [*store.saves(folder.correction_saves), *store.saves(folder.label_saves)]
    return save in [path.stem for path in saves]


def undo(folder: AuditFolder, save: str) -> Sequence[Decision]:
    """Deletes a save, so that whatever it replaced stands again. Returns its decisions."""
    for saves in (folder.correction_saves, folder.label_saves):
        decisions = [made for made in store.read_decisions(saves) if store.save_of(made) == save]
        if decisions:
            store.delete_save(saves, save)
            reason_file(folder, save).unlink(missing_ok=True)
            if not saves.exists():
                refresh(folder)
            return decisions
    raise InputError(
        f'Audit "{folder.name}" has no such save, or it is undone already.\n'
        f"Name a file of audits/{folder.name}/corrections/ or labels/, without its .jsonl."
    )
