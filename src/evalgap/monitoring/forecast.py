"""An audit of real requests forecasts production's rates. How far off was each?

The audit's interval is for the true rate. The monitor sees that rate through a sample of its own,
on days that vary, so the forecast's interval allows for both errors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from evalgap.monitoring.alarm import AUTOCORRELATION, BASELINE_DAYS, Sums
from evalgap.spec import formatting
from evalgap.spec.base import Estimate


@dataclass(frozen=True)
class Forecast:
    """One rate, against the first monitored days."""

    expected: Estimate
    """The audit's rate, with the interval that the monitored one should lie in."""
    seen: float
    samples: int
    days: int

    @property
    def held(self) -> bool:
        return self.expected.low <= self.seen <= self.expected.high

    @property
    def factor(self) -> float | None:
        """How many times the larger of the two is the smaller, counting the rarer outcome.

        None if either saw no such outcome.
        """
        rates = [self.expected.mean, self.seen]
        if sum(rates) > 1:
            rates = [1 - rate for rate in rates]
        return max(rates) / min(rates) if min(rates) > 0 else None

    @property
    def miss(self) -> str:
        """As in "+1.5 points, a factor of 1.4"."""
        points = formatting.change(self.seen - self.expected.mean, "rate")
        return f"{points}, a factor of {self.factor:.1f}" if self.factor else points

    @property
    def sentence(self) -> str:
        expected = self.expected
        return (
            f"The forecast was {formatting.level(expected.mean, 'rate')} "
            f"({formatting.interval(expected.low, expected.high, 'rate', signed=False)}), and the "
            f"first {formatting.count(self.days, 'monitored day')} gave "
            f"{formatting.level(self.seen, 'rate')}: off by {self.miss}, "
            f"{'inside' if self.held else 'outside'} its interval."
        )


def forecast(audited: Estimate, days: Sums, level: float) -> Forecast:
    """Sets an audit's rate against the monitor's.

    Args:
        audited: The rate on the replayed requests, with its interval.
        days: The samples of each monitored day.
        level: The probability that the forecast's interval holds.
    """
    size = min(len(days.count), BASELINE_DAYS)
    first = days.between(0, size)
    critical = float(ndtri((1 + level) / 2))
    swings = _variance_from_days(days, size)

    def widened(end: float) -> float:
        variance = end * (1 - end) / float(first.count) + swings
        return float(np.hypot(end - audited.mean, critical * np.sqrt(variance)))

    low = max(audited.mean - widened(audited.low), 0)
    high = min(audited.mean + widened(audited.high), 1)
    expected = Estimate(mean=audited.mean, low=low, high=high)
    return Forecast(expected, float(first.mean), int(first.count), size)


def _variance_from_days(days: Sums, size: int) -> float:
    """Of the first days' mean, from their varying by more than sampling explains."""
    if size < 2:
        return 0
    counts, overall = days.count[:size], days.between(0, size)
    weights = counts / counts.sum()
    scatter = np.sum(weights * (days.mean[:size] - overall.mean) ** 2) * size / (size - 1)
    of_one_day = max(scatter - overall.variance * size / counts.sum(), 0)
    neighbours = (1 + AUTOCORRELATION) / (1 - AUTOCORRELATION)
    return float(of_one_day * neighbours * np.sum(weights**2))
