"""The readable part of a sealed file. Nothing here can tell of the wording or the gold answer."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from evalgap.spec.probe import Probe
from evalgap.spec.record import Label, Name, Record

Status = Literal["active", "draft", "retired"]
RetiredFor = Literal["drift"]
ItemKind = Literal["trajectory", "frame-pair"]


class Header(Record):
    """What every sealed thing starts with. Each kind adds fields, and the seal covers them all.

    An unknown field is refused rather than passed over: it may be one that forbids a draw.
    """

    format: Literal[1]
    kind: str
    registry: str
    epoch: Annotated[int, Field(ge=1)]


class JournalHeader(Header):
    kind: Literal["journal"]
    draw: str
    offset: int
    """Where the entry starts in its file, so that a lost or moved line shows."""


class FileHeader(Header):
    kind: Literal["file"]
    holds: Name
    """What the file is for, so that one cannot stand in for another."""


class ItemHeader(Header):
    """A field means what it does in a probe's header."""

    kind: ItemKind
    id: Name
    version: Annotated[int, Field(ge=1)]
    written_on: date
    first_epoch: int
    content: str
    status: Status = "active"
    retired_for: RetiredFor | None = None
    drafted_by: Label | None = None
    by: str | None = None


class ProbeHeader(Header):
    kind: Literal["probe"]
    id: Name
    version: Annotated[int, Field(ge=1)]
    workload: Name
    written_on: date
    first_epoch: int
    """The epoch that first sealed this version. Whoever held a key since could read it."""
    fingerprint: Annotated[str, Field(pattern=r"^\d+(-[0-9a-f]{32})+$")]
    """The normalisation's version, then a keyed tag for each of the two wordings."""
    content: str
    """A keyed tag of all that is sealed."""
    gold_tag: str
    """Keyed and salted with the id: it shows a change between versions, never a shared answer."""
    status: Status = "active"
    """The newest version's status is the probe's. Only an active probe is drawn."""
    regression: bool = False
    retired_for: RetiredFor | None = None
    drafted_by: Label | None = None
    """The model that wrote the first version."""
    by: str | None = None
    """The key holder who sealed this version, on their own word."""
    authored_on: date | None = None
    """The probe's own `written_on`."""
    reviewed_on: date | None = None
    incident: Name | None = None
    example: Probe | None = None
    """An example's wording, which is public."""

    @property
    def model_written(self) -> bool:
        return self.drafted_by is not None
