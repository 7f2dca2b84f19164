"""The grader audit: a sheet of replies out to people, and their labels back."""

import os
from collections.abc import Mapping
from pathlib import Path

from evalgap.decisions.keys import ReplyKey
from evalgap.files.write import csv_text
from evalgap.grading.case import Case
from evalgap.grading.scoring import case_of
from evalgap.registry.git import git_would_take
from evalgap.registry.leaks.canary import canary_notice
from evalgap.review import sampling
from evalgap.review.filled_sheet import read_sheet
from evalgap.review.grader_audits import grader_audits
from evalgap.review.labels import add_labels, labels_of_draw
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.results import GraderAudit
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditFiles

_SHOWN = ("task", "expect", "gold", "rubric", "reply", "questions")


def export_sheet(folder: AuditFolder, path: Path, size: int | None) -> int:
    """Writes wording in the clear, once the ledger has recorded that. Returns the rows written."""
    path = safe_place(folder, path)
    opened, files = decrypt_draw(folder), AuditFiles(folder)
    candidates = sampling.candidates(files.audit, files.current_scores)
    replies = opened.all_replies()
    labelled = {reply for reply, _ in labels_of_draw(files)}
    size = size or sampling.default_size(files.audit, files.settings.level)
    calls = {ReplyKey.of_call(call): call for call in opened.calls}
    cases = {}
    for reply in sampling.sample(candidates, files.draw.id, size):
        if reply not in labelled:
            call = calls[reply]
            cases[reply] = case_of(opened.probes[call.probe], call, replies[call.key])
    if not cases:
        raise InputError("Every reply of this sample has a label.\nRaise --size for more.")
    notice = canary_notice(opened.vault.holder.keyring.registry)
    sheet = _reveal_plaintext_sheet(files, candidates, cases, notice)
    probes = sorted({reply.probe for reply in cases})
    opened.vault.record_release("labelling", opened.draw, only=probes)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        file.write(sheet.encode("utf-8-sig", errors="replace"))
    return len(cases)


def _reveal_plaintext_sheet(
    files: AuditFiles, workload_of: sampling.Candidates, cases: Mapping[ReplyKey, Case], notice: str
) -> str:
    """CSV with the tasks and the replies in the clear, and `notice` on every row."""
    dimensions = sampling.labelled_dimensions(files.audit, files.current_scores)
    asked = list(dict.fromkeys(name for names in dimensions.values() for name in names))
    rows = []
    for reply, case in cases.items():
        workload = workload_of[reply]
        rows.append(
            [
                sampling.item_id(files.draw.id, workload, reply),
                *sampling.reveal_plaintext_cells(case).values(),
                "\n".join(sampling.questions(files.audit, workload, dimensions[workload])),
                *("" if name in dimensions[workload] else "n/a" for name in asked),
                notice,
            ]
        )
    to_fill = [sampling.LABEL + name for name in asked]
    return csv_text([sampling.ITEM, *_SHOWN, *to_fill, "canary"], rows)


def import_sheet(folder: AuditFolder, path: Path) -> tuple[int, tuple[GraderAudit, ...]]:
    """Adds the sheet's labels to those kept, and returns how many it had. Needs no key."""
    files = AuditFiles(folder)
    audit, scores = files.audit, files.current_scores
    dimensions = sampling.labelled_dimensions(audit, scores)
    labels = read_sheet(path, files.draw.id, sampling.candidates(audit, scores), dimensions)
    if labels:
        add_labels(files, labels)
    return len(labels), grader_audits(files)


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
