"""Commands on a whole audit."""

import sys
from typing import Annotated, Literal

import typer

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.terminal import err, out
from evalgap.spec.errors import RuleError


def run(audit: AuditName) -> None:
    """Run every stage. A gap does not change the exit status; `gate` decides on it."""
    open_workspace().run(audit)
    summary(audit, "text")


def summary(
    audit: AuditName,
    form: Annotated[
        Literal["text", "markdown"] | None,
        typer.Option("--format", help="By default, text on a terminal and Markdown in a pipe."),
    ] = None,
) -> None:
    """Print the finding and a table fit for a model card. Needs no key."""
    from evalgap.cli.findings import gate_line, print_results
    from evalgap.report.card import card_of, markdown

    workspace = open_workspace()
    folder, finished = workspace.audit(audit), workspace.outputs(audit)
    decision = workspace.gate(audit)
    card = card_of(finished.results, finished.audit, finished.measures, decision)
    if form == "text" or (form is None and sys.stdout.isatty()):
        print_results(finished.results, card)
        aside = out
    else:
        out.out(markdown(card), end="")
        # A path on this machine has no place in a model card.
        aside = err
    aside.print(gate_line(decision, folder.name))
    if folder.pdf.exists():
        aside.print(f"Report: {folder.pdf}")


def gate(
    audit: AuditName,
    form: Annotated[
        Literal["text", "markdown", "junit"],
        typer.Option("--format", help="For people, for a pull request, or as JUnit XML."),
    ] = "text",
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="OTHER",
            help="Also fail if production is worse than in this audit by more than the tolerance.",
        ),
    ] = None,
) -> None:
    """Exit 1 unless the audit allows a release today. Needs no key."""
    from evalgap.cli.findings import print_gate
    from evalgap.report.decision import junit, markdown

    workspace = open_workspace()
    folder, decision = workspace.audit(audit), workspace.gate(audit, baseline=baseline)
    if form == "text":
        print_gate(decision)
    else:
        out.out((junit if form == "junit" else markdown)(decision, folder.name), end="")
    if not decision.passed:
        aside = out if form == "text" else err
        aside.print(f"To read the replies behind this, run: evalgap view {folder.name}")
        raise typer.Exit(RuleError.exit_status)
