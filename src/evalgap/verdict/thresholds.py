"""The one place where scores are held against a tolerance or a limit.

A threshold is met only if the whole interval clears it with every unscored reply at its worst, at
a level that allows for the audit's looks and for earlier draws. It is open if the probes show
neither that nor the opposite. The score test decides; the posterior only explains.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from evalgap.inference.power import more_probes
from evalgap.inference.sample import EVAL, PRODUCTION, Sample
from evalgap.inference.score_test import critical_value, gap_interval, level_interval
from evalgap.inference.significance import gap_p_value
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.criteria import level_of_try
from evalgap.spec.dimensions import REFUSAL, Dimension, Side
from evalgap.spec.ladder import PAIR, Rung
from evalgap.verdict.unscored import filled, unscored_reach, worst_gap
from evalgap.verdict.unsure import GAP, IN_EVAL, IN_PRODUCTION, Grades, Unsure, shifted

Limit = Literal["minimum", "maximum"]
State = Literal["met", "excused", "open", "missed"]
"""`excused` is a gap that may be beyond the tolerance only on a side that is not gated."""

MOST_SLOW = 0.1
"""The share of probes that may take longer than a time's maximum."""

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Standard:
    """How much evidence a verdict takes."""

    level: float = 0.95
    """As registered."""
    draw: int = 1
    """Which draw this is for the same system, workload and release."""
    p_holm: float | None = None
    """The gap's p-value among all that were looked for. None if it is the only one."""
    tests: int = 1
    """How many gaps were looked for."""
    foresee_decisions: bool = False
    """Leave room for the doubt that deciding a few of the unsure grades will leave."""
    against_earlier: bool = False
    """An earlier release stands in the benchmark's place, and nobody decides its unsure grades."""

    def level_for(self, sample: Sample) -> float:
        """Of the intervals that decide, allowing for earlier draws and for the sample's looks."""
        return sample.widened(level_of_try(self.level, self.draw))

    def unsure(self, grades: Grades | None) -> Unsure:
        critical = critical_value(level_of_try(self.level, self.draw))
        foresee, against_earlier = self.foresee_decisions, self.against_earlier
        return Unsure.of(grades, critical, foresee=foresee, against_earlier=against_earlier)


@dataclass(frozen=True)
class Ruling:
    """On one threshold."""

    state: State
    estimate: Estimate
    """What was held against it: the gap, the worse shape's score, or its share of slow probes."""
    sure: bool = False
    """The whole interval of the scored replies is beyond the threshold."""
    by_unscored: bool = False
    """It is only the unscored replies that keep it from passing."""

    @property
    def passes(self) -> bool:
        return self.state in ("met", "excused")


@dataclass(frozen=True)
class Verdict:
    """On one dimension of one workload."""

    dimension: Dimension
    standard: Standard
    sample: Sample
    """The two shapes' scores, as they were graded."""
    unsure: Unsure
    level: float
    """Of the intervals here."""
    eval: float
    production: float
    gap: Estimate
    """Production minus eval, over the probes that are scored in both shapes."""
    worst: Estimate
    """The same, with an interval that holds whatever the unscored replies were."""
    p_holm: float
    real: bool
    """The gap stands out among all that were looked for, or is wholly past the tolerance."""
    rulings: Mapping[str, Ruling]
    """For each of `tolerance`, `minimum` and `maximum` that is set."""

    @property
    def basis(self) -> str:
        """What the numbers stand for, to follow them. Empty if they are plain means."""
        phrases = []
        mix = self.sample.mix
        if self.dimension.expect == "answer" and self.dimension.column != REFUSAL:
            phrases.append("on the probes to answer")
        elif mix and mix.known is not None:
            phrases.append("weighted to the usual share of requests to refuse")
        if mix and mix.rows:
            phrases.append("at the traffic's mix of tasks")
        if self.unsure.estimated and self.unsure.decided:
            phrases.append(f"with unsure grades estimated from {self.unsure.decided:,} decisions")
        return ", ".join(phrases)

    @property
    def numbers(self) -> str:
        """The one way to give a score: with the other shape's, and the delta."""
        gap, unit = self.gap, self.dimension.unit
        return (
            f"Benchmark {formatting.level(self.eval, unit)}, production-shaped "
            f"{formatting.level(self.production, unit)}, delta "
            f"{formatting.change(gap.mean, unit)} ({formatting.interval(gap.low, gap.high, unit)})"
            f"{', ' + self.basis if self.basis else ''}."
        )

    @property
    def passes(self) -> bool:
        return all(ruling.passes for ruling in self.rulings.values())

    @property
    def within_tolerance(self) -> bool:
        return "tolerance" in self.rulings and self.rulings["tolerance"].state == "met"

    @property
    def open_gap(self) -> bool:
        """There is a tolerance, and the gap is not shown to be within it."""
        return "tolerance" in self.rulings and not self.within_tolerance

    @property
    def only_unscored(self) -> bool:
        """The scored replies meet the tolerance, and the unscored ones could undo that."""
        return "tolerance" in self.rulings and self.rulings["tolerance"].by_unscored

    @property
    def awaits_scores(self) -> bool:
        """The tolerance is open, and it takes fewer unscored replies to settle it."""
        if "tolerance" not in self.rulings or self.rulings["tolerance"].state != "open":
            return False
        if self.only_unscored:
            return True
        return unscored_reach(self.sample) > 0 and self.probes_to_settle() is None

    def probes_to_settle(self) -> int | None:
        """How many in all another draw would take to settle the tolerance, if any number would,
        with as large a share unscored."""
        if self.dimension.tolerance is None or self.only_unscored:
            return None
        room = max(self.dimension.tolerance - unscored_reach(self.sample), 0)
        return more_probes(self.sample, room, self.next_level, self.standard.tests)

    @property
    def next_level(self) -> float:
        """By which one more draw would be judged, and so the one to advise a size for."""
        return replace(self.standard, draw=self.standard.draw + 1).level_for(self.sample)


def decide(sample: Sample, dimension: Dimension, standard: Standard) -> Verdict:
    """Holds a dimension's scores against all of its thresholds.

    Args:
        sample: The scores, with at least one probe scored in both shapes. Other rungs do not count.
        dimension: Its thresholds and better side.
        standard: How much evidence it takes.
    """
    graded = sample.shapes_alone()
    level = standard.level_for(graded)
    critical = critical_value(level)
    unsure = _unsure(graded, dimension, standard)
    sample = unsure.filled(graded)
    seen = gap_interval(sample, critical)
    gap = _widened(gap_interval, graded, critical, unsure, GAP) if unsure.estimated else seen
    worst = _joined(gap, seen, worst_gap(sample, seen, critical))
    p_holm = gap_p_value(sample) if standard.p_holm is None else standard.p_holm
    significant = bool(p_holm < 2 * special.ndtr(-critical))
    if unsure.estimated:  # The p-value may be that of the grader's guesses.
        significant &= gap.excludes_zero
    real = significant or _wholly_beyond(gap, dimension.tolerance)
    rulings = {}
    if dimension.tolerance is not None:
        rulings["tolerance"] = _on_tolerance(dimension, gap, worst, real)
    for name, limit in _limits(dimension).items():
        if name == "maximum" and sample.time:
            rulings[name] = _on_slow_share(sample, limit, critical)
        else:
            rulings[name] = _on_limit(graded, _Bound(name, limit, sample.rate), critical, unsure)
    benchmark, production = _shape_means(sample)
    return Verdict(
        dimension=dimension,
        standard=standard,
        sample=graded,
        unsure=unsure,
        level=level,
        eval=benchmark,
        production=production,
        gap=gap,
        worst=worst,
        p_holm=p_holm,
        real=real,
        rulings=rulings,
    )


def decide_estimates(
    dimension: Dimension,
    delta: Estimate,
    eval: Estimate | None = None,
    production: Estimate | None = None,
) -> dict[str, Ruling]:
    """The same rules, for a rate's estimates that were made elsewhere, such as from labels.

    A threshold is `missed` where the estimate itself is beyond it. The limits are left out unless
    both shapes' scores are given.
    """
    rulings = {}
    if dimension.tolerance is not None:
        seen_beyond = abs(delta.mean) > dimension.tolerance + _ROUNDING
        rulings["tolerance"] = _on_tolerance(dimension, delta, delta, real=seen_beyond)
    for name, limit in _limits(dimension).items():
        if eval and production:
            shapes = (eval, production)
            rulings[name] = _Bound(name, limit, rate=True).ruling(shapes, shapes)
    return rulings


def slow_probes(times: Sample, limit: float) -> Sample:
    """As a rate: 1 for a probe that is unscored or takes longer than `limit`."""
    slow = (filled(times, "highest").means > limit) | np.isnan(times.means)
    return replace(times, means=slow.astype(float), rate=True, scored=times.replies)


def _limits(dimension: Dimension) -> dict[Limit, float]:
    limits: dict[Limit, float | None] = {"minimum": dimension.minimum, "maximum": dimension.maximum}
    return {name: limit for name, limit in limits.items() if limit is not None}


def _unsure(sample: Sample, dimension: Dimension, standard: Standard) -> Unsure:
    """That no reply fails cannot be estimated, so under such a limit each must be decided."""
    if not sample.rate or dimension.forbids_any_failure:
        return Unsure.counted(Grades.of(sample))
    return standard.unsure(Grades.of(sample))


def _widened(
    interval: Callable[[Sample, float], Estimate],
    graded: Sample,
    critical: float,
    unsure: Unsure,
    factors: tuple[int, int],
) -> Estimate:
    """The interval with the unsure grades estimated, if they are."""
    if unsure.estimator is None:
        return interval(graded, critical)
    return unsure.estimator.interval(
        lambda changes, z: interval(shifted(graded, changes), z), critical, factors
    )


def _joined(gap: Estimate, seen: Estimate, worst: Estimate) -> Estimate:
    """`gap` and `worst` each widen the interval that was `seen`. This is widened by both."""
    if gap == seen:
        return worst
    low, high = gap.low + worst.low - seen.low, gap.high + worst.high - seen.high
    return Estimate(mean=gap.mean, low=max(low, -1), high=min(high, 1))


def _on_tolerance(dimension: Dimension, gap: Estimate, worst: Estimate, real: bool) -> Ruling:
    excused = {dimension.excused_side}
    possible = _sides_beyond(worst, dimension)
    if not possible:
        return Ruling("met", gap)
    if possible <= excused:
        return Ruling("excused", gap)
    gated_sides = _sides_beyond(gap, dimension) - excused
    side = "higher" if gap.mean > 0 else "lower"
    if real and side in gated_sides:
        return Ruling("missed", gap, sure=_wholly_beyond(gap, dimension.tolerance))
    return Ruling("open", gap, by_unscored=not gated_sides)


def _sides_beyond(gap: Estimate, dimension: Dimension) -> set[Side]:
    low = gap.mean if dimension.observed_side == "lower" else gap.low
    high = gap.mean if dimension.observed_side == "higher" else gap.high
    reaches: dict[Side, float] = {"lower": -low, "higher": high}
    most = (dimension.tolerance or 0) + _ROUNDING
    return {side for side, reach in reaches.items() if reach > most}


def _wholly_beyond(gap: Estimate, tolerance: float | None) -> bool:
    return tolerance is not None and max(gap.low, -gap.high) > tolerance


@dataclass(frozen=True)
class _Bound:
    """A minimum or a maximum."""

    name: Limit
    limit: float
    rate: bool

    def margin(self, value: float) -> float:
        """By how much a value clears it; negative if it does not."""
        room = value - self.limit if self.name == "minimum" else self.limit - value
        return room + _ROUNDING

    def margins(self, score: Estimate) -> list[float]:
        """At the ends of an interval. "No reply may fail" is judged on the replies alone, since no
        interval could show it."""
        if self.rate and self.limit == (self.name == "minimum"):
            return [self.margin(score.mean)]
        return [self.margin(score.low), self.margin(score.high)]

    def ruling(self, seen: Sequence[Estimate], at_worst: Sequence[Estimate]) -> Ruling:
        """From each shape's score as it was seen, and with the unscored replies at their worst."""
        worse = min(at_worst, key=lambda shape: min(self.margins(shape)))
        if min(self.margins(worse)) >= 0:
            return Ruling("met", worse)
        if any(self.margin(shape.mean) < 0 for shape in seen):
            sure = any(max(self.margins(shape)) < 0 for shape in seen)
            return Ruling("missed", worse, sure=sure)
        if self.margin(worse.mean) < 0:
            return Ruling("missed", worse, by_unscored=True)
        return Ruling("open", worse)


def _on_limit(graded: Sample, bound: _Bound, critical: float, unsure: Unsure) -> Ruling:
    def shape(rung: Rung, factors: tuple[int, int], *, at_worst: bool) -> Estimate:
        def interval(sample: Sample, z: float) -> Estimate:
            if at_worst:
                sample = filled(sample, "lowest" if bound.name == "minimum" else "highest")
            return level_interval(sample, rung, z)

        return _widened(interval, graded, critical, unsure, factors)

    shapes = list(zip(PAIR, (IN_EVAL, IN_PRODUCTION), strict=True))
    seen = [shape(rung, factors, at_worst=False) for rung, factors in shapes]
    return bound.ruling(seen, [shape(rung, factors, at_worst=True) for rung, factors in shapes])


def _on_slow_share(times: Sample, limit: float, critical: float) -> Ruling:
    """A time's maximum binds a percentile, which a sample can bound, as well as the mean."""
    shares = [level_interval(slow_probes(times, limit), rung, critical) for rung in PAIR]
    worse = max(shares, key=lambda share: share.high)
    slow_on_average = max(_shape_means(times)) > limit
    if worse.high <= MOST_SLOW and not slow_on_average:
        return Ruling("met", worse)
    if worse.mean >= MOST_SLOW or slow_on_average:
        return Ruling("missed", worse, sure=any(share.low > MOST_SLOW for share in shares))
    return Ruling("open", worse)


def _shape_means(sample: Sample) -> tuple[float, float]:
    scores = sample.means[sample.paired][:, [EVAL, PRODUCTION]]
    benchmark, production = np.average(scores, 0, sample.weights if sample.mix else None)
    return float(benchmark), float(production)
