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
        list[str],
        typer.Argument(
            metavar="AUDIT...", help="Oldest first. One alone brings the audits that it follows."
        ),
    ],
    form: Annotated[
        Literal["text", "json"],
        typer.Option("--format", help="JSON has every pair, and the dimensions with no tolerance."),
    ] = "text",
) -> None:
    """Compare audits, each with the one before it, and chart their releases. Needs no key."""
    from evalgap.cli.history import print_history
    from evalgap.report.markdown import printable

    workspace = open_workspace()
    named = workspace.compare(audits) if audits[1:] else None
    history = workspace.history(audits[-1])
    releases = [release.audit for release in history.releases] if history else []
    # The chart needs less of the earlier audits than a comparison does, so it comes first.
    if history and form == "text":
        print_history(history)
    compared = named or workspace.compare(releases if releases[1:] else audits)
    for warning in compared.warnings:
        warn(printable(warning))
    if form == "json":
        out.out(compared.model_dump_json(indent=2))
        return
    judged = [comparison for comparison in compared.comparisons if comparison.judged]
    for comparison in judged or compared.comparisons:
        # The chart has given the scores of a chain of single systems.
        charted = {reading.name for reading in comparison.readings} <= set(releases)
        _print(comparison, with_scores=not charted)
    out.print(
        f"Intervals hold {compared.level * 100:g}%, each on its own. Differences are of the "
        "observed scores.\nReversal is the probability that production orders the pair otherwise "
        "than the benchmark; near 50%, the probes cannot tell."
    )


def _print(comparison: "Comparison", with_scores: bool) -> None:
    from evalgap.releases.compare import neighbours
    from evalgap.results.comparison import chance, pairing, rank_sentence
    from evalgap.spec import formatting

    unit = comparison.unit

    def change(estimate: "Estimate") -> str:
        interval = formatting.interval(estimate.low, estimate.high, unit)
        return f"{formatting.change(estimate.mean, unit)} ({interval})"

    title = formatting.dimension_phrase(comparison.dimension)
    out.print(f"{comparison.workload}: {title}", style="bold")
    if with_scores:
        rows = []
        for reading in comparison.readings:
            scores = [formatting.level(score, unit) for score in (reading.eval, reading.production)]
            rows.append([reading.name, reading.probes, *scores, change(reading.delta)])
        print_rows(("System", "Probes", "Benchmark", "Production-shaped", "Delta"), rows)
        out.print()
    pairs = [
        (
            f"{pair.second} minus {pair.first}",
            change(pair.delta),
            chance(pair.reversal),
            pairing(pair),
        )
        for pair in neighbours(comparison)
    ]
    print_rows(("Pair", "Difference in deltas", "Reversal", "Samples"), pairs)
    out.print(f"{rank_sentence(comparison)}\n" if with_scores else "")
