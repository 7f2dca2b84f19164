"""The one list of an audit's findings, which page one, the viewer and the terminal filter.

It joins the gate's checks, the warnings that results.json stores, and what the side checks found.
"""

from collections.abc import Iterator

from evalgap.checks.realism.findings import still_a_test
from evalgap.spec import formatting
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Gate
from evalgap.spec.measures import Measures
from evalgap.spec.registry import Removed
from evalgap.spec.results import Results

_CHECK_OF_WARNING = {
    "floor": "floor",
    "headline-not-reproduced": "headline",
    "failed-fit": "diagnostics",
    "task-mix": "task-mix",
    "unsure-grades": "reading",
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
        unlike = shift and shift.production.verdict in ("far_apart", "different")
        if unlike:
            detail = "The probes are unlike real traffic, so users may meet another gap."
            hint = "Take probes from a log with `evalgap probes from-traffic`."
            if results.workloads[name].real_requests:
                hint = "Top the pool up from a fresh log."
            yield Finding.caution("unlike-traffic", detail, hint, name)
        removed = measured.removed if measured else None
        if removed and removed.made_it_easier:
            detail = f"The pool may have become easier. {removed_sentence(removed)}"
            hint = "Check that each was faulty, and not just hard."
            yield Finding.caution("easier-pool", detail, hint, name)
        if name in uneven:
            detail = "The grader errs more on one shape, which can fake a gap or hide one."
            hint = "Fix the grader, or correct its grades."
            yield Finding.caution("uneven-grader", detail, hint, name)
        if name in realism and still_a_test(realism[name]):
            detail = "Even the production shape looks like a test, so the gap may be larger."
            hint = "Word the probes as users do."
            yield Finding.caution("still-a-test", detail, hint, name)


def removed_sentence(removed: Removed) -> str:
    counts = {"retired": len(removed.retired), "edited": len(removed.edited)}
    fates = [f"{count:,} {fate}" for fate, count in counts.items() if count]
    others = ""
    if removed.others is not None:
        others = f", against {formatting.level(removed.others, 'rate')} for those that stay"
    return (
        f"Scored probes since the last draw: {formatting.listed(fates)}. In production's shape "
        f"they had scored {formatting.level(removed.accuracy, 'rate')}{others}."
    )
