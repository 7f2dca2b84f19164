"""A signed access record: who holds the registry's key from here on."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from evalgap.spec.record import Record

HOLDER_PATTERN = r"^\w([\w .@+'-]{0,78}[\w.])?$"

Action = Literal["create", "grant", "revoke", "rotate"]


class Holder(Record):
    name: Annotated[str, Field(pattern=HOLDER_PATTERN)]
    public_key: str
    wrapped_key: str
    """The epoch's key, which only this holder can unwrap."""


class AccessRecord(Record):
    format: Literal[1]
    registry: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    example: bool
    number: int
    previous: str | None
    """The digest of the record before."""
    action: Action
    signer: str
    signed_on: date
    epoch: int
    key_id: str
    """The fingerprint of the epoch's key."""
    holders: Annotated[tuple[Holder, ...], Field(min_length=1)]
    keyring: str
    """The fingerprint key and every earlier epoch's key, sealed under this epoch's."""

    def named(self, name: str) -> Holder | None:
        return next((h for h in self.holders if h.name.casefold() == name.casefold()), None)

    def holding(self, public_key: str) -> Holder | None:
        return next((h for h in self.holders if h.public_key == public_key), None)
