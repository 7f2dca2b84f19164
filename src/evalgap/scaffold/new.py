"""A new audit's folder. Its audit.yaml has no placeholder that could be run by mistake."""

from pathlib import Path

from evalgap.files.write import write_whole
from evalgap.first_look.folder import FirstLookFolder
from evalgap.readers.inspect_task import read_task
from evalgap.readers.schemas import SCHEMAS, schema_text
from evalgap.registry.rotation import usage_by_pool
from evalgap.registry.store import Registry
from evalgap.scaffold.from_audit import from_audit
from evalgap.scaffold.rendering import NewAudit, blank_audit, prefilled_audit
from evalgap.spec.base import is_name
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

_OF_ONE_RELEASE = (("gate", "waivers"), ("realism", "outside"), ("monitoring", "since"))


def new_audit(workspace: WorkspaceFolder, name: str, source: str | None = None) -> NewAudit:
    """Writes audit.yaml, and brings the workspace's schemas up to date.

    `source` is a folder that `quick` wrote, an Inspect log, or an earlier audit by its name,
    folder or audit.yaml.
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
    written = _write(folder, source)
    for schema in SCHEMAS:
        write_whole(workspace.root / "schemas" / f"{schema}.json", schema_text(schema))
    return written


def _write(folder: AuditFolder, source: str | None) -> NewAudit:
    if source is None:
        write_whole(folder.spec, blank_audit(_pools(folder.workspace)))
        return NewAudit(folder.spec)
    earlier = _audit_named(folder.workspace, source)
    if earlier:
        return from_audit(folder, earlier)
    first_look = FirstLookFolder.at(Path(source))
    if first_look:
        from evalgap.scaffold.from_first_look import from_first_look  # Brings in pandas.

        return from_first_look(folder, first_look)
    if Path(source).is_dir():
        raise InputError(
            f"{source} is a folder that `evalgap quick` did not write.\n"
            "Name one that it did, an Inspect log or an earlier audit."
        )
    return _from_log(folder, Path(source))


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
    from evalgap.first_look.benchmark import workload_name

    task, registry = read_task(log), Registry.at(folder.workspace.root)
    workload = workload_name(task.name)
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
    text = prefilled_audit(
        folder.name,
        system=task.system,
        eval_harness={"name": task.harness, **task.settings},
        benchmark=task.benchmark,
        workload={
            "name": workload,
            "probes": most if most > 1 else None,
            "grader": grader,
            "frame": task.frame,
            **({"instruction": task.instruction} if task.instruction else {}),
        },
    )
    write_whole(folder.spec, text)
    return NewAudit(folder.spec, "Read the frame, fill in the empty fields", notes)


def _pools(workspace: WorkspaceFolder) -> list[str]:
    files = Registry.at(workspace.root).pools().files()
    return sorted({file.header.workload for file in files if not file.header.example})
