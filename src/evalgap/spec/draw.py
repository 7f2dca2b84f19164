"""draw.json: the probes chosen for one audit, by id alone."""

from datetime import date
from typing import Literal

from evalgap.spec.record import Record


class Pin(Record):
    id: str
    version: int
    workload: str
    fingerprint: str
    content: str = ""
    """A keyed tag of all that is sealed, since two branches can each write a version 2."""
    regression: bool = False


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


class Draw(Record):
    format: Literal[1] = 1
    id: str
    ledger_tip: str
    """The ledger commit that records this draw."""
    drawn_on: date
    tolerances: dict[str, dict[str, float]]
    """As registered when the uses were spent."""
    probes: tuple[Pin, ...]
