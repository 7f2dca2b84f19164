"""Systems or audits side by side. Every difference is the second minus the first."""

from typing import Literal

from evalgap.spec.estimate import Estimate
from evalgap.spec.record import Record


class Reading(Record):
    """One system's result on one dimension of one workload, as its own results.json gives it."""

    name: str
    probes: int
    eval: float
    production: float
    delta: Estimate
    residual: Estimate | None
    """None where it is not separated from the other causes."""


class Difference(Record):
    """Of the observed scores, paired by probe where both sides have the probe."""

    first: str
    second: str
    shared: int
    """Probes on both sides."""
    eval: Estimate
    production: Estimate
    delta: Estimate
    reversal: float
    """The probability that production orders the two otherwise than the benchmark does."""


class Comparison(Record):
    workload: str
    dimension: str
    unit: str
    judged: bool
    """Some side has a tolerance for it."""
    readings: tuple[Reading, ...]
    differences: tuple[Difference, ...]
    rank_correlation: float | None
    """Spearman's, between the two shapes. None where all tie in one shape."""
    enough_to_rank: bool
    """False with so few systems that even perfect agreement could be chance."""


class Comparisons(Record):
    """What `evalgap compare --format json` prints."""

    format: Literal[1] = 1
    level: float
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]
