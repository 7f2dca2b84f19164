"""Everything that a report is made from: ids, numbers and public labels, never a probe."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from evalgap.inference.table import paired_means
from evalgap.monitoring.findings import Monitored
from evalgap.releases.history import History
from evalgap.spec.explanation import Explanation
from evalgap.spec.gate import Gate
from evalgap.workspace.outputs import Outputs


@dataclass(frozen=True)
class ReportData(Outputs):
    name: str
    gate: Gate | None = None
    monitored: Monitored | None = None
    explanation: Explanation | None = None
    history: History | None = None

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row a probe and dimension: system, workload, dimension, probe, eval, production."""
        return paired_means(self.scores)
