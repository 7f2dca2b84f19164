"""How far the graders can be trusted: their canaries, and their agreement with people."""

from evalgap.spec.ladder import Rung
from evalgap.spec.record import Record


class CanaryMiss(Record):
    canary: str
    """Such as "built-in canary 2" or "canary 1 of audit.yaml"."""
    expected: str
    got: str


class CanaryOutcome(Record):
    """Of one grader."""

    tried: int
    misses: tuple[CanaryMiss, ...] = ()


class Agreement(Record):
    labelled: int
    agreement: float
    kappa: float | None
    """Cohen's. None where grader and people gave every reply one and the same score."""
    too_high: int
    """Replies that the grader scored 1 and people 0."""
    too_low: int


class Span(Record):
    mean: float
    low: float
    high: float


class Correction(Record):
    observed: float
    """The delta by the grader's scores."""
    delta: Span
    """The delta as people would have scored every reply."""
    bias: Span
    """What the grader's errors add to the delta."""
    error_gap: Span
    """The share of replies graded wrongly: production minus eval."""

    @property
    def lopsided(self) -> bool:
        """Whether the grader is shown to err more, or in another direction, on one shape."""
        return any(span.low > 0 or span.high < 0 for span in (self.bias, self.error_gap))


class GraderAudit(Record):
    """One workload on one dimension, against people's labels."""

    workload: str
    dimension: str
    rungs: dict[Rung, Agreement]
    correction: Correction | None
    """None until both shapes have labels."""
    flagged: bool
