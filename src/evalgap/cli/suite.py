"""`evalgap suite`: what the probes cover, which are flaky, and what is due for review."""

from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import err, out, print_rows
from evalgap.spec.errors import RuleError

if TYPE_CHECKING:
    from evalgap.checks.suite.health import Health

_WORDS = {"fail": "FINDING", "warn": "MOVED", "not measured": "NOT MEASURED", "pass": "OK"}
_STYLES = {"fail": "red", "not measured": "yellow", "warn": "yellow"}


def suite(
    audit: Annotated[
        str | None,
        typer.Argument(
            metavar="[AUDIT]",
            help="Keep to this audit's workloads. Default: all, with the newest audit's scores.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on any finding.")] = False,
    write: Annotated[
        bool, typer.Option("--write", help="First write suite.yaml, with the default list to edit.")
    ] = False,
) -> None:
    """Check the suite's coverage, flakiness and upkeep. It spends nothing."""
    from evalgap.checks.suite.maintenance import write_default_suite
    from evalgap.spec import formatting

    workspace = open_workspace()
    if write:
        err.print(f"Wrote {write_default_suite(workspace.root).name}. Edit it, and commit it.")
    checked = workspace.suite(audit)
    _print(checked)
    findings = sum(finding.outcome == "fail" for finding in checked.findings)
    out.print(f"\n{formatting.count(findings, 'finding')}.", style="bold")
    if strict and findings:
        raise typer.Exit(RuleError.exit_status)


def _print(checked: "Health") -> None:
    from evalgap.checks.suite.findings import TOPICS, reliability
    from evalgap.report.markdown import printable

    if checked.audit:
        out.print(f"Audit: {printable(checked.audit)}")
    if checked.stored_on:
        out.print(
            "There is no key to read the tags, so the table and the count of adversarial probes "
            f"are those stored by the audit drawn on {checked.stored_on}."
        )
    if checked.coverage and checked.coverage.modes:
        rows = [
            [mode.kind, mode.name, "yes", mode.probes, reliability(mode), None]
            if mode.probes
            else [mode.kind, mode.name, "no", 0, None, mode.priority]
            for mode in checked.coverage.modes
        ]
        print_rows(["kind", "failure mode", "tested", "probes", "reliable", "priority"], rows)
        out.print()
    for finding in checked.findings:
        line = f"{_WORDS[finding.outcome]:<14}{TOPICS[finding.code]}: {printable(finding.detail)}"
        out.print(line, style=_STYLES.get(finding.outcome))
        if finding.hint:
            out.print(f"{'':<14}{printable(finding.hint)}")
