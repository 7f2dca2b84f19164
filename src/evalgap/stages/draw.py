"""Choose an audit's probes and record their uses. Whatever can fail is tried before that."""

import logging
from collections.abc import Sequence

from evalgap.findings.criteria import criteria_of
from evalgap.findings.plan import too_small
from evalgap.grading.rules import probe_faults
from evalgap.probing.ladder import Staging, build_calls
from evalgap.readers.params import read_params
from evalgap.readers.suite import read_suite
from evalgap.readers.text import name_of
from evalgap.registry.store import Registry
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Probe
from evalgap.stages.basis import draw_order
from evalgap.stages.earlier import vet_earlier
from evalgap.stages.inputs import greetings, load_audit
from evalgap.stages.judging import vet_graders
from evalgap.stages.prompt_digest import prompt_digest
from evalgap.stages.staging import current_staging
from evalgap.stages.stored import write_record
from evalgap.stages.workspace import AuditFolder
from evalgap.systems import providers
from evalgap.systems.own_files import own_files
from evalgap.systems.spending import cap_faults

log = logging.getLogger(__name__)

_FAULTS_SHOWN = 20


def draw(folder: AuditFolder) -> Draw:
    # First, since checking a system imports its code, which a run without a key must not do.
    vault = Registry.at(folder.workspace.root).unlock()
    audit = load_audit(folder, to_send=True)
    read_suite(folder.workspace.root)  # A fault in it would otherwise show after the spending.

    def vet(probes: Sequence[Probe]) -> None:
        vet_earlier(folder, audit)
        for warning in too_small(audit, read_params(folder.workspace.params).fit.level):
            log.warning(warning)
        _refuse_unfit(folder, audit, probes, current_staging(vault, audit, probes))
        for system in audit.audited:
            providers.preflight(system, greetings(audit))
        vet_graders(audit)

    criteria = criteria_of(audit, read_params(folder.workspace.params).fit.level)
    prompt = prompt_digest(audit)
    registered = {"criteria": criteria, "prompt": prompt, "own_files": own_files(audit)}
    order = draw_order(folder.name, audit).model_copy(update=registered)
    drawn = vault.draw(order, vet)
    write_record(folder.draw, drawn)
    return drawn


def _refuse_unfit(
    folder: AuditFolder, audit: Audit, probes: Sequence[Probe], staging: Staging
) -> None:
    faults = [fault for probe in probes for fault in probe_faults(audit, probe)]
    calls = build_calls(audit, probes, staging)
    for system in audit.audited:
        own = [call for call in calls if call.system == system.label]
        requests = list({call.key: call.request for call in own}.values())
        faults += providers.check(system, requests) + cap_faults(system, requests)
    if faults:
        more = [f"And {len(faults) - _FAULTS_SHOWN} more."] if faults[_FAULTS_SHOWN:] else []
        opening = f"{name_of(folder.spec)} cannot run on the probes drawn. No use was spent."
        raise InputError("\n".join([opening, *faults[:_FAULTS_SHOWN], *more]))
