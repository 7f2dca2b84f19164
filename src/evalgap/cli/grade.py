"""`evalgap grade`: an audit's grading stage, or one grader over any table of replies."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import warn
from evalgap.spec.errors import InputError


def grade(
    target: Annotated[
        str,
        typer.Argument(
            metavar="AUDIT|FILE",
            help="A folder name under audits/; with --grader, a table (`-` is standard input).",
        ),
    ],
    grader: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="exact, numeric, choice, refusal, regex, json or state; with --config, also "
            "judge, judge:RUBRIC or a grader of that file.",
        ),
    ] = None,
    reply: Annotated[str | None, typer.Option(metavar="COLUMN", help="The replies.")] = None,
    gold: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The right answers; a JSON list of texts accepts any."),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The questions, to tell an echo from an answer."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="YAML with `judge` or `graders`, such as an audit.yaml."),
    ] = None,
) -> None:
    """Write an audit's scores.csv, or grade a table of replies and print the scores as CSV."""
    if grader and reply:
        from evalgap.grading.config import read_grading
        from evalgap.grading.reply_table import grade_table

        grading = read_grading(config) if config else None
        graded = grade_table(Path(target), grader, reply, gold, prompt, grading)
        # Past the console, which would turn a tab in an id into spaces.
        sys.stdout.write(graded.csv)
        for warning in graded.warnings:
            warn(warning)
    elif grader or reply or gold or prompt or config or target == "-" or _is_a_table(Path(target)):
        raise InputError(
            "Grading a table needs both --grader and --reply, as in:\n"
            f"evalgap grade {target} --grader numeric --reply COLUMN --gold COLUMN"
        )
    else:
        open_workspace().stages.grade(target)


def _is_a_table(path: Path) -> bool:
    return bool(path.suffix) and path.is_file()
