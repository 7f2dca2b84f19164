"""Everything that a report is made from: ids, numbers and public labels, never a probe."""

from dataclasses import dataclass

import pandas as pd

from evalgap.inference.table import paired_means
from evalgap.monitoring.findings import Monitored
from evalgap.spec.audit import Audit
from evalgap.spec.gate import Gate
from evalgap.spec.measures import Measures
from evalgap.spec.results import Results


@dataclass(frozen=True)
class ReportData:
    name: str
    results: Results
    pairs: pd.DataFrame = None  # type: ignore[assignment]
    """A row a probe and dimension: system, workload, dimension, probe, eval, production."""
    audit: Audit | None = None
    measures: Measures | None = None
    gate: Gate | None = None
    scores: pd.DataFrame | None = None
    monitored: Monitored | None = None

    def __post_init__(self) -> None:
        if self.pairs is None:
            object.__setattr__(self, "pairs", paired_means(self.scores))
