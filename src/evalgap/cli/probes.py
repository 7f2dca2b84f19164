"""`evalgap probes`: what goes into the registry."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.terminal import err, out, warn

app = typer.Typer(help="Seal probes into the registry.", no_args_is_help=True)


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
) -> None:
    """Seal probes: all of them, or none if any is at fault."""
    from evalgap.readers.probes import read_probes
    from evalgap.registry.store import Registry
    from evalgap.stages.workspace import Workspace

    root = Workspace.find().root
    registry = Registry.at(root)
    vault = registry.unlock()
    if registry.policy.example:
        warn(
            "this is an example registry. Its key is published, so anyone can read a probe added "
            "here. Keep real probes in a workspace made by `evalgap init`."
        )
    probes = read_probes(files)
    vault.add(probes)
    for workload, count in sorted(Counter(entry.probe.workload for entry in probes).items()):
        out.print(f"Added {count} {'probe' if count == 1 else 'probes'} to {workload}.")
    if examples := sum(entry.probe.example for entry in probes):
        err.print(f"Marked `example`, and so readable by anyone: {examples}.")
    for file in files:
        if file.is_file() and file.resolve().is_relative_to(root.resolve()):
            warn(f"{file} is plaintext inside the workspace. Move it out before you commit.")


@app.command()
def reseal() -> None:
    """Put probes from a branch cut before a re-key under the newest key."""
    from evalgap.registry.store import Registry
    from evalgap.stages.workspace import Workspace

    names = Registry.at(Workspace.find().root).keyholder().reseal()
    for name in names:
        out.print(f"Resealed registry/{name}")
    if not names:
        out.print("Every probe is under the newest key already.")
