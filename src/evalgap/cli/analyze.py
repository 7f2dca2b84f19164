"""`evalgap analyze`: the statistics and the report for any scores table."""

from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.terminal import err, warn
from evalgap.spec.errors import InputError


def analyze(
    scores: Annotated[
        Path,
        typer.Argument(
            metavar="SCORES",
            help="A table of scores, long or wide; - reads standard input.",
            allow_dash=True,
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For results.json, the posterior and the report.")
    ],
    tolerance: Annotated[float, typer.Option(help="The largest acceptable gap in a rate.")] = 0.05,
    level: Annotated[float, typer.Option(help="The probability that each interval holds.")] = 0.95,
    seed: Annotated[int, typer.Option(help="The sampler's seed.")] = 1,
    share: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORKLOAD=SHARE",
            help="A workload's part of the traffic, as a fraction or a count; once for each.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TITLE", help="The table's own title for a column."),
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")
    ] = None,
) -> None:
    """Measure the gap in a scores table. Needs no workspace and no key."""
    shares = _assignments(share, "--share billing=0.6")
    columns = _assignments(column, '--column probe="Question no."')

    from evalgap.cli.findings import print_results
    from evalgap.pipeline import analyze as stage

    results = stage.analyze(
        scores,
        out=out,
        tolerance=tolerance,
        level=level,
        seed=seed,
        shares={name: _share(name, text) for name, text in shares.items()},
        columns=columns,
        sheet=sheet,
    )
    for warning in results.warnings:
        warn(warning)
    print_results(results)
    err.print(f"Wrote results.json, posterior.nc, report.html and report.pdf in {out}.")


def _assignments(given: list[str] | None, example: str) -> dict[str, str]:
    option, values = example.split()[0], dict[str, str]()
    for text in given or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise InputError(f"{option} takes a name, = and a value, as in: {example}")
        if name in values:
            raise InputError(f'{option} names "{name}" twice. Keep one.')
        values[name] = value
    return values


def _share(workload: str, text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InputError(f'The share of "{workload}" must be a number, such as 0.6.') from None
