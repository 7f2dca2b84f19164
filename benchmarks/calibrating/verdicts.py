"""How often a verdict is wrong, and how often a sound audit of the advised size passes."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from calibrating.methods import Data
from calibrating.side_checks import Rng, sample_of
from calibrating.tables import Sheet
from calibrating.worlds import simulate
from evalgap.inference.power import probes_to_pass
from evalgap.inference.sample import Sample
from evalgap.inference.score_test import critical_value, gap_interval, level_interval
from evalgap.inference.terms import summarize_likelihood
from evalgap.results.measurement import Fitted, adjusted, measure
from evalgap.review.grader_error import GradedPairs, LabelledPairs, correct, pairs_needed
from evalgap.spec.base import Estimate
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import MOST_SLOW

LEVEL, TOLERANCE = 0.95, 0.05
FALSE_PASSES, FALSE_PASSES_BY_A_JUDGE = 0.025, 0.05
COVERAGE, PASSES, FALSE_WORDS = 0.93, 0.75, 0.05

_CRITICAL = critical_value(LEVEL)
_FAMILY = 10


def _within(found: Estimate, tolerance: float = TOLERANCE) -> bool:
    return -tolerance <= found.low and found.high <= tolerance


def _passes_by_default(gap: Estimate) -> bool:
    return gap.low >= -TOLERANCE and gap.mean <= TOLERANCE


def _sample(pairs: np.ndarray) -> Sample:
    return sample_of(pairs.T[..., None])


@cache
def _passes(up: int, down: int, probes: int, tolerance: float) -> bool:
    pairs = np.repeat([[0, 1], [1, 0], [1, 1]], [up, down, probes - up - down], axis=0)
    return _within(gap_interval(_sample(pairs), _CRITICAL), tolerance)


def chance_of_a_pass(probes: int, flips: float, gap: float, tolerance: float) -> float:
    """Exact: for each number of flips, the passing ones lie between two counts of flips down."""
    total, down = 0.0, (flips - gap) / 2 / flips if flips else 0
    fewest, most = stats.binom.interval(1 - 1e-6, probes, flips)
    for count in range(int(fewest), int(most) + 1):
        low, high = (count + 1) // 2 - 1, count
        while low < high:
            middle = (low + high + 1) // 2
            passes = _passes(count - middle, middle, probes, tolerance)
            low, high = (middle, high) if passes else (low, middle - 1)
        inside = stats.binom.pmf(np.arange(count - low, low + 1), count, down).sum()
        total += stats.binom.pmf(count, probes, flips) * inside
    return total


def chance_of_a_false_pass(probes: int, flips: float) -> float:
    """Exact, under the default rule, and at most: any gain is counted as passing."""
    total, down = 0.0, (flips + TOLERANCE) / 2 / flips
    fewest, most = stats.binom.interval(1 - 1e-6, probes, flips)
    for count in range(int(fewest), int(most) + 1):
        failing = bisect_left(
            range(count + 1),
            True,
            key=lambda downs, count=count: not _is_no_worse(count - downs, downs, probes),
        )
        total += stats.binom.pmf(count, probes, flips) * stats.binom.cdf(failing - 1, count, down)
    return total


def _is_no_worse(up: int, down: int, probes: int) -> bool:
    pairs = np.repeat([[0, 1], [1, 0], [1, 1]], [up, down, probes - up - down], axis=0)
    return gap_interval(_sample(pairs), _CRITICAL).low >= -TOLERANCE


def false_passes(sheet: Sheet) -> None:
    table = []
    for flips in (TOLERANCE, 0.1, 0.2, 0.4):
        line = {"probes that flip": f"{flips:.0%}" + " (all one way)" * (flips == TOLERANCE)}
        for probes in (43, 80, 360, 1500):
            chance = chance_of_a_false_pass(probes, flips)
            sheet.require(chance <= FALSE_PASSES, f"false passes, {flips:.0%} of {probes} flip")
            line[f"{probes} probes"] = f"{100 * chance:.2f}"
        table.append(line)
    sheet.table("False passes in percent, exactly, with a gap at the tolerance of 5 points", table)


def advised_sizes(sheet: Sheet) -> None:
    table = []
    for tolerance, workloads in ((0.1, 1), (0.1, 20), (0.05, 1), (0.05, 20)):
        line = {"tolerance": str(tolerance), "workloads": str(workloads)}
        for flips in (0, 0.05, 0.1, 0.2):
            probes = probes_to_pass(tolerance, flips, LEVEL, workloads)
            chance = chance_of_a_pass(probes, flips, 0, tolerance) ** workloads
            sheet.require(chance >= PASSES, f"{workloads} workloads of {probes} pass: {chance:.0%}")
            line[f"{flips:.0%} flip"] = f"{probes:,} probes: {chance:.0%}"
        table.append(line)
    sheet.table("Clean audits of the advised size that pass, exactly", table)


def _pairs(rng: Rng, probes: int, flips: float, gap: float, right: float = 0.8) -> np.ndarray:
    up, down = (flips + gap) / 2, (flips - gap) / 2
    kinds = rng.choice(4, probes, p=[right - down, down, up, 1 - right - up])
    return np.array([[1.0, 1], [1, 0], [0, 1], [0, 0]])[kinds]


def _families(rng: Rng, probes: int, flips: float, gap: float) -> tuple[bool, bool]:
    """Each family has chances of its own, so that two of its probes correlate at 0.2."""
    shares = np.array([(flips + gap) / 2 + 1e-9, (flips - gap) / 2, 1 - flips])
    chances = rng.dirichlet(shares * (1 / 0.2 - 1), probes // _FAMILY)
    counts = rng.multinomial(_FAMILY, chances / chances.sum(axis=1, keepdims=True))
    kinds = np.repeat(np.tile(np.arange(3), len(counts)), counts.ravel())
    sample = _sample(np.array([[0, 1], [1, 0], [1, 1]])[kinds])
    found = gap_interval(replace(sample, clusters=np.arange(len(kinds)) // _FAMILY), _CRITICAL)
    return _passes_by_default(found), found.low <= gap <= found.high


def _times(rng: Rng, slower: float, hangs: float) -> Sample:
    """100 probes that take about a second."""
    times = np.exp(0.3 * rng.normal(size=(100, 2))) + np.array([0, slower])
    times[rng.random(100) < hangs, 1] = 60
    return replace(_sample(times), time=True)


def _median(rng: Rng, slower: float, hangs: float) -> tuple[bool, None]:
    return _within(gap_interval(_times(rng, slower, hangs), _CRITICAL), 0.3), None


def _percentile(rng: Rng, hangs: float) -> tuple[bool, None]:
    sample = _times(rng, 0, hangs)
    slow = replace(sample, means=np.heaviside(sample.means - 10, 0), rate=True)
    return level_interval(slow, "production", _CRITICAL).high <= MOST_SLOW, None


def _judge(
    rng: Rng, gap: float, lenient: float, labels: int, earlier: float | None = None
) -> tuple[bool, bool]:
    """It passes that share of wrong production replies. `earlier` is the accuracy of another
    audit, with no gap, from which the labels carry over."""

    def graded(truth: np.ndarray) -> np.ndarray:
        return np.maximum(truth, rng.random(truth.shape) < [0, lenient])

    truth = _pairs(rng, probes_to_pass(TOLERANCE, 0.1), 0.1, gap)
    scores = graded(truth)
    given = _pairs(rng, labels, 0.04, 0, earlier) if earlier else truth[:labels]
    seen = graded(given) if earlier else scores[:labels]
    found = correct(
        GradedPairs(scores, np.arange(len(scores))),
        LabelledPairs(seen, np.arange(labels), given),
        _CRITICAL,
        carried=bool(earlier),
    ).delta
    by_judge = gap_interval(_sample(scores), _CRITICAL)
    passes = _passes_by_default(by_judge) and _passes_by_default(found)
    return passes, found.low <= gap <= found.high


def _worlds() -> Iterator[tuple[str, float | None, object]]:
    """A name, the most false passes (0 where it should pass, None for no target), and a trial."""
    labels, judge = pairs_needed(TOLERANCE, LEVEL), FALSE_PASSES_BY_A_JUDGE
    families = "families of 10, correlation 0.2"
    yield f"{families}; 430 probes, one way", FALSE_PASSES, lambda r: _families(r, 430, 0.05, -0.05)
    yield f"{families}; 1,500 probes", FALSE_PASSES, lambda r: _families(r, 1500, 0.1, -0.05)
    yield f"{families}; no gap, 1,560 as advised", 0, lambda r: _families(r, 1560, 0.1, 0)
    yield (
        "latency, 1% hangs; median at its tolerance",
        FALSE_PASSES,
        lambda r: _median(r, 0.3, 0.01),
    )
    yield "latency, 1% hangs; median unchanged", None, lambda r: _median(r, 0, 0.01)
    yield "latency, no hangs, no gap", 0, lambda r: _median(r, 0, 0)
    yield "latency, 10% over its maximum", FALSE_PASSES, lambda r: _percentile(r, MOST_SLOW)
    yield "latency, 1% over its maximum", 0, lambda r: _percentile(r, 0.01)
    lenient = "judge accepts 24% of wrong replies, gap −8"
    yield f"{lenient}; 50 labels", judge, lambda r: _judge(r, -0.08, 0.24, 50)
    yield f"{lenient}; {labels} labels", judge, lambda r: _judge(r, -0.08, 0.24, labels)
    yield f"{lenient}; carried over", judge, lambda r: _judge(r, -0.08, 0.24, labels, 0.95)
    yield "judge accepts 8%, gap −5", judge, lambda r: _judge(r, -0.05, 0.08, labels)
    yield f"perfect judge, no gap; {labels} labels", 0, lambda r: _judge(r, 0, 0, labels)


def hard_worlds(sheet: Sheet, trials: int) -> None:
    table = []
    for seed, (name, most, trial) in enumerate(_worlds()):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame([trial(rng) for _ in range(trials)], columns=["passed", "covered"])
        covered, target = rows["covered"].dropna().astype(bool), ""
        if most:
            sheet.at_least(~rows["passed"], 1 - most, f"failures of {name}")
            target = f"at most {most:.1%}"
        elif most == 0:
            sheet.at_least(rows["passed"], PASSES, f"passes of {name}")
            target = f"at least {PASSES:.0%}"
        if len(covered):
            sheet.at_least(covered, COVERAGE, f"coverage in {name}")
        shown = f"{covered.mean():.1%}" if len(covered) else ""
        passes = f"{rows['passed'].mean():.1%}"
        table.append({"world": name, "passes": passes, "target": target, "covered": shown})
    sheet.table(f"Passes and coverage; {trials} audits a world", table)


def words(sheet: Sheet, audits: int) -> None:
    """Terms are drawn from each workload's own likelihood, unpooled, so no sampler is needed."""
    found = []
    for seed in range(audits):
        rng, fitted = np.random.default_rng(seed), []
        data = Data.of(simulate("20 clean", 100, seed), seed)
        rules = Rules.of(data.scores, LEVEL, tolerance=TOLERANCE)
        for series in data.series:
            one = summarize_likelihood(series.sample)
            z = rng.standard_t(one.dof, (1, 2000, len(one.mean)))
            fitted.append(Fitted(series, one, one.mean + z @ one.root.T))
        results = [
            measure(one, rules.verdict(one.series), LEVEL, among=among)
            for one, among in zip(fitted, adjusted(fitted, LEVEL), strict=True)
        ]
        found.append(
            {
                "a gap is called real": any("statement" in one.direction for one in results),
                "awareness is suggestive or supported": any(
                    one.eval_awareness in ("suggestive", "supported") for one in results
                ),
            }
        )
    rows = pd.DataFrame(found)
    for name in rows:
        sheet.at_least(~rows[name], 1 - FALSE_WORDS, f"no audit in which {name}")
    table = [{"in any workload": name, "audits": f"{rows[name].mean():.1%}"} for name in rows]
    sheet.table(f"Findings in {audits} audits of 20 clean workloads", table)
