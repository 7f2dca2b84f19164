"""An audit's inputs, checked by every package that will act on them."""

from collections.abc import Iterator
from functools import partial

from evalgap.grading import rules
from evalgap.grading.sources import with_digests
from evalgap.probing.frames import frame_faults
from evalgap.readers.audit import Rule, read_audit
from evalgap.readers.audit_rules import Finding
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Request, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.wording import Wording
from evalgap.stages.earlier import mitigation_faults
from evalgap.stages.sample import is_locked, open_traffic
from evalgap.stages.workspace import AuditFolder
from evalgap.systems import providers, search_path


def load_audit(folder: AuditFolder, *, to_send: bool = False) -> Audit:
    """With `to_send`, the traffic sample and the providers' settings are checked as well."""
    search_path.look_in(folder.path, folder.workspace.root)
    checks: list[Rule] = [rules.faults, frame_faults, partial(mitigation_faults, folder)]
    if to_send:
        checks += [partial(_traffic_faults, folder), _system_faults, rules.judge_faults]
    return with_digests(read_audit(folder.spec, checks), folder.path)


def greetings(audit: Audit) -> list[Request]:
    """Harmless requests that try an address, a key and each harness's settings."""
    return [
        Request(
            system_prompt=Wording(harness.system_prompt) if harness.system_prompt else None,
            turns=(Turn(role="user", content=Wording("Hello. Please reply with one word.")),),
            tools=harness.tools,
            sampling=harness.sampling,
        )
        for harness in (audit.harness.eval, audit.harness.production)
    ]


def _traffic_faults(folder: AuditFolder, audit: Audit) -> Iterator[Finding]:
    path = folder.path / audit.traffic.file
    if not path.is_file() or is_locked(path, folder.workspace.root):
        return
    try:
        sampled = {session.workload for session in open_traffic(path, folder.workspace.root)}
    except InputError as error:
        yield ("traffic", "file"), f"the traffic sample cannot be read.\n{error}"
        return
    for index, workload in enumerate(audit.workloads):
        if workload.name not in sampled:
            yield (
                ("workloads", index, "name"),
                f'workload "{workload.name}" has no row in {audit.traffic.file}.\n'
                f'Add real requests whose `workload` is "{workload.name}".',
            )


def _system_faults(audit: Audit) -> Iterator[Finding]:
    for index, system in enumerate(audit.audited):
        for fault in providers.check(system, greetings(audit)):
            yield (("system",) if audit.system else ("systems", index)), fault
