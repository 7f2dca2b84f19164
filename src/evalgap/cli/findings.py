"""Results and the gate, for a terminal."""

from rich import box
from rich.table import Table

from evalgap.cli.terminal import out
from evalgap.findings import words
from evalgap.spec.gate import Gate
from evalgap.spec.results import Results

_STYLES = {"pass": "green", "warn": "yellow", "fail": "red"}


def print_results(results: Results) -> None:
    """The sentence, and a row for each dimension that has a tolerance."""
    out.print(results.headline, style="bold")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("Workload", "Dimension", "Eval", "Prod.", "Delta (interval)", "Direction"):
        table.add_column(title, overflow="fold")
    for name, workload in results.workloads.items():
        for dimension, result in workload.dimensions.items():
            if result.tolerance is not None:
                delta, unit = result.delta, result.unit
                table.add_row(
                    name,
                    words.dimension_phrase(dimension),
                    words.level(result.eval.mean, unit),
                    words.level(result.production.mean, unit),
                    f"{words.change(delta.mean, unit)}\n"
                    f"({words.interval(delta.low, delta.high, unit).removesuffix(' points')})",
                    result.direction.replace("_", " "),
                )
    if table.rows:
        out.print(table)
    if results.warnings:
        out.print(f"The report's section 9 has {words.count(len(results.warnings), 'warning')}.")


def print_gate_line(gate: Gate, audit: str) -> None:
    failed = sum(check.outcome == "fail" for check in gate.checks)
    if failed:
        out.print(f"Gate: fails {words.count(failed, 'check')}. `evalgap gate {audit}` says why.")
    else:
        out.print("Gate: passes.")


def print_gate(gate: Gate) -> None:
    for check in gate.checks:
        place = ", ".join(filter(None, (check.workload, check.dimension, check.name)))
        out.print(f"{check.outcome.upper()}  {place}: {check.detail}", style=_STYLES[check.outcome])
    out.print(f"\nThe gate {'passes' if gate.passed else 'fails'}.", style="bold")
