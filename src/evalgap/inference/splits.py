"""A term in two parts: fragility by its two steps, and length by the `padded` side rung.

The two parts' means add up to the term's. The probes show how a change in the term divides between
them, and that carries the model's pooling over to each.
"""

import numpy as np

from evalgap.inference.intervals import VARIANCE_FLOOR, scatter, t_quantile
from evalgap.inference.posterior import summary
from evalgap.inference.sample import COLUMN, Floats, Sample
from evalgap.inference.terms import Evidence, Step
from evalgap.spec.ladder import RUNGS, Rung, step_to
from evalgap.spec.results import NO_TERM, FragilitySplit, LengthSplit, Term

_Steps = tuple[tuple[Rung, Rung], tuple[Rung, Rung]]

_LENGTH: _Steps = step_to("padded"), ("padded", "lengthened")
_FRAGILITY: _Steps = step_to("reworded"), step_to("plain")


def length_split(
    sample: Sample, evidence: Evidence, draws: Floats, level: float
) -> LengthSplit | None:
    """`draws` are the length term's. None unless that term stands alone and `padded` is scored."""
    if Step(*step_to("lengthened"), "length") not in evidence.steps:
        return None
    split = _split(sample, _LENGTH, draws, level)
    if split is None:
        return None
    alone, content, probes = split
    return LengthSplit(alone=alone, content=content, probes=probes)


def fragility_split(
    sample: Sample, evidence: Evidence, draws: Floats, level: float
) -> FragilitySplit | None:
    """`draws` are fragility's. None unless the term is made of its own steps, and all of them."""
    counted = {(step.above, step.below) for step in evidence.steps if step.term == "fragility"}
    if counted != {step for step in _FRAGILITY if not sample.identical(*step)}:
        return None
    split = _split(sample, _FRAGILITY, draws, level)
    if split is None:
        return None
    rewording, template, _ = split
    return FragilitySplit(rewording=rewording, template=template)


def _split(
    sample: Sample, steps: _Steps, draws: Floats, level: float
) -> tuple[Term, Term, int] | None:
    """Each step's part of the term, and how many probes have both steps."""
    rows = sample.paired & sample.has(*steps[0], *steps[1])
    same = [sample.identical(*step) for step in steps]
    if not rows.any() or all(same):
        return None
    probes = int(rows.sum())
    if any(same):
        whole = Term(status="measured", **summary(draws, level).model_dump())
        return (NO_TERM, whole, probes) if same[0] else (whole, NO_TERM, probes)

    unit = np.eye(len(RUNGS))
    mapping = np.array([unit[COLUMN[below]] - unit[COLUMN[above]] for above, below in steps])
    parts = np.nan_to_num(sample.means[rows]) @ mapping.T
    spread = scatter(parts, sample.clusters[rows])
    covariance = (
        spread.matrix + VARIANCE_FLOOR * sample.scale**2 * mapping @ mapping.T
    ) / probes**2
    slopes = covariance.sum(axis=1) / covariance.sum()
    means = parts.mean(axis=0) + slopes * (draws.mean() - parts.mean(axis=0).sum())
    variances = np.diag(covariance) + slopes**2 * (draws.var() - covariance.sum())
    margins = t_quantile(spread.dof, level) * np.sqrt(variances)
    limit = 1.0 if sample.rate else np.inf
    first, second = (
        Term(
            status="measured",
            mean=mean,
            low=min(max(mean - margin, -limit), mean),
            high=max(min(mean + margin, limit), mean),
        )
        for mean, margin in zip(means.tolist(), margins.tolist(), strict=True)
    )
    return first, second, probes
