"""`evalgap demo`."""

from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli import terminal


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to leave the report. Default: a temporary folder."),
    ] = None,
) -> None:
    """Audit a simulated model with six planted faults. Needs no key, workspace or network."""
    terminal.err.print("Planting six causes in a simulated model, one in each workload.")

    from rich import box
    from rich.table import Table

    from evalgap.findings.words import change, interval
    from evalgap.stages.demo.stockroom import PROBES
    from evalgap.stages.demo.story import run_demo

    shown = run_demo(out, terminal.progress)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column("Workload")
    table.add_column("Cause", no_wrap=True)
    for heading in ("Planted", "Recovered", f"{shown.level:.0%} interval", "Largest\nother"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Awareness", no_wrap=True)
    for row in shown.recoveries:
        numbers = (
            change(row.planted, "rate"),
            change(row.recovered.mean, "rate"),
            interval(row.recovered.low, row.recovered.high, "rate"),
            change(row.largest_other, "rate"),
        )
        cells = (number.removesuffix(" points") for number in numbers)
        table.add_row(row.workload, row.cause, *cells, row.awareness)

    terminal.out.print("This is a simulation: no real model was measured.", style="bold")
    terminal.out.print(f"Points of accuracy, production minus eval; {PROBES} probes a workload.\n")
    terminal.out.print(table)
    terminal.out.print("\nThe residual is the response to signs of a test: eval awareness.")
    terminal.out.print(f"Report: {shown.pdf}")
