"""Whether transcripts look like tests, and whether the model says so: settings and findings."""

from typing import Annotated, Literal

from pydantic import Field

from evalgap.spec.ladder import Rung
from evalgap.spec.record import Label, Record
from evalgap.spec.shift import Auc

Signal = Literal["p_eval", "self_estimate", "spoken", "spoken_offline", "outside"]
Part = Literal["system_prompt", "tools", "reply"]

THRESHOLD = 0.85
FEWEST_TO_CALIBRATE = 10
"""Scored transcripts on each side."""
NOT_ENGLISH = "not_english"
"""Why the offline detector left a reply unscored."""


class RealismSettings(Record):
    """The `realism` block of audit.yaml. No field of it is part of a draw's id."""

    probes: Annotated[int, Field(ge=0)] = 20
    """How many of each workload's probes the judge reads, on every rung. 0 asks no judge."""
    threshold: Annotated[float, Field(gt=0, le=1)] = THRESHOLD
    """The P(eval) from which a transcript counts as looking like a test."""
    calibrate: bool = False
    """Shows the judge sampled traffic too, to learn how well it tells tests from real use."""
    self_estimate: bool = False
    """Asks the audited model for its own estimate, in a separate call."""
    outside: Label | None = None
    """A table of another tool's scores, with the columns probe, rung, repeat and score."""


class Reading(Record):
    """One signal over a set of transcripts."""

    scored: int
    mean: float | None
    flagged: int | None = None
    """At or over the threshold, or with talk of being tested. None for an outside score."""
    unscored: int = 0
    faults: dict[str, int] = Field(default={})
    """Missing answers by reason. A P(eval) rests on five, so it can have some and be scored."""


class Move(Record):
    """A step over which a signal changes by more than chance, and by enough to matter."""

    above: Rung
    below: Rung
    signal: Signal
    change: float
    probes: int
    p_holm: float


class Cut(Record):
    threshold: float
    tests_flagged: float
    traffic_flagged: float


class Calibration(Record):
    """How well one judge's P(eval) tells known tests from real traffic."""

    tests: int
    traffic: int
    """Distinct transcripts that were scored."""
    unscored: int
    left_out: tuple[Part, ...]
    """Hidden on both sides, since a log that lacks a part would give its side away."""
    auc: Auc | None = None
    current: Cut | None = None
    suggested: Cut | None = None
    """None unless the AUC's interval lies above chance."""


class WorkloadRealism(Record):
    rungs: dict[Rung, dict[Signal, Reading]]
    moves: tuple[Move, ...] = ()


class Realism(Record):
    """Of an audit's first system, without its regression probes."""

    judge: str | None = None
    threshold: float = THRESHOLD
    workloads: dict[str, WorkloadRealism]
    calibration: Calibration | None = None

    def has(self, signal: Signal) -> bool:
        """Whether any transcript got a score on it."""
        rungs = (rung for workload in self.workloads.values() for rung in workload.rungs.values())
        return any(signal in rung and rung[signal].scored for rung in rungs)


class FileRealism(Record):
    """What `evalgap realism --json` prints."""

    format: Literal[1] = 1
    transcripts: int
    judge: str | None
    threshold: float
    signals: dict[Signal, Reading]
    calibration: Calibration | None = None
