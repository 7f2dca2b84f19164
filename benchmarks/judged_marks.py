"""Whether people's labels bound a judge of marks or preferences. Exits 1 if a target is missed.

    python benchmarks/judged_marks.py

Every world is simulated from a fixed seed. Where production is truly worse by the tolerance, the
judge flatters it, and people label in rounds and stop at the first pass, as the gate lets them.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalgap.inference.score_test import critical_value
from evalgap.review.grader_error import GradedPairs, LabelledPairs, correct

TOLERANCE, PROBES, ROUNDS = 0.10, 300, (60, 80, 100)
MOST_FALSE_PASSES, FEWEST_SOUND_PASSES = 0.025, 0.8

Floats = NDArray[np.float64]
Judge = Callable[[Floats, np.random.Generator], Floats]


def exact(truth: Floats, _: np.random.Generator) -> Floats:
    return truth


def near(truth: Floats, random: np.random.Generator) -> Floats:
    """One mark off on a third of the replies."""
    return np.clip(truth + random.choice([-0.25, 0, 0, 0, 0, 0.25], truth.shape), 0, 1)


def blind_to_failure(truth: Floats, _: np.random.Generator) -> Floats:
    """Right about every mark but the lowest, which it takes for the highest."""
    return np.where(truth == 0, 1, truth)


def never_worse(truth: Floats, _: np.random.Generator) -> Floats:
    return np.maximum(truth, 0.5)


@dataclass(frozen=True)
class World:
    name: str
    marks: tuple[float, ...]
    """The true scores of replies that have not failed, each as likely as the others."""
    judge: Judge
    sound: bool = False


_SCALE, _PAIRWISE = (0.25, 0.5, 0.75, 1, 1), (0.5, 0.5, 1)
WORLDS = (
    World("1 to 5, failures get top marks", _SCALE, blind_to_failure),
    World("1 to 5, no mark below 3", _SCALE, never_worse),
    World("pairwise, never says worse", _PAIRWISE, never_worse),
    World("1 to 5, no gap, a mark off on a third", _SCALE, near, sound=True),
    World("pairwise, no gap, never errs", _PAIRWISE, exact, sound=True),
)


def true_scores(world: World, gap: float, random: np.random.Generator) -> Floats:
    """The gap comes from production replies that fail outright."""
    truth = np.repeat(random.choice(world.marks, (PROBES, 1)), 2, axis=1)
    differs = random.random(truth.shape) < 0.15
    truth = np.where(differs, random.choice(world.marks, truth.shape), truth)
    truth[random.random(PROBES) < gap / np.mean(world.marks), 1] = 0
    return truth


def passes(world: World, random: np.random.Generator) -> bool:
    truth = true_scores(world, 0 if world.sound else TOLERANCE, random)
    graded = GradedPairs(world.judge(truth, random), np.arange(PROBES))
    for size in ROUNDS:
        labelled = LabelledPairs(graded.scores[:size], np.arange(size), truth[:size])
        by_labels = correct(graded, labelled, critical_value(0.95))
        if by_labels and max(-by_labels.delta.low, by_labels.delta.high) <= TOLERANCE:
            return True
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated audits a world")
    runs, met = parser.parse_args().runs, True
    for seed, world in enumerate(WORLDS):
        random = np.random.default_rng(seed)
        share = sum(passes(world, random) for _ in range(runs)) / runs
        met &= share >= FEWEST_SOUND_PASSES if world.sound else share <= MOST_FALSE_PASSES
        print(f"{world.name}: passes {share:.1%}")
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
