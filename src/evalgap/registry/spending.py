"""The ledger events that spend uses: a draw, and each of its later waves."""

import logging
from collections.abc import Callable, Collection, Sequence

from evalgap.registry.access_log import event_fields
from evalgap.registry.choosing import Chooser, Design
from evalgap.registry.keyholder import Keyholder
from evalgap.registry.pools import Pools, refuse
from evalgap.registry.probe_file import open_probe
from evalgap.registry.progress import first_waves, waves_of
from evalgap.registry.revocations import require_current_access
from evalgap.registry.rotation import newcomers
from evalgap.registry.usage import pin_of
from evalgap.registry.waves import Looked, next_step, strata_of
from evalgap.spec.base import today
from evalgap.spec.draw import Draw, DrawOrder
from evalgap.spec.errors import RuleError
from evalgap.spec.ledger import Drawn, LedgerItem, LedgerOrder, Stopped
from evalgap.spec.probe import Probe

log = logging.getLogger(__name__)

Preflight = Callable[[list[Probe], list[Probe]], None]
"""Gets the probes to be spent now, and those that later waves may take. Raises to spend none."""


def draw_event(
    holder: Keyholder,
    pools: Pools,
    chooser: Chooser,
    draw: str,
    order: DrawOrder,
    design: Design,
    preflight: Preflight,
) -> Drawn:
    require_current_access(chooser.events.values(), holder)
    wave = chooser.first_wave(order, design)
    for shortfall in wave.shortfalls:
        log.warning(shortfall)
    now, later = _opened(holder, pools, wave.probes), _opened(holder, pools, wave.later)
    items = _frame_pins(pools, order) + _trajectory_pins(pools, now + later, pinned=())
    preflight(now, later)
    registered = order.model_copy(update={"parts": wave.parts, "boundaries": wave.boundaries})
    drawn_from = [] if order.held_out else [chooser.pools[name] for name in order.sizes]
    draws = len(first_waves(chooser.events.values()))
    return Drawn(
        **event_fields(holder),
        on=today(),
        draw=draw,
        order=LedgerOrder.model_validate(registered.model_dump()),
        uses=chooser.policy.uses,
        pool_factor=chooser.policy.pool_factor,
        probes=tuple(pin_of(pools.versions[name]) for name in wave.probes),
        items=items,
        strata=strata_of(wave.taken),
        joined=newcomers(drawn_from, draws, chooser.policy),
    )


def event_after_look(
    holder: Keyholder,
    pools: Pools,
    chooser: Chooser,
    draw: Draw,
    looked: Looked,
    preflight: Preflight,
) -> Stopped | Drawn | None:
    """First the look's stops, then the next wave, and then nothing."""
    step = next_step(chooser, draw, looked)
    if step.stops:
        return Stopped(**event_fields(holder), on=today(), draw=draw.id, stops=step.stops)
    if not step.taken:
        return None
    require_current_access(chooser.events.values(), holder)
    ids = [candidate.id for key in sorted(step.taken) for candidate in step.taken[key]]
    probes, waves = _opened(holder, pools, ids), list(waves_of(chooser.events, draw.id).values())
    items = _trajectory_pins(pools, probes, pinned={pin.id for pin in draw.items})
    preflight(probes, [])
    return Drawn(
        **event_fields(holder),
        on=today(),
        draw=draw.id,
        order=waves[0].order,
        uses=chooser.policy.uses,
        pool_factor=chooser.policy.pool_factor,
        probes=tuple(pin_of(pools.versions[name]) for name in ids),
        items=items,
        wave=len(waves) + 1,
        strata=strata_of(step.taken) if draw.parts else {},
    )


def _opened(holder: Keyholder, pools: Pools, ids: Sequence[str]) -> list[Probe]:
    return [open_probe(holder.keyring, pools.versions[name][-1]) for name in ids]


def _frame_pins(pools: Pools, order: DrawOrder) -> tuple[LedgerItem, ...]:
    if not order.sealed_frames:
        return ()
    approved = _active_items(pools, "frame-pair")
    if not approved:
        raise RuleError(
            "The audit asks for the registry's frame pairs, and none is approved.\n"
            "Add some and run `evalgap probes approve`. No use was spent."
        )
    return tuple(approved.values())


def _trajectory_pins(
    pools: Pools, probes: Sequence[Probe], pinned: Collection[str]
) -> tuple[LedgerItem, ...]:
    """Of those that the probes replay, and that are not `pinned` already."""
    active = _active_items(pools, "trajectory")
    replayed = {p.id: p.trajectory for p in probes if p.trajectory and p.trajectory not in pinned}
    refuse(
        [
            f'"{name}" replays the trajectory "{trajectory}", which is missing or retired.'
            for name, trajectory in replayed.items()
            if trajectory not in active
        ],
        "Restore the trajectory, or retire its probes. No use was spent.",
    )
    return tuple(active[trajectory] for trajectory in sorted(set(replayed.values())))


def _active_items(pools: Pools, kind: str) -> dict[str, LedgerItem]:
    headers = (files[-1].header for _, files in sorted(pools.items.items()))
    return {
        header.id: LedgerItem.model_validate(header, from_attributes=True)
        for header in headers
        if (header.kind, header.status) == (kind, "active")
    }
