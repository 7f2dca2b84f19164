"""Which frame pairs each probe gets.

The ladder and the cross-check never share a pair, unless there is only one. Each half is spread
evenly, in every workload and over the audit. Probes that share one of their pairs share both,
so one cluster describes them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalgap.ladder.frames import Pair, pairs_of
from evalgap.ladder.seeding import shuffled, stable_hash
from evalgap.spec.audit import Audit
from evalgap.spec.draw import Draw
from evalgap.spec.ladder import MIN_FRAME_PAIRS
from evalgap.spec.parts import workload_of
from evalgap.spec.probe import Probe


@dataclass(frozen=True)
class Assignment:
    ladder: Pair
    cross_check: Pair
    cluster: str | None


def assign_pairs(
    audit: Audit,
    probes: Sequence[Probe],
    sealed: Sequence[Pair] = (),
    only: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, Assignment]:
    """By probe id. Regression probes get none and change nobody else's.

    `only` lists, by workload, the probes that get the ladder. Adding to its end moves no pair.
    """
    pairs = sealed or pairs_of(audit)
    clustered = len(pairs) >= MIN_FRAME_PAIRS
    ladder, cross_check = _halves(pairs, audit.seed)
    if clustered:
        # With an odd pair out, two clusters would have to share a cross-check pair.
        ladder = ladder[: len(cross_check)]

    assigned = {}
    start = 0
    for workload in sorted(audit.workloads, key=lambda workload: workload.name):
        ids = [str(p.id) for p in probes if p.workload == workload.name and not p.regression]
        ids = shuffled(ids, str, audit.seed, "deal")
        for turn, probe in enumerate(ids if only is None else only.get(workload.name, ()), start):
            index = turn % len(ladder)
            assigned[probe] = Assignment(
                ladder=ladder[index],
                cross_check=cross_check[turn % len(cross_check)],
                cluster=f"frames-{index + 1}" if clustered else None,
            )
        start += workload.probes
    return assigned


def laddered(draw: Draw) -> dict[str, list[str]] | None:
    """A sequential draw's probes that get the whole ladder, by workload; None for all of a draw.

    They are picked at random, never by their scores: first from the first wave, then from all.
    """
    if draw.waves is None:
        return None
    waves, by_workload = draw.waves, {}
    for name in dict.fromkeys(map(workload_of, waves.boundaries)):
        keys = waves.of_workload(name)
        pins = [pin for pin in draw.probes if pin.workload == name and not pin.regression]
        first = shuffled([pin.id for pin in pins if pin.wave == 1], str, 0, draw.id)
        chosen = first[: first_ladder(draw, name)]
        if any(waves.stops[key].diagnosed for key in keys if key in waves.stops):
            wave_of = {pin.id: pin.wave for pin in pins if pin.id not in chosen}
            rest = shuffled(list(wave_of), str, 1, draw.id)
            if draw.parts:  # It may go on after a stop, and the list must then only grow.
                rest.sort(key=lambda probe: wave_of[probe])
            in_all = sum(waves.boundaries[key].ladder_if_open for key in keys)
            chosen += rest[: in_all - len(chosen)]
        by_workload[name] = chosen
    return by_workload


def first_ladder(draw: Draw, workload: str) -> int:
    """How many of a workload's probes get the whole ladder in the first wave."""
    if draw.waves is None:
        return 0
    waves = draw.waves
    keys = waves.of_workload(workload)
    return sum(min(waves.boundaries[key].ladder, waves.sizes(key)[0]) for key in keys)


def _halves(pairs: Sequence[Pair], seed: int) -> tuple[list[Pair], list[Pair]]:
    """Neighbours are parted, which keeps the halves alike in kind."""
    ladder, cross_check = [], []
    for neighbours in zip(pairs[::2], pairs[1::2], strict=False):
        coin = stable_hash(seed, "half", neighbours[0].id) % 2
        ladder.append(neighbours[coin])
        cross_check.append(neighbours[1 - coin])
    if len(pairs) % 2:
        ladder.append(pairs[-1])
    # Shuffled apart, so that a probe's two pairs are no more alike than any other two.
    return (
        shuffled(ladder, lambda pair: pair.id, seed, "ladder"),
        shuffled(cross_check or ladder, lambda pair: pair.id, seed, "cross-check"),
    )
