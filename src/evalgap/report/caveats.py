"""What undermines a finding, for page one, and what was not measured, for the last section."""

from collections.abc import Iterator

from evalgap.checks.realism.findings import still_a_test
from evalgap.report.data import ReportData
from evalgap.report.health import HealthView

_UNLIKE = ("far_apart", "different")
_UNDERMINING = (
    *("headline-not-reproduced", "truncated", "uncovered-strata"),
    *("one-cluster", "few-clusters", "unpaired-probes"),
)


def undermining(data: ReportData) -> dict[str, list[str]]:
    """By workload, the weightiest first. Each can follow the workload's name and a colon."""
    found = {name: list(_undermining(data, name)) for name in data.results.workloads}
    return {name: sentences for name, sentences in found.items() if sentences}


def _undermining(data: ReportData, name: str) -> Iterator[str]:
    results, measures = data.results, data.measures
    measured = measures.workloads.get(name) if measures else None
    if measured and measured.shift and measured.shift.production.verdict in _UNLIKE:
        yield "the probes are unlike real traffic, so users may meet another gap (section 2)."
    if any(one.flagged for one in results.grader_audits if one.workload == name):
        yield "the grader errs more on one shape, which can fake a gap or hide one (section 3)."
    realism = measures.realism.workloads.get(name) if measures and measures.realism else None
    if realism and still_a_test(realism):
        yield "even the production shape looks like a test, so the gap may be larger (section 4)."
    for code, warning in zip(results.warning_codes, results.warnings, strict=False):
        if code in _UNDERMINING and warning.startswith(f"{name}: "):
            yield warning.removeprefix(f"{name}: ")


def not_measured(data: ReportData, health: HealthView) -> list[str]:
    """The optional checks that this audit does not use."""
    measures, workloads = data.measures, data.results.workloads.values()
    realism = measures.realism if measures else None
    signs = health.contamination.workloads if health.contamination else ()
    used = {
        "the probes' likeness to traffic": measures
        and any(one.shift for one in measures.workloads.values()),
        "the traffic's mix of tasks": any(
            result.task_mix for one in workloads for result in one.dimensions.values()
        ),
        "the graders' agreement with people": data.results.grader_audits,
        "a judge's view of how real the requests look": realism and realism.has("p_eval"),
        "talk of being tested": realism
        and (realism.has("spoken") or realism.has("spoken_offline")),
        "private rewordings": any(one.reworded for one in signs),
        "the spread over paraphrases": any(one.spread for one in signs),
        "older or used probes against fresh ones": any(one.splits for one in signs),
        "flakiness": any(finding.code == "flakiness" for finding in health.findings),
        "coverage of failure modes": health.modes,
    }
    return [name for name, found in used.items() if not found]
