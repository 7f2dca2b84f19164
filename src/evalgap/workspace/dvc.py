"""An audit's dvc.yaml and dvc.lock, kept in step with its audit.yaml and with what has run."""

import logging
import os
import posixpath
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files as package_files
from pathlib import Path

from jinja2 import Template

from evalgap.files.records import write_json
from evalgap.files.write import write_whole
from evalgap.files.yaml_editing import load_to_edit, write_yaml
from evalgap.readers.audit import named_files, read_audit, read_params
from evalgap.spec.base import is_name
from evalgap.spec.errors import EvalgapError, InputError
from evalgap.workspace.baselines import baseline_files
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.journals import track_journals, transcripts_digest

log = logging.getLogger(__name__)


def register(folder: AuditFolder) -> bool:
    """Writes the audit's dvc.yaml and lists the audit in params.yaml. True if the file is new."""
    if not is_name(folder.name):
        raise InputError(
            f"audits/{folder.name} cannot be a DVC stage.\n"
            "Rename it with letters, digits, dots, hyphens and underscores only."
        )
    files = named_files(load_audit(folder))
    new = not _file(folder).exists()
    _write_pipeline(folder)
    write_json(folder.out / "inputs.json", {"format": 1, "files": files})
    _list_in_params(folder)
    return new


def refresh(folder: AuditFolder) -> None:
    """Tells DVC of all replies so far, and keeps an existing dvc.yaml current."""
    if _file(folder).exists():
        _write_pipeline(folder)
    elif _has_dvc(folder):
        track_journals(folder)


@contextmanager
def keeping_replies(folder: AuditFolder) -> Iterator[None]:
    """However the block ends, `dvc push` then carries what it collected."""
    try:
        yield
    except BaseException:
        with suppress(EvalgapError):  # The first failure is the one to show.
            refresh(folder)
        raise
    refresh(folder)


def record_run(folder: AuditFolder) -> None:
    """Writes the lock that `dvc repro` would have. Without one, `dvc pull` fails on the report."""
    if not _file(folder).exists() or not _has_dvc(folder) or run_by_dvc():
        return
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    # A merge may have left conflict markers in it, which DVC cannot read past.
    _file(folder).with_suffix(".lock").unlink(missing_ok=True)
    try:
        with Repo(str(folder.workspace.root)) as repo:
            repo.scm_context.quiet = True
            repo.commit(str(_file(folder)), force=True, relink=False)
    except DvcException as error:
        log.warning(f"DVC has not recorded the report: {error}\nRun `dvc repro` before you push.")


def _write_pipeline(folder: AuditFolder) -> None:
    text = pipeline_text(folder)
    if _has_dvc(folder):
        track_journals(folder)
    write_whole(_file(folder), text)
    # DVC orders stages by their files, and a colleague need not have the transcripts.
    collected = {"format": 1, "transcripts": transcripts_digest(folder)}
    write_json(folder.out / "collected.json", collected)


def _has_dvc(folder: AuditFolder) -> bool:
    return (folder.workspace.root / ".dvc" / "config").exists()


def pipeline_text(folder: AuditFolder) -> str:
    text = package_files("evalgap.workspace").joinpath("dvc.yaml.jinja").read_text("utf-8")
    template: Template = Template(text, trim_blocks=True, keep_trailing_newline=True)
    audit = read_audit(folder.spec)
    # Stages run from the root, so that a relative EVALGAP_IDENTITY means the same to all.
    files = [
        posixpath.normpath(posixpath.join("audits", folder.name, file)).replace("${", r"\${")
        for file in named_files(audit)
    ]
    return template.render(
        name=folder.name,
        files=files,
        sequential=audit.sequential,
        labelled=folder.labels.exists(),
        corrected=folder.corrections.exists(),
        label_saves=folder.label_saves.exists(),
        correction_saves=folder.correction_saves.exists(),
        explained=(folder.out / "explanation.json").exists(),
        earlier=baseline_files(audit),
        monitored=any(folder.path.glob("monitoring/*.jsonl")),
    )


def run_by_dvc() -> bool:
    return "DVC_STAGE" in os.environ


def reproduce(folder: AuditFolder) -> int:
    """Runs a dvc.yaml that did not exist when the `dvc repro` above us read its stages."""
    command = [sys.executable, "-m", "dvc", "repro", f"audits/{folder.name}/dvc.yaml"]
    return subprocess.run(command, cwd=folder.workspace.root, check=False).returncode


def _file(folder: AuditFolder) -> Path:
    return folder.path / "dvc.yaml"


def _list_in_params(folder: AuditFolder) -> None:
    path = folder.workspace.params
    listed = read_params(path).audits
    if folder.name in listed:
        return
    params = load_to_edit(path) if path.exists() else None
    params = params or {"format": 1}
    params["audits"] = [*listed, folder.name]
    write_yaml(path, params)
