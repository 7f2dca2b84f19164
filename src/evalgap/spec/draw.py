"""draw.json: the probes chosen for one audit, by id alone."""

from datetime import date
from typing import Literal

from pydantic import Field

from evalgap.spec.base import Record
from evalgap.spec.baseline import BaselineOrder
from evalgap.spec.gate import StoredCriteria
from evalgap.spec.parts import Part
from evalgap.spec.registry import ItemKind, Removed
from evalgap.spec.sequential import Boundaries, Waves, looks_of


class Pin(Record):
    id: str
    version: int
    workload: str
    fingerprint: str
    content: str = ""
    """A keyed tag of all that is sealed, since two branches can each write a version 2."""
    regression: bool = False
    wave: int = Field(default=1, exclude_if=lambda wave: wave == 1)


class ItemPin(Record):
    kind: ItemKind
    id: str
    content: str


class DrawOrder(Record):
    """What an audit asks of the registry."""

    audit: str
    release: str
    seed: int
    sizes: dict[str, int]
    """Probes wanted, by workload."""
    exposure: str
    """A hash of who sees what: systems, harnesses, frames, repeats, ladder version."""
    tolerances: dict[str, dict[str, float]]
    """By workload and dimension. Registered with the draw, and no part of its id."""
    criteria: StoredCriteria = Field(default={})
    """The rest of what the gate judges by, registered likewise."""
    prompt: str = ""
    """SHA-256 of production's system prompt, so that the ledger tells when that changed."""
    systems: tuple[str, ...] = ()
    """Each system's model and version, so that the ledger tells when one is audited again."""
    own_files: dict[str, str] = Field(default={})
    """Hashes of the team's modules and weights behind the systems. No part of the id either."""
    held_out: bool = False
    """Take only held-out probes, beside the regression probes."""
    sealed_frames: bool = False
    """Pin the registry's approved frame pairs."""
    sequential: bool = False
    """`sizes` are then the most that may be taken."""
    boundaries: dict[str, Boundaries] = Field(default={})
    """By part. Registered with a sequential draw, and like all below no part of its id."""
    parts: dict[str, Part] = Field(default={})
    """The registry fills them in from the pools."""
    exposure_at_any_port: str = ""
    """`exposure` without the systems' ports, so that a server may move within its host."""
    baseline: BaselineOrder | None = None
    removed: dict[str, Removed] = Field(default={})
    """By workload, the scored probes that left the pool or were edited since the last draw."""

    @property
    def first_wave(self) -> dict[str, int]:
        """The fewest probes that the draw itself spends, by workload."""
        return {name: looks_of(n)[0] if self.sequential else n for name, n in self.sizes.items()}


class Draw(Record):
    format: Literal[1] = 1
    id: str
    ledger_tip: str
    """The ledger commit that records this draw."""
    drawn_on: date
    tolerances: dict[str, dict[str, float]]
    """As registered when the uses were spent."""
    criteria: StoredCriteria = Field(default={})
    probes: tuple[Pin, ...]
    items: tuple[ItemPin, ...] = ()
    """The probes' trajectories, and the sealed frame pairs if the order asked for them."""
    held_out: bool = False
    waves: Waves | None = Field(default=None, exclude_if=lambda waves: waves is None)
    """Of a sequential draw, whose `probes` are those released so far."""
    parts: dict[str, Part] = Field(default={}, exclude_if=lambda parts: not parts)


def normalise_release(release: str) -> str:
    return "".join(release.casefold().split())
