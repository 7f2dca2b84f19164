"""`evalgap probes`: what goes into the registry, and the group that holds its other commands."""

from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli import probe_changes, probe_views
from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping, open_workspace
from evalgap.cli.terminal import err, out

app = typer.Typer(help="Seal, read, change and retire probes.", no_args_is_help=True)


@app.command()
def add(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="YAML, JSON Lines, JSON, CSV or xlsx; - reads standard input.",
            allow_dash=True,
        ),
    ],
    column: ColumnOption = None,
    sheet: SheetOption = None,
    hold: Annotated[
        bool, typer.Option("--hold", help="Hold them out, for proving a mitigation.")
    ] = False,
) -> None:
    """Seal probes: all of them, or none if any is at fault."""
    probes = open_workspace().probes
    added = probes.add(*files, columns=column_mapping(column), sheet=sheet, hold=hold)
    for workload, size in added.by_workload.items():
        out.print(f"Added {size} {'probe' if size == 1 else 'probes'} to {workload}.")
    if added.examples:
        err.print(f"Marked `example`, and so readable by anyone: {added.examples}.")
    if hold:
        out.print(f"Held out: {len(added.held_out)}.")


app.command("list")(probe_views.list_probes)
for command in (
    probe_views.show,
    probe_views.history,
    probe_changes.edit,
    probe_changes.retire,
    probe_changes.approve,
    probe_changes.reopen,
    probe_changes.review,
    probe_changes.hold,
):
    app.command()(command)


@app.command()
def reseal() -> None:
    """Put probes from a branch cut before a re-key under the newest key."""
    names = open_workspace().registry.keyholder().reseal()
    for name in names:
        out.print(f"Resealed registry/{name}")
    if not names:
        out.print("Every probe is under the newest key already.")
