"""From a scores table to its results.

The same scores and settings give the same results, whatever the order of the rows. Each system is
fitted apart, with draws that are independent of the others'.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evalgap.inference.diagnostics import checked_fit
from evalgap.inference.posterior import DimensionFit, write_posterior
from evalgap.inference.sample import Floats
from evalgap.inference.table import Series, SystemScores
from evalgap.inference.task_mix import Traffic
from evalgap.inference.terms import summarize_likelihood
from evalgap.ladder.twin import lacks_twin
from evalgap.results.awareness import statement
from evalgap.results.comparison import with_comparisons
from evalgap.results.headline import headline, headline_of_several
from evalgap.results.limits import limits_of
from evalgap.results.measurement import Adjusted, Fitted, adjusted, measure, total
from evalgap.review.readings import with_readings
from evalgap.spec.audit import Audit, audited_workload
from evalgap.spec.conversation import Sampling
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import STEPS, Rung, TermName
from evalgap.spec.measures import Measures
from evalgap.spec.params import FitSettings
from evalgap.spec.results import (
    Diagnostics,
    DimensionResult,
    Results,
    SystemResults,
    Total,
    WorkloadResult,
)
from evalgap.spec.scores import PARAPHRASE
from evalgap.verdict.rules import Rules


@dataclass(frozen=True)
class Assessment:
    results: Results
    fits: tuple[DimensionFit, ...]

    def draws(self, workload: str, dimension: str, system: str | None = None) -> Floats:
        """By chain, draw and term, for the first system unless told. Terms sum to the delta."""
        name = system or self.results.system or ""
        for group in self.fits:
            if group.system == name and (workload, dimension) in group.members:
                return group.fit.terms[:, :, group.members.index((workload, dimension))]
        raise KeyError((name, workload, dimension))

    def save_posterior(self, path: Path) -> None:
        write_posterior(self.fits, self.results.settings, path)


def assess(
    scores: pd.DataFrame,
    settings: FitSettings,
    audit: Audit | None = None,
    tolerance: float = 0.05,
    *,
    shares: Mapping[str, float] | None = None,
    measures: Measures | None = None,
    realism_moves: Mapping[str, Collection[TermName]] | None = None,
) -> Assessment:
    """Fits a table of scores, and judges it.

    An audit in which nothing was scored still gets results, which say so and which a gate can
    refuse. A table on its own with nothing to compare is bad input.

    Args:
        scores: As `read_scores` gives them.
        settings: The sampler's, and the level of the intervals.
        audit: What is asked of each workload.
        tolerance: For rates, where there is no audit.
        shares: Each workload's part of the traffic, where there is no audit.
        measures: The registered criteria, the earlier draws and the traffic's mix of tasks.
        realism_moves: By workload, the terms over whose steps a request comes to look more or
            less real.
    """
    if audit:
        shares = {workload.name: workload.traffic_share for workload in audit.workloads}
    assessor = _Assessor(settings, audit, measures, shares or {}, realism_moves or {})
    systems, fits = [], []
    rules = Rules.of(scores, settings.level, audit, measures, tolerance)
    for position, system_rules in enumerate(rules.of_each_system()):
        system, its_fits = assessor.system(system_rules, position)
        systems.append(system)
        fits += its_fits
    if not systems or not (fits or audit):
        raise InputError(
            "No probe is scored on both the eval and the production rung, so there is no gap to "
            "measure. Give a probe the same workload, id and system on both."
        )
    others = {system.system or "": system for system in systems[1:]}
    results = Results(**dict(systems[0]), settings=settings, other_systems=others)
    if others:
        results = results.model_copy(update={"headline": headline_of_several(systems)})
    results = with_comparisons(with_readings(results, rules), scores, rules.parts)
    return Assessment(results, tuple(fits))


@dataclass(frozen=True)
class _Assessor:
    settings: FitSettings
    audit: Audit | None
    measures: Measures | None
    shares: Mapping[str, float]
    realism_moves: Mapping[str, Collection[TermName]]

    def system(self, rules: Rules, position: int) -> tuple[SystemResults, list[DimensionFit]]:
        scores, level = rules.table, self.settings.level
        assert scores is not None
        groups: dict[str, list[Series]] = {}
        for series in rules.series:
            if series.sample.paired.any():
                groups.setdefault(series.group, []).append(series)
        fits: list[DimensionFit] = []
        every_fitted: list[Fitted] = []
        diagnostics: dict[str, Diagnostics] = {}
        for group, members in groups.items():
            evidence = [summarize_likelihood(series.sample) for series in members]
            fit, diagnostics[group] = checked_fit(evidence, self._seeded(position, group))
            names = tuple((series.workload, series.dimension) for series in members)
            fits.append(DimensionFit(scores.name, group, names, fit))
            for at, series in enumerate(members):
                every_fitted.append(Fitted(series, evidence[at], fit.terms[:, :, at]))
        measured = [
            (fitted, self._measure(fitted, among, scores, rules))
            for fitted, among in zip(every_fitted, adjusted(every_fitted, level), strict=True)
        ]
        totals: dict[str, Total] = {}
        for group, members in groups.items():
            results = [pair for pair in measured if pair[0].series.group == group]
            shares = [self.shares.get(series.workload) for series in members]
            totals[group] = total(results, shares, level)
        workloads = self._workloads(rules, scores, measured)
        findings = tuple(limits_of(rules, every_fitted, workloads, diagnostics, self.measures))
        return SystemResults(
            system=scores.name or None,
            headline=headline(workloads, level, findings),
            workloads=workloads,
            totals=totals,
            diagnostics=diagnostics,
            findings=findings,
        ), fits

    def _measure(
        self, fitted: Fitted, among: Adjusted, scores: SystemScores, rules: Rules
    ) -> DimensionResult:
        name = fitted.series.workload
        measured = self.measures.workloads.get(name) if self.measures else None
        result = measure(
            fitted,
            rules.verdict(fitted.series),
            self.settings.level,
            among=among,
            strata=rules.strata(fitted.series),
            few_frames=scores.few_frames,
            realism_moves=self.realism_moves.get(name, ()),
            traffic=Traffic(measured.strata, measured.other_strata) if measured else None,
        )
        declared = audited_workload(self.audit, name)
        sampling_alone = [
            STEPS[rung]
            for rung, settings in self._differences(name).items()
            if set(settings) <= set(Sampling.model_fields)
        ]
        awareness = statement(result, bool(declared and lacks_twin(declared)), sampling_alone)
        return result.model_copy(update={"awareness_statement": awareness})

    def _differences(self, workload: str) -> dict[Rung, tuple[str, ...]]:
        measured = self.measures.workloads.get(workload) if self.measures else None
        return measured.differences if measured else {}

    def _workloads(
        self, rules: Rules, scores: SystemScores, measured: list[tuple[Fitted, DimensionResult]]
    ) -> dict[str, WorkloadResult]:
        paraphrased = set(scores.workloads)
        if self.audit and PARAPHRASE in rules.scores:
            paraphrased = set(rules.scores.loc[rules.scores[PARAPHRASE] != "", "workload"])
        rungs = scores.rung_counts()
        audited = [workload.name for workload in self.audit.workloads] if self.audit else []
        results = {(fit.series.workload, fit.series.dimension): result for fit, result in measured}
        from_logs = self.measures.provenance.real_requests if self.measures else {}
        workloads = {}
        for name in dict.fromkeys([*audited, *scores.workloads]):
            dimensions = [series.dimension for series in rules.series if series.workload == name]
            scored = [dimension for dimension in dimensions if (name, dimension) in results]
            workloads[name] = WorkloadResult(
                probes=scores.probes(name) if dimensions else 0,
                traffic_share=self.shares.get(name),
                rungs=rungs.get(name, {}),
                dimensions={dimension: results[name, dimension] for dimension in scored},
                unmeasured=tuple(dimension for dimension in dimensions if dimension not in scored),
                differences=self._differences(name),
                paraphrased=name in paraphrased,
                real_requests=name in from_logs and from_logs[name].all_real,
            )
        return workloads

    def _seeded(self, position: int, group: str) -> FitSettings:
        """A seed for each fit, so that adding a dimension changes no other's draws."""
        digest = hashlib.sha256(f"{self.settings.seed}/{position}/{group}".encode()).digest()
        return self.settings.model_copy(update={"seed": int.from_bytes(digest[:4])})
