"""`evalgap probes edit`, `retire`, `approve`, `review` and `hold`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.probe_views import ProbeId, ProbeIds
from evalgap.cli.status import print_drift
from evalgap.cli.terminal import err, out
from evalgap.spec.errors import InputError


def edit(
    probe: ProbeId,
    file: Annotated[
        Path | None,
        typer.Argument(
            help="The whole new probe; - reads standard input. Without it, your editor opens.",
            allow_dash=True,
        ),
    ] = None,
) -> None:
    """Seal a new version of a probe. The old one is kept, and so is the count of uses."""
    if file is None and not _has_terminal():
        raise InputError(
            "There is no terminal for an editor.\n"
            "Give the new probe in a file, or pipe it to `evalgap probes edit ID -`."
        )
    number = open_workspace().probes.edit(probe, file, try_again=_wants_another_try)
    out.print(f"Sealed version {number} of {probe}." if number else f"{probe} is unchanged.")


def retire(
    ids: ProbeIds = None,
    drifted: Annotated[
        bool, typer.Option("--drifted", help="Those that `evalgap status` flags.")
    ] = False,
) -> None:
    """Keep probes out of later draws, or reject drafts. Earlier audits still reproduce."""
    if bool(ids) == drifted:
        raise InputError("Name the probes to retire, or give --drifted.")
    probes = open_workspace().probes
    if drifted:
        drift = probes.drift()
        print_drift(drift)
        ids = list(drift.drifted)
    _print_done("Retired", probes.retire(ids or [], drifted=drifted))


def approve(
    ids: ProbeIds = None,
    every: Annotated[bool, typer.Option("--all", help="Every draft.")] = False,
) -> None:
    """Let drafts be drawn. Read them first with `probes show --drafts --wording`."""

    if bool(ids) == every:
        raise InputError("Name the drafts to approve, or give --all.")
    _print_done("Approved", open_workspace().probes.approve(ids or None))


def reopen(ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Drafts' ids.")]) -> None:
    """Undo the approval or rejection of drafts, so that they wait for review again."""

    _print_done("Reopened", open_workspace().probes.reopen(ids))


def review(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Probes' ids.")],
) -> None:
    """Note that you have confirmed these probes' gold answers today."""

    _print_done("Marked as reviewed", open_workspace().probes.review(ids))


def hold(
    ids: ProbeIds = None,
    workload: Annotated[str | None, typer.Option(help="Choose at random from this pool.")] = None,
    count: Annotated[
        int | None, typer.Option(min=1, help="Until it has this many untouched held-out probes.")
    ] = None,
) -> None:
    """Reserve never-used probes until a proof of a mitigation has finished."""
    if ids and not (workload or count):
        held = open_workspace().probes.hold(ids)
    elif workload and count and not ids:
        held = open_workspace().probes.hold_at_random(workload, count)
    else:
        raise InputError("Name the probes to hold out, or give both --workload and --count.")
    _print_done("Held out", held)


def _print_done(what: str, ids: list[str]) -> None:
    out.print(f"{what}: {len(ids)}." if ids else f"{what}: 0. There was nothing to change.")


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _wants_another_try(error: InputError) -> bool:
    err.print(str(error), style="red")
    return typer.confirm("Go back to the editor?", default=True, err=True)
