"""Arguments that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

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
        yield folder
