"""Hashes of the team's own code and weights behind an audit's systems. Nothing is imported.

A draw's id holds only their names, so these tell when the thing behind a name has changed. Data
files join them once the code has run.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from evalgap.spec.audit import Audit
from evalgap.systems import data_files, user_code
from evalgap.systems.modules import named_modules, reached_from, source_of
from evalgap.systems.providers.local.files import FILES, hash_files


def own_files(audit: Audit) -> dict[str, str]:
    """By the module's or folder's name. Installed packages and hub models are left out."""
    digests = {module: _module_digest(module) for module in sorted(_modules(audit))}
    digests |= {model: _weights_digest(model) for model in _local_models(audit)}
    return {name: digest for name, digest in digests.items() if digest}


def changed_files(audit: Audit, registered: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The names that have changed, and the weights and data that are not here to check.

    Args:
        audit: Names the models that are folders of weights.
        registered: Hashes of modules, weights and data files, as they were.
    """
    changed, absent = [], []
    for name, digest in sorted(registered.items()):
        if name in _local_models(audit):
            now = _weights_digest(name)
            elsewhere = now is None
        elif name.startswith(data_files.PREFIX):
            now = data_files.digest_now(name)
            elsewhere = data_files.is_left_out_of_clones(name)
        else:
            now, elsewhere = _module_digest(name), False
        if elsewhere:
            absent.append(name)
        elif now != digest:
            changed.append(name)
    return changed, absent


def _local_models(audit: Audit) -> list[str]:
    return [system.model for system in audit.endpoints if system.provider == "local"]


def _modules(audit: Audit) -> set[str]:
    """A grader's own file is left out, since the criteria register it. What it imports is not."""
    tools = [tool for _, harness in audit.harness for tool in harness.tools]
    systems = named_modules(audit.endpoints, tools)
    graders = {spec.function.partition(":")[0] for spec in audit.graders.values() if spec.function}
    return reached_from(systems | graders) - (graders - systems)


def _module_digest(module: str) -> str | None:
    path = source_of(module)
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest() if path else None


def _weights_digest(model: str) -> str | None:
    for base in user_code.folders():
        folder = base / Path(model).expanduser()
        if all((folder / name).is_file() for name in FILES):
            return hash_files(folder)
    return None
