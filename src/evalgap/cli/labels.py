"""`evalgap labels`: correct a grade, and check the graders against people."""

from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.probe_views import ProbeId
from evalgap.cli.terminal import out, warn
from evalgap.spec.errors import InputError

app = typer.Typer(
    no_args_is_help=True, help="Correct a grade, or check the graders against people."
)

_Rung = Annotated[str, typer.Option("--rung", metavar="RUNG", help="Such as eval or production.")]
_Dimension = Annotated[str, typer.Option(metavar="NAME", help="The dimension that was graded.")]
_System = Annotated[str | None, typer.Option(metavar="NAME", help="By default the first.")]
_Repeat = Annotated[int, typer.Option(metavar="N", min=0, help="Which repeat, from 0.")]


@app.command("set")
def set_(
    audit: AuditName,
    probe: ProbeId,
    rung: _Rung,
    score: Annotated[float, typer.Option(metavar="N", help="The right score.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is stored sealed.")],
    dimension: _Dimension = "accuracy",
    system: _System = None,
    repeat: _Repeat = 0,
) -> None:
    """Correct one grade. The next `run` uses your score in place of the grader's."""
    from evalgap.review.correcting import Corrector
    from evalgap.spec.wording import Wording

    with open_workspace().working_on(audit) as folder:
        corrector = Corrector.of(folder)
        reply = corrector.reply(probe, rung, system, repeat)
        corrector.correct(reply, dimension, score, Wording(reason))
    out.print(
        f"Set {dimension} to {score:g} for {probe} on {rung}, repeat {repeat}.\n"
        f"Run `evalgap run {folder.name}` to update the figures, and commit audits/{folder.name}."
    )


@app.command()
def unset(
    audit: AuditName,
    probe: ProbeId,
    rung: _Rung,
    dimension: _Dimension = "accuracy",
    system: _System = None,
    repeat: _Repeat = 0,
) -> None:
    """Take a correction back. The next `run` uses the grader's score again."""
    from evalgap.review.correcting import Corrector

    with open_workspace().working_on(audit) as folder:
        corrector = Corrector.of(folder)
        corrector.undo(corrector.reply(probe, rung, system, repeat), dimension)
    out.print(f"Removed the correction. Run `evalgap run {folder.name}` to update the figures.")


@app.command()
def export(
    audit: AuditName,
    file: Annotated[Path, typer.Argument(help="A new .csv file, outside every repository.")],
    size: Annotated[
        int | None,
        typer.Option(min=2, help="Probes for each workload. By default 50, or what a judge needs."),
    ] = None,
    wording: Annotated[
        bool, typer.Option("--wording", help="Agree to write probes and replies in the clear.")
    ] = False,
) -> None:
    """Write a random sample of replies for people to label. The ledger records the release."""
    if not wording:
        raise InputError(
            "The sheet holds probes and replies in the clear.\nAdd --wording to agree."
        )
    from evalgap.review.sheets import export_sheet

    with open_workspace().working_on(audit) as folder:
        rows = export_sheet(folder, file, size)
    out.print(f"Wrote {rows:,} replies to {file}. Fill in the label_ columns from the top down.")
    out.print(f"Then run `evalgap labels import {folder.name} {file}`, and delete the file.")
    warn(f"{file} holds secret probes.")


@app.command("import")
def import_(
    audit: AuditName,
    file: Annotated[Path, typer.Argument(help="The sheet, filled in wholly or in part.")],
) -> None:
    """Keep a sheet's labels, without its wording, and compare the graders with them."""
    from evalgap.review.findings import sentence
    from evalgap.review.sheets import import_sheet
    from evalgap.spec import formatting
    from evalgap.workspace.dvc import refresh

    with open_workspace().working_on(audit) as folder:
        count, audits = import_sheet(folder, file)
        refresh(folder)
    for checked in audits:
        out.print(
            f"{checked.workload}, {formatting.dimension_phrase(checked.dimension)}", style="bold"
        )
        for rung, agreement in checked.rungs.items():
            kappa = "undefined" if agreement.kappa is None else f"{agreement.kappa:.2f}"
            agreed = formatting.level(agreement.agreement, "rate")
            out.print(f"  {rung:<18}{agreed:>7} of {agreement.labelled:<5,} kappa {kappa}")
        out.print(f"  {sentence(checked)}", style="red" if checked.flagged else None)
    out.print(
        f"Kept {formatting.count(count, 'label')} in audits/{folder.name}/labels.csv. "
        f"Commit it, and run `evalgap run {folder.name}` to update the report."
    )
