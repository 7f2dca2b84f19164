"""The suite's health as findings, the same for the terminal and for the report.

What was not measured is said to be so, and neither fails nor passes.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import get_args

from evalgap.checks.suite.flakiness import AGREEMENT_PERCENT, REPEATS, Flakiness
from evalgap.checks.suite.maintenance import ADVERSARIAL, IDS_SHOWN, REVIEW_MONTHS, months_after
from evalgap.spec import formatting
from evalgap.spec.audit import Audit
from evalgap.spec.findings import Finding, Outcome
from evalgap.spec.suite import Coverage, GoldReview, ModeCount, Priority, SuiteState

LEAST_ADVERSARIAL = 5
AUDIT_MONTHS = 3

TOPICS = {
    "coverage": "Coverage",
    "adversarial": "Adversarial probes",
    "flakiness": "Flakiness",
    "left-to-monitoring": "Left to monitoring",
    "golds": "Gold answers",
    "incidents": "Incidents",
    "age": "Audit's age",
}
"""The title of each code."""


def reliability(mode: ModeCount) -> str:
    settled = mode.steady + mode.flaky
    if mode.flaky:
        return f"no: {mode.flaky:,} flaky"
    return f"yes: {settled:,} of {mode.probes:,} measured" if settled else "not measured"


def suite_findings(
    state: SuiteState | None,
    repeats: Flakiness | None,
    audit: Audit | None,
    drawn_on: date | None,
    day: date,
) -> list[Finding]:
    return [
        *_coverage(state.coverage if state else None),
        *_flakiness(repeats, audit),
        *(_moved(audit) if audit else ()),
        *((*_golds(state.golds), _incidents(state)) if state else ()),
        _age(drawn_on, day),
    ]


def _coverage(coverage: Coverage | None) -> Iterator[Finding]:
    if coverage is None:
        hint = "Run `evalgap suite` with a key."
        yield _finding("coverage", "not measured", "The probes' tags are sealed.", hint)
        return
    missing = [mode.priority for mode in coverage.modes if not mode.probes]
    if missing:
        ranks = (f"{missing.count(rank)} {rank}" for rank in get_args(Priority) if rank in missing)
        detail = f"No probe is tagged for {len(missing)} of {len(coverage.modes)} failure modes"
        hint = "Tag or write probes for them, or edit the list in suite.yaml."
        yield _finding("coverage", "fail", f"{detail} (priority: {', '.join(ranks)}).", hint)
    elif coverage.modes:
        yield _finding("coverage", "pass", "Every failure mode on the list has a probe.")
    else:
        yield _finding(
            "coverage", "not measured", "suite.yaml lists no failure mode.", "List some."
        )
    detail = f"The suite has {formatting.count(coverage.adversarial, 'adversarial probe')}."
    if coverage.adversarial < LEAST_ADVERSARIAL:
        hint = f"Keep at least {LEAST_ADVERSARIAL}, with the tag `{ADVERSARIAL}`."
        yield _finding("adversarial", "fail", detail, hint)
    else:
        yield _finding("adversarial", "pass", detail)


def _flakiness(repeats: Flakiness | None, audit: Audit | None) -> Iterator[Finding]:
    more = f"Audit with `repeats: {REPEATS}` or more."
    if repeats is None:
        yield _finding("flakiness", "not measured", "There are no scores.", more)
        return
    moved = set(audit.gate.monitored if audit else ())
    flaky = {name: share for name, share in repeats.flaky.items() if name not in moved}
    gated = [name for name in flaky if name in repeats.regression]
    ungated = set(_monitored_dimensions(audit) if audit else ())
    ordinary = [name for name in flaky if name not in gated and repeats.flaky_on[name] - ungated]

    def listed(names: Sequence[str], noun: str) -> str:
        shares = [f"{name} ({formatting.level(flaky[name], 'rate')})" for name in names]
        opening = (
            f"Repeats agree under {AGREEMENT_PERCENT}% on {formatting.count(len(names), noun)}"
        )
        return f"{opening}: {_some(shares)}."

    if gated:
        hint = "Fix the cause, or list the ids under `gate: {monitored: [...]}` in audit.yaml."
        yield _finding("flakiness", "fail", listed(gated, "gated regression probe"), hint)
    if ordinary:
        hint = "The intervals allow for this. Check that each has one right answer."
        yield _finding("flakiness", "fail", listed(ordinary, "probe"), hint)
    for series in repeats.dimensions:
        if (series.workload, series.dimension) not in ungated:
            detail = (
                f"On {series.workload}, {formatting.dimension_phrase(series.dimension)} is "
                "flaky as a whole: "
                f"repeats agree {formatting.level(series.agreement, 'rate')}."
            )
            hint = "`gate: false` ungates it from the next draw."
            yield _finding("flakiness", "fail", detail, hint)
    steady_again = sorted(moved & repeats.steady)
    if steady_again:
        detail = f"Left to monitoring, though steady: {_some(steady_again)}."
        yield _finding("flakiness", "fail", detail, "Take them out of `monitored` in audit.yaml.")
    if repeats.unsettled:
        detail = (
            f"{repeats.unsettled:,} of {formatting.count(repeats.probes, 'probe')} lack "
            f"{REPEATS} scored "
            f"replies in a shape; the audit has {formatting.count(repeats.repeats, 'repeat')}."
        )
        hint = more if repeats.repeats < REPEATS else "Find out why replies went unscored."
        yield _finding("flakiness", "not measured", detail, hint)
    elif repeats.steady and not (gated or ordinary):
        detail = (
            f"{formatting.count(len(repeats.steady), 'probe')} held over {repeats.repeats} repeats."
        )
        yield _finding("flakiness", "pass", detail)


def _monitored_dimensions(audit: Audit) -> list[tuple[str, str]]:
    return [
        (workload.name, name)
        for workload in audit.workloads
        for name, rule in workload.dimensions.items()
        if not rule.gate
    ]


def _moved(audit: Audit) -> Iterator[Finding]:
    moved = [
        f"{formatting.dimension_phrase(name)} on {workload}"
        for workload, name in _monitored_dimensions(audit)
    ]
    moved += [f"probe {name}" for name in audit.gate.monitored]
    if moved:
        detail = f"Still scored, but a new draw does not gate: {', '.join(moved)}."
        yield _finding("left-to-monitoring", "warn", detail)


def _golds(review: GoldReview) -> Iterator[Finding]:
    total, due = f"of {review.probes:,}", []
    prompt = f"the system prompt changed (by {review.prompt_changed_by})"
    if review.overdue:
        due.append(f"Not reviewed for {REVIEW_MONTHS} months: {review.overdue:,} {total}.")
    if review.before_prompt:
        due.append(f"Not reviewed since {prompt}: {review.before_prompt:,} {total}.")
    if due:
        hint = f"Confirm them with `evalgap probes review`, oldest first: {' '.join(review.oldest)}"
        yield _finding("golds", "fail", " ".join(due), hint)
    elif review.probes:
        detail = f"Each was written or reviewed in the last {REVIEW_MONTHS} months."
        yield _finding("golds", "pass", detail)
    if review.around_prompt:
        detail = f"{review.around_prompt:,} {total} were confirmed either before or after {prompt}."
        yield _finding("golds", "not measured", detail, "A later review settles it.")
    elif not review.prompt_known:
        detail = "No draw has recorded a system prompt, so a change cannot be seen."
        yield _finding("golds", "not measured", detail, "The next audit records it.")


def _incidents(state: SuiteState) -> Finding:
    if not state.incidents:
        return _finding("incidents", "not measured", "None is listed.", "List them in suite.yaml.")
    if not state.unguarded:
        return _finding(
            "incidents", "pass", f"Each has a regression probe ({state.incidents} listed)."
        )
    return _finding(
        "incidents",
        "fail",
        f"No regression probe guards against {_some(state.unguarded)}.",
        "Add one for each, with `regression: true` and `incident: ID`.",
    )


def _age(drawn_on: date | None, day: date) -> Finding:
    if drawn_on is None:
        return _finding("age", "fail", "There is no measured audit.", "Run `evalgap run AUDIT`.")
    due = months_after(drawn_on, AUDIT_MONTHS)
    if day > due:
        detail = f"It was drawn on {drawn_on}, {(day - drawn_on).days} days ago: over a quarter."
        return _finding("age", "fail", detail, "Audit again, under a new `release`.")
    return _finding("age", "pass", f"It was drawn on {drawn_on}; the next is due by {due}.")


def left_behind(last_drawn: Mapping[str, date | None], day: date) -> Iterator[Finding]:
    """Of the workloads that the newest audit leaves out, those that are due."""
    due = [
        f"{name} ({on or 'never'})"
        for name, on in sorted(last_drawn.items())
        if on is None or day > months_after(on, AUDIT_MONTHS)
    ]
    if due:
        detail = f"No draw in the last quarter: {_some(due)}."
        yield _finding("age", "fail", detail, "Audit them, or retire their probes.")


def _finding(code: str, outcome: Outcome, detail: str, hint: str = "") -> Finding:
    return Finding(code=code, outcome=outcome, detail=detail, hint=hint, kind="suite")


def _some(names: Collection[str]) -> str:
    more = len(names) - IDS_SHOWN
    return ", ".join(list(names)[:IDS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
