"""Bring the files that evalgap generates up to this version. It spends nothing and needs no key."""

import logging
import re

from evalgap.ci.hook import install_hooks
from evalgap.files.git import Git
from evalgap.files.text import name_of
from evalgap.files.write import write_whole
from evalgap.registry.folder import POINTER
from evalgap.registry.store import Registry
from evalgap.scaffold.init import own_source, workflow, workflow_place
from evalgap.spec.errors import EvalgapError, InputError, RuleError
from evalgap.workspace.dvc import refresh
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)

_SOURCE = re.compile(r"vars\.EVALGAP_SOURCE \|\| '([^']*)'")


def upgrade(workspace: WorkspaceFolder) -> None:
    errors = []
    for name in workspace.audits():
        try:
            refresh(workspace.audit(name))
        except EvalgapError as error:
            errors.append(str(error))
    try:
        _upgrade_workflow(workspace)
    except InputError as error:
        errors.append(str(error))
    try:
        install_hooks(workspace)
    except RuleError as error:
        log.warning(str(error))
    registry = Registry.at(workspace.root)
    if len(registry.chain.records) > 1:
        registry.ledger().anchor()
    if errors:
        raise InputError("\n".join([*errors, "All else is upgraded. Fix these, and run it again."]))


def _upgrade_workflow(workspace: WorkspaceFolder) -> None:
    """It replaces only what git has a copy of, so that `git diff` shows every edit that goes."""
    git = Git(workspace.root)
    path, folder = workflow_place(git, workspace.root)
    if not path.exists():
        return
    old = path.read_text("utf-8", errors="replace")
    old_source = _SOURCE.search(old)
    source = own_source() or (old_source[1] if old_source else "")
    dvc_pools = (workspace.root / "registry" / POINTER).exists()
    new = workflow(source, dvc_pools=dvc_pools, folder=folder)
    if new != old:
        if git.rows("status", "--porcelain", "--ignored", "--", str(path)):
            raise InputError(
                f"{name_of(path)} has changes that are not committed, and is left as it is.\n"
                "Commit them. After the upgrade, `git diff` then shows what to put back."
            )
        write_whole(path, new)
    log.warning(f"Check that EVALGAP_SOURCE in {name_of(path)} and on GitHub names this version.")
