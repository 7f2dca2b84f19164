"""A new audit's folder. Its audit.yaml has no placeholder that could be run by mistake."""

import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Template
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from evalgap.files.json_fields import as_mapping
from evalgap.files.text import read_text
from evalgap.files.write import write_whole
from evalgap.files.yaml import load_yaml
from evalgap.readers.inspect_task import read_task
from evalgap.readers.schemas import SCHEMAS, schema_text
from evalgap.registry.rotation import usage_by_pool
from evalgap.registry.store import Registry
from evalgap.scaffold.init import scaffold
from evalgap.spec.base import is_name
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

_SYSTEM_HINTS = {
    "provider": "openai (any compatible server), anthropic, http, python or local",
    "model": "as its server names it",
    "version": "the snapshot or build",
    "base_url": "its server, such as https://api.openai.com/v1",
}
_OF_ONE_RELEASE = (("gate", "waivers"), ("realism", "outside"), ("monitoring", "since"))


@dataclass(frozen=True)
class NewAudit:
    path: Path
    to_do: str = "Fill in its empty fields"
    not_carried: list[str] = field(default_factory=list)


def new_audit(workspace: WorkspaceFolder, name: str, source: str | None = None) -> NewAudit:
    """Writes audit.yaml, and brings the workspace's schemas up to date. Needs no key.

    `source` is an Inspect log, or an earlier audit by its name, folder or audit.yaml.
    """
    name = name.removeprefix("audits/").rstrip("/")
    if not is_name(name):
        raise InputError(
            f'"{name}" cannot name an audit.\n'
            "Use letters, digits, dots, hyphens and underscores, and start with a letter or digit."
        )
    if name.casefold() in map(str.casefold, workspace.audits()):
        raise InputError(f"audits/{name}/audit.yaml exists, and is left alone.\nTake another name.")
    folder = AuditFolder(workspace, name)
    if source is None:
        write_whole(folder.spec, _render("audit.yaml.jinja", pools=_pools(workspace)))
        written = NewAudit(folder.spec)
    elif earlier := _audit_named(workspace, source):
        written = _from_audit(folder, earlier)
    else:
        written = _from_log(folder, Path(source))
    for schema in SCHEMAS:
        write_whole(workspace.root / "schemas" / f"{schema}.json", schema_text(schema))
    return written


def _render(template: str, **values: object) -> str:
    def quoted(value: object) -> str:
        """JSON is YAML, except for characters that YAML takes as controls or line ends."""
        text = json.dumps(value, ensure_ascii=False)
        return re.sub("[\x7f-\x9f\u2028\u2029\ufeff]", lambda m: f"\\u{ord(m[0]):04x}", text)

    source = Template(scaffold(template), trim_blocks=True, keep_trailing_newline=True)
    return str(source.render(quoted=quoted, **values))


def _audit_named(workspace: WorkspaceFolder, source: str) -> AuditFolder | None:
    for folder in map(workspace.audit, workspace.audits()):
        if source == folder.name or Path(source).resolve() in (folder.path, folder.spec):
            return folder
    if source != "-" and not Path(source).exists():
        audits = ", ".join(workspace.audits()) or "none"
        raise InputError(f"There is no file or audit {source}.\nThe audits are: {audits}.")
    return None


def _from_log(folder: AuditFolder, log: Path) -> NewAudit:
    from evalgap.drafting.draft import fitting_grader  # Brings in the graders and providers.

    task, registry = read_task(log), Registry.at(folder.workspace.root)
    workload = re.sub(r"[^A-Za-z0-9._-]+", "-", task.name).strip("._-")[:80] or "workload"
    pools = _pools(folder.workspace)
    if workload not in pools and len(pools) == 1:
        workload = pools[0]
    grader, notes = None, task.not_carried
    if str(task.scorer).startswith("model_graded"):
        grader = "judge"
        notes.append(f"the scorer {task.scorer}: declare a `judge`, which grades in its place")
    elif any(task.targets):
        grader = fitting_grader(task.targets, task.has_choices)
        notes.append(f"the scorer {task.scorer}: evalgap's `{grader}` grades in its place")
    size = len(usage_by_pool(registry.pools(), ()).get(workload, ()))
    most = size // registry.policy.pool_factor
    values = {"workload": workload, "grader": grader, "probes": most if most > 1 else None}
    text = _render(
        "audit-from-log.yaml.jinja", name=folder.name, task=task, hints=_SYSTEM_HINTS, **values
    )
    write_whole(folder.spec, text)
    return NewAudit(folder.spec, "Read the frame, fill in the empty fields", notes)


def _from_audit(folder: AuditFolder, earlier: AuditFolder) -> NewAudit:
    """The same audit with its comments, less what was decided or done for the earlier release."""
    if not isinstance(load_yaml(earlier.spec).data, dict):
        raise InputError(f"audits/{earlier.name}/audit.yaml is no audit.\nStart from another.")
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.indent(sequence=4, offset=2)
    audit = yaml.load(read_text(earlier.spec))
    audit["release"] = DoubleQuotedScalarString(folder.name)
    if "sequential" not in audit:
        audit.insert(list(audit).index("release") + 1, "sequential", True)
    dropped = [key for key in ("mitigations", "held_out") if audit.pop(key, None)]
    dropped += [f"{a}.{b}" for a, b in _OF_ONE_RELEASE if as_mapping(audit.get(a)).pop(b, None)]

    def is_inside(file: object) -> bool:
        return isinstance(file, str) and not file.startswith(("..", "/"))

    # Traffic stays where it is: a copy could lose the rule that keeps it out of git.
    if is_inside((traffic := as_mapping(audit.get("traffic"))).get("file")):
        traffic["file"] = f"../{earlier.name}/{traffic['file']}"
    harnesses = map(as_mapping, as_mapping(audit.get("harness")).values())
    prompts = filter(is_inside, (harness.get("system_prompt_file") for harness in harnesses))
    for file in (*earlier.path.rglob("*.py"), *(earlier.path / str(name) for name in prompts)):
        copy = folder.path / file.relative_to(earlier.path)
        if file.is_file() and not file.is_symlink() and not copy.exists():
            write_whole(copy, file.read_bytes())
    yaml.dump(audit, text := io.StringIO())
    write_whole(folder.spec, text.getvalue())
    to_do = f"Update the version, benchmarks and traffic, which are still those of {earlier.name}"
    notes = [f"{name}, which belongs to {earlier.name}" for name in dropped]
    return NewAudit(folder.spec, to_do, notes)


def _pools(workspace: WorkspaceFolder) -> list[str]:
    files = Registry.at(workspace.root).pools().files()
    return sorted({file.header.workload for file in files if not file.header.example})
