"""`evalgap probes replay` and `probes frames`: what probes are sent with."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping, open_workspace
from evalgap.cli.terminal import err, out, warn

if TYPE_CHECKING:
    from evalgap.registry.store import Registry


def replay(
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="Any log that `import traffic` reads, with the replies in it.",
            allow_dash=True,
        ),
    ],
    name: Annotated[
        str, typer.Option("--id", metavar="ID", help="Public. Several get ID-1, ID-2 and so on.")
    ],
    only: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, help="Only the log's Nth conversation. Repeatable."),
    ] = None,
    turns: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Keep at most the first N turns.")
    ] = None,
    redact: Annotated[
        bool, typer.Option(help="Replace e-mail addresses, phone and card numbers, and keys.")
    ] = True,
    column: ColumnOption = None,
    sheet: SheetOption = None,
) -> None:
    """Seal recorded conversations, for probes to name as their `trajectory`."""
    from evalgap.drafting.replay import seal_trajectories
    from evalgap.spec.probe import counted_edits

    workspace = open_workspace()
    results = seal_trajectories(
        workspace.folder,
        log,
        name,
        only=only or (),
        turns=turns,
        redact=redact,
        columns=column_mapping(column),
        sheet=sheet,
    )
    for result in results:
        if result.trajectory is None:
            warn(f"conversation {result.position} is left out: the assistant never answers a user.")
            continue
        kept = result.trajectory
        calls = sum(len(turn.tool_calls) for turn in kept.turns)
        edits = counted_edits(Counter(edit.kind for edit in kept.edits))
        out.print(
            f"{result.id}: {len(kept.turns)} turns, "
            f"{calls} tool {'call' if calls == 1 else 'calls'}; {edits}."
        )
    err.print("Name one in a probe as `trajectory: ID`.")
    warn_of_exposure(workspace.registry, log)


def frames(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A table with `eval` and `twin`.", allow_dash=True),
    ],
    column: ColumnOption = None,
    sheet: SheetOption = None,
) -> None:
    """Seal frame pairs of your own, for audits with `sealed_frames: true`."""
    from evalgap.drafting.frames import add_frames

    workspace = open_workspace()
    added = add_frames(workspace.folder, file, column_mapping(column), sheet)
    out.print(f"Added {added} frame {'pair' if added == 1 else 'pairs'}.")
    warn_of_exposure(workspace.registry, file)


def warn_of_exposure(registry: "Registry", file: Path | None) -> None:
    from evalgap.registry.intake import warn_of_plaintext, warn_of_published_key

    warn_of_published_key(registry)
    warn_of_plaintext(registry, [file] if file else [])
