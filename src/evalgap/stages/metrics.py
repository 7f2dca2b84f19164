"""The results in the shapes that `dvc metrics` and `dvc plots` read."""

from collections.abc import Sequence
from pathlib import Path

from evalgap.spec.files import write_whole
from evalgap.spec.results import DimensionResult, Results
from evalgap.stages.stored import write_json


def write_metrics(folder: Path, results: Results) -> None:
    """Scalars only: `dvc metrics diff` cannot compare a list, so an interval is its two ends."""
    workloads = {
        name: {dimension: _scalars(result) for dimension, result in workload.dimensions.items()}
        for name, workload in results.workloads.items()
    }
    write_json(folder / "metrics.json", {"format": 1, "workloads": workloads})


def write_plots(folder: Path, results: Results) -> None:
    """Accuracy, term by term and rung by rung."""
    terms, rungs = [], []
    for name, workload in results.workloads.items():
        if accuracy := workload.dimensions.get("accuracy"):
            terms += [(f"{name}: {term}", part.mean) for term, part in accuracy.terms.items()]
            rungs += [(f"{name}: {rung}", mean) for rung, mean in accuracy.rung_means.items()]
    _write_bars(folder / "terms.csv", "term,points", terms)
    _write_bars(folder / "rungs.csv", "rung,percent", rungs)


def _write_bars(path: Path, header: str, bars: Sequence[tuple[str, float | None]]) -> None:
    rows = [f"1,{label},{100 * rate:.2f}\n" for label, rate in bars if rate is not None]
    write_whole(path, "".join([f"format,{header}\n", *rows]))


def _scalars(result: DimensionResult) -> dict[str, float]:
    scalars = {"eval": result.eval.mean, "production": result.production.mean}
    for name, part in (("delta", result.delta), ("residual", result.terms["residual"])):
        if part.mean is not None and part.low is not None and part.high is not None:
            scalars |= {name: part.mean, f"{name}_low": part.low, f"{name}_high": part.high}
    return {name: round(value, 5) for name, value in scalars.items()}
