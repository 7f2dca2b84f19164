"""What a draw would do, by the rules of the draw itself. It records nothing."""

from dataclasses import dataclass, field

from evalgap.registry.choosing import Chooser, Design, FirstWave
from evalgap.registry.ledger import Events
from evalgap.registry.pools import refuse
from evalgap.registry.probe_file import open_probe
from evalgap.registry.progress import collected, progress, waves_of
from evalgap.registry.rotation import pool_state, recorded_id, usage_by_pool
from evalgap.registry.sampling import Candidate
from evalgap.registry.store import Registry, Vault
from evalgap.spec.draw import DrawOrder
from evalgap.spec.errors import RuleError
from evalgap.spec.measures import PoolState
from evalgap.spec.parts import Part, workload_of
from evalgap.spec.probe import Probe
from evalgap.spec.registry import ProbeHeader


@dataclass(frozen=True)
class Preview:
    pools: dict[str, PoolState]
    recorded: bool
    collected: frozenset[str]
    """The rungs whose replies are all in, as `workload/rung`."""
    uses: int
    """The most that are yet to be spent."""
    refusal: str | None
    probes: tuple[ProbeHeader, ...]
    """Those that a new draw would take; if it is refused, as many as the pools hold."""
    draw: str = ""
    """The draw's id."""
    parts: dict[str, Part] = field(default_factory=dict)
    """As registered, or as a new draw would have them. None if it is refused."""
    backed: dict[str, int] = field(default_factory=dict)
    """By part, the most that the pool could give a new draw today."""
    candidates: dict[str, list[Candidate]] = field(default_factory=dict)
    """By workload, all that a new draw may take."""
    shortfalls: tuple[str, ...] = ()
    """A warning for each kind and stratum that lacks probes."""


def preview(
    registry: Registry, order: DrawOrder, design: Design | None = None, vault: Vault | None = None
) -> Preview:
    """Without a `vault`, kinds, strata and families are unknown, and each workload is one part."""
    name, policy, pools = registry.chain.newest.registry, registry.policy, registry.pools()
    refuse(pools.damage)
    if vault:
        chooser = vault.chooser()
    else:
        events = registry.events()
        by_pool = usage_by_pool(pools, events.values(), registry.chain.exposed_through)
        chooser = Chooser(by_pool, events, policy)
    draw = recorded_id(chooser.events.values(), name, order)
    waves, refusal = list(waves_of(chooser.events, draw).values()), None
    if not waves:
        refuse(pools.errors(registry.chain.newest.epoch))
    by_workload = {workload: chooser.pools.get(workload, []) for workload in order.sizes}
    try:
        wave = chooser.first_wave(order, design or Design())
    except RuleError as error:
        refusal, wave = None if waves else str(error), FirstWave()
        for workload, pool in by_workload.items():
            wave.probes += [probe.header.id for probe in pool[: order.sizes[workload]]]
    return Preview(
        pools={workload: pool_state(pool, policy) for workload, pool in by_workload.items()},
        recorded=bool(waves),
        collected=frozenset(collected(chooser.events.values(), draw)),
        uses=_uses_to_come(chooser.events, draw, order),
        refusal=refusal,
        probes=tuple(pools.versions[probe][-1].header for probe in wave.probes),
        draw=draw,
        parts=waves[0].order.parts if waves else wave.parts,
        backed=wave.backed,
        candidates={workload: chooser.candidates(order, workload) for workload in order.sizes},
        shortfalls=() if waves else tuple(wave.shortfalls),
    )


def _uses_to_come(events: Events, draw: str, order: DrawOrder) -> int:
    if not waves_of(events, draw):
        return sum(order.sizes.values())
    now, uses = progress(events.values(), draw), 0
    for workload in {workload_of(key) for key in now.running}:
        keys = now.of_workload(workload)
        sent = {key: now.sizes(key)[-1] for key in keys}
        wanted = sum(now.boundaries[k].looks[-1] - sent[k] for k in keys if k in now.running)
        uses += min(wanted, order.sizes[workload] - sum(sent.values()))
    return uses


def open_to_size(registry: Registry, planned: Preview) -> list[Probe]:
    """For counting alone: no use is recorded, so these must never be sent. Needs a key."""
    keyring, versions = registry.keyholder().keyring, registry.pools().versions
    return [open_probe(keyring, versions[header.id][-1]) for header in planned.probes]
