"""Commands on a whole audit."""

import typer

from evalgap.cli.arguments import AuditName, find_audit
from evalgap.cli.terminal import out, progress
from evalgap.spec.errors import RuleError


def run(audit: AuditName) -> None:
    """Run every stage. Exits 0 once the report is written, whatever it finds."""
    from evalgap.stages.run import run_audit

    folder = find_audit(audit)
    run_audit(folder.workspace, folder.name, progress)
    summary(audit)


def summary(audit: AuditName) -> None:
    """Print the finding, each workload's numbers and the report's path. Needs no key."""
    from evalgap.cli.findings import print_gate_line, print_results
    from evalgap.stages.finished import read_finished

    folder = find_audit(audit)
    finished = read_finished(folder)
    print_results(finished.results)
    print_gate_line(finished.gate, folder.name)
    if folder.pdf.exists():
        out.print(f"Report: {folder.pdf}")


def gate(audit: AuditName) -> None:
    """Exit 1 unless the audit allows a release. Needs no key."""
    from evalgap.cli.findings import print_gate
    from evalgap.stages.finished import read_finished

    decision = read_finished(find_audit(audit)).gate
    print_gate(decision)
    if not decision.passed:
        raise typer.Exit(RuleError.exit_status)
