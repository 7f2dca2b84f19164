"""Check the registry without a key, so that dvc.lock records only pools that are sound."""

import logging

from evalgap.readers.audit import read_params
from evalgap.registry.store import Registry
from evalgap.spec.errors import RuleError
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)


def verify(workspace: WorkspaceFolder) -> None:
    errors = Registry.at(workspace.root).verify()
    if errors:
        raise RuleError("\n".join(errors))
    listed = read_params(workspace.params).audits
    for name in workspace.audits():
        if name not in listed:
            log.warning(
                f"`dvc repro` passes over audits/{name}, which params.yaml does not list. "
                f"Add it with `evalgap pipeline {name}`."
            )
