"""The rules of a draw, as pure functions of readable metadata and the ledger's events."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalgap.registry.pools import Pools
from evalgap.sealing.fingerprint import wording_tags
from evalgap.spec.draw import DrawOrder
from evalgap.spec.errors import RuleError
from evalgap.spec.ledger import Drawn, Event
from evalgap.spec.measures import PoolState
from evalgap.spec.policy import Policy
from evalgap.spec.sealed import ProbeHeader


@dataclass(frozen=True, slots=True)
class Standing:
    """A probe's newest version, and the release of each draw that it was in."""

    header: ProbeHeader
    releases: tuple[str, ...]

    @property
    def uses(self) -> int:
        return len(self.releases)


def draw_id(registry: str, order: DrawOrder) -> str:
    sizes = sorted(order.sizes.items())
    return _digest("draw", registry, order.audit, order.release, order.seed, sizes, order.exposure)


def standings(pools: Pools, events: Iterable[Event]) -> dict[str, list[Standing]]:
    """By workload, the probes that an ordinary audit can be given, regression probes included."""
    draws = [event for event in events if isinstance(event, Drawn)]
    seen_in: dict[str, set[int]] = defaultdict(set)
    for number, draw in enumerate(draws):
        for pin in draw.probes:
            for mark in (f"id {pin.id.casefold()}", *wording_tags(pin.fingerprint)):
                seen_in[mark].add(number)
    found: dict[str, list[Standing]] = {}
    for probe_id, versions in pools.versions.items():
        header = versions[-1].header
        published = any(file.header.example for file in versions)
        if header.status != "active" or header.held_out or published:
            continue
        marks = [f"id {probe_id.casefold()}"]
        marks += [tag for file in versions for tag in wording_tags(file.header.fingerprint)]
        numbers = {number for mark in marks for number in seen_in.get(mark, ())}
        releases = tuple(draws[number].order.release for number in sorted(numbers))
        found.setdefault(header.workload, []).append(Standing(header, releases))
    return found


def pool_state(pool: Sequence[Standing], policy: Policy) -> PoolState:
    left = [max(policy.uses - probe.uses, 0) for probe in pool if not probe.header.regression]
    return PoolState(probes=len(left), with_uses_left=sum(map(bool, left)), uses_left=sum(left))


def choose(pools: dict[str, list[Standing]], order: DrawOrder, policy: Policy) -> list[ProbeHeader]:
    """The least used probes, so that a pool wears evenly; the seed decides among equals."""
    chosen, refusals = [], []
    for workload, size in sorted(order.sizes.items()):
        pool = pools.get(workload, [])
        live = [p for p in pool if not p.header.regression and p.uses < policy.uses]
        fresh = [p for p in live if order.release not in p.releases]
        if not pool:
            refusals.append(
                f'Pool "{workload}" has no probes to draw; drawing {size} needs '
                f"{size * policy.pool_factor}.\nAdd them with `evalgap probes add`. "
                f"Pools with probes: {', '.join(sorted(pools)) or 'none'}."
            )
        elif len(live) < size * policy.pool_factor or len(fresh) < size:
            refusals.append(_shortage(workload, len(live), len(fresh), order, policy))
        else:
            fresh.sort(key=lambda p: (p.uses, _digest("rank", order.seed, p.header.id)))
            taken = fresh[:size] + [p for p in pool if p.header.regression]
            chosen += sorted((p.header for p in taken), key=lambda header: header.id)
    if refusals:
        raise RuleError("\n".join(refusals))
    return chosen


def _shortage(workload: str, live: int, fresh: int, order: DrawOrder, policy: Policy) -> str:
    size = order.sizes[workload]
    needed = size * policy.pool_factor
    if live < needed:
        problem = f"has {live} probes with uses left; drawing {size} needs {needed}"
    else:
        problem = (
            f'has {fresh} probes not yet drawn in release "{order.release}"; {size} are needed'
        )
    most = min(live // policy.pool_factor, fresh)
    return (
        f'Pool "{workload}" {problem}.\nAdd {max(needed - live, size - fresh)} with '
        f"`evalgap probes add`{f', or draw at most {most}' if most >= 2 else ''}."
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).encode()).hexdigest()[:32]
