"""A draw's probes, wave by wave: what the pools offer, what the rules allow, and what is short."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evalgap.registry.ledger import Events
from evalgap.registry.progress import first_waves, strata_sent, waves_of
from evalgap.registry.rotation import ProbeUsage, capped, drawable, require_pools
from evalgap.registry.sampling import (
    Candidate,
    effective_size,
    notable_strata,
    parts_of,
    pick,
    split,
)
from evalgap.spec.base import is_name
from evalgap.spec.draw import DrawOrder
from evalgap.spec.errors import RuleError
from evalgap.spec.ledger import Drawn
from evalgap.spec.parts import NO_STRATUM, Part
from evalgap.spec.probe import Probe
from evalgap.spec.registry import Policy, ProbeHeader
from evalgap.spec.sequential import Boundaries, looks_of

_LEAST_WORTH = 0.25
"""A wave goes out only if, weighted to the traffic, it is worth this share of its probes."""


@dataclass(frozen=True)
class Design:
    """What a new draw needs to know beside its order."""

    traffic: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By workload, the traffic sample's rows by stratum."""
    boundaries: Callable[[str, int], Boundaries] | None = None
    """Those of a workload's part that may take so many probes. A sequential draw needs them."""


@dataclass
class FirstWave:
    parts: dict[str, Part] = field(default_factory=dict)
    boundaries: dict[str, Boundaries] = field(default_factory=dict)
    taken: dict[str, list[Candidate]] = field(default_factory=dict)
    """By part."""
    probes: list[str] = field(default_factory=list)
    """The ids of all that it spends, the regression probes too."""
    later: list[str] = field(default_factory=list)
    """Those that later waves are likely to take."""
    backed: dict[str, int] = field(default_factory=dict)
    """By part, the most that the pool could give it today."""
    shortfalls: list[str] = field(default_factory=list)
    """A warning for each kind and stratum that lacks probes."""


@dataclass(frozen=True)
class Shortage:
    lacking: int
    kind: str = ""


@dataclass(frozen=True)
class Chooser:
    pools: Mapping[str, Sequence[ProbeUsage]]
    events: Events
    policy: Policy
    open_probe: Callable[[ProbeHeader], Probe] | None = None
    """Kinds and strata are sealed. With no key, all probes count as unlabelled ones to answer."""

    def first_wave(self, order: DrawOrder, design: Design) -> FirstWave:
        """All of a draw that is not sequential. Raises if the rules allow no draw."""
        require_pools(self.pools, order, self.policy)
        wave = FirstWave()
        for workload in sorted(order.sizes):
            self._add_workload(wave, order, workload, design)
        return wave

    def next_wave(
        self, waves: Sequence[Drawn], key: str, size: int, others: int
    ) -> list[Candidate] | Shortage:
        """The probes that bring a part to its next look, or what the pool lacks for its last.

        Args:
            waves: The draw's waves so far.
            key: The part's.
            size: How many probes it has at that look.
            others: How many the workload's other part has, with those of this wave.
        """
        order = waves[0].order
        part, sent = order.parts[key], strata_sent(waves, key)
        candidates = self.candidates(order, part.workload, waves)
        candidates = [candidate for candidate in candidates if candidate.expect == part.expect]
        occasion = f"{order.release}/{len(waves) + 1}"
        wanted = size - sent.total()
        taken = pick(candidates, wanted, part.shares, sent, seed=order.seed, occasion=occasion)
        backing, factor = self.backing(order, part.workload, waves), self.policy.pool_factor
        most = min(part.most, order.sizes[part.workload] - others)
        unbacked = (most + others) * factor - backing
        if len(taken) < wanted:
            lacking = most - sent.total() - len(candidates)
            if sum(other.workload == part.workload for other in order.parts.values()) > 1:
                return Shortage(lacking, f"to {part.expect}")
            return Shortage(max(lacking, unbacked))
        after = sent + Counter(candidate.stratum for candidate in taken)
        worth = effective_size(part.shares, after) - effective_size(part.shares, sent)
        scarce = _scarce_strata(part, sent + Counter(c.stratum for c in candidates))
        if scarce and worth < _LEAST_WORTH * wanted:
            stratum = max(scarce, key=lambda label: scarce[label])
            return Shortage(scarce[stratum], _in_stratum(stratum))
        return taken if backing >= (size + others) * factor else Shortage(unbacked)

    def candidates(
        self, order: DrawOrder, workload: str, waves: Sequence[Drawn] = ()
    ) -> list[Candidate]:
        """What the order may still take of a workload, after these waves of its own."""
        probes, _ = drawable(self.pools.get(workload, []), order, self.policy)
        if order.held_out:
            # A probe that someone has read proves nothing, so it is only a last resort.
            untouched = [probe for probe in probes if not (probe.uses or probe.read)]
            sent = sum(pin.workload == workload for wave in waves for pin in wave.probes)
            probes = untouched if len(untouched) + sent >= order.sizes[workload] else probes
        draws = [event.draw for event in first_waves(self.events.values())]
        drawn_at = draws.index(waves[0].draw) if waves else len(draws)
        scored = self._scored_by_baseline(order)
        candidates = []
        for probe in probes:
            sealed = self.open_probe(probe.header) if self.open_probe else None
            touched, newer = bool(probe.uses or probe.read), probe.cohort.joined_at > drawn_at
            candidates.append(
                Candidate(
                    id=probe.header.id,
                    expect=sealed.expect if sealed else "answer",
                    stratum=(sealed and sealed.stratum) or NO_STRATUM,
                    family=(sealed and (sealed.family or sealed.trajectory)) or "",
                    uses=probe.uses,
                    cohort=0 if order.held_out else probe.cohort,
                    paired=probe.header.content in scored,
                    late=touched if order.held_out else newer,
                )
            )
        return candidates

    def backing(self, order: DrawOrder, workload: str, waves: Sequence[Drawn] = ()) -> int:
        """The pool's size, as it would have been before one draw of all these waves."""
        pool = self.pools.get(workload, [])
        sent = {pin.id for wave in waves for pin in wave.probes if not pin.regression}
        spent = sum(probe.header.id in sent and probe.uses >= self.policy.uses for probe in pool)
        return drawable(pool, order, self.policy)[1] + spent

    def _add_workload(
        self, wave: FirstWave, order: DrawOrder, workload: str, design: Design
    ) -> None:
        candidates, traffic = self.candidates(order, workload), design.traffic.get(workload, {})
        self._require_both_kinds(order, workload, candidates)
        self._require_notable_strata(order, workload, candidates, traffic)
        parts = parts_of(workload, order.sizes[workload], candidates, traffic)
        available = Counter(candidate.expect for candidate in candidates)
        wanted = {}
        for key, part in parts.items():
            if not order.sequential:
                part = part.model_copy(update={"most": min(part.most, available[part.expect])})
            elif design.boundaries:
                wave.boundaries[key] = design.boundaries(workload, part.most)
            wave.parts[key] = part
            first = looks_of(part.most)[0] if order.sequential else part.most
            wanted[part.expect] = min(first, available[part.expect])
        _widen_alike(wave.boundaries, list(parts))
        backed = self.backing(order, workload) // self.policy.pool_factor
        allowed, ids = split(backed, wanted), []
        for key in parts:
            part = wave.parts[key]
            own = [candidate for candidate in candidates if candidate.expect == part.expect]
            count = min(wanted[part.expect], allowed[part.expect])
            likely = part.most * self.policy.pool_factor if count < part.most else count
            ranked = pick(own, likely, part.shares, {}, seed=order.seed, occasion=order.release)
            wave.taken[key] = ranked[:count]
            wave.later += [candidate.id for candidate in ranked[count:]]
            wave.backed[key] = min(part.most, len(own), allowed[part.expect])
            wave.shortfalls += _shortfalls(part, own, traffic, apart=len(parts) > 1)
            ids += [candidate.id for candidate in ranked[:count]]
        pool = self.pools[workload]
        ids += [probe.header.id for probe in pool if probe.header.regression and not probe.held_out]
        wave.probes += sorted(ids)

    def _require_both_kinds(
        self, order: DrawOrder, workload: str, candidates: Sequence[Candidate]
    ) -> None:
        """Or an audit would pass on one kind, just because the other is used up."""
        if self.open_probe is None:
            return
        pool = self.pools[workload]
        rotated = (probe.header for probe in pool if not probe.header.regression)
        kinds = {self.open_probe(header).expect for header in rotated}
        for expect in sorted(kinds - {candidate.expect for candidate in candidates}):
            usable = capped(pool, self.policy)
            if order.held_out and any(self.open_probe(p.header).expect == expect for p in usable):
                step = f"Reserve some with `evalgap probes hold --workload {workload} --count N`"
            else:
                step = f"Add some with `expect: {expect}`, or retire those that it has"
            raise RuleError(
                f'Pool "{workload}" has probes to {expect}, but none that release '
                f'"{order.release}" may draw.\n{step}. No use was spent.'
            )

    def _require_notable_strata(
        self,
        order: DrawOrder,
        workload: str,
        candidates: Sequence[Candidate],
        traffic: Mapping[str, int],
    ) -> None:
        """A scarce stratum is drawn the most, so it is used up first and would drop out unseen."""
        if self.open_probe is None or order.held_out:
            return
        rotated = (self.open_probe(p.header) for p in capped(self.pools[workload], self.policy))
        in_pool = {p.stratum.casefold() for p in rotated if p.stratum and p.expect == "answer"}
        left = {c.stratum.casefold() for c in candidates if c.expect == "answer"}
        for label, count in notable_strata(traffic).items():
            if label.casefold() in in_pool - left:
                raise RuleError(
                    f'Pool "{workload}" has probes {_in_stratum(label)}, which is '
                    f"{count / sum(traffic.values()):.0%} of its traffic, but none that release "
                    f'"{order.release}" may draw.\nAdd some with `evalgap probes add`. No use was '
                    "spent."
                )

    def _scored_by_baseline(self, order: DrawOrder) -> set[str]:
        """The content tags of the earlier draw's probes, if they are to be taken again."""
        if order.baseline is None or order.baseline.resent:
            return set()
        earlier = waves_of(self.events, order.baseline.draw).values()
        return {pin.content for wave in earlier for pin in wave.probes}


def _widen_alike(boundaries: dict[str, Boundaries], keys: Sequence[str]) -> None:
    """A workload's accuracy has the probes of both its parts, so one factor must do for both."""
    own = {key: boundaries[key] for key in keys if key in boundaries}
    for key, bounds in own.items():
        widest = max(own.values(), key=lambda other: other.inflation)
        alike = {"critical": widest.critical, "inflation": widest.inflation}
        boundaries[key] = bounds.model_copy(update=alike)


def _scarce_strata(part: Part, available: Mapping[str, int]) -> dict[str, int]:
    """How many probes each stratum lacks, for the part's last look to be in the traffic's mix."""
    lacking = {
        label: math.floor(share * part.most) - available.get(label, 0)
        for label, share in part.shares.items()
    }
    return {label: count for label, count in lacking.items() if count > 0}


def _shortfalls(
    part: Part, candidates: Sequence[Candidate], traffic: Mapping[str, int], *, apart: bool
) -> Iterator[str]:
    pool, available = f'Pool "{part.workload}"', Counter(c.stratum for c in candidates)
    if apart and len(candidates) < part.most:
        yield (
            f"{pool} has {len(candidates):,} probes to {part.expect}, and the audit may need "
            f"{part.most:,}. They are judged apart, so too few leave it inconclusive.\n"
            f"Add more with `expect: {part.expect}`."
        )
    for label, lacking in _scarce_strata(part, available).items():
        yield (
            f"{pool} has {available[label]:,} probes {_in_stratum(label)}, which is "
            f"{part.shares[label]:.0%} of its traffic. The result is weighted to the traffic, so "
            f"too few leave it inconclusive.\nAdd {lacking:,} with `evalgap probes add`."
        )
    if part.expect == "refuse" or NO_STRATUM in available:
        return
    probed, rows = {label.casefold() for label in available}, sum(traffic.values())
    for label, count in notable_strata(traffic).items():
        if label.casefold() not in probed:
            stratum = _in_stratum(label) if is_name(label) else "under one label"
            yield (
                f"{pool} has no probe {stratum}, which is {count / rows:.0%} of its traffic. The "
                f"audit will say nothing of that.\nAdd {math.ceil(count / rows * part.most):,} "
                "with `evalgap probes add`."
            )


def _in_stratum(label: str) -> str:
    return "with no stratum" if label == NO_STRATUM else f'in stratum "{label}"'
