"""`evalgap probes draft`: probes and frame pairs that a model writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping, open_workspace
from evalgap.cli.replay import warn_of_exposure
from evalgap.cli.terminal import err, out, progress, warn
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.formatting import count

if TYPE_CHECKING:
    from evalgap.drafting.draft import DraftSummary

_MODEL = "The drafting model"
_LINES_SHOWN = 40
_NEXT = (
    "Drafts are never drawn. Read them with `evalgap probes show --drafts --wording`, "
    "then run `evalgap probes approve`."
)


def _model_option(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_MODEL)


def draft(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A table of items, or an Inspect log.", allow_dash=True
        ),
    ] = None,
    workload: Annotated[str | None, typer.Option(metavar="NAME", help="Their pool.")] = None,
    traffic: Annotated[
        Path | None, typer.Option(metavar="LOG", help="Real requests, whose manner is imitated.")
    ] = None,
    from_requests: Annotated[
        bool,
        typer.Option("--from-requests", help="FILE holds real requests; write the eval wording."),
    ] = False,
    unfamiliar: Annotated[
        bool, typer.Option("--unfamiliar", help="Add a deliberately unfamiliar paraphrase.")
    ] = False,
    threads: Annotated[
        bool, typer.Option("--threads", help="Ask each at the end of a conversation from LOG.")
    ] = False,
    grader: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default the workload's, or one that fits the golds."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the first N items.")
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1000, help="Write N frame pairs, from no FILE."),
    ] = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    model: Annotated[str | None, _model_option("NAME", "As its provider calls it.")] = None,
    provider: Annotated[str | None, _model_option("NAME", "By default openai.")] = None,
    base_url: Annotated[str | None, _model_option("URL", "Its server.")] = None,
    api_key_env: Annotated[str | None, _model_option("VAR", "The variable with its key.")] = None,
    model_file: Annotated[
        Path | None, _model_option("YAML", "These and more, as for an audit's `judge`.")
    ] = None,
    allow_audited: Annotated[
        bool,
        typer.Option("--allow-audited", help="Even if it is under audit.", rich_help_panel=_MODEL),
    ] = False,
) -> None:
    """Have a model write probes from benchmark items or real requests, as sealed drafts.

    The model's provider sees the items, every draft, and samples of your traffic.
    An interrupted run resumes, and pays for nothing twice.
    """
    from evalgap.drafting.draft import draft_probes
    from evalgap.drafting.drafter import read_drafter
    from evalgap.drafting.frames import write_frames

    workspace = open_workspace()
    given = {"provider": provider, "model": model, "base_url": base_url, "api_key_env": api_key_env}
    drafter = read_drafter(model_file, given)
    if frames and not any((file, workload, traffic, from_requests, unfamiliar, grader, limit)):
        added, dropped = write_frames(workspace.folder, frames, drafter, allow_audited, progress)
        out.print(f"Drafted {added} of {frames} frame pairs.")
        for reason, pairs in dropped.most_common():
            out.print(f"Dropped {pairs}: {reason}.")
        known = 0
    elif file and workload and not frames and not (from_requests and traffic):
        outcome = draft_probes(
            workspace.folder,
            file,
            workload,
            drafter,
            traffic=traffic,
            from_requests=from_requests,
            unfamiliar=unfamiliar,
            threads=threads,
            grader=grader,
            limit=limit,
            columns=column_mapping(column),
            sheet=sheet,
            allow_audited=allow_audited,
            progress=progress,
        )
        _print(outcome, workload)
        added, known = len(outcome.ids), outcome.known
    else:
        raise InputError(
            "Give FILE and --workload with either --traffic or --from-requests, or --frames alone."
        )
    if added:
        err.print(_NEXT)
        warn_of_exposure(workspace.registry, file)
    elif not known:
        raise RuleError("Nothing passed the checks.\nTry a stronger model.")


def _print(outcome: "DraftSummary", workload: str) -> None:
    added, unsolved, tripped = len(outcome.ids), outcome.unsolved, outcome.tripped
    out.print(f"Drafted {added:,} of {outcome.items:,} items into {workload}.")
    solved = added - len(unsolved) - len(tripped)
    if solved:
        out.print(f"The drafter solved {solved:,} in every wording, graded by {outcome.grader}.")
    if tripped:
        out.print(
            f"Kept {len(tripped):,}, tagged `tripped`: it found them the same task, and yet solved "
            f"only the original. Read these first ({_lines(tripped)})."
        )
    if unsolved:
        out.print(
            f"Kept {len(unsolved):,}, tagged `unsolved`: it did not solve the original, so check "
            f"the gold ({_lines(unsolved)})."
        )
    for reason, attempts in outcome.rewritten.items():
        out.print(f"Dropped {count(attempts, 'attempt')} and wrote again: {reason}.")
    if outcome.known:
        out.print(f"Passed over {outcome.known:,} that the registry or an earlier row holds.")
    for reason, lines in outcome.left_out.items():
        out.print(f"Dropped {len(lines):,}: {reason} ({_lines(lines)}).")
    if outcome.grader and 2 * len(unsolved) > added:
        warn("most originals were not solved. Check the golds and --grader, or change the model.")


def _lines(lines: Sequence[int]) -> str:
    more = f" and {len(lines) - _LINES_SHOWN:,} more" if lines[_LINES_SHOWN:] else ""
    return f"line{'s' if lines[1:] else ''} {', '.join(map(str, lines[:_LINES_SHOWN]))}{more}"
