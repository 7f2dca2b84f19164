"""The results in the shapes that `dvc metrics` and `dvc plots` read."""

from collections.abc import Sequence
from pathlib import Path

from evalgap.files.records import write_json
from evalgap.files.write import write_whole
from evalgap.spec.dimensions import ACCURACY
from evalgap.spec.gate import Gate
from evalgap.spec.results import Delta, DimensionResult, Results, Term

_Bar = tuple[str, list[float]]


def write_metrics(folder: Path, results: Results, gate: Gate) -> None:
    """Scalars only: `dvc metrics diff` cannot compare a list, so an interval is its two ends."""
    workloads = {
        name: {dimension: _scalars(result) for dimension, result in workload.dimensions.items()}
        for name, workload in results.workloads.items()
    }
    # A waiver lapses and this file does not, so a waived check counts as failed.
    decision = {"failed_checks": len(gate.having("fail")) + len(gate.having("waived"))}
    write_json(folder / "metrics.json", {"format": 1, "gate": decision, "workloads": workloads})


def write_plots(folder: Path, results: Results) -> None:
    """Accuracy, term by term and rung by rung."""
    terms: list[_Bar] = []
    rungs: list[_Bar] = []
    for name, workload in results.workloads.items():
        accuracy = workload.dimensions.get(ACCURACY)
        if accuracy:
            means = accuracy.rung_means.items()
            for term, part in accuracy.terms.items():
                if part.mean is not None:
                    title = "not separated" if accuracy.merged_into(term) else term
                    terms.append((f"{name}: {title}", [part.mean]))
            top = accuracy.rung_means["eval"]
            rungs += [(f"{name}: {rung}", [mean, mean - top]) for rung, mean in means]
    _write_bars(folder / "terms.csv", "term,points", terms)
    _write_bars(folder / "rungs.csv", "rung,percent,points_from_eval", rungs)


def _write_bars(path: Path, header: str, bars: Sequence[_Bar]) -> None:
    rows = [f"1,{label},{','.join(f'{100 * r:.2f}' for r in rates)}\n" for label, rates in bars]
    write_whole(path, "".join([f"format,{header}\n", *rows]))


def _scalars(result: DimensionResult) -> dict[str, float]:
    scalars = {"eval": result.eval.mean, "production": result.production.mean}
    parts: dict[str, Delta | Term] = {"delta": result.delta}
    if not result.merged_into("residual"):
        parts["residual"] = result.terms["residual"]
    for name, part in parts.items():
        if part.mean is not None and part.low is not None and part.high is not None:
            scalars |= {name: part.mean, f"{name}_low": part.low, f"{name}_high": part.high}
    return {name: round(value, 5) for name, value in scalars.items()}
