"""`evalgap check`, and the commands that install the hooks and the workflow which run it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import err, out, warn

if TYPE_CHECKING:
    from evalgap.ci.check import Checked


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Files or folders to scan as well; - reads standard input.",
            allow_dash=True,
            readable=False,
        ),
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="Scan every file and message that any ref reaches.")
    ] = False,
    staged: Annotated[
        bool, typer.Option("--staged", help="Scan only what the next commit changes, offline.")
    ] = False,
    require_key: Annotated[
        bool, typer.Option("--require-key", help="Fail, rather than skip what needs a key.")
    ] = False,
) -> None:
    """Check the registry's integrity and rotation rules, and scan for leaked wording."""
    from evalgap.ci.check import describe

    checked = open_workspace().check(
        paths or (), history=history, staged=staged, require_key=require_key
    )
    for warning in checked.warnings:
        warn(warning)
    lines = [*checked.errors, *map(describe, checked.leaks)]
    if checked.leaks:
        lines.append(
            "Take it out. If it has left this machine, `evalgap probes retire` each probe named, "
            "and revoke any key."
        )
    lines += [f"Skipped: {what}" for what in checked.skipped]
    lines.append(_closing_line(checked))
    out.out("\n".join(lines))
    if checked.failure:
        err.print(str(checked.failure), style="red")
    raise typer.Exit(checked.exit_status)


def _closing_line(checked: "Checked") -> str:
    from evalgap.spec.formatting import count

    findings = len(checked.errors) + len(checked.leaks)
    if findings:
        verdict = count(findings, "finding")
    else:
        verdict = "Unfinished" if checked.failure else "No finding"
    sealed, others = count(checked.sealed_files, "sealed file"), count(checked.files, "other")
    if checked.keyed:
        return f"{verdict}: {sealed} authenticated, {others} scanned."
    return (
        f"{verdict}: {sealed} checked without a key, "
        f"{others} scanned for the canary and key files only."
    )


def hook(pushed: Annotated[bool, typer.Option("--pushed", hidden=True)] = False) -> None:
    """Install evalgap's git hooks in this clone. Never replaces another hook."""
    from evalgap.ci.hook import install_hooks, publish_ledger

    if pushed:
        publish_ledger(open_workspace().folder)
        return
    install_hooks(open_workspace().folder)
    out.print("Each commit in this clone now runs `evalgap check --staged`.")


def upgrade() -> None:
    """After upgrading evalgap: rewrite each audit's dvc.yaml, the hooks and the GitHub workflow."""
    from evalgap.scaffold import upgrade as command

    command.upgrade(open_workspace().folder)
    out.print("Upgraded. Review `git diff` for edits of your own, commit, and run `dvc push`.")
