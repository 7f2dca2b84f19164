"""The grader audit: a sheet of replies out to people, and their labels back."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalgap.decisions.keys import ReplyKey
from evalgap.decisions.records import Opinions, by_grade
from evalgap.files.git import git_would_take
from evalgap.files.write import csv_text
from evalgap.grading.case import Case
from evalgap.grading.scoring import case_of
from evalgap.registry.leaks.canary import canary_notice
from evalgap.review.filled_sheet import read_sheet
from evalgap.review.grader_audits import grader_audits
from evalgap.review.labelling import add_labels
from evalgap.review.questions import reveal_plaintext_cells
from evalgap.review.sampling import ITEM, LABEL
from evalgap.review.wanted import USUAL_SIZE, Wanted, wanted_labels
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.results import GraderAudit
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditFiles

_ONLY_IF_FILLED = ("context", "reference")


@dataclass(frozen=True)
class Exported:
    replies: int
    needed: tuple[str, ...]
    """If the sheet is what the gate asks for, the columns that it needs."""


@dataclass(frozen=True)
class Imported:
    labels: int
    by: str
    save: str | None
    """None if they were all there already."""
    disputed: int
    """Those that differ from a label that was there."""
    audits: tuple[GraderAudit, ...]


def export_sheet(folder: AuditFolder, path: Path, size: int | None) -> Exported:
    """Writes wording in the clear, once the ledger has recorded that.

    Args:
        folder: The audit's.
        path: A new file outside every repository.
        size: Probes for each workload. By default, what `wanted_labels` asks for.
    """
    path = safe_place(folder, path)
    opened, files = decrypt_draw(folder), AuditFiles(folder)
    wanted, labels = wanted_labels(files, size), by_grade(files.labels)
    replies = opened.all_replies()
    calls = {ReplyKey.of_call(call): call for call in opened.calls}
    cases = {}
    for reply, asked in wanted.asked.items():
        given = [labels.get((reply, dimension), Opinions()) for dimension in asked]
        if any(opinions.disputed for opinions in given) or not _has_labels(given, wanted):
            call = calls[reply]
            cases[reply] = case_of(opened.probes[call.probe], call, replies[call.key])
    if not cases:
        raise InputError("Every reply of this sample has a label.\nRaise --size for more.")
    sheet = _reveal_plaintext_sheet(
        wanted, cases, canary_notice(opened.vault.holder.keyring.registry)
    )
    probes = sorted({reply.probe for reply in cases})
    opened.vault.record_release("labelling", opened.draw, only=probes)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        file.write(sheet.encode("utf-8-sig", errors="replace"))
    needed = {LABEL + name for reply in cases for name in wanted.asked[reply] if wanted.for_gate}
    return Exported(len(cases), tuple(sorted(needed)))


def _has_labels(given: list[Opinions], wanted: Wanted) -> bool:
    """People may leave a column empty, unless the gate needs it."""
    labelled = [bool(opinions.standing) for opinions in given]
    return all(labelled) if wanted.for_gate else any(labelled)


def _reveal_plaintext_sheet(wanted: Wanted, cases: Mapping[ReplyKey, Case], notice: str) -> str:
    """CSV with the tasks and the replies in the clear, and `notice` on every row."""
    to_fill = dict.fromkeys(name for names in wanted.questions.values() for name in names)
    rows = []
    for reply, case in cases.items():
        questions = wanted.questions[wanted.workload_of[reply]]
        compares = any(question.compares for question in questions.values())
        row = {ITEM: wanted.item_id(reply), **reveal_plaintext_cells(case, with_reference=compares)}
        row["questions"] = "\n".join(
            f"{LABEL}{name} ({question.how_to_answer}): {question.text}"
            for name, question in questions.items()
        )
        row |= {LABEL + name: "" if name in questions else "n/a" for name in to_fill}
        rows.append(row | {"canary": notice})
    empty = [name for name in _ONLY_IF_FILLED if not any(row[name] for row in rows)]
    columns = [name for name in rows[0] if name not in empty]
    return csv_text(columns, ([row[name] for name in columns] for row in rows))


def import_sheet(
    folder: AuditFolder, path: Path, by: str | None = None, *, replace: bool = False
) -> Imported:
    """Adds a sheet's labels to those that are kept. Needs no key.

    Args:
        folder: The audit's.
        path: The sheet, filled in wholly or in part.
        by: Who filled it in. By default, the labels go by the file's name.
        replace: Put its labels in place of any that differ, which settles those replies.
    """
    files = AuditFiles(folder)
    wanted = wanted_labels(files, USUAL_SIZE)
    labels = read_sheet(path, wanted.draw, wanted.workload_of, wanted.questions)
    by = (by or "").strip() or path.name
    save = add_labels(files, labels, by, "all" if replace else "none")
    kept = by_grade(files.labels)
    disputed = sum(kept[grade].disputed for grade in labels)
    return Imported(len(labels), by, save, disputed, grader_audits(files))


def safe_place(folder: AuditFolder, given: Path, secret: str = "probes") -> Path:
    """A new file that neither git nor DVC would pick up."""
    path = given.resolve()
    if given.suffix.lower() != ".csv" or not path.parent.is_dir():
        raise InputError(f"{given} cannot be written.\nName a .csv file in a folder that exists.")
    if path.exists():
        raise InputError(f"{given} exists, and may hold labels.\nChoose another name.")
    root = folder.workspace.root.resolve()
    # Git ignores DVC's outputs, but `dvc push` would publish them.
    stored = any(path.is_relative_to(root / name) for name in ("audits", "registry", ".dvc"))
    if stored or git_would_take(path):
        raise RuleError(
            f"{given} would hold {secret} in the clear where git or DVC would pick them up.\n"
            "Choose a path outside every repository."
        )
    return path
