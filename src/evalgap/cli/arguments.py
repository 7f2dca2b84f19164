"""Arguments and options that several commands share.

A command takes `column: ColumnOption = None, sheet: SheetOption = None`, and hands
`columns=column_mapping(column), sheet=sheet` to the reader.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.terminal import progress
from evalgap.spec.errors import InputError

if TYPE_CHECKING:
    from evalgap.api.workspace import Workspace

AuditName = Annotated[str, typer.Argument(metavar="AUDIT", help="A folder name under audits/.")]


def open_workspace() -> "Workspace":
    """The one that the current folder is in, with its progress shown on the terminal."""
    from evalgap.api.workspace import Workspace

    return Workspace(progress=progress)


def open_audit(name: str) -> tuple["Workspace", str]:
    """An audit's workspace and name. `name` may also be a folder that `quick` wrote."""
    from evalgap.api.workspace import Workspace
    from evalgap.first_look.folder import FirstLookFolder

    first_look = FirstLookFolder.at(Path(name))
    if first_look is None:
        return open_workspace(), name
    audit = first_look.latest_audit()
    return Workspace(audit.workspace.root, progress=progress), audit.name


ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=HEADER",
        help="Read FIELD from the column with this header. Repeat it for several.",
        show_default=False,
    ),
]
SheetOption = Annotated[
    str | None,
    typer.Option("--sheet", metavar="NAME", help="The sheet of an xlsx file.", show_default=False),
]


def column_mapping(pairs: Sequence[str] | None) -> dict[str, str]:
    """From a field's name to its header in the file."""
    mapping: dict[str, str] = {}
    for pair in pairs or ():
        name, _, header = (part.strip() for part in pair.partition("="))
        name = "_".join(name.lower().split())
        if not name or not header:
            raise InputError(
                f'--column "{pair}" is not FIELD=HEADER.\n'
                'Write it like this: --column workload="Task type"'
            )
        if mapping.setdefault(name, header) != header:
            raise InputError(f"--column gives {name} two headers. Keep one.")
    return mapping
