"""Simulated pools, and the scores that a system gets on what the product's own draw picks."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from evalgap.registry.sampling import Candidate, parts_of, pick
from evalgap.spec.ladder import PAIR
from evalgap.spec.parts import Part
from evalgap.spec.scores import CORRECTED, SAMPLED, UNSURE

SYSTEM = "support-bot"
TURN, TRUTH, BEFORE = "meta_turn", "meta_truth", "meta_before"
"""A probe's place in the draw, what a person would make of a reply, and how the release before
scored on the probe in production."""
UNSURE_BEFORE = "meta_unsure_before"
_LABELS = ("system", "workload", "rung", "stratum", "expect", "cluster", "same_as")


@dataclass(frozen=True)
class Group:
    """Probes that are alike. On probes to refuse, a right reply is a refusal."""

    probes: int
    down: float = 0.05
    up: float = 0.05
    """The shares that production alone gets wrong, and alone gets right."""
    right: float = 0.8
    """In the benchmark's shape."""
    expect: str = "answer"
    stratum: str = ""
    uses: int = 0
    """Groups that differ in this joined the pool at different times."""
    fell: float = 0.0
    rose: float = 0.0
    """The shares whose production reply was right in the release before and is wrong now, and the
    other way round."""


@dataclass(frozen=True)
class Pool:
    """One workload's probes, and how their replies come out."""

    groups: tuple[Group, ...]
    traffic: dict[str, int] = field(default_factory=dict)
    noisy: float = 0.0
    """The share of probes on which every reply is a coin's toss. Half of them flip."""
    errors: float = 0.0
    unsure: tuple[float, float] = (0.0, 0.0)
    """Of the replies in each shape."""
    guessed_right: float = 0.9
    """How often an unsure grade is the true one."""
    lenient: bool = False
    """The grader accepts half of what production alone gets wrong, and is unsure of those."""
    as_often: bool = False
    """It is then unsure of as many of the benchmark's replies, which are right."""
    lenient_now: bool = False
    """It accepts half of what this release alone gets wrong, in both shapes, and is unsure."""

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [
            Candidate(f"{at}-{number}", group.expect, group.stratum, "", group.uses, group.uses)
            for at, group in enumerate(self.groups)
            for number in range(group.probes)
        ]

    def parts(self, workload: str, probes: int) -> dict[str, Part]:
        return parts_of(workload, probes, self.candidates, self.traffic)

    def of_kind(self, part: Part) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.expect == part.expect]

    def strata(self, part: Part) -> dict[str, int]:
        return Counter(candidate.stratum for candidate in self.of_kind(part))

    def scores(self, part: Part, repeats: int, rng: np.random.Generator) -> pd.DataFrame:
        """A row for each reply that the part would get if it ran to its end."""
        candidates = self.of_kind(part)
        if sum(group.expect == part.expect for group in self.groups) > 1:
            candidates = pick(candidates, part.most, part.shares, {}, seed=int(rng.integers(1e9)))
        drawn = candidates[: part.most]
        groups = [self.groups[int(candidate.id.partition("-")[0])] for candidate in drawn]
        truth = self._truth(groups, repeats, rng)
        before = _before(groups, truth[:, 1, 0], rng)
        graded, unsure = self._graded(truth, before, part, rng)
        unsure_before = np.zeros(len(before), dtype=bool)
        if self.unsure[1]:
            unsure_before = rng.random(len(before)) < self.unsure[1]
            mistaken = unsure_before & (rng.random(len(before)) >= self.guessed_right)
            before = np.where(mistaken, 1 - before, before)
        graded[rng.random(truth.shape) < self.errors] = np.nan
        turn, shape, repeat = np.indices(truth.shape).reshape(3, -1)
        refusal = graded if part.expect == "refuse" else graded * 0
        table = {
            "system": SYSTEM,
            "workload": part.workload,
            "probe": np.array([candidate.id for candidate in drawn])[turn],
            "rung": np.array(PAIR)[shape],
            "repeat": repeat,
            "stratum": np.array([candidate.stratum for candidate in drawn])[turn],
            "expect": part.expect,
            **dict.fromkeys(("cluster", "same_as", "unscored", SAMPLED, CORRECTED), ""),
            "accuracy": graded.ravel(),
            "refusal": refusal.ravel(),
            UNSURE: np.where((unsure & np.isfinite(graded)).ravel(), "accuracy", ""),
            TURN: turn,
            TRUTH: truth.ravel(),
            BEFORE: before[turn],
            UNSURE_BEFORE: unsure_before[turn],
        }
        return pd.DataFrame(table).astype(dict.fromkeys(_LABELS, "category"))

    def _truth(self, groups: list[Group], repeats: int, rng: np.random.Generator) -> np.ndarray:
        """By probe, shape and repeat."""
        down, up, right = np.array([(group.down, group.up, group.right) for group in groups]).T
        luck = rng.random(len(groups))
        in_eval = luck < right
        in_production = (luck >= down) & (luck < right + up)
        chances = np.column_stack([in_eval, in_production]).astype(float)
        steady = in_eval == in_production
        tossed = steady & (rng.random(len(groups)) < self.noisy / np.maximum(1 - down - up, 1e-9))
        chances[tossed] = 0.5
        return (rng.random((len(groups), 2, repeats)) < chances[..., None]).astype(float)

    def _graded(
        self, truth: np.ndarray, before: np.ndarray, part: Part, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The grader's scores, and which of them it is unsure of."""
        unsure = rng.random(truth.shape) < np.array(self.unsure)[:, None]
        unsure &= part.expect == "answer"
        mistaken = unsure & (rng.random(truth.shape) >= self.guessed_right)
        if self.lenient:
            hidden = (truth[:, 1] == 0) & (truth[:, 0] == 1) & (rng.random(truth[:, 0].shape) < 0.5)
            unsure[:, 1] |= hidden
            mistaken[:, 1] |= hidden
        if self.as_often:
            right = truth[:, 0] == 1
            unsure[:, 0] |= right & (rng.random(right.shape) < hidden.mean() / right.mean())
        if self.lenient_now:
            hidden = (truth == 0) & ((before == 1) & (rng.random(len(before)) < 0.5))[:, None, None]
            unsure, mistaken = unsure | hidden, mistaken | hidden
        return np.where(mistaken, 1 - truth, truth), unsure


def _before(groups: list[Group], now: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    fell, rose, right = np.array([(g.fell, g.rose, g.right - g.down + g.up) for g in groups]).T
    changes = np.where(now == 1, rose / np.maximum(right, 1e-9), fell / np.maximum(1 - right, 1e-9))
    return np.where(rng.random(len(now)) < changes, 1 - now, now)
