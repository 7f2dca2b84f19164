"""A workload's strata: their weights in its verdict, and the gap in each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from evalgap.inference.sample import Mix, Sample
from evalgap.inference.table import Series
from evalgap.spec.parts import Part
from evalgap.verdict.thresholds import Verdict, decide

_SAME_SHARE = 0.005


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


def weighted(series: Series, part: Part) -> Sample:
    """The series' sample, weighted to what it stands for: the two kinds of probe as the pool has
    them, and the strata of the probes to answer as the traffic has them.

    Args:
        series: Of one workload.
        part: The registered part of that workload's probes to answer.
    """
    to_answer = ~series.to_refuse
    labels = series.strata[to_answer] if part.shares else np.zeros(to_answer.sum(), dtype=str)
    names, numbers = np.unique(labels, return_inverse=True)
    # A pool that had one kind at the draw says nothing of the other's share.
    has_both_kinds = to_answer.any() and series.to_refuse.any() and part.pool_share < 1
    answers = part.pool_share if has_both_kinds else float(to_answer.mean())
    is_oversampled = abs(answers - to_answer.mean()) > _SAME_SHARE
    if len(names) < 2 and not is_oversampled:
        return series.sample
    # A stratum that joined the pool after the draw counts as one row.
    traffic = np.array([part.shares.get(name) or 1 / max(part.traffic_rows, 1) for name in names])
    strata = np.full(len(to_answer), len(names))
    strata[to_answer] = numbers
    mix = Mix(
        shares=np.r_[answers * traffic / traffic.sum(), 1 - answers],
        rows=part.traffic_rows if len(names) > 1 else 0,
        known=len(names) if series.to_refuse.any() else None,
    )
    return replace(series.sample, strata=strata, mix=mix)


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
