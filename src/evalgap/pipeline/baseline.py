"""Which earlier release an audit is compared with, and how the two are paired."""

import logging

from evalgap.gate.decision import gate_at_draw
from evalgap.registry.store import Vault
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineOrder
from evalgap.spec.conversation import Request, Turn
from evalgap.spec.errors import EvalgapError, InputError, OutsideError
from evalgap.spec.system import System
from evalgap.spec.wording import Wording
from evalgap.systems import providers
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import predecessors
from evalgap.workspace.outputs import AuditFiles, read_as_run, read_earlier
from evalgap.workspace.resending import earlier_audit, earlier_system, serving

log = logging.getLogger(__name__)


def last_release(folder: AuditFolder, audit: Audit) -> AuditFolder | None:
    """The latest audit before this one that passed its gate, or else the latest sound one.

    A candidate that failed never shipped. To be no worse than that would let a drop through on the
    second try.
    """
    sound = None
    for earlier in predecessors(folder, audit):
        if not earlier.results.exists():
            continue
        try:
            outputs = read_as_run(earlier)
        except EvalgapError:  # Its system's code, say, is gone. Its scores still stand.
            outputs = read_earlier(earlier)
        gate = gate_at_draw(outputs)
        if gate.passed:
            return earlier
        if sound is None and not gate.unsound:
            sound = earlier
    return sound


def baseline_order(folder: AuditFolder, audit: Audit, vault: Vault) -> BaselineOrder | None:
    """For a new draw. It may send the earlier system a harmless request."""
    earlier = last_release(folder, audit)
    if earlier is None:
        if audit.follows:
            log.warning(f"{audit.follows} has no sound results to compare production with.")
        return None
    then = earlier_audit(earlier, vault)
    system = earlier_system(then, audit) if then else None
    resent = bool(then and system and _still_answers(earlier, then, system, serving(audit)))
    if resent:
        how = "so its system gets each probe too"
    elif audit.held_out:
        how = "on other probes"
    else:
        how = "so this draw takes its probes again"
    log.info(f"Production is compared with that of {earlier.name}, {how}.")
    return BaselineOrder(audit=earlier.name, draw=AuditFiles(earlier).draw.id, resent=resent)


def _still_answers(folder: AuditFolder, earlier: Audit, system: System, now: System) -> bool:
    """As the model that it was: a server may answer any name with the one model that it has."""
    harness = earlier.harness.production
    request = Request(
        system_prompt=Wording(harness.system_prompt) if harness.system_prompt else None,
        turns=(Turn(role="user", content=Wording("Hello. Please reply with one word.")),),
        tools=harness.tools,
        sampling=harness.sampling,
    )

    def reported_by(asked: System) -> str | None:
        return providers.preflight(asked, [request], notify=lambda notice: None)[0].model_version

    try:
        version = reported_by(system)
        if version and system.model != now.model and reported_by(now) == version:
            return False
    except (InputError, OutsideError):
        return False
    measures = AuditFiles(folder).measures
    at_its_audit = measures.model_versions.get(serving(earlier).label, ()) if measures else ()
    return not at_its_audit or version in at_its_audit
