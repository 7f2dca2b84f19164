"""A workload's strata: their weights in its verdict, and the gap in each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from evalgap.inference.sample import Mix, Sample
from evalgap.inference.table import Series
from evalgap.verdict.thresholds import Verdict, decide


@dataclass(frozen=True)
class Stratum:
    name: str
    """ "" for the probes with no label."""
    weight: float
    """In the workload's verdict."""
    verdict: Verdict
    """On the tolerance alone. The intervals of all of a workload's strata hold together."""

    @property
    def surely_beyond(self) -> bool:
        ruling = self.verdict.rulings.get("tolerance")
        return ruling is not None and ruling.sure


def at_traffics_mix(series: Series, shares: Mapping[str, float], rows: int) -> Sample:
    """The series' sample, with its probes to answer weighted as the traffic is.

    Args:
        series: Its probes to refuse keep the weight that they have.
        shares: Of the traffic, by stratum.
        rows: How many rows of traffic the shares rest on.
    """
    to_answer = ~series.to_refuse
    names, numbers = np.unique(series.strata[to_answer], return_inverse=True)
    if len(names) < 2 or not shares:
        return series.sample
    # A stratum that joined the pool after the draw counts as one row.
    traffic = np.array([shares.get(name) or 1 / max(rows, 1) for name in names])
    weights = np.r_[to_answer.mean() * traffic / traffic.sum(), series.to_refuse.mean()]
    strata = np.full(len(to_answer), len(names))
    strata[to_answer] = numbers
    return replace(series.sample, strata=strata, mix=Mix(weights, rows))


def strata_of(series: Series, sample: Sample, whole: Verdict) -> Iterator[Stratum]:
    """Each stratum by name, if there are several.

    Args:
        series: It gives each probe's stratum.
        sample: Its sample, with the weights.
        whole: The verdict on all of it.
    """
    paired_strata = series.strata[sample.paired]
    names = np.unique(paired_strata)
    if len(names) < 2:
        return
    dimension = replace(whole.dimension, minimum=None, maximum=None)
    standard = replace(whole.standard, level=1 - (1 - whole.standard.level) / len(names), p_holm=1)
    unweighted = replace(sample, mix=None, unsure=None)
    for name in names:
        weight = float(sample.weights[paired_strata == name].sum())
        verdict = decide(unweighted.of_probes(series.strata == name), dimension, standard)
        yield Stratum(str(name), weight, verdict)
