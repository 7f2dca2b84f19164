"""Choose an audit's probes and record their uses. Whatever can fail is tried before that."""

import logging
from collections import Counter
from functools import partial

from evalgap.checks.activations.audit import require_activations
from evalgap.checks.suite.maintenance import read_suite
from evalgap.drafting.near_copies import near_copy_warnings
from evalgap.files.git import git_would_take
from evalgap.files.records import write_record
from evalgap.grading.settling import language_warnings, leaves_it_open, settled_by_default
from evalgap.ladder.twin import twin_offers
from evalgap.pipeline.baseline import baseline_order
from evalgap.readers.audit import read_params
from evalgap.registry.choosing import Design
from evalgap.registry.history import orders_before
from evalgap.registry.ledger import Events
from evalgap.registry.progress import first_waves
from evalgap.registry.store import Registry, Vault
from evalgap.results.planning import too_small
from evalgap.sequential.planning import design, first_of, needs, short_pools
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw, DrawOrder
from evalgap.spec.parts import NO_STRATUM
from evalgap.spec.probe import Probe
from evalgap.workspace.baselines import require_baselines
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.following import follower
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.judging import preflight_graders
from evalgap.workspace.preflight import load_audit_to_send, preflight_systems
from evalgap.workspace.registration import as_drawn, keep_prompts, next_release, order_to_register
from evalgap.workspace.removed import last_scores, removed_since_last_draw
from evalgap.workspace.traffic import open_traffic
from evalgap.workspace.vetting import vet_probes

log = logging.getLogger(__name__)

_NAMED = {
    "release": "`release`",
    "seed": "`seed`",
    "sizes": "a workload's name or `probes`",
    "systems": "a system's `model` or `version`",
    "prompt": "production's system prompt",
    "sequential": "`sequential`",
    "held_out": "`held_out`",
    "sealed_frames": "`sealed_frames`",
}
"""What a draw's id depends on and the ledger keeps by itself, by its field in the order."""


def draw(folder: AuditFolder) -> Draw:
    # First, since checking a system imports its code, which a run without a key must not do.
    registry = Registry.at(folder.workspace.root)
    vault = registry.unlock()
    audit = _audit_to_draw(folder, vault)
    if leaves_it_open(audit) and not vault.find_draw(draw_order(folder.name, audit)):
        audit = settled_by_default(audit)  # The folder's earlier draw binds no new one.
    read_suite(folder.workspace.root)  # A problem in it would otherwise show after the spending.
    level = read_params(folder.workspace.params).fit.level

    order = order_to_register(folder.name, audit, level)
    drawn = vault.find_draw(order)
    if drawn:
        _tell_of_a_move(vault.order_of(drawn), order)
        drawn = vault.draw(order, lambda now, later: None)  # It publishes what is not yet shared.
    else:
        drawn = _new_draw(folder, audit, registry, vault, order, level)
    write_record(folder.draw, drawn)
    keep_prompts(folder, audit, git_would_take)
    return drawn


def draw_design(folder: AuditFolder, audit: Audit, level: float) -> Design:
    """What the registry needs, beside the order, to make or to preview a new draw."""
    rows = {workload.name: Counter[str]() for workload in audit.workloads}
    for session in open_traffic(folder.path / audit.traffic.file, folder.workspace.root, rows):
        if session.workload in rows:
            rows[session.workload][session.stratum or NO_STRATUM] += 1
    return Design(rows, partial(design, audit, level=level))


def _new_draw(
    folder: AuditFolder,
    audit: Audit,
    registry: Registry,
    vault: Vault,
    order: DrawOrder,
    level: float,
) -> Draw:
    require_baselines(folder, audit)
    events = registry.events()
    _tell_why_again(events, order)
    scores = last_scores(folder.workspace, events)
    order = order.model_copy(
        update={
            "baseline": baseline_order(folder, audit, vault),
            "removed": removed_since_last_draw(scores, registry.pools(), events, order),
        }
    )

    def preflight(probes: list[Probe], later: list[Probe]) -> None:
        require_activations(audit)
        pools = vault.pool_states(list(order.sizes)) if audit.sequential else {}
        short = short_pools(audit, pools, registry.policy.pool_factor)
        for warning in (*too_small(needs(audit, level)), *short, *twin_offers(audit)):
            log.warning(warning)
        for warning in (*near_copy_warnings(probes), *language_warnings(audit, probes + later)):
            log.warning(warning)
        laddered = None
        if audit.sequential:  # The caps are held against the least that the audit can cost.
            sizes = order.sizes.items()
            laddered = first_of(probes, {w: design(audit, w, n, level).ladder for w, n in sizes})
        calls = vet_probes(folder, audit, vault, probes + later, capped=probes, laddered=laddered)
        preflight_systems(audit, calls)
        preflight_graders(audit)

    return vault.draw(order, preflight, draw_design(folder, audit, level))


def _tell_of_a_move(drawn: DrawOrder, now: DrawOrder) -> None:
    if drawn.exposure != now.exposure:
        log.warning(
            f"Only a port has changed since {now.audit} was drawn, so it keeps its draw and its "
            "replies.\nIf another system answers there, give it a new `version`."
        )


def _tell_why_again(events: Events, order: DrawOrder) -> None:
    """A second draw of one audit costs uses, which nobody should learn of afterwards."""
    earlier = [event for event in first_waves(events.values()) if event.order.audit == order.audit]
    if not earlier:
        return
    before = earlier[-1].order
    changed = [
        what for name, what in _NAMED.items() if getattr(before, name) != getattr(order, name)
    ]
    what = " and ".join(changed) or "a system's address or options, a harness, a frame or `repeats`"
    log.warning(
        f"{order.audit} was drawn on {earlier[-1].on}. This is a new draw, which spends more uses, "
        f"since {what} changed."
    )


def _audit_to_draw(folder: AuditFolder, vault: Vault) -> Audit:
    """A prompt that was edited for the next release does not reopen this one."""
    audit = load_audit_to_send(folder)
    drawn = as_drawn(folder, audit)
    if drawn != audit and (recorded := vault.find_draw(draw_order(folder.name, drawn))):
        earlier = {
            order.audit
            for order in orders_before(Registry.at(folder.workspace.root).events(), recorded)
        }
        later = follower(folder) or next_release(folder, audit, earlier)
        if later:
            log.warning(
                f"{folder.name} stays as it was drawn, since its prompt is now that of {later}. "
                "To audit it with the new prompt, change its `seed`."
            )
            return drawn
    return audit
