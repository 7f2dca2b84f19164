"""measures.json: what needed a key to measure, as ids and numbers."""

from datetime import date
from typing import Literal

from pydantic import Field

from evalgap.spec.base import Record
from evalgap.spec.baseline import BaselineScores
from evalgap.spec.gate import StoredCriteria
from evalgap.spec.graders import CanaryOutcome
from evalgap.spec.ladder import Rung
from evalgap.spec.parts import Part
from evalgap.spec.probe import Consent, EditKind, counted_edits
from evalgap.spec.realism import Realism
from evalgap.spec.registry import Exposure, HeldOutProof, Removed
from evalgap.spec.sequential import Waves
from evalgap.spec.shift import TrafficShift
from evalgap.spec.suite import SuiteState


class ProbeHistory(Record):
    """Of the drawn probes, by id."""

    written_on: dict[str, date]
    uses: dict[str, int] = Field(default={})
    """Before this draw. A fresh probe is left out."""


class Replayed(Record):
    probes: int
    trajectories: int
    edits: dict[EditKind, int]
    """Over the trajectories, each counted once."""

    @property
    def edits_in_words(self) -> str:
        return counted_edits(self.edits)


class RealRequests(Record):
    """Of one workload's drawn probes, those that `probes from-traffic` took from a log."""

    probes: int
    drawn: int
    """All of its drawn probes, without the regression probes."""
    consent: dict[Consent, int]
    first_day: date | None = None
    last_day: date | None = None
    tool_calls: int = 0
    """That the first system made on the `production` rung."""
    unlogged_calls: int = 0
    """Of those, the ones that the log had no result for, and that the harness answered."""

    @property
    def all_real(self) -> bool:
        """Whether production's rates are a forecast of what users will get."""
        return self.probes == self.drawn


class Provenance(Record):
    drafted: dict[str, int] = Field(default={})
    """Drawn probes by the model that drafted them."""
    unsolved: int = 0
    """Drafted probes whose original the drafter did not solve, so nothing confirmed the gold."""
    tripped: int = 0
    """Drafted probes that were kept although the drafter failed one of the new wordings."""
    most_dropped: float = 0
    """The largest share of its items that a run which drafted some of these probes dropped."""
    real_requests: dict[str, RealRequests] = Field(default={})
    """By workload, where there are any."""
    near_copies: dict[str, int] = Field(default={})
    """By workload, the written probes whose two wordings hardly differ, where there are any."""
    judge_edition: int = 1
    """Of the prompts that the judge was given, so that the monitor asks in the same words."""
    audited_drafters: tuple[str, ...] = ()
    """The drafting models that are under audit too."""
    replayed: Replayed | None = None
    sealed_frames: tuple[str, ...] = ()
    """The ids of the registry's frame pairs that wrapped a probe."""
    held_out_draws: dict[str, tuple[str, ...]] = Field(default={})
    """By workload, the audit of each held-out draw that the ledger holds, through this draw."""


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
    chance: float = 0
    """The accuracy of guessing among the listed choices, over the probes to answer."""
    earlier_draws: tuple[str, ...] = ()
    """The audit of each earlier draw of this workload, for the same system and release."""
    ladder_dropped: bool = False
    """The whole ladder was collected, and audit.yaml now asks for its two ends alone."""
    differences: dict[Rung, tuple[str, ...]] = Field(default={})
    """The settings that the step down to a rung changed."""
    removed: Removed | None = Field(default=None, exclude_if=lambda removed: removed is None)
    """Since the workload's last draw."""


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
    criteria: StoredCriteria = Field(default={})
    """The tolerances and the gate's other criteria, as the ledger registered them at the draw."""
    own_files: dict[str, str] = Field(default={})
    """Hashes of the team's code and weights, registered likewise."""
    registry: RegistryState
    exposure: Exposure | None = None
    """Of the drawn probes, when they were measured. None if no key had been revoked."""
    waves: Waves | None = Field(default=None, exclude_if=lambda waves: waves is None)
    """Of a sequential audit."""
    parts: dict[str, Part] = Field(default={}, exclude_if=lambda parts: not parts)
    baseline: BaselineScores | None = Field(default=None, exclude_if=lambda scores: scores is None)
    """Of an audit that follows another."""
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
