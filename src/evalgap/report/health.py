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
