"""Whether the gate, the verdicts and the intervals hold. Exits 1 if a target is missed.

    python benchmarks/calibration.py [--quick | --model] [--cache DIR]

Prints the figures of docs/validation.md. By default it runs whole audits through the real gate, in
about twenty minutes. `--model` tries the PyMC model's intervals, which needs the `bench` extra and
about fifty minutes. Everything is seeded.
"""

import argparse
import sys
from pathlib import Path

from calibrating import gate, side_checks, tables, verdicts
from calibrating.runs import Runs
from calibrating.tables import PROBES, Sheet
from calibrating.worlds import WORLDS

COMPARED = [
    *tables.LOGISTIC_WORLDS,
    "rare failures",
    "frame-pair luck",
    "skewed latency",
    "missing where hard",
]


def model(runs: Runs, sheet: Sheet) -> None:
    tables.coverage(runs, sheet, list(WORLDS), dict.fromkeys((PROBES, 30, 20), 200))
    tables.width(runs, sheet, list(WORLDS), 200)
    tables.awareness(runs, sheet, 200)
    fits = {"evalgap": 200, "paired t": 200, "evalstats": 200, "logistic": 50}
    tables.rivals(runs, sheet, COMPARED, fits)
    tables.sensitivity(runs, sheet, 25)
    side_checks.bimodality(sheet, 1000)
    side_checks.mix(sheet, 1000)
    side_checks.length(sheet, 200)


def quick(runs: Runs, sheet: Sheet) -> None:
    """The first data sets of both runs, without what needs another model compiled."""
    worlds = [name for name, world in WORLDS.items() if len(world.workloads) <= 4]
    tables.coverage(runs, sheet, worlds, {PROBES: 20})
    tables.width(runs, sheet, worlds, 20)
    tables.awareness(runs, sheet, 20)
    side_checks.bimodality(sheet, 100)
    side_checks.mix(sheet, 200)
    decisions(sheet, 150, 10)
    whole_audits(sheet, 20)


def decisions(sheet: Sheet, trials: int, audits: int) -> None:
    verdicts.false_passes(sheet)
    verdicts.advised_sizes(sheet)
    verdicts.hard_worlds(sheet, trials)
    verdicts.words(sheet, audits)


def whole_audits(sheet: Sheet, audits: int) -> None:
    gate.bad_systems(sheet, audits)
    gate.small_gap(sheet, audits // 4)
    gate.clean_workloads(sheet, audits)
    gate.sound_audits(sheet, audits // 4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a minute's worth, for CI")
    parser.add_argument("--cache", type=Path, help="keeps fits; empty it when the code changes")
    parser.add_argument("--model", action="store_true", help="the tables that need many fits")
    options = parser.parse_args()
    sheet = Sheet(lenient=options.quick)
    if options.quick or options.model:
        (quick if options.quick else model)(Runs(options.cache), sheet)
    else:
        whole_audits(sheet, 400)
        decisions(sheet, 2000, 300)
    print("", *(f"Missed, and excused: {one}" for one in sheet.excused), sep="\n")
    for one in sheet.missed:
        print(f"Missed: {one}")
    print("A target is missed." if sheet.missed else "Every other target is met.")
    return 1 if sheet.missed else 0


if __name__ == "__main__":
    sys.exit(main())
