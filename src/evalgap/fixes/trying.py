"""`evalgap try`: what each candidate fix does on the audit's own probes. It changes no result."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evalgap.fixes.experiment import Experiment, Notice
from evalgap.fixes.options import Option, read_fixes
from evalgap.fixes.race import race, winner
from evalgap.spec import formatting
from evalgap.spec.explanation import Candidate
from evalgap.spec.progress import Progress
from evalgap.workspace.folders import AuditFolder


@dataclass(frozen=True)
class Tried:
    candidates: tuple[Candidate, ...]
    """In the order given."""
    calls: int
    """Those that this run made. Replies that were kept from an earlier one are free."""
    units: dict[tuple[str, str], str]
    """Of each workload and gated dimension."""
    winner: Candidate | None
    proof: str | None
    """The command that proves the winner on held-out probes."""


def try_fixes(
    folder: AuditFolder,
    options: Sequence[Option],
    workload: str | None,
    before_sending: Callable[[Notice], None],
    progress: Progress,
) -> Tried:
    experiment = Experiment(folder, progress)
    trials, workloads = experiment.trials, experiment.workloads(workload)
    fixes = read_fixes(options, experiment.audit)
    probes = [probe for name in workloads for probe in trials.drawn(name)]
    experiment.require_sendable(fixes, probes)

    requests = len(probes) * experiment.audit.repeats
    cost = (
        f"{formatting.count(len(fixes), 'candidate')} and the control take up to {requests:,} "
        f"requests each, {requests * (len(fixes) + 1):,} in all. A clear loser is dropped early."
    )
    experiment.begin("try", workloads, [cost], before_sending, fixes)

    candidates = race(trials, fixes, workloads)
    best = winner(trials, candidates)
    dimensions = [verdict.dimension for name in workloads for verdict in trials.gated(name)]
    return Tried(
        candidates=tuple(candidates),
        calls=experiment.calls,
        units={(dimension.workload, dimension.name): dimension.unit for dimension in dimensions},
        winner=best,
        proof=shlex.join(["evalgap", "prove", folder.name, *best.option]) if best else None,
    )
