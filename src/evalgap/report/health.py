"""What the contamination and suite blocks show. Ages count from the draw, never from today."""

from dataclasses import dataclass

from evalgap.checks.suite.contamination import Contamination, contamination
from evalgap.checks.suite.findings import TOPICS, reliability, suite_findings
from evalgap.checks.suite.flakiness import flakiness
from evalgap.report.data import ReportData
from evalgap.spec.findings import Finding
from evalgap.spec.suite import ModeCount


@dataclass(frozen=True)
class HealthView:
    contamination: Contamination | None
    modes: list[tuple[ModeCount, str]]
    """Each with whether its test is reliable."""
    findings: list[Finding]

    @staticmethod
    def topic(finding: Finding) -> str:
        return TOPICS[finding.code]


def health_view(data: ReportData) -> HealthView:
    scores, measures, audit = data.scores, data.measures, data.audit
    if scores is None:
        return HealthView(None, [], [])
    signs = contamination(scores, data.results, audit, measures.history if measures else None)
    suite = measures.suite if measures else None
    if not (measures and suite):
        return HealthView(signs, [], [])
    if not suite.declared:
        suite = suite.model_copy(update={"coverage": None})
    repeats, day = flakiness(scores, data.results.system), measures.drawn_on
    modes = suite.coverage.modes if suite.coverage else ()
    findings = suite_findings(suite, repeats, audit, day, day)
    return HealthView(
        contamination=signs,
        modes=[(mode, reliability(mode)) for mode in modes],
        findings=[finding for finding in findings if finding.outcome != "not measured"],
    )


def unused_checks(data: ReportData, health: HealthView) -> list[str]:
    """The optional checks that this audit does not use."""
    measures = data.measures
    measured = list(measures.workloads.values()) if measures else []
    realism = measures.realism if measures else None
    memory = health.contamination.workloads if health.contamination else ()
    results = [
        result
        for workload in data.results.workloads.values()
        for result in workload.dimensions.values()
    ]
    used = {
        "the probes' likeness to traffic": any(workload.shift for workload in measured),
        "the traffic's mix of tasks": any(result.task_mix for result in results),
        "the graders' agreement with people": data.results.grader_audits,
        "a judge's view of how real the requests look": realism and realism.has("p_eval"),
        "talk of being tested": realism
        and (realism.has("spoken") or realism.has("spoken_offline")),
        "private rewordings": any(signs.reworded for signs in memory),
        "the spread over paraphrases": any(signs.spread for signs in memory),
        "older or used probes against fresh ones": any(signs.splits for signs in memory),
        "flakiness": any(finding.code == "flakiness" for finding in health.findings),
        "coverage of failure modes": health.modes,
    }
    return [name for name, is_used in used.items() if not is_used]
