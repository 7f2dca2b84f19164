"""`evalgap import`: other harnesses' results, and production logs."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping
from evalgap.files.write import write_whole
from evalgap.spec.errors import InputError

app = typer.Typer(help="Read other harnesses' results and production logs.", no_args_is_help=True)

_File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="Its format is found from its content; - reads standard input.",
        allow_dash=True,
    ),
]
_Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Write here, in place of standard output."),
]


@app.command()
def results(
    file: _File,
    workload: Annotated[str, typer.Option(metavar="NAME", help="The workload that was run.")],
    rung: Annotated[
        str, typer.Option("--rung", metavar="RUNG", help="eval, production, or another rung.")
    ],
    score: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[DIMENSION=]NAME",
            help="The score to take as accuracy, or as a further dimension. Repeat it for several.",
        ),
    ] = None,
    id_field: Annotated[
        str | None,
        typer.Option("--id", metavar="FIELD", help="Take each probe's id from this field."),
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Start each id with this, to keep tasks apart.")
    ] = "",
    prompt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only promptfoo's Nth prompt.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name the system, for a table of several.")
    ] = None,
    out: _Out = None,
    append: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add the rows to this table, or start it."),
    ] = None,
) -> None:
    """Turn the results of Inspect, lm-evaluation-harness or promptfoo into a scores table."""
    from evalgap.importing.results import import_results
    from evalgap.importing.traffic import refuse_overwriting

    if out and append:
        raise InputError("--out and --append each name the table to write.\nKeep one.")
    target = out or append
    refuse_overwriting(file, target)
    table = import_results(
        file,
        workload,
        rung,
        scores=score or (),
        id_field=id_field,
        prefix=prefix,
        prompt=prompt,
        system=system,
        after=append,
    )
    if target:
        write_whole(target, table)
    else:
        _print([table.encode()])


@app.command()
def traffic(
    file: _File,
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="The workload of rows that name none.")
    ] = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Keep N at random, each workload by its share."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes the sample.")] = 0,
    redact: Annotated[
        bool, typer.Option(help="Take out e-mail addresses, phone and card numbers, and keys.")
    ] = True,
    out: _Out = None,
    seal: Annotated[
        bool, typer.Option("--seal", help="Encrypt --out even where git would not take it.")
    ] = False,
    unsafe_plaintext: Annotated[
        bool,
        typer.Option("--unsafe-plaintext", help="Leave --out readable where git or DVC takes it."),
    ] = False,
) -> None:
    """Turn chat logs, tables, OpenTelemetry or Langfuse traces into a traffic sample."""
    from evalgap.importing.traffic import (
        print_traffic,
        refuse_overwriting,
        save_traffic,
        traffic_lines,
    )

    if seal and unsafe_plaintext:
        raise InputError("--seal and --unsafe-plaintext contradict each other.\nKeep one.")
    refuse_overwriting(file, out)
    lines = traffic_lines(
        file,
        columns=column_mapping(column),
        sheet=sheet,
        workload=workload,
        sample=sample,
        seed=seed,
        redact=redact,
    )
    chosen = seal if seal or unsafe_plaintext else None
    if out:
        save_traffic(lines, out, seal=chosen)
    else:
        print_traffic(lines, seal=chosen)


def _print(lines: Iterable[bytes]) -> None:
    """As UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.writelines(lines)
    sys.stdout.buffer.flush()
