"""Runs a method on a world's data sets, a row an interval. Every method sees the same data."""

import sys
import time
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path

import pandas as pd

from calibrating.methods import METHODS, Data
from calibrating.worlds import WORLDS, simulate

_ROUNDING = 1e-9


@dataclass
class Runs:
    folder: Path | None
    """Keeps the rows between runs. Empty it after any change to a method or a world."""
    _rows: dict[tuple[str, str, int], pd.DataFrame] = field(default_factory=dict)
    _compiled: set[tuple[str, int]] = field(default_factory=set)

    def of(self, method: str, world: str, probes: int, fits: int) -> pd.DataFrame:
        key = (method, world, probes)
        file = self.folder / f"{world}, {probes}, {method}.csv" if self.folder else None
        if key not in self._rows:
            self._rows[key] = pd.read_csv(file) if file and file.exists() else pd.DataFrame()
        done = self._rows[key]["seed"].nunique() if len(self._rows[key]) else 0
        if done < fits:
            print(f"{method}: {world}, {probes} probes, {fits - done} fits", file=sys.stderr)
            more = [row for seed in range(done, fits) for row in self._fit(*key, seed)]
            self._rows[key] = pd.concat([self._rows[key], pd.DataFrame(more)], ignore_index=True)
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                self._rows[key].to_csv(file, index=False)
        rows = self._rows[key].query("seed < @fits")
        held = rows["truth"].between(rows["low"] - _ROUNDING, rows["high"] + _ROUNDING)
        return rows.assign(covered=held, width=rows["high"] - rows["low"])

    def _fit(self, method: str, name: str, probes: int, seed: int) -> list[dict[str, object]]:
        world, data = WORLDS[name], _data(name, probes, seed)
        if (method, len(world.workloads)) not in self._compiled:
            self._compiled.add((method, len(world.workloads)))
            list(METHODS[method](data))
        start = time.process_time()
        intervals = list(METHODS[method](data))
        seconds = time.process_time() - start
        truths = [world.truth(steps) for steps in world.workloads[: world.judged]]
        return [
            asdict(one)
            | {"truth": truths[one.workload][one.quantity], "seed": seed, "seconds": seconds}
            for one in intervals
            if one.workload < len(truths) and one.quantity in truths[one.workload]
        ]


@lru_cache(maxsize=200)
def _data(world: str, probes: int, seed: int) -> Data:
    return Data.of(simulate(world, probes, seed), seed)
