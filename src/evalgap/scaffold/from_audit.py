"""The next release's audit: the same one with its comments, less what belongs to the last."""

import os
from pathlib import Path
from typing import Any

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from evalgap.files.git import git_would_take
from evalgap.files.json_fields import as_mapping
from evalgap.files.write import write_whole
from evalgap.files.yaml import load_yaml
from evalgap.files.yaml_editing import load_to_edit, write_yaml
from evalgap.scaffold.rendering import NewAudit
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.proved_prompt import original_prompt

_OF_ONE_RELEASE = (("gate", "waivers"), ("realism", "outside"), ("monitoring", "since"))


def from_audit(folder: AuditFolder, earlier: AuditFolder) -> NewAudit:
    if not isinstance(load_yaml(earlier.spec).data, dict):
        raise InputError(f"audits/{earlier.name}/audit.yaml is no audit.\nStart from another.")
    audit = load_to_edit(earlier.spec)
    audit["release"] = DoubleQuotedScalarString(folder.name)
    after_release = list(audit).index("release") + 1
    if "sequential" not in audit:
        audit.insert(after_release, "sequential", True)
    audit.pop("follows", None)
    audit.insert(after_release, "follows", DoubleQuotedScalarString(earlier.name))

    notes = [f"{name}, which belongs to {earlier.name}" for name in _drop_decisions(audit)]
    # Traffic stays where it is: a copy could lose the rule that keeps it out of git.
    traffic = as_mapping(audit.get("traffic"))
    if _is_beside_audit(traffic.get("file")):
        traffic["file"] = f"../{earlier.name}/{traffic['file']}"
    # A copy of a proof's copy would not follow the file that production is built from.
    if prompt := original_prompt(earlier):
        audit["harness"]["production"]["system_prompt_file"] = prompt.file
    for name in _own_files(earlier, audit):
        original, copy = earlier.path / name, folder.path / name
        if git_would_take(copy) and not git_would_take(original):
            notes.append(f"{name}, which git ignores in audits/{earlier.name} and would take here")
        elif not copy.exists():
            write_whole(copy, original.read_bytes())

    write_yaml(folder.spec, audit)
    to_do = f"Update the version, benchmarks and traffic, which are still those of {earlier.name}"
    if prompt and not prompt.is_as_proved:
        to_do = f"Check {prompt.file}, which is not the prompt that was proved. {to_do}"
    return NewAudit(folder.spec, to_do, notes)


def _drop_decisions(audit: dict[str, Any]) -> list[str]:
    """Returns the names of those that were there."""
    dropped = [name for name in ("mitigations", "held_out") if audit.pop(name, None)]
    for section, name in _OF_ONE_RELEASE:
        if as_mapping(audit.get(section)).pop(name, None):
            dropped.append(f"{section}.{name}")
    return dropped


def _is_beside_audit(file: object) -> bool:
    return isinstance(file, str) and not os.path.normpath(file).startswith(("..", "/"))


def _own_files(earlier: AuditFolder, audit: dict[str, Any]) -> list[Path]:
    """Its code and prompts, from its folder. A link could lead to anything, and is left out."""
    names = []
    for parent, folders, files in os.walk(earlier.path):
        # A virtual environment holds thousands of modules, and none is the audit's.
        folders[:] = [name for name in folders if not Path(parent, name, "pyvenv.cfg").exists()]
        modules = (Path(parent, name) for name in files if name.endswith(".py"))
        names += [module.relative_to(earlier.path) for module in modules]
    for harness in as_mapping(audit.get("harness")).values():
        prompt = as_mapping(harness).get("system_prompt_file")
        if _is_beside_audit(prompt):
            names.append(Path(os.path.normpath(str(prompt))))
    top = earlier.path.resolve()
    return sorted(
        name
        for name in set(names)
        if (top / name).is_file() and (top / name).resolve() == top / name
    )
