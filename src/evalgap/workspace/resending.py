"""The last release's system, sent this draw's probes so that the two are compared pair by pair.

That is done only where a request can tell the two releases apart, and where it exposes the probes
to nobody new. Otherwise the draw takes the earlier audit's probes again.
"""

from dataclasses import replace
from urllib.parse import urlsplit

from evalgap.files.records import read_record
from evalgap.ladder.calls import build_calls
from evalgap.readers.audit import read_audit
from evalgap.registry.store import Vault
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call
from evalgap.spec.draw import Draw
from evalgap.spec.errors import InputError
from evalgap.spec.system import System
from evalgap.systems.runner import Job
from evalgap.workspace.decrypted import DecryptedDraw
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.registration import as_drawn

LABEL = "(baseline)"
"""Stands for the earlier system in the journal's keys."""

_MODELS = ("openai", "anthropic", "simulated")
"""The providers behind which there is a model and nothing that acts."""


def earlier_audit(folder: AuditFolder, vault: Vault) -> Audit | None:
    """As it was drawn, or None if its files no longer tell."""
    try:
        audit = as_drawn(folder, read_audit(folder.spec))
        drawn = read_record(folder.made_by(folder.draw, "draw"), Draw)
    except InputError:
        return None
    recorded = vault.find_draw(draw_order(folder.name, audit))
    return audit if recorded and recorded.id == drawn.id else None


def earlier_system(earlier: Audit, audit: Audit) -> System | None:
    """What to send the earlier production's requests to, if that would be the earlier release."""
    before, now = serving(earlier), serving(audit)
    harness = earlier.harness.production
    if before.provider not in _MODELS or any(tool.function for tool in harness.tools):
        return None
    if (before.provider, _host(before)) != (now.provider, _host(now)):
        return None
    if before.model != now.model:
        return before.model_copy(update={"limits": now.limits})
    if before.version != now.version:  # It was replaced under its name.
        return None
    if before.options != now.options:
        return now.model_copy(update={"options": before.options})
    unsent = {"name", "system", "system_prompt_file"}
    requests = (side.harness.production.model_dump(exclude=unsent) for side in (earlier, audit))
    return now if next(requests) != next(requests) else None


def resent_jobs(opened: DecryptedDraw) -> list[Job] | None:
    """Production's requests as the earlier release made them. None if it cannot be rebuilt."""
    baseline, workspace = opened.order.baseline, opened.folder.workspace
    if baseline is None or not baseline.resent:
        return []
    if baseline.audit not in workspace.audits():
        return None
    earlier = earlier_audit(workspace.audit(baseline.audit), opened.vault)
    system = earlier_system(earlier, opened.audit) if earlier else None
    if earlier is None or system is None:
        return None
    production = earlier.harness.production.model_copy(update={"system": None})
    harness = earlier.harness.model_copy(update={"production": production})
    audit = under_label(opened.audit, system).model_copy(update={"harness": harness})
    shared = {workload.name for workload in earlier.workloads}
    probes = [p for p in opened.probes.values() if p.workload in shared and not p.regression]
    calls = build_calls(audit, probes, replace(opened.context, laddered={}))
    return [Job(call.key, system, call.request) for call in _on_production(calls)]


def resent_calls(opened: DecryptedDraw) -> list[Call]:
    """For grading the earlier system's replies, which takes only what the user said."""
    first = opened.audit.audited[0].label
    calls = [c for c in opened.calls if c.system == first and not opened.probes[c.probe].regression]
    return _on_production(calls)


def under_label(audit: Audit, system: System) -> Audit:
    """With the earlier system as its only one."""
    named = system.model_copy(update={"name": LABEL})
    return audit.model_copy(update={"system": System(**dict(named)), "systems": ()})


def _on_production(calls: list[Call]) -> list[Call]:
    apart = {"system": LABEL, "same_as": None, "kept_under": None}
    return [call.model_copy(update=apart) for call in calls if call.rung == "production"]


def serving(audit: Audit) -> System:
    """What answers production's requests for the system that the release is decided on."""
    return audit.endpoint_of(audit.audited[0].label, "production")


def _host(system: System) -> str | None:
    return urlsplit(system.base_url or "").hostname
