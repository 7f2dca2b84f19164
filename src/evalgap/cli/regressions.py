"""`evalgap regressions`: a quick check for a pull request."""

from typing import Annotated, Literal

import typer

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.terminal import out
from evalgap.spec.errors import RuleError


def regressions(
    audit: AuditName,
    form: Annotated[
        Literal["text", "markdown", "junit"],
        typer.Option("--format", help="For people, for a pull request, or as JUnit XML."),
    ] = "text",
) -> None:
    """Run only the regression probes, on the system as it is now. Spends no use; needs a key."""
    from evalgap.cli.findings import print_regressions
    from evalgap.report.decision import junit, regressions_markdown

    checked = open_workspace().regressions(audit)
    if form == "text":
        print_regressions(checked)
    elif form == "markdown":
        out.out(regressions_markdown(checked, audit), end="")
    else:
        out.out(junit(checked, f"{audit}.regressions"), end="")
    if not checked.passed:
        raise typer.Exit(RuleError.exit_status)
