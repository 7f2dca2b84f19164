"""How far production has moved since the earlier release, for the gate and for the looks.

Where the two were scored on the same probes, the earlier release stands in the benchmark's place
and the usual verdict decides. Otherwise two means are compared, which takes far more probes.
Either way, unsure grades count as they do in a gap, except that nobody decides the earlier ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from evalgap.decisions.corrections import as_graded
from evalgap.inference.differences import Values, contrast, values_of
from evalgap.inference.intervals import units
from evalgap.inference.sample import PRODUCTION, UNDECIDED, Floats
from evalgap.inference.score_test import critical_value
from evalgap.inference.table import Series
from evalgap.spec.base import Estimate
from evalgap.spec.baseline import BaselineScores, EarlierScores
from evalgap.spec.criteria import Criteria
from evalgap.spec.dimensions import Dimension, improving_side
from evalgap.spec.scores import (
    CORRECTED,
    INFLATION,
    PARTIAL_REFUSAL,
    REGRESSION,
    SAMPLED,
    UNSURE,
    is_dimension,
)
from evalgap.verdict.rules import Rules
from evalgap.verdict.unsure import GAP, Grades, Unsure

State = Literal["met", "open", "missed"]

_ENOUGH_PAIRS = 0.5
"""The share of the smaller side's probes that the other must have too."""
_ROUNDING = 1e-9
_ON_GRADES = (UNSURE, SAMPLED, CORRECTED, PARTIAL_REFUSAL)
"""The columns that say what is known of one reply's grades."""


@dataclass(frozen=True)
class Change:
    """In one dimension of one workload."""

    before: float
    now: float
    estimate: Estimate
    pairs: int
    """0 where the means of different probes were compared."""
    state: State
    unsure: Unsure
    basis: str = ""
    """As `Verdict.basis`."""

    @property
    def awaits_decisions(self) -> bool:
        """Whether it is open, and this release has unsure grades that a person could decide."""
        estimator = self.unsure.estimator
        has_undecided = estimator and estimator.grades.counts[:, 1, :, UNDECIDED].any()
        return self.state == "open" and bool(has_undecided)


def paired_rules(rules: Rules, baseline: BaselineScores, workload: str) -> Rules | None:
    """With the earlier production as the `eval` rung. None if the two share too few probes."""
    now = _production_rows(rules.rows, workload)
    earlier, shared = _paired_with(baseline, workload, now)
    if earlier is None:
        return None
    now = now[now["probe"].isin(shared)]
    others = [c for c in now.columns if c.startswith("meta_") and c not in (INFLATION, *_ON_GRADES)]
    now = now.drop(columns=others).assign(same_as="")
    before = _earlier_rows(earlier, now, _earlier_means(rules, workload, earlier, now))
    scores = pd.concat([before, now], ignore_index=True)
    criteria = _no_worse(rules.criteria)
    return Rules(
        rules.audit,
        scores.fillna(dict.fromkeys(_ON_GRADES, "")),
        criteria,
        criteria,
        draws=rules.draws,
        parts=rules.parts,
        against_earlier=True,
    )


def _earlier_means(
    rules: Rules, workload: str, earlier: EarlierScores, now: pd.DataFrame
) -> dict[str, pd.Series]:
    """By column and probe. Where the grader gave both releases the same, a correction for the
    better that someone picked is no gain on the other."""
    columns = [column for column in now.columns if is_dimension(column)]
    uncorrected = _production_rows(as_graded(rules.rows, keep_sampled=True), workload)
    corrected = now.groupby("probe")[columns].mean()
    graded = uncorrected.groupby("probe")[columns].mean().reindex(corrected.index)
    by_column = {}
    for column in columns:
        means = pd.Series(earlier.means.get(column, {}), dtype=float).reindex(corrected.index)
        signs = _signs_of_better(rules, workload, column).reindex(corrected.index)
        raised = signs * (corrected[column] - graded[column]) > 0
        alike = np.isclose(means, graded[column], atol=1e-6)
        by_column[column] = means.mask(raised & alike, corrected[column])
    return by_column


def _earlier_rows(
    earlier: EarlierScores, now: pd.DataFrame, means: dict[str, pd.Series]
) -> pd.DataFrame:
    """A row for each earlier reply. A probe's unsure ones come first, and the others share what
    is left of its mean."""
    probes = now.drop_duplicates("probe").drop(columns=list(_ON_GRADES), errors="ignore")
    repeats = [probes.assign(repeat=repeat) for repeat in range(earlier.repeats)]
    rows = pd.concat(repeats, ignore_index=True).assign(rung="eval", unscored="")
    marks = np.full(len(rows), "", dtype=object)
    for column, by_probe in means.items():
        scores = np.tile(probes["probe"].map(by_probe).to_numpy(float), (earlier.repeats, 1))
        is_unsure, unsure = np.zeros(scores.shape, dtype=bool), earlier.unsure.get(column, {})
        for at, probe in enumerate(probes["probe"] if unsure else ()):
            guesses = unsure.get(probe, ())
            count = len(guesses)
            if count:
                rest = (scores[:, at].sum() - sum(guesses)) / max(earlier.repeats - count, 1)
                scores[count:, at] = np.clip(rest, 0, 1)
                scores[:count, at], is_unsure[:count, at] = guesses, True
        rows[column] = scores.ravel()
        marks[is_unsure.ravel()] += f" {column}"
    return rows.assign(**{UNSURE: marks})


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
                verdict.unsure,
                verdict.basis,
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
    standard = replace(rules.standard(series.workload), against_earlier=True)
    is_rate = dimension.unit == "rate"
    grades = _grades(baseline.stored[series.workload], before, series) if is_rate else None
    unsure, count = standard.unsure(grades), len(before.values)

    def with_changes(changes: Floats) -> tuple[Values, Values]:
        first = replace(before, values=before.values + changes[:count, 0])
        return first, replace(now, values=now.values + changes[count:, 1])

    def interval(changes: Floats, critical: float) -> Estimate:
        first, second = with_changes(changes)
        difference = contrast(first, second)
        variance = max(difference.variance - second.variance * (1 - 1 / growth), first.floor)
        return replace(difference, variance=variance).estimate(2 * special.ndtr(critical) - 1)

    critical = critical_value(rules.level(series.workload))
    if unsure.estimator:
        likeliest = unsure.estimator.likeliest
        estimate = unsure.estimator.interval(interval, critical, GAP)
    else:
        likeliest = np.zeros((count + len(now.values), 2))
        estimate = interval(likeliest, critical)
    estimate = estimate.within(1) if is_rate else estimate
    better = None if dimension.turned else improving_side(dimension.name, dimension.better)
    losses = {"lower": (estimate.high, estimate.mean), "higher": (-estimate.low, -estimate.mean)}
    # With no better side known, a move either way counts.
    possible, seen = losses[better] if better else map(max, *losses.values())
    tolerance = (dimension.tolerance or 0) + _ROUNDING
    missed = seen > tolerance and estimate.excludes_zero
    state: State = "met" if possible <= tolerance else "missed" if missed else "open"
    earlier, later = (float(side.values.mean()) for side in with_changes(likeliest))
    return Change(earlier, later, estimate, pairs=0, state=state, unsure=unsure)


def _grades(stored: EarlierScores, before: Values, series: Series) -> Grades:
    """The earlier release's probes in the first shape, and then this one's in the second."""
    sample, count = series.sample, len(before.values)
    size = count + int(sample.paired.sum())
    counts, scored = np.zeros((size, 2, 2, 3), dtype=np.int64), np.ones((size, 2), dtype=np.int64)
    unsure = stored.unsure.get(series.column.name, {})
    for at, probe in enumerate(before.probes):
        for guess in unsure.get(probe, ()):
            counts[at, 0, int(guess >= 0.5), UNDECIDED] += 1
    if sample.unsure is not None:
        counts[count:, 1] = sample.unsure[sample.paired, 1]
    scored[:count, 0], scored[count:, 1] = stored.repeats, sample.scored[sample.paired, PRODUCTION]
    weights = np.zeros((size, 2))
    weights[:count, 0], weights[count:, 1] = 1 / count, 1 / (size - count)
    return Grades(counts, scored, weights)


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


def _no_worse(criteria: Criteria) -> Criteria:
    """The same tolerances, with a change for the better free, and no limits."""
    no_limits, workloads = {"minimum": None, "maximum": None}, {}
    for workload, dimensions in criteria.workloads.items():
        workloads[workload] = {
            name: rule.model_copy(update=no_limits | {"better": improving_side(name, rule.better)})
            for name, rule in dimensions.items()
        }
    return criteria.model_copy(update={"direction": "harmful", "workloads": workloads})
