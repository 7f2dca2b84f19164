"""The ladder's arithmetic: which step counts as which term, and what the probes say of each.

The terms of every probe that is scored in both shapes add up to its delta, and no step is split
unless a rung, or a change of refusal status, splits it.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evalgap.inference.intervals import RUNG_NOISE, scatter
from evalgap.inference.sample import COLUMN, Flags, Floats, Sample
from evalgap.spec.ladder import LADDER, STEPS, TERMS, Rung, TermName

_ENOUGH_FOR_A_SPLIT = 20
_HALF_CREDIT_AT = 5.0
"""In flips: the observed scatter at which a rung keeps half of `RUNG_NOISE`."""
_LEAST_CREDIT = 0.1


@dataclass(frozen=True)
class Step:
    above: Rung
    below: Rung
    term: TermName
    merged: tuple[TermName, ...] = ()
    """The other terms that it spans."""
    splits: bool = False
    """Whether safety cue is taken out of it."""


@dataclass(frozen=True)
class Evidence:
    """A Student-t likelihood for one workload's terms. Vectors follow `TERMS`."""

    mean: Floats
    root: Floats
    """The lower Cholesky factor of its scale matrix; zero for a term that is not measured."""
    freedom: float
    scale: float
    rate: bool
    measured: Flags
    pooled: Flags
    steps: tuple[Step, ...]
    clusters: int
    complete: int
    """How many probes have every rung that the split rests on."""

    def merged_into(self, term: TermName) -> TermName | None:
        return next((step.term for step in self.steps if term in step.merged), None)

    @property
    def residual_is_alone(self) -> bool:
        return not any(step.term == "residual" and step.merged for step in self.steps)


def weigh(sample: Sample) -> Evidence:
    """Needs at least one probe that is scored in both shapes."""
    rungs = _usable_rungs(sample)
    complete = sample.has(*rungs)
    steps = tuple(
        _step(sample, above, below)
        for above, below in pairwise(rungs)
        if not sample.identical(above, below)
    )
    if not steps and sample.differences.any():
        # The rungs are copies wherever they exist, yet some probe without them has a delta.
        steps, complete = (_step(sample, "eval", "production"),), sample.paired
    parts, mapping = _contributions(sample, steps, complete)
    measured = np.asarray(mapping.any(axis=1))
    seen = scatter(parts, sample.clusters[complete]).matrix / sample.scale**2
    noise = RUNG_NOISE * sample.scale**2 * (mapping * _still_needed(seen, mapping)) @ mapping.T
    if steps and complete.sum() < sample.paired.sum():
        parts, noise = _extend(parts, noise, sample.differences, complete[sample.paired])
    found = scatter(parts, sample.clusters[sample.paired])
    block = np.ix_(measured, measured)
    root = np.zeros_like(noise)
    root[block] = np.linalg.cholesky((found.matrix + noise)[block]) / len(parts)
    mixed = {term for step in steps if step.merged for term in (step.term, *step.merged)}
    return Evidence(
        mean=parts.mean(axis=0) if steps else np.zeros(len(TERMS)),
        root=root,
        freedom=found.freedom,
        scale=sample.scale,
        rate=sample.rate,
        measured=measured,
        pooled=measured & np.array([term not in mixed for term in TERMS]),
        steps=steps,
        clusters=found.clusters,
        complete=int(complete.sum()),
    )


def _usable_rungs(sample: Sample) -> list[Rung]:
    """Drops the thinnest middle rungs until enough probes have all that are left."""
    enough = min(_ENOUGH_FOR_A_SPLIT, sample.paired.sum() / 2)
    rungs = list(LADDER)
    while sample.has(*rungs).sum() < enough:
        rungs.remove(min(rungs[1:-1], key=lambda rung: sample.has(rung)[sample.paired].sum()))
    return rungs


def _step(sample: Sample, above: Rung, below: Rung) -> Step:
    crossed = LADDER[LADDER.index(above) + 1 : LADDER.index(below) + 1]
    spanned = [STEPS[rung] for rung in crossed]
    term: TermName = "residual" if "residual" in spanned else spanned[-1]
    if term == "shift" and sample.refusal:
        term = spanned[-1] = "safety_cue"
    elif spanned == ["shift"] and sample.cue is not None:
        return Step(above, below, term, splits=True)
    elif below == "production":
        spanned.append("safety_cue")
    return Step(above, below, term, tuple(t for t in TERMS if t in spanned and t != term))


def _contributions(sample: Sample, steps: tuple[Step, ...], rows: Flags) -> tuple[Floats, Floats]:
    """Each probe's terms, and the matrix that maps distinct rungs to terms."""
    means = sample.means[rows]
    parts = np.zeros((len(means), len(TERMS)))
    links: list[TermName] = []
    for step in steps:
        change = means[:, COLUMN[step.below]] - means[:, COLUMN[step.above]]
        if step.splits and sample.cue is not None:
            parts[:, TERMS.index("safety_cue")] += sample.cue[rows]
            change -= sample.cue[rows]
            links.append("safety_cue")
        parts[:, TERMS.index(step.term)] += change
        links.append(step.term)
    mapping = np.zeros((len(TERMS), len(links) + 1))
    for position, term in enumerate(links):
        mapping[TERMS.index(term), position : position + 2] += (-1, 1)
    return parts, mapping


def _still_needed(seen: Floats, mapping: Floats) -> Floats:
    """The share of `RUNG_NOISE` that each distinct rung keeps.

    The credit stands in for flips that were too rare to be seen, so it fades once plenty are. A
    rung goes by the quietest quantity that it is part of, the delta included.
    """
    quantities = np.vstack([mapping, mapping.sum(axis=0)])
    flips = np.append(np.diag(seen), seen.sum())
    quietest = np.where(quantities != 0, flips[:, None], np.inf).min(axis=0)
    return np.asarray(np.maximum(1 / (1 + (quietest / _HALF_CREDIT_AT) ** 2), _LEAST_CREDIT))


def _extend(parts: Floats, noise: Floats, deltas: Floats, complete: Flags) -> tuple[Floats, Floats]:
    """Brings in the probes that have both shapes but miss a rung between them.

    This is the regression estimator of two-phase sampling: the complete probes show how a delta
    divides among the terms, and all probes give the delta. What the regression leaves over is
    weighted up, so that the split is no surer than the complete probes make it.
    """
    centred = parts - parts.mean(axis=0)
    with_delta = (np.einsum("pi,pj->ij", centred, centred) + noise).sum(axis=1)
    slope = with_delta / with_delta.sum()
    weight = len(deltas) / len(parts)
    extended = parts.mean(axis=0) + np.outer(deltas - deltas[complete].mean(), slope)
    extended[complete] += weight * (parts - extended[complete])
    leftover = np.eye(len(TERMS)) - slope[:, None]
    return extended, noise + (weight**2 - 1) * leftover @ noise @ leftover.T
