"""Arguments that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.spec.errors import NoKeyError

if TYPE_CHECKING:
    from evalgap.stages.workspace import AuditFolder

AuditName = Annotated[str, typer.Argument(metavar="AUDIT", help="A folder name under audits/.")]


def find_audit(name: str) -> "AuditFolder":
    from evalgap.stages.workspace import Workspace

    return Workspace.find().audit(name)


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
            cure = f"With no key, `evalgap run {folder.name}` rebuilds the report from scores.csv."
            raise NoKeyError(f"{error}\n{cure}") from None
