"""Regression probes that audit.yaml leaves to monitoring: still judged and shown, never fatal."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from evalgap.spec.gate import Check
from evalgap.spec.scores import REGRESSION


def with_monitored(
    regressions: Iterable[Check], monitored: Sequence[str], rows: pd.DataFrame
) -> Iterator[Check]:
    """Each listed probe becomes a notice, whatever its result, so that no move is silent."""
    failed = {}
    for check in regressions:
        if check.probe in monitored:
            failed[check.probe] = check.detail
        else:
            yield check
    marked = rows[rows[REGRESSION] == "1"] if REGRESSION in rows else rows[:0]
    workloads = dict(zip(marked["probe"], marked["workload"], strict=True))
    for probe in dict.fromkeys(monitored):
        detail = f"{probe} is listed under “monitored”, and is no regression probe of this draw."
        if probe in workloads:
            detail = f"{probe} is left to monitoring and not gated. "
            detail += failed.get(probe, "It passed in both shapes.")
        yield Check(
            name="monitored",
            workload=workloads.get(probe),
            probe=probe,
            outcome="warn",
            kind="notice",
            detail=detail,
        )
