"""`evalgap prove`: the audit that puts a fix to held-out probes."""

import logging
from collections.abc import Sequence
from itertools import count
from typing import Any

from evalgap.files.git import git_would_take
from evalgap.files.write import write_whole
from evalgap.files.yaml_editing import load_to_edit, write_yaml
from evalgap.fixes.options import Fix, Option, read_fixes
from evalgap.readers.audit import read_audit
from evalgap.registry.store import Registry
from evalgap.scaffold.new import new_audit
from evalgap.spec.audit import Audit
from evalgap.spec.errors import InputError, RuleError
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditFiles
from evalgap.workspace.proved_prompt import PROMPT_FILE

log = logging.getLogger(__name__)


def prepare_proof(folder: AuditFolder, options: Sequence[Option]) -> AuditFolder:
    """Holds probes out, and writes an audit of production with all of these fixes made.

    It is called AUDIT-fix, or AUDIT-fix-2 if that holds another fix. One that holds the same fixes
    is used again, so a proof that was interrupted resumes.
    """
    files = AuditFiles(folder)
    files.require_current_scores()
    fixes = read_fixes(options, files.audit)
    for kind in ("prompt", "model"):
        if sum(fix.kind == kind for fix in fixes) > 1:
            raise InputError(f"A proof takes one --{kind}.\nCompare several with `evalgap try`.")
    fixed = files.audit
    for fix in fixes:
        fixed = fix.change.in_audit(fixed)

    for number in count(1):
        proof = AuditFolder(folder.workspace, f"{folder.name}-fix{f'-{number}' * (number > 1)}")
        if not proof.spec.exists():
            _write(proof, folder, files.audit, fixes, _hold_out(folder, files.audit))
            break
        if _production(read_audit(proof.spec)) == _production(fixed):
            break
    return proof


def _production(audit: Audit) -> object:
    """All that a fix can change."""
    harness = audit.harness.production.model_dump(exclude={"system_prompt_file", "system"})
    return harness, audit.endpoint_of(audit.audited[0].label, "production").model


def _hold_out(folder: AuditFolder, audit: Audit) -> dict[str, int]:
    """As many probes as the audit asks for, or as each pool allows. Returns their number."""
    registry = Registry.at(folder.workspace.root)
    vault = registry.unlock()
    sizes = {}
    for workload in audit.workloads:
        sizes[workload.name] = min(workload.probes, vault.can_prove_with(workload.name))
        if sizes[workload.name] < 2:
            raise RuleError(
                f'Pool "{workload.name}" has too few unused probes to prove a fix on.\n'
                f"Add {workload.probes * registry.policy.pool_factor:,} with `evalgap probes add`."
            )
        if sizes[workload.name] < workload.probes:
            log.warning(
                f'Pool "{workload.name}" allows a proof on {sizes[workload.name]:,} probes, where '
                f"{folder.name} could take {workload.probes:,}."
            )
    for name, size in sizes.items():
        vault.hold_count(name, size)
    return sizes


def _write(
    proof: AuditFolder,
    before: AuditFolder,
    audit: Audit,
    fixes: Sequence[Fix],
    sizes: dict[str, int],
) -> None:
    new_audit(proof.workspace, proof.name, before.name)
    stated = load_to_edit(proof.spec)

    # The same release, so that one proof after another counts as trying again.
    stated["release"] = audit.release
    for workload in stated["workloads"]:
        workload["probes"] = sizes[str(workload["name"])]
    production = audit.harness.production
    if production.system_prompt_file:
        if not git_would_take((before.path / production.system_prompt_file).resolve()):
            # A prompt that the team keeps out of git stays out, mended or not.
            write_whole(proof.path / ".gitignore", f"/{PROMPT_FILE}\n")
        # The file may have been edited since the draw.
        _set_prompt(stated, proof, production.system_prompt or "")
    for fix in fixes:
        _make(fix, stated, proof)
    stated["held_out"] = True
    stated["mitigations"] = [
        {"kind": fix.kind, "before": before.name, "what": fix.what} for fix in fixes
    ]
    write_yaml(proof.spec, stated)


def _make(fix: Fix, stated: dict[str, Any], proof: AuditFolder) -> None:
    """Edits audit.yaml's data, so that its comments stay."""
    change, production = fix.change, stated["harness"]["production"]
    if change.system_prompt is not None:
        _set_prompt(stated, proof, change.system_prompt)
    if change.without_tools:
        tools = production["tools"]
        production["tools"] = [tool for tool in tools if tool["name"] not in change.without_tools]
    for name, value in change.settings.items():
        production[name] = list(value) if isinstance(value, tuple) else value
    if change.model:
        system = production.get("system") or stated.get("system") or stated["systems"][0]
        system["model"] = system["version"] = change.model


def _set_prompt(stated: dict[str, Any], proof: AuditFolder, prompt: str) -> None:
    write_whole(proof.path / PROMPT_FILE, f"{prompt}\n")
    production = stated["harness"]["production"]
    production.pop("system_prompt", None)
    production["system_prompt_file"] = PROMPT_FILE
