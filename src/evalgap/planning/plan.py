"""Plan an audit. No use is spent, no model is called and no file of the workspace is written."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from evalgap.checks.realism.audit import realism_calls
from evalgap.grading.grader_set import graders_of, rubric_of
from evalgap.grading.settling import language_errors, language_warnings, share_to_settle
from evalgap.inference.power import probes_to_measure, probes_to_see
from evalgap.ladder.calls import ProbeContext, build_calls
from evalgap.ladder.twin import twin_offers
from evalgap.pipeline.draw import draw_design
from evalgap.planning.outlook import expected, forecaster
from evalgap.planning.stand_ins import stand_ins
from evalgap.readers.audit import loose_tolerances, read_params
from evalgap.registry.choosing import Design
from evalgap.registry.history import tries_before
from evalgap.registry.preview import Preview, open_to_size, preview
from evalgap.registry.rotation import recorded_id
from evalgap.registry.store import Registry, Vault
from evalgap.results.planning import too_small, unplanned
from evalgap.sequential.planning import design, first_of, needs, short_pools
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call
from evalgap.spec.criteria import level_of_try
from evalgap.spec.errors import InputError, NoKeyError
from evalgap.spec.plan import Plan, Rarity, SizedFrom
from evalgap.spec.probe import Probe
from evalgap.systems.cost import costs
from evalgap.workspace.decrypted import current_context, pinned_context
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.registration import earlier_tries, order_to_register

_AS_DRAWN: SizedFrom = "draw"
_RARE = (0.01, 0.001, 0.0001)
"""The rates of behaviour whose cost in probes is shown."""


def plan(folder: AuditFolder) -> Plan:
    audit = load_audit(folder, loose_tolerances)
    stated_level = read_params(folder.workspace.params).fit.level
    registry = Registry.at(folder.workspace.root)
    level, repeated = _level_of_this_draw(folder, audit, registry, stated_level)
    order, vault = draw_order(folder.name, audit), _unlocked(registry)
    if vault:
        foreseen = preview(registry, order, draw_design(folder, audit, stated_level), vault)
        opened, context, kept = _opened(folder, audit, vault, registry, foreseen)
    else:
        foreseen = preview(registry, order, Design())
        opened, context, kept = [], ProbeContext(), ()
        audit = audit.model_copy(update={"sealed_frames": False})  # The bank stands in for them.
    in_waves = audit.sequential and foreseen.uses > 0
    probes, sized_from = opened, _AS_DRAWN
    if foreseen.refusal or in_waves or not opened:
        probes, sized_from = stand_ins(folder, audit, opened)
    waves_stood_in = audit.sequential and sized_from != _AS_DRAWN
    if waves_stood_in:
        context = replace(context, laddered=first_of(probes, _most_laddered(audit, level)))
    calls = build_calls(audit, probes, context)
    answered = {*kept, *(c.key for c in calls if f"{c.workload}/{c.rung}" in foreseen.collected)}
    if waves_stood_in:
        answered = set() if in_waves else {call.key for call in calls}
    to_send = [call for call in calls if call.key not in answered]
    sizes, outlook = needs(audit, level, opened), forecaster(folder, audit, level, foreseen)
    factor = registry.policy.pool_factor
    warnings = [*repeated, *too_small(sizes), *foreseen.shortfalls]
    if not foreseen.recorded:
        warnings += short_pools(audit, foreseen.pools, factor)
    warnings += twin_offers(audit)
    warnings += [*language_errors(audit, opened), *language_warnings(audit, opened)]
    return Plan(
        warnings=tuple(warnings),
        recorded=foreseen.recorded,
        refusal=foreseen.refusal,
        uses=foreseen.uses,
        pools=foreseen.pools,
        pool_factor=factor,
        sized_from=sized_from,
        costs=tuple(costs(to_send)),
        expected=tuple(expected(outlook, calls)) if in_waves else (),
        gate=None if foreseen.recorded else outlook.gate(keyless=vault is None),
        rare=() if foreseen.recorded else tuple(_rarity(rate, stated_level) for rate in _RARE),
        answered=sum(cost.calls for cost in costs(call for call in calls if call.key in answered)),
        judge_calls=_judge_calls(audit, to_send, probes),
        baseline_calls=_baseline_calls(audit, to_send) if outlook.resends else 0,
        realism_calls=realism_calls(audit, calls, probes),
        needs=tuple(sizes),
        unplanned=tuple(unplanned(audit)),
    )


def one_probes_calls(folder: AuditFolder, workload: str | None) -> list[Call]:
    """As the draw would send them to the first system. The ledger notes that they were read."""
    audit, registry = load_audit(folder), Registry.at(folder.workspace.root)
    names = [declared.name for declared in audit.workloads]
    workload = workload or names[0]
    if workload not in names:
        raise InputError(f"The audit has no such workload.\nName one of: {', '.join(names)}.")
    level = read_params(folder.workspace.params).fit.level
    order, vault = draw_order(folder.name, audit), registry.unlock()
    drawn = vault.find_draw(order)
    # A held-out probe that someone has read before its draw proves nothing.
    held = set() if drawn else {facts.id for facts in registry.facts() if facts.held_out}
    if not drawn:
        order = order.model_copy(update={"held_out": False})
    foreseen = preview(registry, order, draw_design(folder, audit, level), vault)
    probes, context, _ = _opened(folder, audit, vault, registry, foreseen)
    showable = (p for p in probes if p.workload == workload and not (p.regression or p.id in held))
    probe = next(showable, None)
    if probe is None:
        raise InputError(f"{workload} has no probe to show.\nAdd some with `evalgap probes add`.")
    wanted = str(probe.id), audit.audited[0].label, 0
    vault.record_release("plan", drawn or [wanted[0]], only=[wanted[0]])
    if audit.sequential and not drawn:
        context = replace(context, laddered={workload: [wanted[0]]})
    calls = build_calls(audit, probes, context)
    return [call for call in calls if (call.probe, call.system, call.repeat) == wanted]


def _unlocked(registry: Registry) -> Vault | None:
    with suppress(NoKeyError):
        return registry.unlock()
    return None


def _most_laddered(audit: Audit, level: float) -> dict[str, int]:
    return {
        workload.name: design(audit, workload.name, workload.probes, level).ladder_if_open
        for workload in audit.workloads
    }


def _rarity(rate: float, level: float) -> Rarity:
    return Rarity(
        rate=rate, to_see=probes_to_see(rate, level), to_measure=probes_to_measure(rate, level)
    )


def _baseline_calls(audit: Audit, calls: Sequence[Call]) -> int:
    first = audit.audited[0].label
    return sum((call.system, call.rung) == (first, "production") for call in calls)


def _level_of_this_draw(
    folder: AuditFolder, audit: Audit, registry: Registry, level: float
) -> tuple[float, list[str]]:
    """That of its most often drawn workload, with a warning if it is not the first."""
    order = order_to_register(folder.name, audit, level)
    events = registry.events()
    earlier = tries_before(
        events, recorded_id(events.values(), registry.chain.newest.registry, order)
    )
    number = 1 + max(len(earlier_tries(earlier, order, name)) for name in order.sizes)
    level = level_of_try(level, number)
    warning = (
        f"This is draw {number} for the same system and release, so the gate judges it on "
        f"{level * 100:.4g}% intervals. The sizes below allow for that."
    )
    return level, [warning] * (number > 1)


def _judge_calls(audit: Audit, calls: Sequence[Call], probes: Sequence[Probe]) -> int:
    """One for each reply and judged grader, two where it is asked in both orders, and one for
    each unsure grade that it is likely to settle."""
    for_a_reply = {}
    for workload in audit.workloads:
        rubrics = [rubric_of(name, audit) for name in set(graders_of(workload).values())]
        judged = sum(1 + rubric.pairwise for rubric in rubrics if rubric)
        for_a_reply[workload.name] = judged + share_to_settle(audit, workload, probes)
    return round(sum({call.key: for_a_reply[call.workload] for call in calls}.values()))


def _opened(
    folder: AuditFolder, audit: Audit, vault: Vault, registry: Registry, foreseen: Preview
) -> tuple[list[Probe], ProbeContext, Collection[str]]:
    """The probes, what is sent with them, and the keys of the replies that are kept already."""
    draw = vault.find_draw(draw_order(folder.name, audit)) if foreseen.recorded else None
    if draw:
        journal = vault.journal(folder.transcripts / f"{draw.id}.jsonl", draw)
        return vault.open_draw(draw), pinned_context(vault, draw), journal.read().keys()
    probes = open_to_size(registry, foreseen)
    return probes, current_context(vault, audit, probes), ()
