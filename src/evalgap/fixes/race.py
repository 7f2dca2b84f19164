"""Candidate fixes against today's production, in waves that leave clear losers behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalgap.fixes.changes import Change
from evalgap.fixes.options import Fix
from evalgap.fixes.trials import AS_AUDITED, Trials
from evalgap.inference.score_test import gap_interval
from evalgap.spec.base import Estimate
from evalgap.spec.dimensions import improving_side
from evalgap.spec.explanation import Candidate
from evalgap.verdict.thresholds import Verdict

FIRST_WAVE = 32
"""Probes of each workload. Each later wave doubles the number sent."""

_CLEARLY = 3.0
"""The z by which a candidate must be behind to be dropped. It allows for looking several times,
so it is also the width of a dropped candidate's intervals."""

Place = tuple[str, str]


@dataclass(frozen=True)
class _Changes:
    """One production's scores minus another's, on every gated dimension."""

    estimates: Mapping[Place, Estimate]
    gains: tuple[Place, ...]
    harms: tuple[Place, ...]

    @property
    def only_harm(self) -> bool:
        return bool(self.harms) and not self.gains


def race(trials: Trials, fixes: Sequence[Fix], workloads: Sequence[str]) -> list[Candidate]:
    """What each fix does to these workloads, in the order given."""
    verdicts = [verdict for workload in workloads for verdict in trials.gated(workload)]
    drawn = [trials.drawn(workload) for workload in workloads]
    finished: dict[int, Candidate] = {}
    running, size = dict(enumerate(fixes)), FIRST_WAVE
    while running:
        probes = [probe for pool in drawn for probe in pool[:size]]
        last = all(size >= len(pool) for pool in drawn)
        for fix in running.values():
            trials.pairs(AS_AUDITED, fix.change, probes, f"Trying {fix.name}")
        rivals = [AS_AUDITED, *(fix.change for fix in running.values())]
        for place, fix in list(running.items()):
            dropped = not last and any(
                _changes(trials, verdicts, rival, fix, probes, _CLEARLY).only_harm
                for rival in rivals
            )
            if dropped or last:
                critical = _CLEARLY if dropped else None
                changes = _changes(trials, verdicts, AS_AUDITED, fix, probes, critical)
                finished[place] = _candidate(running.pop(place), changes, len(probes), dropped)
        size *= 2
    return [finished[place] for place in range(len(fixes))]


def winner(trials: Trials, candidates: Sequence[Candidate]) -> Candidate | None:
    """Of those that clearly help and do no clear harm, the one that gains the most tolerances."""

    def gain(candidate: Candidate) -> float:
        return sum(
            abs(candidate.workloads[workload][name].mean)
            / (trials.rules.verdicts[workload, name].dimension.tolerance or 1)
            for workload, name in candidate.gains
        )

    helpful = [c for c in candidates if c.gains and not c.harms and not c.dropped]
    return max(helpful, key=gain, default=None)


def _changes(
    trials: Trials,
    verdicts: Sequence[Verdict],
    before: Change,
    fix: Fix,
    probes: Sequence[str],
    critical: float | None,
) -> _Changes:
    """With no `critical` value, the intervals are at the audit's level."""
    comparison = trials.compare(before, fix.change, probes, f"Trying {fix.name}")
    estimates = {}
    gains: list[Place] = []
    harms: list[Place] = []
    for audited in verdicts:
        measured, dimension = comparison.on(audited), audited.dimension
        if measured is None:
            continue
        place = dimension.workload, dimension.name
        change = gap_interval(measured.sample, critical) if critical else measured.gap
        estimates[place] = change
        better = improving_side(dimension.name, dimension.better)
        if change.excludes_zero and better:
            is_better = (change.mean > 0) == (better == "higher")
            (gains if is_better else harms).append(place)
    return _Changes(estimates, tuple(gains), tuple(harms))


def _candidate(fix: Fix, changes: _Changes, probes: int, dropped: bool) -> Candidate:
    workloads: dict[str, dict[str, Estimate]] = {}
    for (workload, dimension), estimate in changes.estimates.items():
        workloads.setdefault(workload, {})[dimension] = estimate
    return Candidate(
        name=fix.name,
        option=fix.option,
        workloads=workloads,
        probes=probes,
        dropped=dropped,
        gains=changes.gains,
        harms=changes.harms,
    )
