"""`evalgap labels`: correct a grade, and check the graders against people."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.probe_views import ProbeId
from evalgap.cli.terminal import out, print_rows, warn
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
    """Correct one grade. The next `run` uses your score in place of the grader's.

    If someone else gave another score, the grade is disputed, and the next `set` settles it.
    """
    from evalgap.review.correcting import Corrector
    from evalgap.spec.wording import Wording

    with open_workspace().working_on(audit) as folder:
        corrector = Corrector.of(folder)
        reply = corrector.reply(probe, rung, system, repeat)
        before = corrector.opinions(reply, dimension)
        save = corrector.correct(reply, {dimension: score}, Wording(reason))
        after = corrector.opinions(reply, dimension)
    out.print(f"Set {dimension} to {score:g} for {probe} on {rung}, repeat {repeat}.")
    if after.disputed:
        warn(
            f"{after.summary}, so the grade is disputed and the grader's score stands. "
            "The next `labels set` of it, by anyone, settles it."
        )
    elif before.disputed:
        out.print(f"That settles a disagreement: {before.summary}.")
    _print_next_steps(folder.name, save)


def _print_next_steps(audit: str, save: str) -> None:
    out.print(f"Run `evalgap run {audit}` to update the figures, and commit audits/{audit}.")
    out.print(f"To undo it: evalgap labels undo {audit} {save}", style="dim")


@app.command()
def unset(
    audit: AuditName,
    probe: ProbeId,
    rung: _Rung,
    dimension: _Dimension = "accuracy",
    system: _System = None,
    repeat: _Repeat = 0,
) -> None:
    """Take back your correction of a grade or, if you made none, everyone's."""
    from evalgap.review.correcting import Corrector

    with open_workspace().working_on(audit) as folder:
        corrector = Corrector.of(folder)
        reply = corrector.reply(probe, rung, system, repeat)
        before = corrector.opinions(reply, dimension)
        save = corrector.take_back(reply, dimension)
        after = corrector.opinions(reply, dimension)
    people = [made.by for made in before.standing if made not in after.standing]
    out.print(f"Removed the correction by {' and '.join(people)}.")
    if after.standing:
        out.print(f"What stands now: {after.summary}.")
    _print_next_steps(folder.name, save)


@app.command()
def undo(
    audit: AuditName,
    save: Annotated[str, typer.Argument(help="As `set`, `unset`, `import` or `list` printed it.")],
) -> None:
    """Undo a correction or an imported sheet, so that whatever it replaced stands again."""
    from evalgap.review import saving
    from evalgap.spec import formatting

    with open_workspace().working_on(audit) as folder:
        undone = saving.undo(folder, save)
    out.print(
        f"Undid {formatting.count(len(undone), 'decision')} by {undone[0].by}. "
        f"Run `evalgap run {folder.name}` to update the figures."
    )


@app.command("list")
def list_(
    audit: AuditName, form: Annotated[Literal["text", "json"], typer.Option("--format")] = "text"
) -> None:
    """List who corrected and labelled what, where they disagree, and how often they agree."""
    from evalgap.review.standing import standing
    from evalgap.workspace.outputs import AuditFiles

    decided = standing(AuditFiles(open_workspace().audit(audit)))
    if form == "json":
        print(decided.model_dump_json())
        return
    shown = [row for row in decided.decisions if row.kind == "correction" or row.disputed]
    if shown:
        columns = ["kind", "probe", "rung", "repeat", "dimension", "score", "by", "state", "save"]
        rows = [dict(row, score=f"{row.score:g}", state="disputed" * row.disputed) for row in shown]
        print_rows(columns, [[row[name] for name in columns] for row in rows])
    for (kind, person), count in Counter((row.kind, row.by) for row in decided.decisions).items():
        out.print(f"{person}: {count:,} {kind}{'s' * (count != 1)}")
    if not decided.decisions:
        out.print("Nobody has corrected or labelled a reply of this draw.")
    if decided.people:
        out.print(decided.people.sentence)


@app.command()
def export(
    audit: AuditName,
    file: Annotated[Path, typer.Argument(help="A new .csv file, outside every repository.")],
    size: Annotated[
        int | None,
        typer.Option(
            min=2, help="Probes for each workload. By default what the gate needs, or 50."
        ),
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
        sheet = export_sheet(folder, file, size)
    columns = " and ".join(sheet.needed) or "the label_ columns"
    out.print(f"Wrote {sheet.replies:,} replies to {file}. Fill in {columns} from the top down.")
    out.print(f"Then run `evalgap labels import {folder.name} {file}`, and delete the file.")
    warn(f"{file} holds secret probes.")


@app.command("import")
def import_(
    audit: AuditName,
    file: Annotated[Path, typer.Argument(help="The sheet, filled in wholly or in part.")],
    by: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who filled it in. By default, the file's name."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Put its labels in place of any that differ.")
    ] = False,
) -> None:
    """Keep a sheet's labels, without its wording, and compare the graders with them."""
    from evalgap.review.findings import sentence
    from evalgap.review.sheets import import_sheet
    from evalgap.spec import formatting

    with open_workspace().working_on(audit) as folder:
        sheet = import_sheet(folder, file, by, replace=replace)
    for checked in sheet.audits:
        dimension = formatting.dimension_phrase(checked.dimension)
        out.print(f"{checked.workload}, {dimension}", style="bold")
        for rung, agreement in checked.rungs.items():
            kappa = "undefined" if agreement.kappa is None else f"{agreement.kappa:.2f}"
            agreed = formatting.level(agreement.agreement, "rate")
            out.print(f"  {rung:<18}{agreed:>7} of {agreement.labelled:<5,} kappa {kappa}")
        out.print(f"  {sentence(checked)}", style="red" if checked.flagged else None)
        if checked.people:
            out.print(f"  {checked.people.sentence}")
    if sheet.disputed:
        warn(
            f"People disagree on {formatting.count(sheet.disputed, 'label')} of this sheet, and "
            "both sides are kept. Settle them under Disagreements in `evalgap view`, or import "
            "the sheet that is right with --replace."
        )
    labels = formatting.count(sheet.labels, "label")
    if sheet.save is None:
        out.print(f"Nothing changed: the {labels} by {sheet.by} had been imported before.")
        return
    out.print(f"Kept {labels} by {sheet.by} in audits/{folder.name}/labels/.")
    _print_next_steps(folder.name, sheet.save)
