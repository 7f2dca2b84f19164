"""The audits that a change touches, in their own folder or through a file that they share."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from evalgap.ci.diff import merge_base
from evalgap.ci.proofs import proofs_by_audit
from evalgap.files.git import Git
from evalgap.readers.audit import named_files, read_params
from evalgap.spec.audit import Audit
from evalgap.spec.errors import EvalgapError, RuleError
from evalgap.systems.own_files import own_files
from evalgap.workspace.baselines import baseline_files
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder
from evalgap.workspace.following import follower
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import read_measures, read_outputs
from evalgap.workspace.proved_prompt import PROMPT_FILE, original_prompt

log = logging.getLogger(__name__)

_BOOKKEEPING = ("dvc.yaml", "dvc.lock", "journals.dvc", "collected.json", "inputs.json")


def changed_audits(workspace: WorkspaceFolder, revision: str | None) -> list[str]:
    """The audits to gate for the changes since `revision`, or for the whole workspace if none."""
    if revision is None:
        changed, refit = {workspace.root.resolve()}, False
        touched = workspace.audits()
    else:
        git, base = merge_base(workspace, revision)
        names = git.rows("diff", "--name-only", "--no-renames", base, "--")
        changed = {git.top / name for name in names if Path(name).name not in _BOOKKEEPING}
        refit = workspace.params.resolve() in changed and _fit_differs(workspace, git, base)
        touched = list(_touched(workspace, changed, refit))
    proofs = proofs_by_audit(workspace)
    gated = set()
    for name in touched:
        if name in proofs:
            log.info(f"{name} is left out: {proofs[name]} proved a fix, and is gated in its place.")
        gated.add(proofs.get(name, name))
    _require_proved_prompts(workspace, set(proofs.values()), gated, changed)
    return sorted(gated)


def _require_proved_prompts(
    workspace: WorkspaceFolder, proofs: set[str], gated: set[str], changed: Collection[Path]
) -> None:
    """A proof's gate cannot see the team's own prompt file, which no audit may be reading now."""
    originals = {name: original_prompt(workspace.audit(name)) for name in sorted(proofs)}
    as_proved = {one.path for one in originals.values() if one and one.is_as_proved}
    for name, original in originals.items():
        if not original or original.path in as_proved or follower(workspace.audit(name)):
            continue
        is_released = name in gated or any(map(original.path.is_relative_to, changed))
        is_audited = any(_reads_any(workspace.audit(other), [original.path]) for other in gated)
        if is_released and not is_audited:
            raise RuleError(
                f"{os.path.relpath(original.path, workspace.root)} is not the prompt that "
                f"{name} proved.\nCopy audits/{name}/{PROMPT_FILE} over it, or audit it with "
                f"`evalgap new NAME --from {name}`."
            )


def _touched(workspace: WorkspaceFolder, changed: Collection[Path], refit: bool) -> Iterator[str]:
    """An audit that is touched only from outside is left out once a later one stands in for it."""
    for folder in map(workspace.audit, workspace.audits()):
        if any(path.is_relative_to(folder.path.resolve()) for path in changed):
            yield folder.name
        elif refit or _reads_any(folder, changed):
            if later := follower(folder):
                log.info(f"{folder.name} is left out: {later} follows it.")
            elif successor := _successor(folder, changed, refit):
                log.info(f"{folder.name} is left out: {successor} audits the same, and is current.")
            else:
                yield folder.name


def _fit_differs(workspace: WorkspaceFolder, git: Git, base: str) -> bool:
    """Listing a new audit changes params.yaml too, and touches no other."""
    name = workspace.params.resolve().relative_to(git.top).as_posix()
    now = read_params(workspace.params).fit
    with suppress(YAMLError, ValueError, AttributeError):
        before = YAML(typ="safe").load(git.files([base], name).get(base, b"{}").decode("utf-8-sig"))
        return now.model_validate(before.get("fit") or {}) != now
    return True


def _reads_any(folder: AuditFolder, changed: Collection[Path]) -> bool:
    try:
        audit, measures = load_audit(folder), read_measures(folder)
    except EvalgapError:  # The change may be what broke it, by deleting a file.
        text = folder.spec.read_text(errors="replace")
        return any(path.name in text for path in changed)
    root = folder.workspace.root.resolve()
    files = [root / "audits" / folder.name / file for file in named_files(audit)]
    files += (root / file for file in baseline_files(audit))
    # Code and weights go by a module's or folder's name, from the audit's folder or the root.
    for name in {*own_files(audit), *(measures.own_files if measures else ())}:
        module = name.replace(".", "/")
        places = (name, f"{module}.py", f"{module}/__init__.py")
        files += (base / place for base in (folder.path.resolve(), root) for place in places)
    read = {form for file in files for form in (Path(os.path.normpath(file)), file.resolve())}
    # A changed pointer stands for the file or folder that DVC keeps, and a link for its target.
    targets = (Path(str(path).removesuffix(".dvc")) for path in changed)
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a in targets for b in read)


def _successor(folder: AuditFolder, changed: Collection[Path], refit: bool) -> str | None:
    """An audit of a later release that has the change in it, and the same models and workloads."""
    workspace = folder.workspace
    for name in workspace.audits():
        with suppress(EvalgapError):
            audit, measures = load_audit(folder), read_measures(folder)
            other = read_outputs(workspace.audit(name))
            if (
                measures
                and other.measures
                and other.measures.drawn_on >= measures.drawn_on
                and other.audit.release != audit.release
                and _scope(other.audit) >= _scope(audit)
                and not (other.stale or other.changed_since)
                and (refit or _reads_any(workspace.audit(name), changed))
            ):
                return name
    return None


def _scope(audit: Audit) -> set[tuple[str, str]]:
    return {(system.model, load.name) for system in audit.audited for load in audit.workloads}
