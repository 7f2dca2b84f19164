"""How far production has moved since the earlier release, for the gate and for the looks.

Where the two were scored on the same probes, the earlier release stands in the benchmark's place
and the usual verdict decides. Otherwise two means are compared, which takes far more probes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.inference.differences import Values, contrast, values_of
from evalgap.inference.intervals import units
from evalgap.inference.table import Series
from evalgap.spec.base import Estimate
from evalgap.spec.baseline import BaselineScores, EarlierScores
from evalgap.spec.criteria import Criteria
from evalgap.spec.dimensions import Dimension, is_amount
from evalgap.spec.scores import INFLATION, REGRESSION, is_dimension
from evalgap.verdict.rules import Rules

_ENOUGH_PAIRS = 0.5
"""The share of the smaller side's probes that the other must have too."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Change:
    """In one dimension of one workload."""

    before: float
    now: float
    estimate: Estimate
    pairs: int
    """0 where the means of different probes were compared."""
    state: Literal["met", "open", "missed"]


def paired_rules(rules: Rules, baseline: BaselineScores, workload: str) -> Rules | None:
    """With the earlier production as the `eval` rung. None if the two share too few probes."""
    now = _production_rows(rules.rows, workload)
    earlier, shared = _paired_with(baseline, workload, now)
    if earlier is None:
        return None
    columns = [column for column in now.columns if is_dimension(column)]
    now = now[now["probe"].isin(shared)]
    graded = _production_rows(as_graded(rules.rows), workload).groupby("probe")[columns].mean()
    corrected = now.groupby("probe")[columns].mean()
    # Nobody reviews the earlier replies, so doubts about grades are left out on both sides.
    now = now.drop(columns=[c for c in now.columns if c.startswith("meta_") and c != INFLATION])
    now = now.assign(same_as="")
    before = now.assign(rung="eval", unscored="")
    for column in columns:
        means = pd.Series(earlier.means.get(column, {}), dtype=float).reindex(corrected.index)
        # Where the grader gave both the same, a correction for the better is no gain on the other.
        given = graded[column].reindex(corrected.index)
        signs = _signs_of_better(rules, workload, column).reindex(corrected.index)
        raised = signs * (corrected[column] - given) > 0
        alike = np.isclose(means, given, atol=1e-6)
        before[column] = before["probe"].map(means.mask(raised & alike, corrected[column]))
    criteria = _no_worse(rules.criteria)
    return Rules(
        rules.audit,
        pd.concat([before, now], ignore_index=True),
        criteria,
        criteria,
        draws=rules.draws,
        parts=rules.parts,
    )


def changes(rules: Rules, baseline: BaselineScores, workload: str) -> dict[str, Change]:
    """By dimension, for those that are gated with a tolerance and that both releases measured."""
    paired, by_dimension = paired_rules(rules, baseline, workload), {}
    verdicts = {} if paired is None else paired.verdicts
    by_kind = {(v.dimension.column, _kind(v.dimension)): v for v in verdicts.values()}
    for series in _compared(rules, workload):
        dimension = rules.dimension(series)
        verdict = by_kind.get((dimension.column, _kind(dimension)))
        if verdict and "tolerance" in verdict.rulings:
            ruling, pairs = verdict.rulings["tolerance"], int(verdict.sample.paired.sum())
            by_dimension[series.dimension] = Change(
                verdict.eval,
                verdict.production,
                verdict.gap,
                pairs,
                "met" if ruling.passes else "missed" if ruling.state == "missed" else "open",
            )
        elif change := against_stored(rules, series, baseline):
            by_dimension[series.dimension] = change
    return by_dimension


def against_stored(
    rules: Rules, series: Series, baseline: BaselineScores, growth: float = 1.0
) -> Change | None:
    """This draw's mean against that of the earlier audit's own.

    Args:
        rules: Over this draw's scores.
        series: One of theirs.
        baseline: The earlier release.
        growth: Foresees the interval once this draw has so many times its probes.
    """
    now, dimension = values_of(series, "production"), rules.dimension(series)
    before = _stored_values(baseline.stored.get(series.workload), series, now.noise)
    if before is None or len(now.values) < 2:
        return None
    difference = contrast(before, now)
    variance = max(difference.variance - now.variance * (1 - 1 / growth), before.floor)
    estimate = replace(difference, variance=variance).estimate(rules.level(series.workload))
    estimate = estimate.within(1) if dimension.unit == "rate" else estimate
    better = None if dimension.turned else _better(dimension.name, dimension.better)
    losses = {"lower": (estimate.high, estimate.mean), "higher": (-estimate.low, -estimate.mean)}
    # With no better side known, a move either way counts.
    possible, seen = losses[better] if better else map(max, *losses.values())
    tolerance = (dimension.tolerance or 0) + _ROUNDING
    missed = seen > tolerance and estimate.excludes_zero
    return Change(
        float(before.values.mean()),
        float(now.values.mean()),
        estimate,
        pairs=0,
        state="met" if possible <= tolerance else "missed" if missed else "open",
    )


def could_be_settled(rules: Rules, baseline: BaselineScores, workload: str, growth: float) -> bool:
    """Whether an open comparison of two means would be met with so many times the probes."""
    for series in _compared(rules, workload):
        now = against_stored(rules, series, baseline)
        later = against_stored(rules, series, baseline, growth)
        if now and later and (now.state, later.state) == ("open", "met"):
            return True
    return False


def _compared(rules: Rules, workload: str) -> Iterator[Series]:
    for series in rules.series:
        dimension = rules.dimension(series)
        judged = dimension.gated and dimension.tolerance is not None
        if series.workload == workload and judged and series.sample.paired.any():
            yield series


def _signs_of_better(rules: Rules, workload: str, column: str) -> pd.Series:
    """By probe, 1 where a higher score is better, -1 where a lower is, and else 0."""
    signs: dict[str, int] = {}
    for series in rules.series:
        if (series.workload, series.column.name) == (workload, column):
            better = rules.dimension(series).better
            signs |= dict.fromkeys(series.probes, (better == "higher") - (better == "lower"))
    return pd.Series(signs, dtype=float)


def _production_rows(scores: pd.DataFrame, workload: str) -> pd.DataFrame:
    rows = scores[(scores["workload"] == workload) & (scores["rung"] == "production")]
    return rows[rows[REGRESSION] != "1"] if REGRESSION in rows else rows


def _paired_with(
    baseline: BaselineScores, workload: str, now: pd.DataFrame
) -> tuple[EarlierScores | None, set[str]]:
    """The earlier scores to pair these rows with, and the probes that count.

    A probe that the earlier system was sent and did not answer counts, as an unscored one.
    """
    probes, kinds = set(now["probe"]), set(now["expect"] == "refuse")
    resent, stored = baseline.resent.get(workload), baseline.stored.get(workload)
    if resent and len(probes & _scored(resent)) >= _ENOUGH_PAIRS * len(probes):
        return resent, probes
    if stored is None:
        return None, set()
    to_refuse = set(stored.to_refuse)
    alike = {probe for probe in _scored(stored) if (probe in to_refuse) in kinds}
    shared = probes & alike
    enough = len(shared) >= max(_ENOUGH_PAIRS * min(len(probes), len(alike)), 2)
    return (stored if enough else None), shared


def _scored(scores: EarlierScores) -> set[str]:
    return {probe for means in scores.means.values() for probe in means}


def _stored_values(stored: EarlierScores | None, series: Series, noise: float) -> Values | None:
    if stored is None:
        return None
    to_refuse, means = set(stored.to_refuse), stored.means.get(series.column.name, {})
    kinds = set(series.to_refuse.tolist())
    probes = [probe for probe in means if (probe in to_refuse) in kinds]
    if len(probes) < 2:
        return None
    families = pd.factorize(np.array([stored.families.get(p) or f"/{p}" for p in probes]))[0]
    values = np.array([means[probe] for probe in probes])
    return Values(np.array(probes, dtype=object), values, units(families), noise)


def _kind(dimension: Dimension) -> bool:
    """Refusal is two dimensions, whose names depend on which probes a table has."""
    return dimension.expect == "refuse"


def _better(name: str, stated: str | None) -> str | None:
    return stated or ("lower" if is_amount(name) else None)


def _no_worse(criteria: Criteria) -> Criteria:
    """The same tolerances, with a change for the better free, and no limits."""
    workloads = {
        workload: {
            name: rule.model_copy(
                update={"minimum": None, "maximum": None, "better": _better(name, rule.better)}
            )
            for name, rule in dimensions.items()
        }
        for workload, dimensions in criteria.workloads.items()
    }
    return criteria.model_copy(update={"direction": "harmful", "workloads": workloads})
