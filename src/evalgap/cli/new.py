"""`evalgap new` and `evalgap schema`: help with writing the files."""

from enum import StrEnum
from typing import Annotated

import typer

from evalgap.cli.terminal import out


class SchemaName(StrEnum):
    audit = "audit"
    probes = "probes"


def new(audit: Annotated[str, typer.Argument(metavar="AUDIT", help="Its folder's name.")]) -> None:
    """Write a commented audit.yaml to fill in."""
    from evalgap.readers.text import name_of
    from evalgap.stages.setup.new import new_audit
    from evalgap.stages.workspace import Workspace

    path = new_audit(Workspace.find(), audit)
    out.print(f"Wrote {name_of(path)}.")
    out.print(f"Fill in its empty fields, then run `evalgap run {path.parent.name}`.")


def schema(name: Annotated[SchemaName, typer.Argument(help="Which file it describes.")]) -> None:
    """Print the JSON Schema of audit.yaml or of a file of probes, for an editor."""
    from evalgap.readers.schemas import schema_text

    out.print(schema_text(name), end="")
