"""`evalgap compare`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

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
    from evalgap.releases.compare import compare_audits
    from evalgap.report.markdown import printable
    from evalgap.workspace.folders import WorkspaceFolder

    found = compare_audits(WorkspaceFolder.find(), audits)
    for warning in found.warnings:
        warn(printable(warning))
    if form == "json":
        out.out(found.model_dump_json(indent=2))
        return
    for comparison in [one for one in found.comparisons if one.judged] or found.comparisons:
        _print(comparison)
    out.print(
        f"Intervals hold {found.level * 100:g}%, each on its own. Differences are of the observed "
        "scores.\nReversal is the probability that production orders the pair otherwise than the "
        "benchmark; near 50%, the probes cannot tell."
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
                one.name,
                one.probes,
                *(formatting.level(score, unit) for score in (one.eval, one.production)),
                change(one.delta),
            )
            for one in comparison.readings
        ],
    )
    out.print()
    print_rows(
        ("Pair", "Difference in deltas", "Reversal", "Samples"),
        [
            (
                f"{one.second} minus {one.first}",
                change(one.delta),
                chance(one.reversal),
                pairing(one),
            )
            for one in comparison.differences
        ],
    )
    out.print(f"{rank_sentence(comparison)}\n")
