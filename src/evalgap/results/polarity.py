"""Replaced by evalgap.verdict.rules."""

import pandas as pd

from evalgap.inference.table import Series
from evalgap.spec.audit import Audit, audited_workload
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Standard, Verdict, decide

__all__ = ["audited_workload", "meaning_of"]


def meaning_of(series: Series, audit: Audit | None, tolerance: float) -> Verdict:
    table = pd.DataFrame({"workload": [series.workload], series.column.name: [0.0]})
    dimension = Rules.of(table, 0.95, audit, tolerance=tolerance).dimension(series)
    return decide(series.sample, dimension, Standard())
