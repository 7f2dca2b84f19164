"""All that a registry shows without a key: its policy, its holders and its files' headers."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from evalgap.spec.base import Label, Name, Record, UserRecord
from evalgap.spec.probe import Consent, Probe

USES = 3
POOL_FACTOR = 3


class Policy(UserRecord):
    format: Literal[1]
    """Write `format: 1`."""
    uses: Annotated[int, Field(ge=1)] = USES
    """How many draws a probe may be in."""
    pool_factor: Annotated[int, Field(ge=1)] = POOL_FACTOR
    """A pool's unspent probes must number this multiple of the draw."""
    exposed: Literal["keep", "retire"] = "keep"
    """Whether probes that a revoked key could read are still drawn."""
    ledger: Literal["shared", "local"] = "shared"
    ledger_remote: Name | None = None
    """The remote that a shared ledger must reach. Left out: `origin`, or the only one."""
    example: bool = False
    """Must agree with the signed access records, so editing it unlocks nothing."""
    example_phrase: Label | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.example != (self.example_phrase is not None):
            raise ValueError("`example` and `example_phrase` go together, in an example only")
        if self.ledger == "local" and self.ledger_remote:
            raise ValueError("a local ledger has no `ledger_remote`; remove one of the two")
        return self

    @property
    def loosened(self) -> tuple[str, ...]:
        """A sentence for each rule that is looser than the default."""
        sentences = []
        if self.uses > USES:
            sentences.append(f"A probe may be used {self.uses} times; the default is {USES}.")
        if self.pool_factor < POOL_FACTOR:
            sentences.append(
                f"A pool need only hold {self.pool_factor} times the draw; "
                f"the default is {POOL_FACTOR}."
            )
        if self.ledger == "local" and not self.example:
            sentences.append("The ledger is local, so uses in other clones are not counted.")
        return tuple(sentences)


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


Status = Literal["active", "draft", "retired"]
RetiredFor = Literal["drift"]
ItemKind = Literal["trajectory", "frame-pair"]


Review = Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]
"""A random mark on a decision about a draft. It is part of the file's name, so that git can merge
two people's decisions."""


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
    review: Review | None = None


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
    review: Review | None = None
    authored_on: date | None = None
    """The probe's own `written_on`."""
    reviewed_on: date | None = None
    incident: Name | None = None
    example: Probe | None = None
    """An example's wording, which is public."""
    consent: Consent | None = None
    """Set on a real user's request: how its log was obtained."""
    erased: bool = False
    """Nothing is sealed any more. The rest of the header keeps its place in old draws."""


class ProbeFacts(Record):
    id: str
    version: int
    workload: str
    status: Status
    written_on: date
    """As its author stated it, or else the day when its first version was sealed."""
    reviewed_on: date | None
    """When someone last confirmed its gold answer."""
    incident: str | None
    drafted_by: str | None
    """The model that wrote it."""
    example: bool
    regression: bool
    held_out: bool
    exposed: bool
    """A key that was since revoked opens its wording."""
    uses: int
    consent: Consent | None = Field(default=None, exclude_if=lambda consent: consent is None)
    """Set on a real user's request."""


class Touch(Record):
    """One time that a probe's wording left the registry."""

    kind: Literal["draw", "release", "endpoint"]
    what: str
    """The audit's name, the release's purpose, or the endpoint's role and model."""
    holder: str
    on: date
    commit: str


DRAFT_REVIEW = "draft review"
"""The purpose of reading a draft, which is part of writing it."""


class ProbeProof(Record):
    id: str
    workload: str
    reserved_on: date | None
    reserved_in: str | None
    """The ledger commit that reserved it; none if it was not held out."""
    earlier: tuple[Touch, ...]
    """Before the draw, under any id or version."""

    @property
    def untouched(self) -> bool:
        """Reserved, and neither drawn nor read since it was written."""
        return self.reserved_in is not None and all(
            touch.kind == "endpoint" or (touch.kind, touch.what) == ("release", DRAFT_REVIEW)
            for touch in self.earlier
        )


class HeldOutProof(Record):
    """Leaves out regression probes, which run in every audit and stay out of the gap."""

    draw: str
    ledger_tip: str
    probes: tuple[ProbeProof, ...]


class LastScore(Record):
    """A probe's accuracy in production, in the latest audit that had it."""

    audit: str
    workload: str
    content: str
    """The tag of the version that was scored."""
    accuracy: float


_FEWEST_REMOVED = 3
_HARDER = 0.2
"""How far below the others removed probes must have scored, for the pool to be called easier."""


class Removed(Record):
    """Scored probes of one workload that were then retired, deleted or edited."""

    model_config = ConfigDict(extra="ignore")

    retired: tuple[str, ...] = ()
    """Their ids, with those whose files were deleted."""
    edited: tuple[str, ...] = ()
    accuracy: float
    """Their mean in production, each in the last audit that had it."""
    others: float | None
    """The same for the scored probes that stay as they were."""

    @property
    def made_it_easier(self) -> bool:
        """Mending a wrong gold or two is ordinary upkeep, though those probes scored 0."""
        enough = len(self.retired) + len(self.edited) >= _FEWEST_REMOVED
        return enough and self.others is not None and self.others - self.accuracy >= _HARDER


class Leaver(Record):
    name: str
    revoked_on: date


class Exposure(Record):
    """What revoked keys still open, in git's history."""

    leavers: tuple[Leaver, ...]
    exposed: int
    probes: int
    """`exposed` is out of this many."""
    retired_by_policy: bool
