"""measures.json: what needed a key to measure, as ids and numbers."""

from datetime import date
from typing import Literal

from pydantic import Field

from evalgap.spec.catalogue import Exposure, HeldOutProof
from evalgap.spec.gate import Criteria
from evalgap.spec.grader_checks import CanaryOutcome
from evalgap.spec.ladder import Rung
from evalgap.spec.provenance import Provenance
from evalgap.spec.realism import Realism
from evalgap.spec.record import Record
from evalgap.spec.shift import TrafficShift
from evalgap.spec.suite import ProbeHistory, SuiteState


class PoolState(Record):
    probes: int
    """That can be drawn at all: neither retired, nor examples, nor regression probes."""
    with_uses_left: int
    uses_left: int


class ExamplePair(Record):
    """A probe marked `example`: the only wording that is public."""

    id: str
    eval: str
    production: str


class Spread(Record):
    median: float
    p90: float
    max: float


class Shape(Record):
    """The size of a set of requests."""

    count: int
    words: Spread
    """In the last user message."""
    turns: Spread
    """Before the last user message, without the system prompt."""


class WorkloadMeasures(Record):
    drawn: int
    pool: PoolState
    example: ExamplePair | None
    rungs: dict[Rung, Shape]
    traffic: Shape
    longer_sessions: float
    """The share of this workload's traffic with more turns than any probe."""
    strata: dict[str, int] = Field(default={})
    """Traffic rows by stratum, for the labels that a drawn probe carries too."""
    other_strata: int = 0
    """Traffic rows with any other label, which may be a user's words. The rest have no label."""
    shift: TrafficShift | None = None


class RegistryState(Record):
    example: bool
    """The key comes from a published phrase, so the probes are not secret."""
    uses: int
    pool_factor: int
    loosened: tuple[str, ...]
    """A sentence for each rule that the policy makes looser than the default."""


class Frames(Record):
    source: Literal["bank", "audit", "registry"]
    pairs: int
    """How many this audit used."""


class Measures(Record):
    format: Literal[1] = 1
    draw: str
    ledger_tip: str
    drawn_on: date
    criteria: Criteria = Field(default={})
    """The tolerances and the gate's other criteria, as the ledger registered them at the draw."""
    registry: RegistryState
    exposure: Exposure | None = None
    """Of the drawn probes, when they were measured. None if no key had been revoked."""
    held_out: HeldOutProof | None = None
    """What the ledger knew of each probe before the draw, if the audit drew held-out ones."""
    frames: Frames
    provenance: Provenance = Provenance()
    workloads: dict[str, WorkloadMeasures]
    traffic_rows: int
    uncovered_rows: int
    """Rows of the traffic sample that belong to no audited workload."""
    model_versions: dict[str, tuple[str, ...]]
    """By system, as its server reported them. More than one is a change in mid-audit."""
    canaries: dict[str, CanaryOutcome] = Field(default={})
    """By grader in use."""
    realism: Realism | None = None
    suite: SuiteState | None = None
    history: ProbeHistory | None = None
    inputs: dict[str, str]
    """SHA-256 of what was measured and graded, so that stale scores are caught."""

    def model_changed(self, system: str) -> bool:
        return len(self.model_versions.get(system, ())) > 1
