"""`evalgap check`, and the commands that install the hooks and the workflow which run it."""

from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.terminal import err, out, warn
from evalgap.spec.errors import NoKeyError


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
    from evalgap.ci import check as stage
    from evalgap.spec.formatting import count
    from evalgap.workspace.folders import WorkspaceFolder

    checked = stage.check(WorkspaceFolder.find(), paths or (), history, staged=staged)
    if require_key and (checked.example or not checked.keyed) and not checked.failure:
        checked.failure = NoKeyError("--require-key was given, and no private key was used.")
    for warning in checked.warnings:
        warn(warning)
    lines = [*checked.errors, *map(stage.describe, checked.leaks)]
    if checked.leaks:
        lines.append(
            "Take it out. If it has left this machine, `evalgap probes retire` each probe named, "
            "and revoke any key."
        )
    lines += [f"Skipped: {what}" for what in checked.skipped]
    found = len(checked.errors) + len(checked.leaks)
    verdict = (
        count(found, "finding") if found else "Unfinished" if checked.failure else "No finding"
    )
    sealed = count(checked.sealed_files, "sealed file")
    lines.append(
        f"{verdict}: {sealed} {'authenticated' if checked.keyed else 'checked without a key'}, "
        f"{count(checked.files, 'other')} scanned"
        f"{'' if checked.keyed else ' for the canary and key files only'}."
    )
    out.out("\n".join(lines))
    if checked.failure:
        err.print(str(checked.failure), style="red")
    raise typer.Exit(checked.exit_status)


def hook(pushed: Annotated[bool, typer.Option("--pushed", hidden=True)] = False) -> None:
    """Install evalgap's git hooks in this clone. Never replaces another hook."""
    from evalgap.ci.hook import install_hooks, publish_ledger
    from evalgap.workspace.folders import WorkspaceFolder

    if pushed:
        publish_ledger(WorkspaceFolder.find())
        return
    install_hooks(WorkspaceFolder.find())
    out.print("Each commit in this clone now runs `evalgap check --staged`.")


def upgrade() -> None:
    """After upgrading evalgap: rewrite each audit's dvc.yaml, the hooks and the GitHub workflow."""
    from evalgap.scaffold import upgrade as command
    from evalgap.workspace.folders import WorkspaceFolder

    command.upgrade(WorkspaceFolder.find())
    out.print("Upgraded. Review `git diff` for edits of your own, commit, and run `dvc push`.")
