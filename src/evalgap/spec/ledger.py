"""Events on the ledger branch: ids, fingerprints and settings, never wording."""

from datetime import date
from typing import Literal

from pydantic import ConfigDict

from evalgap.spec.draw import DrawOrder, Pin
from evalgap.spec.record import Record


class Event(Record):
    """An unknown kind or field is passed over, since clones of several ages share one ledger.

    An event that an older evalgap would miscount takes a new `format`.
    """

    model_config = ConfigDict(extra="ignore")

    format: Literal[1] = 1
    kind: str
    registry: str
    holder: str
    on: date
    nonce: str
    """Keeps two clones from making the same commit and both taking the push for their own."""


class LedgerPin(Pin):
    model_config = ConfigDict(extra="ignore")


class LedgerOrder(DrawOrder):
    model_config = ConfigDict(extra="ignore")


class Drawn(Event):
    kind: Literal["draw"] = "draw"
    draw: str
    order: LedgerOrder
    uses: int
    pool_factor: int
    """With `uses`, the rules in force, so that a policy loosened for one draw leaves a trace."""
    probes: tuple[LedgerPin, ...]


class Collected(Event):
    kind: Literal["collected"] = "collected"
    draw: str
    rungs: tuple[str, ...]


EVENT_KINDS: dict[str, type[Event]] = {"draw": Drawn, "collected": Collected}
