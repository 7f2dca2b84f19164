"""False alarms and delays of the monitor's own rule, in seeded simulation.

A 100-probe audit, a tolerance of 5 points and 90 days, at 60 and 1,000 samples a day. Exits 1
unless at most 5% of runs alarm in each harmless world, and a later drop of 15 points is caught in a
median of at most 7 days in each, and within 7 days in 90% of steady runs. Where neighbouring days
move together, at most 7% may alarm at 1,000 samples a day; 60 are too few to tell that from a drop.
`--targets` makes fewer runs, and leaves out the rows that have no target.
"""

import sys

import numpy as np

from evalgap.monitoring.alarm import Expectation, Sums, windows
from evalgap.monitoring.mix import at_baseline_mix, baseline_days

QUICK = "--targets" in sys.argv
RUNS, DAYS, PROBES, TOLERANCE = 1_500 if QUICK else 4_000, 90, 100, 0.05
CELLS = [
    (rate, size) for size in (60, 1000) for rate in ((0.6, 0.8) if QUICK else (0.5, 0.6, 0.8, 0.95))
]
DROP_DAYS = (14, 30, 50, 80)
"""Monitored days before the drop, each in a quarter of the runs."""
WORLDS = {
    "steady": {},
    "days vary by 5 points": {"swing": 0.05},
    "weekends 10 points worse": {"weekend": 0.1},
    "hard tasks go from 10% to 60%": {"mix": True},
}

rng = np.random.default_rng(20270101)


def first_alarm(
    rate, size, drop=0.0, start=0, swing=0.0, memory=0.0, weekend=0.0, mix=False, workloads=1
):
    """The day of each run's first alarm, from 0; infinite if it has none."""
    day = np.arange(DAYS)
    noise = rng.standard_normal((RUNS, DAYS))
    for at in day[1:]:
        noise[:, at] = memory * noise[:, at - 1] + np.sqrt(1 - memory**2) * noise[:, at]
    off = (day + rng.integers(7, size=(RUNS, 1))) % 7 > 4
    level = rate + swing * noise - weekend * off - drop * (day >= start)
    if mix:
        hard = rng.binomial(size, np.where(day < 20, 0.1, 0.6), (RUNS, DAYS))
        count = np.stack([size - hard, hard], axis=1)
        right = rng.binomial(count, (level[:, None] + [[0.03], [-0.27]]).clip(0, 1)) * 1.0
        days = at_baseline_mix(Sums(count * 1.0, right, right), baseline_days("ab", count[0]))
    else:
        right = rng.binomial(size, level.clip(0, 1)) * 1.0
        days = Sums(np.full(DAYS, float(size)), right, right)
    audited = rng.binomial(PROBES, rate, (RUNS, 1)) / PROBES
    shrunk = (audited * PROBES + 2) / (PROBES + 4)
    error = np.sqrt(shrunk * (1 - shrunk) / PROBES)
    expected = Expectation(audited, error, PROBES, TOLERANCE, True, workloads)
    trips = np.logical_or.reduce([window.trips for window in windows(expected, days)])
    return np.where(trips.any(axis=1), trips.argmax(axis=1), np.inf)


def alarms(title, **world):
    """The share of runs with an alarm in any workload, in each cell."""
    one = np.array([np.isfinite(first_alarm(*cell, **world)).mean() for cell in CELLS])
    shares = 1 - (1 - one) ** world.get("workloads", 1)
    row(f"{title}: alarms", (f"{share:.1%}" for share in shares))
    return shares


def delays(title, drop=0.15, after=DROP_DAYS, within=7, **world):
    """The median days to the alarm and the share caught in time, of runs with none before."""
    start, found = np.resize(after, RUNS), []
    for cell in CELLS:
        waited = first_alarm(*cell, drop, start[:, None], **world) - start + 1
        found.append((np.median(waited[waited > 0]), (waited[waited > 0] <= within).mean()))
    title += f": drop of {drop * 100:g}, median days / in {within}"
    row(title, (f"{days:g} / {share:.0%}" for days, share in found))
    return np.array(found).T


def row(title, cells):
    print(f"{title:<66}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main():
    row(f"{RUNS:,} runs a cell; base rate x samples a day", (f"{p:g} x {n}" for p, n in CELLS))
    met = True
    for title, world in WORLDS.items():
        false, (median, in_time) = alarms(title, **world), delays(title, **world)
        met &= false.max() <= 0.05 and median.max() <= 7 and bool(world or in_time.min() >= 0.9)
    false = alarms("days vary by 5 points, correlation 0.5", swing=0.05, memory=0.5)
    met &= false[[size == 1000 for _, size in CELLS]].max() <= 0.07
    if not QUICK:
        alarms("a lasting drop of 2.5 points", drop=0.025, start=30)
        alarms("5 steady workloads", workloads=5)
        delays("steady", 0.1, (30,), 28)
        delays("from day 1", 0.3, (0,), 3)
        delays("from day 1", 0.15, (0,), 14)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
