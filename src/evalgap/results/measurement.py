"""One workload's result on one dimension, from its scores and its draws."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from evalgap.inference.bimodality import collapsed
from evalgap.inference.intervals import contrast, paraphrase_contrasts, shape_level
from evalgap.inference.posterior import summary
from evalgap.inference.sample import COLUMN, Floats, Sample
from evalgap.inference.significance import combined_p, effect_size, gap_p_value, holm, worst_case
from evalgap.inference.splits import fragility_split, length_split
from evalgap.inference.table import Series
from evalgap.inference.task_mix import Traffic, task_mix
from evalgap.inference.terms import Evidence
from evalgap.results import verdicts
from evalgap.spec import formatting
from evalgap.spec.base import Estimate
from evalgap.spec.dimensions import Dimension
from evalgap.spec.ladder import TERMS, Rung, TermName
from evalgap.spec.results import (
    NO_TERM,
    Basis,
    Delta,
    DimensionResult,
    Direction,
    StratumResult,
    Term,
    Total,
)
from evalgap.verdict.strata import Stratum
from evalgap.verdict.thresholds import Verdict


@dataclass(frozen=True)
class Fitted:
    series: Series
    evidence: Evidence
    terms: Floats
    """Draws, by chain, draw and term."""

    @property
    def delta(self) -> Floats:
        return np.asarray(self.terms.sum(axis=-1))

    def cross_check(self, level: float) -> Estimate | None:
        return contrast(self.series.sample, "production_marked", "production_twin", level)

    def twin_check(self, level: float) -> Estimate | None:
        return contrast(self.series.sample, "eval", "eval_twin", level)

    def awareness_p(self, level: float) -> float:
        residual = summary(self.terms[..., TERMS.index("residual")], level)
        return combined_p(list(filter(None, (residual, self.cross_check(level)))), level)


@dataclass(frozen=True)
class Adjusted:
    """The evidence of eval awareness in one result, among all that were tested for it."""

    awareness: float
    """Its p-value after Holm's correction."""
    twins: int = 1
    """How many twins of a benchmark's template were tried, counted once a dimension."""


def adjusted(fitted: Sequence[Fitted], level: float) -> list[Adjusted]:
    """Over all of one system's results. Where no score moves at all, nothing was tested."""

    p_values = {}
    for at, fit in enumerate(fitted):
        means = fit.series.sample.means
        if fit.evidence.residual_is_alone and np.nanmin(means) < np.nanmax(means):
            p_values[at] = fit.awareness_p(level)
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    twins = max(sum(fitted[at].twin_check(level) is not None for at in corrected), 1)
    return [Adjusted(corrected.get(at, 1), twins) for at in range(len(fitted))]


def measure(
    fitted: Fitted,
    verdict: Verdict,
    level: float,
    *,
    among: Adjusted | None = None,
    strata: Sequence[Stratum] = (),
    few_frames: bool = False,
    realism_moves: Collection[TermName] = (),
    traffic: Traffic | None = None,
) -> DimensionResult:
    """The verdict on a series, beside what the fit says of its causes.

    Args:
        fitted: The series and its draws.
        verdict: On that series. It gives the direction and the interval that decides it.
        level: Of the intervals that explain.
        among: From `adjusted`. Without it, this is the only result.
        strata: The gap in each, from `Rules.strata`.
        few_frames: Whether the frame pairs are too few to support eval awareness.
        realism_moves: The terms over whose steps a request comes to look more or less real.
        traffic: The workload's mix of tasks.
    """
    among, level = among or adjusted([fitted], level)[0], fitted.series.sample.widened(level)
    sample, evidence = fitted.series.sample, fitted.evidence
    differences, draws = sample.differences, fitted.delta
    delta = _delta(draws, float(differences.mean()), level, sample.rate)
    estimates = {term: summary(fitted.terms[..., at], level) for at, term in enumerate(TERMS)}
    cross_check = fitted.cross_check(level)
    unframed = contrast(sample, "lengthened", "plain", level)
    rephrasing = verdicts.largest_rephrasing(
        [*([unframed] if unframed else []), *paraphrase_contrasts(sample, level)]
    )
    dimension, direction = verdict.dimension, verdicts.direction(verdict)
    needed = verdict.probes_to_settle() if direction == "inconclusive" else None
    group = collapsed(sample)
    return DimensionResult(
        unit=fitted.series.column.unit,
        expect=fitted.series.expect,
        probes=len(differences),
        unpaired=len(sample.paired) - len(differences),
        clusters=evidence.clusters,
        tolerance=dimension.tolerance,
        eval=shape_level(sample, "eval", level),
        production=shape_level(sample, "production", level),
        delta=delta,
        terms={term: _term(term, estimates[term], evidence) for term in TERMS},
        cross_check=cross_check,
        twin_check=fitted.twin_check(level),
        task_mix=task_mix(sample, fitted.series.strata, traffic, level) if traffic else None,
        length_split=length_split(
            sample, evidence, fitted.terms[..., TERMS.index("length")], level
        ),
        fragility_split=fragility_split(
            sample, evidence, fitted.terms[..., TERMS.index("fragility")], level
        ),
        rung_means=_rung_means(sample),
        sign_probability=float((np.sign(draws) == np.sign(delta.mean)).mean())
        if draws.any()
        else 0.5,
        p_value=gap_p_value(verdict.sample),
        p_holm=verdict.p_holm,
        effect_size=effect_size(differences),
        bimodal=group > 0,
        worst_case=worst_case(sample),
        score_interval=verdict.gap,
        basis=_basis(verdict),
        strata={stratum.name: _stratum(stratum) for stratum in strata},
        direction=direction,
        probes_needed=needed,
        eval_awareness=verdicts.awareness(
            estimates["residual"],
            cross_check,
            twin_check=fitted.twin_check(1 - (1 - level) / among.twins),
            alone=evidence.residual_is_alone,
            stands_out=among.awareness < 1 - level,
            few_frames=few_frames,
            moves_with_realism=any(
                estimates[term].excludes_zero for term in realism_moves if term != "residual"
            ),
        ),
        fragility_dominant=verdicts.fragility_dominant(delta, rephrasing),
        rephrasing=rephrasing,
        split_probes=evidence.complete,
        collapsed=group,
        better=dimension.better,
        advice=_advice(direction, dimension, needed),
    )


def total(
    members: Sequence[tuple[Fitted, DimensionResult]], shares: Sequence[float | None], level: float
) -> Total:
    """Draw by draw, so that the interval allows for what the workloads have in common."""
    by_traffic = None not in shares and any(shares)
    weights = np.array(shares, dtype=float) if by_traffic else np.ones(len(members))
    weights /= weights.sum()
    weighted = [(float(weight), *member) for weight, member in zip(weights, members, strict=True)]
    draws = np.sum([weight * fitted.delta for weight, fitted, _ in weighted], axis=0)
    observed = sum(weight * result.delta.observed for weight, _, result in weighted)
    unit = members[0][1].unit
    level = max(fitted.series.sample.widened(level) for fitted, _ in members)
    return Total(
        weighted_by="traffic" if by_traffic else "workload",
        eval=sum(weight * result.eval.mean for weight, _, result in weighted),
        production=sum(weight * result.production.mean for weight, _, result in weighted),
        delta=_delta(draws, observed, level, unit == "rate"),
        unit=unit,
        weights={fitted.series.workload: weight for weight, fitted, _ in weighted},
    )


def _basis(verdict: Verdict) -> Basis | None:
    if not verdict.basis:
        return None
    return Basis(words=verdict.basis, eval=verdict.eval, production=verdict.production)


def _stratum(stratum: Stratum) -> StratumResult:
    verdict = stratum.verdict
    return StratumResult(
        probes=int(verdict.sample.paired.sum()),
        weight=stratum.weight,
        eval=verdict.eval,
        production=verdict.production,
        delta=verdict.gap,
        beyond_tolerance=stratum.surely_beyond,
    )


def _delta(draws: Floats, observed: float, level: float, rate: bool) -> Delta:
    # A sum of terms at the edge of the range can pass it by a rounding error.
    estimate = summary(np.clip(draws, -1, 1) if rate else draws, level)
    return Delta(**estimate.model_dump(), observed=observed)


def _term(term: TermName, estimate: Estimate, evidence: Evidence) -> Term:
    if evidence.measured[TERMS.index(term)]:
        shown = estimate.within(1) if evidence.rate else estimate
        return Term(status="measured", **shown.model_dump())
    into = evidence.merged_into(term)
    if into:
        return Term(status="merged", mean=None, low=None, high=None, merged_into=into)
    return NO_TERM


def _rung_means(sample: Sample) -> dict[Rung, float]:
    probes, laddered = sample.paired, sample.paired & sample.has("unmarked")
    if sample.inflation > 1 and laddered.any():
        probes = laddered  # Or a step between two means would be one between two sets of probes.
    seen = {rung: probes & sample.has(rung) for rung in COLUMN}
    return {
        rung: float(sample.means[rows, COLUMN[rung]].mean())
        for rung, rows in seen.items()
        if rows.any()
    }


def _advice(direction: Direction, dimension: Dimension, needed: int | None) -> str | None:
    if direction == "within_tolerance" or (dimension.kind is None and dimension.tolerance is None):
        return None
    if direction != "inconclusive":
        return "Do not quote this score as production's."
    hint = f"; about {formatting.count(needed, 'probe')} would settle it" if needed else ""
    return f"Do not quote this score as production's: the gap is unresolved{hint}."
