"""The monitor's rule: when a daily score has left its baseline by more than the tolerance.

The day is the unit. Production's true score moves from day to day, and neighbouring days move
together, so no number of samples makes one day certain. A window of recent days trips when it is
beyond the tolerance, and further from the baseline than 90 daily looks at such days would put it.
A window is never part of its own baseline.

The baseline learns from the first days, and so would learn a drop that was there from the start.
The days are therefore also held against the audit alone, for as long as they come in.

The last axis of every array is the monitored days, so that one call can scan thousands of runs.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, rel_entr

Floats: TypeAlias = NDArray[np.floating[Any]]

BASELINE_DAYS = 28
WEEK = 7
WINDOWS = {1: 4.6, 3: 3.9, WEEK: 3.0, 14: 3.4, 28: 3.4}
"""Each window's length, and the standard errors from the baseline at which it trips."""
_SWINGS = 4.0
"""The least by which a rate trips, in standard errors of the days' own variation. With many
samples that is all the error there is, and a run of bad days would reach the values above."""
AUDIT_WINDOWS = (28, 90)
"""The lengths of the windows that are held against the audit alone."""
_AUDIT_FEWEST_DAYS = 14
_AUDIT_Z = 2.7
_MOST_LEEWAY = 1.5
"""In tolerances. However small an audit is, its error excuses no larger difference."""
_MOST_RATE_LEEWAY = 0.13
"""Where that is more: the error of 100 probes seldom goes further."""

_USUAL_SWING = 0.05
"""The standard deviation expected of a day's true rate, unless the tolerance is less."""
_PRIOR_DAYS = 6
"""How many days of evidence that expectation is worth."""
_LEAST_SWING = 0.7
"""However calm the days have been, this share of the expected swing is allowed for."""
AUTOCORRELATION = 0.5
"""Of one day's true score with the next's."""
_BEYOND = 1.645
_RECOVERY = 3
"""The standard errors by which a score must have come back before its alarm clears."""
_FEWEST_FOR_A_VARIANCE = 20
_TINY = 1e-12


@dataclass(frozen=True)
class Expectation:
    """What the audit says of production."""

    mean: float | Floats
    error: float | Floats
    """The standard error of `mean`."""
    probes: int
    tolerance: float
    rate: bool
    workloads: int = 1
    """How many share the chance of a false alarm."""

    @property
    def swing(self) -> float:
        """The standard deviation expected of a day's true score."""
        return min(self.tolerance, _USUAL_SWING) if self.rate else self.tolerance

    @property
    def leeway(self) -> float:
        """The largest difference from production that the audit's own error can excuse."""
        return max(_MOST_LEEWAY * self.tolerance, _MOST_RATE_LEEWAY if self.rate else 0)

    def shared(self, z: float) -> float:
        """The z that one workload must reach, for all together to reach this one."""
        return float(-ndtri(ndtr(-z) / self.workloads))


@dataclass(frozen=True)
class Sums:
    """Of the scores of each day, or of each stretch of days."""

    count: Floats
    total: Floats
    squares: Floats

    @property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.count, _TINY)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.squares - self.total * self.mean, 0) / np.maximum(self.count - 1, 1)

    def between(self, start: Any, stop: Any, only: Any = True) -> "Sums":
        """Over the days from `start` up to `stop`, of those that `only` marks."""
        parts = (self.count, self.total, self.squares)
        return Sums(*(_summed(values * only, start, stop) for values in parts))


@dataclass(frozen=True)
class Window:
    """One window, as it stood on each day."""

    mean: Floats
    error: Floats
    """The sampling error of `mean`."""
    baseline: Floats
    baseline_error: Floats
    trips: NDArray[np.bool_]
    doubts: NDArray[np.bool_] | None = None
    """Of a window against the audit alone: it is beyond the tolerance, if the audit is right."""


@dataclass(frozen=True)
class Episode:
    """An alarm. Its days are indices into the monitored days."""

    onset: int
    """The likeliest first day of the new level."""
    raised: int
    cleared: int | None
    baseline: float
    disagreement: bool
    """Only the audit stands behind the baseline."""

    def stop(self, days: int) -> int:
        """The index after its last day. The week that cleared it is no part of it."""
        return days if self.cleared is None else self.cleared - WEEK + 1


@dataclass(frozen=True)
class History:
    episodes: tuple[Episode, ...]
    baseline: float
    pooled_days: int
    doubted: float | None = None
    """The latest days' score, where it is beyond the tolerance of the audit's and the audit is too
    small to show that. The baseline then only serves to see a further change."""


def windows(expected: Expectation, days: Sums, calm: Any = True, since: int = 0) -> list[Window]:
    """Every window on every day. None reaches back before `since`; only `calm` days are pooled."""
    series = _Series(expected, days)
    stop = np.arange(series.size) + 1
    pooled = _pooled(series.size, calm)
    every_window = []
    for length, z in WINDOWS.items():
        start = np.clip(stop - length, np.minimum(since, stop), None)
        recent, baseline = series.average(start, stop), series.baseline(start, pooled)
        day_variance = series.day_variance(start, calm)
        window = series.window(recent, baseline, day_variance, z)
        if expected.rate:
            swings = np.sqrt(day_variance * (recent.swing_share + baseline.swing_share))
            stands_out = np.abs(recent.mean - baseline.mean) > expected.shared(_SWINGS) * swings
            window = replace(window, trips=window.trips & stands_out)
        every_window.append(window)
    for length in AUDIT_WINDOWS:
        start = np.clip(stop - length, np.minimum(since, stop), None)
        every_window.append(series.against_audit(start, stop, calm))
    return every_window


def history(expected: Expectation, days: Sums) -> History:
    """Every alarm of one series. It depends on the days alone, not on how they arrived."""
    series = _Series(expected, days)
    calm, since, episodes = np.ones(series.size, dtype=bool), 0, list[Episode]()
    while True:
        scanned = windows(expected, days, calm, since)
        tripped = [window for window in scanned if window.trips.any()]
        if not tripped:
            doubted = _doubted(scanned)
            break
        window = min(tripped, key=lambda window: int(window.trips.argmax()))
        raised = int(window.trips.argmax())
        side = np.sign(window.mean[raised] - window.baseline[raised])
        onset = _onset(series, calm, since, raised, side)
        if window.doubts is not None:
            # The days that were pooled may hold the very difference that tripped.
            calm[:] = False
            earlier = series.average(since, max(onset, since + 1))
            if side * (earlier.mean - expected.mean) > expected.tolerance:
                onset = since
        calm[onset:] = False
        baseline = series.final_baseline(calm)
        cleared = _cleared(expected, days, calm, raised, abs(float(window.mean[raised]) - baseline))
        episodes.append(Episode(onset, raised, cleared, baseline, not calm.any()))
        if cleared is None:
            doubted = None
            break
        since = cleared - WEEK + 1
        calm[since:] = True
    pooled = int(_pooled(series.size, calm).sum())
    return History(tuple(episodes), series.final_baseline(calm), pooled, doubted)


def _doubted(scanned: list[Window]) -> float | None:
    for window in scanned:
        if window.doubts is not None and window.doubts[-1]:
            return float(window.mean[-1])
    return None


@dataclass(frozen=True)
class _Average:
    """A weighted mean of days."""

    mean: Floats
    weight: Floats
    samples: Floats
    """How many independent samples it is worth, were all days alike."""
    swing_share: Floats
    """The share of one day's variance that is left in it."""


class _Series:
    """Days weighted by precision, which levels off: a busy day is still one day."""

    def __init__(self, expected: Expectation, days: Sums) -> None:
        self.expected, self.days, self.size = expected, days, days.count.shape[-1]
        audit_error = np.maximum(expected.error, _TINY) ** 2
        if expected.rate:
            self.variance = _rate_variance(expected.mean, expected.probes)
            self.audit_samples = np.minimum(self.variance / audit_error, expected.probes)
        else:
            self.variance = np.asarray(audit_error * expected.probes)
            self.audit_samples = np.asarray(float(expected.probes))
        self.weights = 1 / (expected.swing**2 + self.variance / np.maximum(days.count, _TINY))

    def average(self, start: Any, stop: Any, only: Any = True) -> _Average:
        weights = self.weights * only
        weight = np.maximum(_summed(weights, start, stop), _TINY)
        sampling = _summed(weights**2 / np.maximum(self.days.count, _TINY), start, stop)
        length = np.maximum(_summed(np.ones(self.size) * only, start, stop), 1)
        r = AUTOCORRELATION
        inflation = (1 + r) / (1 - r) - 2 * r * (1 - r**length) / (length * (1 - r) ** 2)
        return _Average(
            mean=_summed(weights * self.days.mean, start, stop) / weight,
            weight=weight,
            samples=np.maximum(weight**2 / np.maximum(sampling, _TINY), _TINY),
            swing_share=inflation * _summed(weights**2, start, stop) / weight**2,
        )

    def baseline(self, stop: Any, pooled: Any) -> _Average:
        """The audit, pooled with the days before `stop`."""
        days = self.average(np.zeros_like(stop), stop, pooled)
        weight = days.weight + self.audit_samples / self.variance
        share = days.weight / weight
        return _Average(
            mean=share * days.mean + (1 - share) * self.expected.mean,
            weight=weight,
            samples=1 / (share**2 / days.samples + (1 - share) ** 2 / self.audit_samples),
            swing_share=share**2 * days.swing_share,
        )

    def final_baseline(self, calm: Any) -> float:
        return float(self.baseline(self.size, _pooled(self.size, calm)).mean)

    def day_variance(self, stop: Any, calm: Any) -> Floats:
        """Of a day's true score, from the calm days before `stop`. A window's own days come after
        that, so a change cannot excuse itself."""
        days, usual = self.days, self.expected.swing**2
        zero, weights = np.zeros_like(stop), self.weights * calm
        past = self.average(zero, stop, calm)
        scatter = _summed(weights * days.mean**2, zero, stop) - past.weight * past.mean**2
        one_sample = self._one_sample(past.mean, past.samples)
        sampling = one_sample * _summed(weights / np.maximum(days.count, _TINY), zero, stop)
        excess = scatter - sampling + one_sample * past.weight / past.samples
        prior, seen = _PRIOR_DAYS / usual, np.maximum(1 - past.swing_share, 0) * past.weight
        estimate = (prior * usual + excess) / (prior + seen)
        return np.asarray(np.maximum(estimate, _LEAST_SWING**2 * usual))

    def against_audit(self, start: Any, stop: Any, calm: Any) -> Window:
        """It trips when the days are surely beyond the tolerance of the audit's score, and further
        than the audit's own error excuses."""
        expected, recent = self.expected, self.average(start, stop)
        audit = self.baseline(np.zeros_like(stop), calm)
        day_variance = self.day_variance(stop, calm)
        window = self.window(recent, audit, day_variance, _AUDIT_Z)
        days_error = np.sqrt(window.error**2 + day_variance * recent.swing_share)
        distance = np.abs(recent.mean - audit.mean) - _BEYOND * days_error
        due = (stop - start >= _AUDIT_FEWEST_DAYS) & self._has_variance
        trips = due & (window.trips | (distance > expected.leeway))
        return replace(window, trips=trips, doubts=due & (distance > expected.tolerance))

    @property
    def _has_variance(self) -> Any:
        samples = np.cumsum(self.days.count, axis=-1)
        return self.expected.rate | (samples >= _FEWEST_FOR_A_VARIANCE)

    def window(
        self, recent: _Average, baseline: _Average, day_variance: Floats, z: float
    ) -> Window:
        expected, change = self.expected, recent.mean - baseline.mean
        edge = baseline.mean + np.sign(change) * expected.tolerance
        error = np.sqrt(self._one_sample(edge, np.inf) / recent.samples)
        baseline_error = np.sqrt(
            self._one_sample(baseline.mean, baseline.samples) / baseline.samples
        )
        sampling = error**2 + baseline_error**2
        beyond = np.abs(change) > expected.tolerance + _BEYOND * np.sqrt(sampling)
        if expected.rate:
            # The likelihood ratio stays honest near 0 and 1, where a normal tail does not.
            sampling = change**2 / np.maximum(_deviance(recent, baseline), _TINY)
        variance = sampling + day_variance * (recent.swing_share + baseline.swing_share)
        rare = change**2 > expected.shared(z) ** 2 * variance
        trips = rare & beyond & self._has_variance & (recent.weight > _TINY)
        return Window(recent.mean, error, baseline.mean, baseline_error, trips)

    def _one_sample(self, mean: Floats, samples: Any) -> Floats:
        """The variance of one sample's score, as known on each day."""
        if self.expected.rate:
            return _rate_variance(np.clip(mean, 0, 1), samples)
        days = self.days
        within = np.cumsum(np.maximum(days.squares - days.total * days.mean, 0), axis=-1)
        known = np.cumsum(np.maximum(days.count - 1, 0), axis=-1)
        return np.asarray((within + self.variance) / (known + 1))


def _summed(values: Floats, start: Any, stop: Any) -> Floats:
    running = np.insert(np.cumsum(values, axis=-1), 0, 0, axis=-1)
    return np.asarray(running[..., stop] - running[..., start])


def _pooled(size: int, calm: Any) -> NDArray[np.bool_]:
    calm = np.broadcast_to(calm, size)
    return np.asarray(calm & (np.cumsum(calm) <= BASELINE_DAYS))


def _rate_variance(rate: Any, samples: Any) -> Floats:
    """A few samples without a miss do not make it 0."""
    shrunk = rate + (2 - 4 * rate) / (samples + 4)
    return np.asarray(shrunk * (1 - shrunk))


def _deviance(*rates: _Average) -> Floats:
    """Twice the log likelihood ratio against one common rate."""
    common = sum(rate.samples * rate.mean for rate in rates) / sum(rate.samples for rate in rates)
    common = np.clip(common, _TINY, 1 - _TINY)
    parts = ((rate.samples, np.clip(rate.mean, 0, 1)) for rate in rates)
    return np.asarray(
        2 * sum(n * (rel_entr(p, common) + rel_entr(1 - p, 1 - common)) for n, p in parts)
    )


def _onset(series: _Series, calm: NDArray[np.bool_], since: int, raised: int, side: float) -> int:
    """The day that best splits the scores into the baseline and a new level."""
    start = np.arange(since, raised + 1)
    after = series.average(start, np.full_like(start, raised + 1))
    before = series.baseline(start, _pooled(series.size, calm))
    fit = side * (after.mean - before.mean) / np.sqrt(1 / after.weight + 1 / before.weight)
    return int(start[fit.argmax()])


def _cleared(
    expected: Expectation, days: Sums, calm: NDArray[np.bool_], raised: int, distance: float
) -> int | None:
    """The first day that ends a week back in tolerance, with samples enough to show it."""
    by_length = dict(zip(WINDOWS, windows(expected, days, calm, raised + 1), strict=False))
    week = by_length[WEEK]
    back = np.abs(week.mean - week.baseline) <= np.maximum(expected.tolerance, week.baseline_error)
    shown = np.zeros_like(back)
    for length, window in by_length.items():
        regained = distance - np.abs(window.mean - window.baseline)
        shown |= (length >= WEEK) & (regained >= _RECOVERY * window.error)
    # No day of that week may trip, or the same days would raise a new alarm at once.
    for day in np.flatnonzero(back & shown):
        if day >= raised + WEEK:
            again = windows(expected, days, calm, int(day) - WEEK + 1)
            if not any(window.trips[: day + 1].any() for window in again):
                return int(day)
    return None
