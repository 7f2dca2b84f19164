"""One workload under each design, by the product's own looks and the gate's own interval."""

from dataclasses import dataclass, fields, replace

import numpy as np

from evalgap.inference.sample import Sample
from evalgap.sequential.boundaries import boundaries
from evalgap.sequential.looks import responds, states_of, stop_reason
from evalgap.spec.dimensions import Dimension
from evalgap.verdict.thresholds import Standard, Verdict, decide

LEVEL, TOLERANCE = 0.95, 0.05
ENDS, CONTROLS = 2, 7
"""Calls for a probe."""


@dataclass(frozen=True)
class Outcome:
    passed: bool
    probes: int
    laddered: int

    @property
    def calls(self) -> int:
        return ENDS * self.probes + CONTROLS * self.laddered


def first(sample: Sample, probes: int) -> Sample:
    arrays = {one.name: getattr(sample, one.name) for one in fields(sample)}
    return replace(sample, **{k: v[:probes] for k, v in arrays.items() if np.ndim(v)})


def fixed(sample: Sample, probes: int) -> Outcome:
    return Outcome(_verdict(first(sample, probes)).within_tolerance, probes, probes)


def sequential(sample: Sample, most: int) -> Outcome:
    """The probes go out in the order of the sample's rows, which must be random."""
    bounds = boundaries(most, LEVEL)
    for sent, futility in zip(bounds.looks, bounds.futility, strict=True):
        verdict = _verdict(replace(first(sample, sent), inflation=bounds.inflation))
        states = states_of(verdict, futility)
        reason = stop_reason(states.values(), last=sent == most)
        if reason and (reason != "pass" or sent >= bounds.looks[bounds.first_pass - 1]):
            break
    diagnosed = reason != "pass" or responds(first(sample, bounds.ladder))
    laddered = min(bounds.ladder_if_open, sent) if diagnosed else bounds.ladder
    return Outcome(verdict.within_tolerance, sent, laddered)


def _verdict(sample: Sample) -> Verdict:
    return decide(sample, Dimension("", "accuracy", tolerance=TOLERANCE), Standard(LEVEL))
