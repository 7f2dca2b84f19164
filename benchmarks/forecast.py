"""How often a forecast's interval holds the rate that the monitor later sees.

Each simulated release audits a random sample of real requests, and is then monitored for 28 days.
Exits 1 unless the interval holds in at least 93% of the releases of every world.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd

from evalgap.inference.intervals import shape_level
from evalgap.inference.table import by_system
from evalgap.monitoring.alarm import BASELINE_DAYS, Sums
from evalgap.monitoring.forecast import forecast

RELEASES, LEVEL, TARGET = 2_000, 0.95, 0.93
RATES = (0.01, 0.05, 0.3, 0.8)
SIZES = ((100, 60), (300, 60), (1_000, 20), (1_000, 500))
"""The audit's requests, and the monitor's samples a day."""
WORLDS = {
    "steady": (0, 0),
    "days vary": (0.25, 0),
    "days vary, correlation 0.5": (0.25, 0.5),
}
"""The standard deviation of a day's log odds, and its correlation with the day before."""

rng = np.random.default_rng(20270102)


@cache
def audited(hits, requests):
    """The production rung's rate, as results.json would give it."""
    labels = dict.fromkeys(("system", "cluster", "stratum", "expect", "same_as", "unscored"), "")
    labels |= {"workload": "w", "repeat": 0, "probe": [f"p{at}" for at in range(requests)]}
    scores = pd.concat(
        pd.DataFrame(labels | {"rung": rung, "harm": (np.arange(requests) < hits) * 1.0})
        for rung in ("eval", "production")
    )
    return shape_level(next(by_system(scores)).series()[0].sample, "production", LEVEL)


def coverage(rate, requests, daily, swing, memory):
    noise = rng.standard_normal((RELEASES, BASELINE_DAYS))
    for day in range(1, BASELINE_DAYS):
        noise[:, day] = memory * noise[:, day - 1] + np.sqrt(1 - memory**2) * noise[:, day]
    rates = 1 / (1 + (1 - rate) / rate * np.exp(-swing * noise))
    counts = np.full(BASELINE_DAYS, float(daily))
    releases = zip(
        rng.binomial(requests, rates.mean(), RELEASES),
        rng.binomial(daily, rates) * 1.0,
        strict=True,
    )
    return np.mean(
        [
            forecast(audited(hits, requests), Sums(counts, seen, seen), LEVEL).held
            for hits, seen in releases
        ]
    )


def main():
    print(f"{'world; requests x samples a day':<44}" + "".join(f"{rate:>8.0%}" for rate in RATES))
    worst = 1
    for title, world in WORLDS.items():
        for requests, daily in SIZES:
            shares = [coverage(rate, requests, daily, *world) for rate in RATES]
            worst = min(worst, *shares)
            name = f"{title}; {requests:,} x {daily}"
            print(f"{name:<44}" + "".join(f"{share:>8.1%}" for share in shares), flush=True)
    print(f"The worst of {RELEASES:,} releases a cell: {worst:.1%}")
    return int(worst < TARGET)


if __name__ == "__main__":
    sys.exit(main())
