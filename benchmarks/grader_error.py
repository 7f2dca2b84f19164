"""Whether labels expose an uneven grader and correct its delta. Exits 1 if a target is missed.

    python benchmarks/grader_error.py

Every world is simulated from a fixed seed. Its probes come in clusters that share their difficulty,
their gap and the grader's weakness, and the two shapes of a probe are correlated.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalgap.inference.intervals import scatter, t_quantile
from evalgap.inference.score_test import critical_value
from evalgap.review.grader_error import GradedPairs, LabelledPairs, correct
from evalgap.spec.results import Correction

COVERAGE_TARGET = 0.92
FLAGGED_TARGET = 0.8
FALSE_FLAG_LIMIT = 0.05
LEVEL = 0.95
RIGHT_ON_EVAL = 0.7

Floats = NDArray[np.float64]
Slips = tuple[float, float]
"""The share of right replies that the grader fails, and of wrong ones that it passes."""


@dataclass(frozen=True)
class World:
    name: str
    on_eval: Slips
    on_production: Slips
    delta: float = 0.0
    probes: int = 200
    cluster: int = 2
    labels: int = 50
    returned: float = 1.0
    """The share of the sheet that is filled in."""
    must_flag: bool = False


WORLDS = (
    World("fails 30% of right production replies", (0, 0), (0.3, 0), must_flag=True),
    World("the same, hiding a real gap", (0.3, 0), (0, 0), delta=-0.2, must_flag=True),
    World("the same, in 20 clusters of 10", (0, 0), (0.3, 0), cluster=10),
    World("the same, half of the sheet filled in", (0, 0), (0.3, 0), returned=0.5),
    World("the same, all of 48 probes labelled", (0, 0), (0.3, 0), probes=48, cluster=1),
    World("lenient on eval, harsh on production", (0, 0.35), (0.15, 0), must_flag=True),
    World("fails 5%, 20 labels, 2,000 probes", (0, 0), (0.05, 0), probes=2000, labels=20),
    World("fails 15%, 20 labels, 2,000 probes", (0, 0), (0.15, 0), probes=2000, labels=20),
    World("errs on 10% of both shapes", (0.1, 0.1), (0.1, 0.1)),
    World("never errs", (0, 0), (0, 0), delta=-0.1),
)


def simulate(world: World, random: np.random.Generator) -> tuple[Correction | None, bool]:
    """The correction, and whether the uncorrected interval covers the true delta."""
    clusters = np.arange(world.probes) // world.cluster

    def shared(width: float) -> Floats:
        return np.asarray(random.uniform(-width, width, clusters[-1] + 1)[clusters])

    on_eval = RIGHT_ON_EVAL + shared(0.15)
    chances = (on_eval, on_eval + world.delta + shared(0.15))
    luck, weakness = random.random(world.probes), 1 + shared(1)
    chosen = random.permutation(world.probes)[: world.labels]
    scores, truth = [], []
    for chance, (harsh, lenient) in zip(chances, (world.on_eval, world.on_production), strict=True):
        right = (
            np.where(random.random(world.probes) < 0.8, luck, random.random(world.probes)) < chance
        )
        slips = random.random(world.probes) < weakness * np.where(right, harsh, lenient)
        scores.append((right ^ slips).astype(float))
        truth.append(right.astype(float))
    differences = scores[1] - scores[0]
    found = scatter(differences[:, None], clusters)
    half = t_quantile(found.dof, LEVEL) * np.sqrt(found.matrix[0, 0] + 1) / world.probes
    covered = bool(abs(differences.mean() - world.delta) <= half)
    graded, rows = (
        GradedPairs(np.column_stack(scores), clusters),
        chosen[: round(world.returned * len(chosen))],
    )
    labelled = LabelledPairs(graded.scores[rows], clusters[rows], np.column_stack(truth)[rows])
    return correct(graded, labelled, critical_value(LEVEL)), covered


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="simulated audits a world")
    runs, met = parser.parse_args().runs, []
    for seed, world in enumerate(WORLDS):
        random = np.random.default_rng(seed)
        outcomes = [simulate(world, random) for _ in range(runs)]
        found = [correction for correction, _ in outcomes if correction]
        covered = sum(each.delta.low <= world.delta <= each.delta.high for each in found) / runs
        flagged = sum(each.lopsided for each in found) / runs
        margin = np.mean([each.delta.high - each.delta.low for each in found]) / 2
        met.append(covered >= COVERAGE_TARGET)
        met.append(flagged >= FLAGGED_TARGET or not world.must_flag)
        met.append(flagged <= FALSE_FLAG_LIMIT or world.on_eval != world.on_production)
        print(
            f"{world.name}: flagged {flagged:.1%}, corrected interval covers {covered:.1%} "
            f"(±{100 * margin:.0f} points), uncorrected {sum(c for _, c in outcomes) / runs:.1%}"
        )
    print("Every target is met." if all(met) else "A target is missed.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
