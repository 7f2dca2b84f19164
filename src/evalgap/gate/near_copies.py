"""Probes whose two wordings are all but the same show no gap, whatever real users would get."""

from collections.abc import Iterator

from evalgap.spec.findings import Finding
from evalgap.spec.measures import Measures

MOST_NEAR_COPIES = 0.5
"""Of a workload's drawn probes. Real requests never count: they need not differ."""


def near_copy_checks(measures: Measures | None) -> Iterator[Finding]:
    if measures is None or not measures.parts:  # An older draw keeps the rules that it had.
        return
    for workload, copies in measures.provenance.near_copies.items():
        drawn = measures.workloads[workload].drawn
        if copies > MOST_NEAR_COPIES * drawn:
            yield Finding.waivable(
                "near-copies",
                f"In {copies:,} of {drawn:,} probes the user's wording is the benchmark's, almost "
                "word for word, so a gap from users' wording could not show.",
                "Rewrite them, or seal real requests with `evalgap probes from-traffic`. If your "
                "users do write like the benchmark, waive this check.",
                workload,
            )
