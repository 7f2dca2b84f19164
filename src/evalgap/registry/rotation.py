"""The rules on which probes a draw may take, as pure functions of metadata and the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalgap.registry.pools import Pools
from evalgap.registry.probe_file import ProbeFile
from evalgap.registry.progress import first_waves
from evalgap.registry.sampling import digest
from evalgap.registry.usage import Usage, probe_identifiers
from evalgap.sealing.fingerprint import wording_tags
from evalgap.spec.draw import DrawOrder, normalise_release
from evalgap.spec.errors import RuleError
from evalgap.spec.ledger import Drawn, Event, Released, Reserved, Tuned
from evalgap.spec.measures import PoolState
from evalgap.spec.registry import DRAFT_REVIEW, Policy, ProbeHeader

_TAG_LENGTH = 12


class Cohort(NamedTuple):
    """The probes that one draw was the first to find in a pool, with the same uses then."""

    joined_at: int
    """That draw's place among the ledger's; past them all for probes that are newer."""
    uses: int


@dataclass(frozen=True, slots=True)
class ProbeUsage:
    """A probe's newest version, and the release of each draw that it was in."""

    header: ProbeHeader
    releases: tuple[str, ...]
    tag: str
    """Its name in a cohort. An edit or a spell of being held out makes it a newcomer."""
    cohort: Cohort
    held_out: bool = False
    reserved: bool = False
    """It is held out, or was until a proof finished."""
    read: bool = False
    """Its wording was shown or exported, other than to review it as a draft."""
    exposed: bool = False
    tuned_on: bool = False
    """`explain` or `try` worked on it, so a fix may fit it better than it fits the workload."""

    @property
    def uses(self) -> int:
        return len(self.releases)

    def allowed_by(self, policy: Policy) -> bool:
        """A regression probe is no secret from the team, so nothing here retires it."""
        if self.header.regression:
            return True
        return not self.tuned_on and (not self.exposed or policy.exposed == "keep")


def draw_id(registry: str, order: DrawOrder) -> str:
    sizes = sorted(order.sizes.items())
    asked = [name for name in ("held_out", "sealed_frames", "sequential") if getattr(order, name)]
    parts = order.audit, order.release, order.seed, sizes, order.exposure, *asked
    return digest("draw", registry, *parts)


def recorded_id(events: Iterable[Event], registry: str, order: DrawOrder) -> str:
    """The id of the order's draw: its own, unless it was drawn with a server at another port."""
    own = draw_id(registry, order)
    draws = {event.draw: event.order for event in events if isinstance(event, Drawn)}
    if own in draws or not order.exposure_at_any_port:
        return own
    for draw, earlier in reversed(draws.items()):
        at_its_port = order.model_copy(update={"exposure": earlier.exposure})
        moved = earlier.exposure_at_any_port == order.exposure_at_any_port
        if moved and draw_id(registry, at_its_port) == draw:
            return draw
    return own


def is_exposed(versions: Sequence[ProbeFile], through: int) -> bool:
    """Whether a leaver could read either wording of the last version, in any version."""
    if not through or versions[-1].header.example:
        return False
    tags = set(wording_tags(versions[-1].header.fingerprint))
    readable = (file.header for file in versions if file.header.first_epoch <= through)
    return any(tags.intersection(wording_tags(header.fingerprint)) for header in readable)


def usage_by_pool(
    pools: Pools, events: Iterable[Event], exposed_through: int = 0
) -> dict[str, list[ProbeUsage]]:
    """By workload, the probes that some audit can be given: no draft, example or retired one."""
    events = list(events)
    usage, draws = Usage(events), first_waves(events)
    cohorts = _cohorts(draws)
    by_pool: dict[str, list[ProbeUsage]] = {}
    for versions in pools.versions.values():
        header = versions[-1].header
        if header.status != "active" or any(file.header.example for file in versions):
            continue
        past = usage.of(probe_identifiers(versions))
        releases = tuple(event.order.release for event in past if isinstance(event, Drawn))
        reservations = sum(isinstance(event, Reserved) for event in past)
        tag = header.content[:_TAG_LENGTH] + "+" * reservations
        standing = ProbeUsage(
            header,
            releases,
            tag,
            cohort=cohorts.get(tag) or Cohort(len(draws), len(releases)),
            held_out=usage.holds_out(past, header.workload),
            reserved=reservations > 0,
            read=any(isinstance(e, Released) and e.purpose != DRAFT_REVIEW for e in past),
            exposed=is_exposed(versions, exposed_through),
            tuned_on=any(isinstance(event, Tuned) for event in past),
        )
        by_pool.setdefault(header.workload, []).append(standing)
    return by_pool


def newcomers(
    pools: Iterable[Sequence[ProbeUsage]], draws: int, policy: Policy
) -> dict[int, tuple[str, ...]]:
    """By their uses, the tags of the probes that none of so many draws has put in a cohort."""
    tags = defaultdict(list)
    for pool in pools:
        for probe in capped(pool, policy):
            if probe.cohort.joined_at == draws and probe.uses < policy.uses:
                tags[probe.uses].append(probe.tag)
    return {uses: tuple(sorted(tags[uses])) for uses in sorted(tags)}


def _cohorts(draws: Sequence[Drawn]) -> dict[str, Cohort]:
    cohorts: dict[str, Cohort] = {}
    for place, draw in enumerate(draws):
        for uses, tags in draw.joined.items():
            cohorts = dict.fromkeys(tags, Cohort(place, uses)) | cohorts
    return cohorts


def capped(
    pool: Sequence[ProbeUsage], policy: Policy, *, held_out: bool = False
) -> list[ProbeUsage]:
    """The probes that a draw of this sort takes its pick from, spent ones included.

    One that a finished proof left over serves either sort, until it is first drawn.
    """
    rotated = [p for p in pool if not p.header.regression and p.allowed_by(policy)]
    if held_out:
        return [probe for probe in rotated if probe.held_out or (probe.reserved and not probe.uses)]
    return [probe for probe in rotated if not probe.held_out]


def pool_state(pool: Sequence[ProbeUsage], policy: Policy) -> PoolState:
    left = [max(policy.uses - probe.uses, 0) for probe in capped(pool, policy)]
    return PoolState(probes=len(left), with_uses_left=sum(map(bool, left)), uses_left=sum(left))


def drawable(
    pool: Sequence[ProbeUsage], order: DrawOrder, policy: Policy
) -> tuple[list[ProbeUsage], int]:
    """The probes that the order may take, and how many in the pool back a draw of them."""
    release = normalise_release(order.release)
    live = [p for p in capped(pool, policy, held_out=order.held_out) if p.uses < policy.uses]
    fresh = [p for p in live if release not in map(normalise_release, p.releases)]
    if not order.held_out:
        return fresh, len(live)
    # Held-out probes are part of their pool, so the whole of it backs a draw of them.
    # So do the probes that a fix was tuned on, since a proof is drawn in their place.
    apart = (p for p in pool if (p.held_out or p.tuned_on) and not p.header.regression)
    backing = sum(probe.uses < policy.uses for probe in apart)
    return fresh, backing + pool_state(pool, policy).with_uses_left


def require_pools(
    pools: Mapping[str, Sequence[ProbeUsage]], order: DrawOrder, policy: Policy
) -> None:
    """Raises unless every pool is large enough for the draw, or for its first wave."""
    refusals = []
    for workload, size in sorted(order.first_wave.items()):
        pool = pools.get(workload, [])
        fresh, backing = drawable(pool, order, policy)
        if not pool:
            refusals.append(
                f'Pool "{workload}" has no probes to draw; drawing {size} needs '
                f"{size * policy.pool_factor}.\nAdd them with `evalgap probes add`, or approve "
                f"its drafts. Pools with probes: {', '.join(sorted(pools)) or 'none'}."
            )
        elif order.held_out and len(fresh) < size:
            refusals.append(
                f'Pool "{workload}" has {len(fresh)} held-out probes that release '
                f'"{order.release}" may draw; {size} are needed.\n'
                f"Reserve them with `evalgap probes hold --workload {workload} --count {size}`."
            )
        elif backing < size * policy.pool_factor or len(fresh) < size:
            shortage = _shortage(workload, backing, len(fresh), order, policy)
            if any(probe.header.consent for probe in pool):
                shortage = shortage.replace("probes add", "probes from-traffic LOG")
            refusals.append(shortage + _left_out(pool, order, policy))
    if refusals:
        raise RuleError("\n".join(refusals))


def _left_out(pool: Sequence[ProbeUsage], order: DrawOrder, policy: Policy) -> str:
    counts = {
        "held out": 0 if order.held_out else sum(probe.held_out for probe in pool),
        "that `explain` or `try` worked on": sum(probe.tuned_on for probe in pool),
        "exposed, which the policy retires": sum(
            not (probe.allowed_by(policy) or probe.tuned_on) for probe in pool
        ),
    }
    return "".join(f" Not counted: {count} {why}." for why, count in counts.items() if count)


def _shortage(workload: str, live: int, fresh: int, order: DrawOrder, policy: Policy) -> str:
    size = order.first_wave[workload]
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
