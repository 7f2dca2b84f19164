"""`evalgap compare`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import out, print_rows, warn

if TYPE_CHECKING:
    from evalgap.spec.base import Estimate
    from evalgap.spec.comparison import Comparison


def compare(
    audits: Annotated[
        list[str], typer.Argument(metavar="AUDIT...", help="Folder names under audits/.")
    ],
    form: Annotated[
        Literal["text", "json"],
        typer.Option("--format", help="JSON also has the dimensions that have no tolerance."),
    ] = "text",
) -> None:
    """Compare the gaps of audits, and how the two shapes rank their systems. Needs no key."""
    from evalgap.report.markdown import printable

    compared = open_workspace().compare(audits)
    for warning in compared.warnings:
        warn(printable(warning))
    if form == "json":
        out.out(compared.model_dump_json(indent=2))
        return
    judged = [comparison for comparison in compared.comparisons if comparison.judged]
    for comparison in judged or compared.comparisons:
        _print(comparison)
    out.print(
        f"Intervals hold {compared.level * 100:g}%, each on its own. Differences are of the "
        "observed scores.\nReversal is the probability that production orders the pair otherwise "
        "than the benchmark; near 50%, the probes cannot tell."
    )


def _print(comparison: "Comparison") -> None:
    from evalgap.results.comparison import chance, pairing, rank_sentence
    from evalgap.spec import formatting

    unit = comparison.unit

    def change(estimate: "Estimate") -> str:
        interval = formatting.interval(estimate.low, estimate.high, unit)
        return f"{formatting.change(estimate.mean, unit)} ({interval})"

    title = formatting.dimension_phrase(comparison.dimension)
    out.print(f"{comparison.workload}: {title}", style="bold")
    print_rows(
        ("System", "Probes", "Benchmark", "Production", "Delta"),
        [
            (
                reading.name,
                reading.probes,
                *(formatting.level(score, unit) for score in (reading.eval, reading.production)),
                change(reading.delta),
            )
            for reading in comparison.readings
        ],
    )
    out.print()
    print_rows(
        ("Pair", "Difference in deltas", "Reversal", "Samples"),
        [
            (
                f"{pair.second} minus {pair.first}",
                change(pair.delta),
                chance(pair.reversal),
                pairing(pair),
            )
            for pair in comparison.differences
        ],
    )
    out.print(f"{rank_sentence(comparison)}\n")
