"""Bring the files that evalgap generates up to this version. It spends nothing and needs no key."""

import logging
import re

from evalgap.ci.hook import install_hooks
from evalgap.files.write import write_whole
from evalgap.registry.folder import POINTER
from evalgap.registry.store import Registry
from evalgap.scaffold.init import WORKFLOW, own_source, workflow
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
    if (path := workspace.root / WORKFLOW).exists():
        source = own_source()
        if not source and (old := _SOURCE.search(path.read_text("utf-8"))):
            source = old[1]
        dvc_pools = (workspace.root / "registry" / POINTER).exists()
        write_whole(path, workflow(source, dvc_pools=dvc_pools))
        log.warning(f"Check that EVALGAP_SOURCE in {WORKFLOW} and on GitHub names this version.")
    try:
        install_hooks(workspace)
    except RuleError as error:
        log.warning(str(error))
    registry = Registry.at(workspace.root)
    if len(registry.chain.records) > 1:
        registry.ledger().anchor()
    if errors:
        raise InputError("\n".join([*errors, "All else is upgraded. Fix these, and run it again."]))
