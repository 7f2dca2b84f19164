"""Events on the ledger branch: ids, fingerprints and settings, never wording."""

from datetime import date
from typing import Literal

from pydantic import ConfigDict, Field

from evalgap.spec.base import Record
from evalgap.spec.draw import DrawOrder, ItemPin, Pin
from evalgap.spec.sequential import Stop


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

    formerly: tuple[str, ...] = ()
    """The fingerprints of its earlier versions."""


class LedgerItem(ItemPin):
    model_config = ConfigDict(extra="ignore")


class LedgerOrder(DrawOrder):
    model_config = ConfigDict(extra="ignore")


class ProbeEvent(Event):
    probes: tuple[LedgerPin, ...]


class Drawn(ProbeEvent):
    kind: Literal["draw"] = "draw"
    draw: str
    order: LedgerOrder
    uses: int
    pool_factor: int
    """With `uses`, the rules in force, so that a policy loosened for one draw leaves a trace."""
    items: tuple[LedgerItem, ...] = ()
    wave: int = 1
    """A later wave of a sequential draw spends uses as any draw does, but is no new draw."""
    queue: tuple[LedgerPin, ...] = ()
    """In a draw with no parts, the probes that later waves take, in order, at no use yet."""
    strata: dict[str, dict[str, int]] = Field(default={})
    """By part and stratum, how many probes this wave has."""
    joined: dict[int, tuple[str, ...]] = Field(default={})
    """By their uses so far, tags of the pools' probes that no earlier draw could have taken."""


class Stopped(Event):
    """These parts of a sequential draw end here, until a later wave or stop says otherwise."""

    kind: Literal["stopped"] = "stopped"
    draw: str
    stops: dict[str, Stop]


class Collected(Event):
    kind: Literal["collected"] = "collected"
    draw: str
    rungs: tuple[str, ...]


class Sending(Event):
    """An attempt to collect a draw's replies began, or stopped short."""

    kind: Literal["sending"] = "sending"
    draw: str
    replies: int
    """How many the journal held at that moment."""
    stopped: bool = False
    restart: bool = False
    """It began with fewer replies than an earlier attempt had got."""
    acted: bool = False
    """Its calls went to something that acts, so that none may be sent twice."""
    entries: int = 0
    """With `acted`: how many entries the journal held, the replaced ones too."""


class Seen(ProbeEvent):
    """An endpoint that is not under audit was sent these probes. It spends no use."""

    kind: Literal["seen"] = "seen"
    role: str
    provider: str
    model: str
    host: str | None


class Released(ProbeEvent):
    """The holder had these probes' wording shown or exported."""

    kind: Literal["released"] = "released"
    purpose: str
    items: tuple[str, ...] = ()


class Tuned(ProbeEvent):
    """A fix was looked for, or tried, on these probes. No later draw takes them."""

    kind: Literal["tuned"] = "tuned"
    draw: str
    purpose: str


class Revoked(Event):
    """Someone's access ended, which a clone that has not pulled since cannot otherwise know."""

    kind: Literal["revoked"] = "revoked"
    record: str
    """The digest of the access record."""
    epoch: int
    """The one that it began."""
    public_keys: tuple[str, ...]


class Reserved(ProbeEvent):
    """Held out, on every branch and in every old checkout, until a proof has finished."""

    kind: Literal["reserved"] = "reserved"


EVENT_KINDS: dict[str, type[Event]] = {
    "draw": Drawn,
    "stopped": Stopped,
    "collected": Collected,
    "sending": Sending,
    "seen": Seen,
    "released": Released,
    "reserved": Reserved,
    "tuned": Tuned,
    "revoked": Revoked,
}
