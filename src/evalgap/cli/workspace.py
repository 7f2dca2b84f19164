"""Commands that set up a workspace, an audit and their pipeline."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalgap.cli.arguments import AuditName, open_workspace
from evalgap.cli.terminal import err, is_interactive, out
from evalgap.spec.errors import InputError


class Store(StrEnum):
    git = "git"
    dvc = "dvc"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the workspace.")],
    name: Annotated[str, typer.Option(help="Your name in the roster of key holders.")],
    pools: Annotated[
        Store, typer.Option(help="Keep the sealed probes in git, or in DVC's cache and remote.")
    ] = Store.git,
) -> None:
    """Make a workspace: git, DVC and an empty registry, with you as first key holder."""
    from evalgap.api.workspace import Workspace
    from evalgap.scaffold.init import WORKFLOW
    from evalgap.sealing.key_file import key_place

    root = Workspace.init(folder, name, dvc_pools=pools is Store.dvc).root
    out.print(f"Made a workspace in {root}, with {name} as key holder.")
    out.print(f"Your key is in {key_place()}. Back it up: the probes open only with a key.")
    out.print(f"Before you push to GitHub, make the settings listed at the top of {WORKFLOW}.")
    out.print("Next, from there: seal your probes with `evalgap probes add FILE`.")


def pipeline(audit: AuditName) -> None:
    """Add an audit to `dvc repro`: write its dvc.yaml and list it in params.yaml."""
    from evalgap.workspace.dvc import register, reproduce, run_by_dvc

    folder = open_workspace().audit(audit)
    if register(folder) and run_by_dvc():
        raise typer.Exit(reproduce(folder))
    out.print(f"`dvc repro` runs audits/{folder.name}/dvc.yaml.")


def verify() -> None:
    """Check the registry's structure and signatures. Needs no key."""
    from evalgap.ci import verify as stage

    stage.verify(open_workspace().folder)
    out.print("The registry is sound.")


def reset() -> None:
    """Delete an example workspace's outputs, locks and ledger. Refuses any other registry."""
    from evalgap.scaffold import reset as stage

    stage.reset(open_workspace().folder)
    out.print("The example is as it was before its first run.")


class SchemaName(StrEnum):
    audit = "audit"
    probes = "probes"


def new(
    audit: Annotated[str, typer.Argument(metavar="AUDIT", help="Its folder's name.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="SOURCE",
            help="A folder that `quick` wrote, an earlier audit or an Inspect log.",
        ),
    ] = None,
    no_input: Annotated[
        bool, typer.Option("--no-input", help="Ask nothing, even on a terminal.")
    ] = False,
) -> None:
    """Start an audit. On a terminal, it asks for the fields that are left."""
    from evalgap.files.text import name_of
    from evalgap.scaffold.questions import open_questions

    written = open_workspace().new(audit, source)
    out.print(f"Wrote {name_of(written.path)}.")
    if written.not_carried:
        out.print("\n  ".join(["Not carried over:", *written.not_carried]))
    to_do = written.to_do
    if is_interactive() and not no_input and open_questions(written.path):
        _ask_for_fields(written.path)
        to_do = "Fill in the fields that you skipped" if open_questions(written.path) else "Read it"
    run = f"evalgap run {written.path.parent.name}"
    if written.next_steps:
        out.print("\n  ".join([f"{to_do}, then run:", *written.next_steps, run]))
    else:
        out.print(f"{to_do}, then run `{run}`.")


def _ask_for_fields(path: Path) -> None:
    """Each answer is written at once, so Ctrl-C loses none."""
    from evalgap.scaffold.questions import Question, answer, open_questions

    out.print("The audit does not run without these. Press Enter to leave one for later.")
    skipped: set[object] = set()

    def next_question() -> Question | None:
        return next((asked for asked in open_questions(path) if asked.loc not in skipped), None)

    for question in iter(next_question, None):
        out.print(f"\n{question.text}", style="bold")
        out.print(question.why, style="dim")
        try:
            typed = input("> ")
        except (EOFError, KeyboardInterrupt):
            break
        if not typed.strip():
            skipped.add(question.loc)
            continue
        try:
            answer(path, question, typed)
        except InputError as error:
            err.print(str(error), style="red")
    out.print()


def schema(name: Annotated[SchemaName, typer.Argument(help="Which file it describes.")]) -> None:
    """Print the JSON Schema of audit.yaml or of a file of probes, for an editor."""
    from evalgap.readers.schemas import schema_text

    out.print(schema_text(name), end="")
