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
from evalgap.results.measurement import Adjusted, Fitted, adjusted, measure, total
from evalgap.results.readings import with_readings
from evalgap.results.warnings import warnings_of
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
from evalgap.verdict.rules import Rules


@dataclass(frozen=True)
class Assessment:
    results: Results
    fits: tuple[DimensionFit, ...]

    def draws(self, workload: str, dimension: str, system: str | None = None) -> Floats:
        """By chain, draw and term, for the first system unless told. Terms sum to the delta."""
        name = system or self.results.system or ""
        for one in self.fits:
            if one.system == name and (workload, dimension) in one.members:
                return one.fit.terms[:, :, one.members.index((workload, dimension))]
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
    """`tolerance`, for rates, and the workloads' `shares` of traffic stand in for an audit's.
    `measures` gives the traffic's mix of tasks. `realism_moves` names, by workload, the terms over
    whose steps a request comes to look more or less real.

    An audit in which nothing was scored still gets results, which say so and which a gate can
    refuse. A table on its own with nothing to compare is bad input.
    """
    if audit:
        shares = {workload.name: workload.traffic_share for workload in audit.workloads}
    measured = measures.workloads if measures else {}
    traffic = {
        name: Traffic(workload.strata, workload.other_strata) for name, workload in measured.items()
    }
    differences = {name: one.differences for name, one in measured.items()}
    assessor = _Assessor(
        settings,
        audit,
        shares or {},
        traffic,
        realism_moves or {},
        differences,
    )
    systems, fits = [], []
    rules = Rules.of(scores, settings.level, audit, measures, tolerance)
    for position, system in enumerate(rules.of_each_system()):
        found, own = assessor.system(system, position)
        systems.append(found)
        fits += own
    if not systems or not (fits or audit):
        raise InputError(
            "No probe is scored on both the eval and the production rung, so there is no gap to "
            "measure. Give a probe the same workload, id and system on both."
        )
    others = {one.system or "": one for one in systems[1:]}
    results = Results(**dict(systems[0]), settings=settings, other_systems=others)
    if others:
        results = results.model_copy(update={"headline": headline_of_several(systems)})
    return Assessment(with_comparisons(with_readings(results, scores), scores), tuple(fits))


@dataclass(frozen=True)
class _Assessor:
    settings: FitSettings
    audit: Audit | None
    shares: Mapping[str, float]
    traffic: Mapping[str, Traffic]
    realism_moves: Mapping[str, Collection[TermName]]
    differences: Mapping[str, dict[Rung, tuple[str, ...]]]

    def system(self, rules: Rules, position: int) -> tuple[SystemResults, list[DimensionFit]]:
        scores, series = rules.table, rules.series
        assert scores is not None
        groups: dict[str, list[Series]] = {}
        for one in series:
            if one.sample.paired.any():
                groups.setdefault(one.group, []).append(one)
        fits: list[DimensionFit] = []
        every_fit: list[Fitted] = []
        diagnostics: dict[str, Diagnostics] = {}
        for group, members in groups.items():
            evidence = [summarize_likelihood(one.sample) for one in members]
            fit, diagnostics[group] = checked_fit(evidence, self._seeded(position, group))
            names = tuple((one.workload, one.dimension) for one in members)
            fits.append(DimensionFit(scores.name, group, names, fit))
            every_fit += [
                Fitted(one, evidence[i], fit.terms[:, :, i]) for i, one in enumerate(members)
            ]
        measured = [
            (one, self._measure(one, among, scores, rules))
            for one, among in zip(every_fit, adjusted(every_fit, self.settings.level), strict=True)
        ]
        totals: dict[str, Total] = {}
        for group, members in groups.items():
            results = [pair for pair in measured if pair[0].series.group == group]
            shares = [self.shares.get(one.workload) for one in members]
            totals[group] = total(results, shares, self.settings.level)
        workloads = self._workloads(scores, series, measured)
        sound = all(one.ok for one in diagnostics.values())
        coded = list(
            warnings_of(scores, every_fit, workloads, diagnostics, self.audit, self.traffic)
        )
        return SystemResults(
            system=scores.name or None,
            headline=headline(workloads, self.settings.level, sound),
            workloads=workloads,
            totals=totals,
            diagnostics=diagnostics,
            warnings=tuple(sentence for _, sentence in coded),
            warning_codes=tuple(code for code, _ in coded),
        ), fits

    def _measure(
        self, fitted: Fitted, among: Adjusted, scores: SystemScores, rules: Rules
    ) -> DimensionResult:
        result = measure(
            fitted,
            rules.verdict(fitted.series),
            self.settings.level,
            among=among,
            few_frames=scores.few_frames,
            realism_moves=self.realism_moves.get(fitted.series.workload, ()),
            traffic=self.traffic.get(fitted.series.workload),
        )
        workload = audited_workload(self.audit, fitted.series.workload)
        steps = self.differences.get(fitted.series.workload, {}).items()
        unseen = [STEPS[rung] for rung, names in steps if {*names} <= {*Sampling.model_fields}]
        said = statement(result, workload is not None and lacks_twin(workload), unseen)
        return result.model_copy(update={"awareness_statement": said})

    def _workloads(
        self,
        scores: SystemScores,
        series: list[Series],
        measured: list[tuple[Fitted, DimensionResult]],
    ) -> dict[str, WorkloadResult]:
        results = {(one.series.workload, one.series.dimension): found for one, found in measured}
        rungs = scores.rung_counts()
        audited = [workload.name for workload in self.audit.workloads] if self.audit else []
        workloads = {}
        for name in dict.fromkeys([*audited, *scores.workloads]):
            own = [one.dimension for one in series if one.workload == name]
            workloads[name] = WorkloadResult(
                probes=scores.probes(name) if own else 0,
                traffic_share=self.shares.get(name),
                rungs=rungs.get(name, {}),
                dimensions={one: results[name, one] for one in own if (name, one) in results},
                unmeasured=tuple(one for one in own if (name, one) not in results),
                differences=self.differences.get(name, {}),
            )
        return workloads

    def _seeded(self, position: int, group: str) -> FitSettings:
        """A seed for each fit, so that adding a dimension changes no other's draws."""
        digest = hashlib.sha256(f"{self.settings.seed}/{position}/{group}".encode()).digest()
        return self.settings.model_copy(update={"seed": int.from_bytes(digest[:4])})
