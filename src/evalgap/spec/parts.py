"""A part of a draw: one workload's probes to answer, or its probes to refuse.

The two kinds are drawn, sized and stopped apart, so that a result on one never stands in for the
other. Draws from before there were parts have none, and treat a workload as a whole.
"""

from collections.abc import Container

from pydantic import ConfigDict, Field

from evalgap.spec.base import Record
from evalgap.spec.probe import Expect

NO_STRATUM = ""
"""The label of probes, and of traffic rows, that have none."""


class Part(Record):
    """As registered at the draw. An unknown field is passed over, as in all of the ledger."""

    model_config = ConfigDict(extra="ignore")

    workload: str
    expect: Expect
    most: int
    """How many probes it takes; in waves, how many it may take."""
    pool_share: float = 1.0
    """This kind's share of the workload's pool."""
    shares: dict[str, float] = Field(default={})
    """By stratum, the share of traffic that it stands for. Empty where nothing is weighted."""
    traffic_rows: int = 0
    """How many rows of the traffic sample `shares` rests on."""
    unprobed: float = 0.0
    """The share of traffic in common strata for which the pool has no probe."""


def refusal_key(workload: str) -> str:
    """Names the probes to refuse, in a workload that has probes to answer too."""
    return f"{workload}/refuse"


def part_key(keys: Container[str], workload: str, expect: str) -> str:
    """Which of a draw's `keys` a probe falls under. A workload's only part has its name."""
    apart = refusal_key(workload)
    return apart if expect == "refuse" and apart in keys else workload


def workload_of(key: str) -> str:
    return key.partition("/")[0]
