"""The grader audit: a sheet of replies out to people, and their labels back."""

import logging
import os
from pathlib import Path

import pandas as pd

from evalgap.files.records import read_record
from evalgap.grading.scoring import case_of
from evalgap.readers.audit import read_params
from evalgap.readers.scores import read_scores
from evalgap.registry.git import git_would_take
from evalgap.registry.leaks.canary import canary_notice
from evalgap.review import sampling, store
from evalgap.review.findings import grader_audits
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.results import GraderAudit
from evalgap.workspace.decrypted import decrypt_draw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import HASH_COLUMN, scores_hash
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.registration import as_drawn

log = logging.getLogger(__name__)


def export_sheet(folder: AuditFolder, path: Path, size: int | None) -> int:
    """Writes wording in the clear, once the ledger has recorded that. Returns the rows written."""
    path = safe_place(folder, path)
    opened = decrypt_draw(folder)
    audit, draw = opened.audit, opened.draw
    scores, replies = _current_scores(folder, audit), opened.all_replies()
    done = {key.item for key in store.read_kept(folder.labels) if key.draw == draw.id}
    size = size or sampling.default_size(audit, read_params(folder.workspace.params).fit.level)
    chosen = sampling.sample(sampling.items(audit, scores), draw.id, size)
    calls = {
        sampling.Item(call.workload, call.probe, call.rung, call.repeat): call
        for call in opened.calls
        if call.system == audit.audited[0].label
    }
    cases = {
        item: case_of(opened.probes[item.probe], calls[item], replies[calls[item].key])
        for item in chosen
        if item not in done
    }
    if not cases:
        raise InputError("Every reply of this sample has a label.\nRaise --size for more.")
    notice = canary_notice(opened.vault.holder.keyring.registry)
    dimensions = sampling.labelled_dimensions(audit, scores)
    sheet = sampling.reveal_plaintext_sheet(audit, draw.id, cases, dimensions, notice)
    opened.vault.record_release("labelling", draw, only=sorted({item.probe for item in cases}))
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        file.write(sheet.encode("utf-8-sig", errors="replace"))
    return len(cases)


def import_sheet(folder: AuditFolder, path: Path) -> tuple[int, tuple[GraderAudit, ...]]:
    """Adds the sheet's labels to those kept, and returns how many it had. Needs no key."""
    audit = as_drawn(folder, load_audit(folder))
    scores = _current_scores(folder, audit)
    draw = read_record(folder.made_by(folder.draw, "draw"), Draw).id
    dimensions = sampling.labelled_dimensions(audit, scores)
    new = store.read_sheet(path, draw, sampling.items(audit, scores), dimensions)
    if new:
        store.add_labels(folder, audit, scores, new)
    level = read_params(folder.workspace.params).fit.level
    return len(new), grader_audits(folder, audit, scores, level)


def _current_scores(folder: AuditFolder, audit: Audit) -> pd.DataFrame:
    scores = read_scores(folder.made_by(folder.scores, "grade"))
    if set(scores.get(HASH_COLUMN, [])) != {scores_hash(folder.name, audit)}:
        raise InputError(
            f"scores.csv is older than a change to audit.yaml.\nRun `evalgap run {folder.name}`."
        )
    return scores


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
