"""Plan an audit. No use is spent, no model is called and no file of the workspace is written."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

from evalgap.checks.realism.audit import realism_calls
from evalgap.grading.grader_set import graders_of, rubric_of
from evalgap.grading.settling import language_errors, language_warnings
from evalgap.ladder.calls import ProbeContext, build_calls
from evalgap.ladder.twin import twin_offers
from evalgap.readers.audit import loose_tolerances, read_params
from evalgap.registry.history import tries_before
from evalgap.registry.preview import Preview, open_to_size, preview
from evalgap.registry.rotation import recorded_id
from evalgap.registry.store import Registry, Vault
from evalgap.results.planning import too_small, unplanned
from evalgap.sequential.planning import expected, first_of, needs, short_pools, with_boundaries
from evalgap.spec.audit import Audit
from evalgap.spec.conversation import Call, Session, Turn
from evalgap.spec.criteria import level_of_try
from evalgap.spec.errors import InputError, NoKeyError
from evalgap.spec.plan import Plan, SizedFrom
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording
from evalgap.systems.cost import costs
from evalgap.workspace.decrypted import current_context, pinned_context
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.hashes import draw_order
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.registration import earlier_tries, order_to_register
from evalgap.workspace.traffic import open_traffic

_GUESS, _OTHER_GUESS = Wording("task " * 50), Wording("chat " * 50)


def plan(folder: AuditFolder) -> Plan:
    audit = load_audit(folder, loose_tolerances)
    level = read_params(folder.workspace.params).fit.level
    registry = Registry.at(folder.workspace.root)
    order = with_boundaries(draw_order(folder.name, audit), audit, level)
    foreseen = preview(registry, order)
    in_waves = audit.sequential and foreseen.uses > 0
    level, repeated = _level_of_this_draw(folder, audit, registry, level)
    try:
        probes, context, kept = _opened(folder, audit, registry.unlock(), registry, foreseen)
    except NoKeyError:
        probes, context, kept = [], ProbeContext(), ()
        audit = audit.model_copy(update={"sealed_frames": False})  # The bank stands in for them.
    sized_from: SizedFrom = "draw"
    related = probes
    if foreseen.refusal or in_waves or not probes:
        probes, sized_from = _stand_ins(folder, audit, probes)
    if audit.sequential and sized_from != "draw":
        counts = {name: bounds.ladder_if_open for name, bounds in order.boundaries.items()}
        context = replace(context, laddered=first_of(probes, counts))
    calls = build_calls(audit, probes, context)
    answered = {*kept, *(c.key for c in calls if f"{c.workload}/{c.rung}" in foreseen.collected)}
    if audit.sequential and sized_from != "draw":
        answered = set() if in_waves else {call.key for call in calls}
    sizes = needs(audit, level, related)
    short = (
        () if foreseen.recorded else short_pools(audit, foreseen.pools, registry.policy.pool_factor)
    )
    languages = (*language_errors(audit, related), *language_warnings(audit, related))
    to_send = [call for call in calls if call.key not in answered]
    return Plan(
        warnings=(*repeated, *too_small(sizes), *short, *twin_offers(audit), *languages),
        recorded=foreseen.recorded,
        refusal=foreseen.refusal,
        uses=foreseen.uses,
        pools=foreseen.pools,
        sized_from=sized_from,
        costs=tuple(costs(to_send)),
        expected=tuple(expected(audit, level, calls)) if in_waves else (),
        answered=sum(cost.calls for cost in costs(call for call in calls if call.key in answered)),
        judge_calls=_judge_calls(audit, to_send),
        realism_calls=realism_calls(audit, calls, probes),
        needs=tuple(sizes),
        unplanned=tuple(unplanned(audit)),
    )


def one_probes_calls(folder: AuditFolder, workload: str | None) -> list[Call]:
    """As the draw would send them to the first system. The ledger notes that they were read."""
    audit, registry = load_audit(folder), Registry.at(folder.workspace.root)
    names = [each.name for each in audit.workloads]
    if (workload := workload or names[0]) not in names:
        raise InputError(f"The audit has no such workload.\nName one of: {', '.join(names)}.")
    level = read_params(folder.workspace.params).fit.level
    order = with_boundaries(draw_order(folder.name, audit), audit, level)
    foreseen, vault = preview(registry, order), registry.unlock()
    drawn = vault.find_draw(order) if foreseen.recorded else None
    if audit.held_out and not drawn:
        foreseen = preview(registry, order.model_copy(update={"held_out": False}))
    probes, context, _ = _opened(folder, audit, vault, registry, foreseen)
    # A held-out probe that someone has read before its draw proves nothing.
    held = {facts.id for facts in registry.facts() if facts.held_out and not drawn}
    own = (p for p in probes if p.workload == workload and not p.regression and p.id not in held)
    if (probe := next(own, None)) is None:
        raise InputError(f"{workload} has no probe to show.\nAdd some with `evalgap probes add`.")
    wanted = str(probe.id), audit.audited[0].label, 0
    vault.record_release("plan", drawn or [wanted[0]], only=[wanted[0]])
    if audit.sequential and not drawn:
        context = replace(context, laddered={workload: [wanted[0]]})
    return [
        c for c in build_calls(audit, probes, context) if (c.probe, c.system, c.repeat) == wanted
    ]


def _level_of_this_draw(
    folder: AuditFolder, audit: Audit, registry: Registry, level: float
) -> tuple[float, list[str]]:
    """That of its most often drawn workload, with a warning if it is not the first."""
    own = order_to_register(folder.name, audit, level)
    events = registry.events()
    earlier = tries_before(
        events, recorded_id(events.values(), registry.chain.newest.registry, own)
    )
    number = 1 + max(len(earlier_tries(earlier, own, name)) for name in own.sizes)
    level = level_of_try(level, number)
    warning = (
        f"This is draw {number} for the same system and release, so the gate judges it on "
        f"{level * 100:.4g}% intervals. The sizes below allow for that."
    )
    return level, [warning] * (number > 1)


def _judge_calls(audit: Audit, calls: Sequence[Call]) -> int:
    judged = {
        workload.name: {name for name in graders_of(workload).values() if rubric_of(name, audit)}
        for workload in audit.workloads
    }
    return sum({call.key: len(judged[call.workload]) for call in calls}.values())


def _opened(
    folder: AuditFolder, audit: Audit, vault: Vault, registry: Registry, foreseen: Preview
) -> tuple[list[Probe], ProbeContext, Collection[str]]:
    """The probes, what is sent with them, and the keys of the replies that are kept already."""
    if foreseen.recorded and (draw := vault.find_draw(draw_order(folder.name, audit))):
        journal = vault.journal(folder.transcripts / f"{draw.id}.jsonl", draw)
        return vault.open_draw(draw), pinned_context(vault, draw), journal.read().keys()
    probes = open_to_size(registry, foreseen)
    return probes, current_context(vault, audit, probes), ()


def _stand_ins(
    folder: AuditFolder, audit: Audit, opened: Sequence[Probe]
) -> tuple[list[Probe], SizedFrom]:
    """As many as the draw asks for: the pools' own over again, real requests, or else a guess."""
    like = {
        workload.name: [p for p in opened if p.workload == workload.name and not p.regression]
        for workload in audit.workloads
    }
    lacking = [name for name, probes in like.items() if not probes]
    sessions: list[Session] = []
    if lacking:
        with suppress(NoKeyError):  # The sample may be sealed too.
            sessions = open_traffic(folder.path / audit.traffic.file, folder.workspace.root, like)
    for session in sessions:
        if session.workload in lacking and (probe := _as_probe(session.workload, session.messages)):
            like[session.workload].append(probe)
    stand_ins: list[Probe] = []
    for workload in audit.workloads:
        guess = Probe(workload=workload.name, eval=_GUESS, production=_OTHER_GUESS)
        known = like[workload.name] or [guess]
        spread = cycle(known[:: max(len(known) // workload.probes, 1)])
        for _ in range(workload.probes):
            stand_ins.append(next(spread).model_copy(update={"id": f"stand-in-{len(stand_ins)}"}))
    if not all(like.values()):
        return stand_ins, "guess"
    return stand_ins, "traffic" if lacking else "pool"


def _as_probe(workload: str, messages: Sequence[Turn]) -> Probe | None:
    turns = [turn for turn in messages if turn.role != "system"]
    last = max(at for at, turn in enumerate(turns) if turn.role == "user")
    text = turns[last].content.reveal_plaintext()
    if not text.strip():
        return None
    # A real probe's two wordings differ, and a rung that repeated another would not be counted.
    return Probe(
        workload=workload,
        eval=Wording(f"{text}."),
        production=turns[last].content,
        thread=tuple(turns[:last]),
    )
