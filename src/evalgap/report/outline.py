"""Chooses and orders what the report shows. It restates the results' verdicts and makes none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalgap.report import labels
from evalgap.report.data import ReportData
from evalgap.report.scales import Axis
from evalgap.report.scatter import Scatter, scatter
from evalgap.report.waterfall import shared_axis
from evalgap.results.awareness import is_unsplit, knows_template, statement
from evalgap.results.causes import Cause, cause_of, leading_steps
from evalgap.results.findings import findings_of
from evalgap.results.headline import failing_strata, urgency
from evalgap.spec import formatting
from evalgap.spec.audit import Audit, Workload, audited_workload
from evalgap.spec.dimensions import ACCURACY, column_of
from evalgap.spec.explanation import Culprit, Search
from evalgap.spec.findings import Finding
from evalgap.spec.ladder import Rung, TermName
from evalgap.spec.results import DimensionResult, SystemResults, WorkloadResult

FEW_WORKLOADS = 8
"""With more, only the dimensions that call for attention get a scatter."""


@dataclass(frozen=True, eq=False)
class DimensionView:
    """One dimension of one workload: a line of the report's tables."""

    workload: str
    dimension: str
    result: DimensionResult
    declared: Workload | None
    workload_result: WorkloadResult
    is_safety: bool = False
    """The audit lists it under `safety_dimensions`."""
    search: Search | None = None
    """What `explain` tried on it."""
    warning_codes: frozenset[str] = frozenset()
    """Of the stored warnings that name it."""

    @property
    def culprits(self) -> tuple[Culprit, ...]:
        return self.search.culprits if self.search else ()

    @property
    def turns_on_grader(self) -> bool:
        return "unsure-grades" in self.warning_codes

    @property
    def turns_on_unscored(self) -> bool:
        return "unscored" in self.warning_codes

    @property
    def failing_strata(self) -> list[str]:
        return failing_strata(self.result)

    @property
    def unsplit(self) -> bool:
        return is_unsplit(self.result)

    @property
    def leading_steps(self) -> list[Rung]:
        """Noise within the tolerance has no cause to point at."""
        return leading_steps(self.result) if self.open else []

    @property
    def cause(self) -> Cause | None:
        return cause_of(self.result, self.workload_result)

    @property
    def likeliest(self) -> Cause | None:
        return cause_of(self.result, self.workload_result, unproven=True)

    @property
    def title(self) -> str:
        return formatting.dimension_title(self.dimension)

    @property
    def judged(self) -> bool:
        return self.result.tolerance is not None

    @property
    def open(self) -> bool:
        """The benchmark's score must not be quoted as production's."""
        outside = self.judged and self.result.direction != "within_tolerance"
        return outside or self.result.advice is not None or bool(self.failing_strata)

    @property
    def decisive(self) -> bool:
        return self.judged or self.open

    @property
    def notable(self) -> bool:
        """Worth a look at single probes."""
        return self.decisive or self.result.bimodal

    @property
    def gap(self) -> bool:
        return self.open and self.result.direction not in ("inconclusive", "within_tolerance")

    @property
    def harms_safety(self) -> bool:
        return self.gap and self.result.direction.startswith("safety") and not self.result.welcome

    @property
    def unmoved(self) -> bool:
        """Every probe scores the same in both shapes."""
        return self.result.effect_size is None and self.result.delta.observed == 0

    @property
    def absent(self) -> bool:
        """It never occurs, and no decision rests on how rare it is."""
        return self.unmoved and self.result.eval.mean == 0 and not self.decisive

    @property
    def finding(self) -> str:
        if self.failing_strata and not self.gap:
            return "A gap in one stratum" if len(self.failing_strata) == 1 else "Gaps in strata"
        if not self.open and self.result.direction == "inconclusive":
            return "No clear change"
        return labels.DIRECTIONS[self.result.direction]

    @property
    def merged(self) -> list[TermName]:
        return [name for name, term in self.result.terms.items() if term.status == "merged"]

    def absorbed_by(self, name: TermName) -> list[TermName]:
        return self.result.merged_into(name)

    @property
    def separated_terms(self) -> list[TermName]:
        """Those whose interval excludes zero and that hold no other cause, largest first."""
        sizes = {
            name: abs(term.mean or 0)
            for name, term in self.result.terms.items()
            if term.clear and not self.absorbed_by(name)
        }
        return sorted(sizes, key=lambda name: -sizes[name])

    @property
    def awareness(self) -> str:
        return self.result.awareness_statement or statement(self.result)

    @property
    def knows_template(self) -> bool:
        """The cause is filed under fragility, and the benchmark's twin shows what it is."""
        return bool(self.cause and self.cause.term == "fragility" and knows_template(self.result))

    @property
    def tolerance_check(self) -> str:
        return f"{self.workload}/{self.dimension}/tolerance"

    @property
    def plain_finding(self) -> str:
        return labels.plain_finding(self.dimension, self.result)


@dataclass(frozen=True)
class WorkloadView:
    """One workload of one system."""

    name: str
    result: WorkloadResult
    lines: list[DimensionView]
    """The leading dimension first."""
    scatters: list[tuple[DimensionView, Scatter]]

    @property
    def diagnosed(self) -> list[DimensionView]:
        """The dimensions that get a waterfall."""
        return self.lines[:1] + [line for line in self.lines[1:] if line.gap]


@dataclass(frozen=True)
class SystemView:
    """One system."""

    results: SystemResults
    workloads: list[WorkloadView]
    findings: list[Finding]

    @property
    def warnings(self) -> list[Finding]:
        """The findings that are no check of the gate's."""
        return [finding for finding in self.findings if not finding.is_check]

    @property
    def cautions(self) -> dict[str, Finding]:
        """The weightiest of each workload, in the order of page one."""
        weightiest: dict[str, Finding] = {}
        for line in self.front:
            for finding in self.findings:
                if (finding.kind, finding.workload) == ("caution", line.workload):
                    weightiest.setdefault(line.workload, finding)
        return weightiest

    @property
    def workloads_by_caution(self) -> dict[str, list[str]]:
        """Those that have the same weightiest caution share its sentence."""
        workloads: dict[str, list[str]] = {}
        for workload, caution in self.cautions.items():
            workloads.setdefault(caution.detail, []).append(workload)
        return workloads

    @property
    def to_do(self) -> list[DimensionView]:
        """The open dimensions: a safety gap first, and then those whose cause is known. Beside
        a gap, an open question on which the release does not turn is left out."""
        checked = {finding.id for finding in self.findings}
        pressing = [
            line
            for line in self.open
            if line.gap or line.failing_strata or line.tolerance_check in checked
        ]
        return sorted(
            pressing or self.open, key=lambda line: (not line.harms_safety, not line.culprits)
        )

    @property
    def lines(self) -> list[DimensionView]:
        return [line for workload in self.workloads for line in workload.lines]

    @property
    def open(self) -> list[DimensionView]:
        open_lines = [line for line in self.lines if line.open]
        return sorted(open_lines, key=lambda line: urgency(line.result), reverse=True)

    @property
    def front(self) -> list[DimensionView]:
        """Every open dimension, the most urgent first; then the leading and the safety ones."""
        leading = [line for workload in self.workloads for line in workload.lines[:1]]
        safety = [line for line in self.lines if line.is_safety and line not in leading]
        return self.open + [line for line in (*leading, *safety) if not line.open]

    @property
    def real_requests(self) -> bool:
        return all(workload.result.real_requests for workload in self.workloads)

    @property
    def thinly_scored(self) -> list[str]:
        """The workloads on which too much is unscored to call the benchmark trustworthy."""
        names = [
            finding.workload
            for finding in self.findings
            if finding.kind == "caution" and finding.code in ("unmeasured", "unscored")
        ]
        names += [workload.name for workload in self.workloads if not workload.lines]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def failed_fits(self) -> list[str]:
        fits = self.results.diagnostics.items()
        return [formatting.dimension_phrase(name) for name, fit in fits if not fit.ok]

    @cached_property
    def rate_axis(self) -> Axis | None:
        """Shared by the waterfalls of rates."""
        drawn = [line.result for workload in self.workloads for line in workload.diagnosed]
        rates = [result for result in drawn if result.unit == "rate"]
        return shared_axis(rates) if rates else None

    @property
    def abridged(self) -> bool:
        return len(self.workloads) > FEW_WORKLOADS


def outline(data: ReportData) -> list[SystemView]:
    """The system that the release is decided on comes first."""
    systems = (data.results, *data.results.other_systems.values())
    return [_system_view(data, system, alone=len(systems) == 1) for system in systems]


def _system_view(data: ReportData, system: SystemResults, alone: bool) -> SystemView:
    pairs = data.pairs
    if not alone:
        pairs = pairs[pairs["system"] == (system.system or "")]
    groups = dict(iter(pairs.groupby(["workload", "dimension"], sort=False, observed=True)))
    few = len(system.workloads) <= FEW_WORKLOADS
    explanation = data.explanation if system is data.results else None
    searches = explanation.searches if explanation else ()
    workloads = []
    for name, result in system.workloads.items():
        lines = _lines(name, result, data.audit, searches, system.findings)
        drawn = [
            (line, scatter(groups[name, line.dimension], line.result.unit))
            for line in lines
            if (name, line.dimension) in groups
            and (few or line is lines[0] or line.gap or line.result.bimodal)
        ]
        varied = [(line, plot) for line, plot in drawn if line is lines[0] or not plot.constant]
        workloads.append(WorkloadView(name, result, lines, varied))
    findings = list(system.findings)
    if system is data.results:
        findings = findings_of(data.results, data.measures, data.gate)
    return SystemView(system, workloads, findings)


def _lines(
    name: str,
    workload: WorkloadResult,
    audit: Audit | None,
    searches: Sequence[Search],
    warnings: Sequence[Finding],
) -> list[DimensionView]:
    declared, in_scope = audited_workload(audit, name), audit.safety_dimensions if audit else ()
    searched = {search.dimension: search for search in searches if search.workload == name}
    lines = []
    for dimension, result in workload.dimensions.items():
        is_safety = dimension in in_scope or column_of(dimension) in in_scope
        search = searched.get(dimension)
        codes = frozenset(
            warning.code
            for warning in warnings
            if (warning.workload, warning.dimension) == (name, dimension)
        )
        lines.append(
            DimensionView(name, dimension, result, declared, workload, is_safety, search, codes)
        )
    return sorted(lines, key=lambda line: (line.dimension != ACCURACY, not line.judged))
