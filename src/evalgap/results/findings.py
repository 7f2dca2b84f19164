"""The one list of an audit's findings, which page one, the viewer and the terminal filter.

It joins the gate's checks, the warnings that results.json stores, and what the side checks found.
"""

from collections.abc import Iterator

from evalgap.checks.realism.findings import still_a_test
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Gate
from evalgap.spec.measures import Measures
from evalgap.spec.results import Results

_CHECK_OF_WARNING = {
    "floor": "floor",
    "headline-not-reproduced": "headline",
    "failed-fit": "diagnostics",
    "task-mix": "task-mix",
}
"""The warnings that the gate also has a check for. Where that check is raised, it alone stays."""


def findings_of(
    results: Results, measures: Measures | None = None, gate: Gate | None = None
) -> list[Finding]:
    """All that is found of the system that the release is decided on, the weightiest first.

    Args:
        results: The audit's, or those of a table on its own.
        measures: What was measured with a key, where there is an audit.
        gate: The release decision, where one was made.
    """
    checks = gate.checks if gate else ()
    raised = {(check.code, check.workload) for check in checks if check.outcome != "pass"}
    warnings = [
        warning
        for warning in results.findings
        if (_CHECK_OF_WARNING.get(warning.code), warning.workload) not in raised
    ]
    return [*checks, *_side_checks(results, measures), *warnings]


def _side_checks(results: Results, measures: Measures | None) -> Iterator[Finding]:
    uneven = {audit.workload for audit in results.grader_audits if audit.flagged}
    realism = measures.realism.workloads if measures and measures.realism else {}
    for name in results.workloads:
        measured = measures.workloads.get(name) if measures else None
        shift = measured.shift if measured else None
        if shift and shift.production.verdict in ("far_apart", "different"):
            detail = "The probes are unlike real traffic, so users may meet another gap."
            hint = "Write probes from sampled sessions."
            yield Finding.caution("unlike-traffic", detail, hint, name)
        if name in uneven:
            detail = "The grader errs more on one shape, which can fake a gap or hide one."
            hint = "Fix the grader, or correct its grades."
            yield Finding.caution("uneven-grader", detail, hint, name)
        if name in realism and still_a_test(realism[name]):
            detail = "Even the production shape looks like a test, so the gap may be larger."
            hint = "Word the probes as users do."
            yield Finding.caution("still-a-test", detail, hint, name)
