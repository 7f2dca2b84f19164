"""What changed since a git revision: `evalgap probes diff` and `evalgap changed`."""

from typing import Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import out


def diff(
    revision: Annotated[str, typer.Argument(metavar="REV", help="A branch, tag or commit.")],
    wording: Annotated[
        bool,
        typer.Option(
            "--wording",
            help="Show the secret text's word diff instead. Needs a key; the ledger notes it.",
        ),
    ] = False,
) -> None:
    """Print the registry's changes since REV as Markdown that quotes no probe."""
    from evalgap.ci import diff as stage
    from evalgap.registry.diff.markdown import markdown

    workspace = open_workspace().folder
    review, commit = stage.diff(workspace, revision)
    if wording:
        out.out(stage.reveal(workspace, review).reveal_plaintext())
    else:
        out.out(markdown(review, commit), end="")


def changed(
    revision: Annotated[
        str | None,
        typer.Argument(metavar="[REV]", help="A branch, tag or commit. Without one, all is new."),
    ] = None,
) -> None:
    """Name the audits that the changes since a git revision touch, for CI to gate."""
    from evalgap.ci.changed import changed_audits

    for name in changed_audits(open_workspace().folder, revision):
        out.out(name)
