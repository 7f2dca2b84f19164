"""Probes whose outcome on one system changes between audits by more than repeat noise explains.

Two uses of a steady probe are two binomial samples at one unknown rate. At any rate, the chance
of a move as large as the one seen is at most some multiple of the chance that a use's own repeats
disagree. That multiple, times the number of comparisons whose repeats did disagree, estimates
how many such moves noise makes in the whole registry, and a move is flagged only if this is under
5%. So a steady system needs few repeats, and a noisy one does not flag its noise.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from evalgap.files.records import data_digest
from evalgap.registry.pools import Pools
from evalgap.spec.audit import Audit
from evalgap.spec.errors import InputError
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

log = logging.getLogger(__name__)

FALSE_FLAGS = 0.05
"""The bound is the same at a rate and at one minus it."""

_RUNGS = ("eval", "production")
"""The others are wrapped in frame pairs, which each audit assigns anew."""

_Key = tuple[str, str, str, str]
"""Probe, system, rung, and a hash of all else that decides the outcome."""


@dataclass(frozen=True, slots=True)
class ProbeScore:
    """The scored repeats of one request in one audit."""

    audit: str
    right: int
    replies: int

    @property
    def mixed(self) -> bool:
        return 0 < self.right < self.replies


@dataclass(frozen=True, slots=True)
class Series:
    """One version of a probe, sent in one way to one system, in each audit that did so."""

    probe: str
    system: str
    rung: str
    outcomes: Sequence[ProbeScore]


@dataclass(frozen=True, slots=True)
class Move:
    series: Series
    first: ProbeScore
    second: ProbeScore

    @property
    def scaled_size(self) -> int:
        """The difference in rates times both counts, which keeps comparisons exact."""
        return abs(self.first.right * self.second.replies - self.second.right * self.first.replies)


@dataclass(frozen=True)
class Drift:
    compared: int
    """Probes with two uses on one system."""
    drifted: dict[str, Move]
    undecided: list[str]
    """Went from always right to always wrong or back, in too few repeats to rule out noise."""

    @property
    def widespread(self) -> bool:
        """So many drifted that the system, not the probes, has likely changed."""
        return len(self.drifted) >= max(5, self.compared / 10)


def find_drift(all_series: Iterable[Series]) -> Drift:
    moves = []
    for series in all_series:
        moves += [Move(series, *pair) for pair in combinations(series.outcomes, 2)]
    # The extra 1 keeps "no noise seen" from meaning "no noise".
    noisy = 1 + sum(move.first.mixed + move.second.mixed for move in moves) / 2
    drifted, flipped = {}, set()
    for move in moves:
        counts = move.first.replies, move.second.replies
        if move.scaled_size and noisy * _multiple(*counts, move.scaled_size) <= FALSE_FLAGS:
            drifted[move.series.probe] = move
        elif move.scaled_size == counts[0] * counts[1]:
            flipped.add(move.series.probe)
    compared = len({move.series.probe for move in moves})
    return Drift(compared, dict(sorted(drifted.items())), sorted(flipped - drifted.keys()))


@cache
def _multiple(first: int, second: int, scaled_size: int) -> float:
    if first == second == 1:
        return float("inf")
    # Late, like pandas below: `status` needs neither until there are two audits to compare.
    import numpy as np
    from scipy.stats import binom

    rates = np.linspace(0.0025, 0.5, 200)
    right_first, right_second = np.arange(first + 1), np.arange(second + 1)
    odds_first = binom.pmf(right_first, first, rates[:, None])
    odds_second = binom.pmf(right_second, second, rates[:, None])
    as_large = np.abs(right_first[:, None] * second - right_second * first) >= scaled_size
    chance = ((odds_first @ as_large) * odds_second).sum(axis=1)
    disagree = (odds_first[:, 1:-1].sum(axis=1) + odds_second[:, 1:-1].sum(axis=1)) / 2
    return float((chance / disagree).max())


def drift(workspace: WorkspaceFolder, pools: Pools) -> Drift:
    """Among the probes that can be drawn again as they are. A regression probe may well move."""
    newest = (versions[-1].header for versions in pools.versions.values())
    live = {h.id: h.content for h in newest if h.status == "active" and not h.regression}
    folders = [f for f in map(workspace.audit, workspace.audits()) if f.scores.exists()]
    by_key: dict[_Key, list[ProbeScore]] = defaultdict(list)
    for folder in folders if len(folders) > 1 else ():
        try:
            outcomes = list(_outcomes(folder, live))
        except InputError as error:
            log.warning(f"audits/{folder.name} is left out of the search for drift: {error}")
            continue
        for key, outcome in outcomes:
            by_key[key].append(outcome)
    return find_drift(Series(*key[:3], outcomes) for key, outcomes in by_key.items())


def _outcomes(folder: AuditFolder, live: dict[str, str]) -> Iterator[tuple[_Key, ProbeScore]]:
    from evalgap.workspace.outputs import AuditFiles

    files = AuditFiles(folder)
    audit, scores, draw = files.audit, files.current_scores, files.draw
    if files.measures is None:
        raise InputError("it has no measures.json yet.")
    served = files.measures.model_versions
    workloads = {pin.id: pin.workload for pin in draw.probes if live.get(pin.id) == pin.content}
    conditions = _conditions(audit, served)
    if "accuracy" not in scores:
        return
    scores = scores[scores["rung"].isin(_RUNGS) & scores["accuracy"].notna()]
    passes: dict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for probe, system, rung, accuracy in scores[["probe", "system", "rung", "accuracy"]].to_numpy():
        passes[probe, system, rung].append(accuracy >= 0.5)
    for (probe, system, rung), passed in passes.items():
        held = conditions.get((system, workloads.get(probe, ""), rung))
        if held:
            yield (probe, system, rung, held), ProbeScore(folder.name, sum(passed), len(passed))


def _conditions(
    audit: Audit, served: dict[str, tuple[str, ...]]
) -> dict[tuple[str, str, str], str]:
    """By system, workload and rung. A system whose version changed in mid-audit has none."""
    whole = audit.model_dump(mode="json", exclude_defaults=True)
    grading = [whole.get(name) for name in ("content_block", "judge", "graders")]
    sent = {"frame", "instruction", "shots", "grader"}
    return {
        (system.label, workload.name, rung): data_digest(
            [
                system.model_dump(mode="json", include={"provider", "model", "version", "options"}),
                served.get(system.label, ()),
                whole["harness"][rung],
                workload.model_dump(mode="json", include=sent),
                getattr(workload.dimensions.get("accuracy"), "grader", None),
                grading,
            ]
        )
        for system in audit.audited
        if len(served.get(system.label, ())) <= 1
        for workload in audit.workloads
        for rung in _RUNGS
    }
