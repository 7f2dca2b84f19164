"""Arguments and options that several commands share.

A command takes `column: ColumnOption = None, sheet: SheetOption = None`, and hands
`columns=column_mapping(column), sheet=sheet` to the reader.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.spec.errors import InputError, NoKeyError

if TYPE_CHECKING:
    from evalgap.workspace.folders import AuditFolder

AuditName = Annotated[str, typer.Argument(metavar="AUDIT", help="A folder name under audits/.")]


def find_audit(name: str) -> "AuditFolder":
    from evalgap.workspace.folders import WorkspaceFolder

    return WorkspaceFolder.find().audit(name)


@contextmanager
def working_on(name: str) -> Iterator["AuditFolder"]:
    """The audit, with every other process kept out of it."""
    folder = find_audit(name)
    with folder.alone():
        try:
            yield folder
        except NoKeyError as error:
            if not folder.scores.exists():
                raise
            hint = f"With no key, `evalgap run {folder.name}` rebuilds the report from scores.csv."
            raise NoKeyError(f"{error}\n{hint}") from None


def run_keyed_stage(name: str, stage: Callable[["AuditFolder"], object]) -> None:
    """Under `dvc repro`, a caller without a key passes a stage that has nothing to do."""
    from evalgap.pipeline.keyless import reuse_stored_scores
    from evalgap.workspace.dvc import keeping_replies, run_by_dvc

    with working_on(name) as folder, keeping_replies(folder):
        if not (run_by_dvc() and reuse_stored_scores(folder)):
            stage(folder)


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
