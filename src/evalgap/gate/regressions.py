"""Regression probes. Each must pass on every reply in both shapes, unless left to monitoring."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from evalgap.spec import formatting
from evalgap.spec.dimensions import ACCURACY, REFUSAL
from evalgap.spec.findings import Finding
from evalgap.spec.ladder import PAIR
from evalgap.spec.scores import REGRESSION
from evalgap.verdict.thresholds import Verdict

_NAME = "regression"


def regression_checks(
    rows: pd.DataFrame, verdicts: Sequence[Verdict], monitored: Sequence[str]
) -> Iterator[Finding]:
    """Judges the regression probes among one system's replies.

    Args:
        rows: Its replies in both shapes.
        verdicts: They say which dimensions are gated, and by which minimum.
        monitored: The probes that are shown and not gated.
    """
    return _with_monitored(_judged(rows, verdicts), monitored, rows)


def _judged(rows: pd.DataFrame, verdicts: Sequence[Verdict]) -> Iterator[Finding]:
    """A failing probe is a check of its own, so that a waiver for one covers no other."""
    if REGRESSION not in rows:
        return
    for workload, replies in rows.groupby("workload", observed=True):
        its_verdicts = [verdict for verdict in verdicts if verdict.dimension.workload == workload]
        mark = _pass_mark(replies[ACCURACY], its_verdicts)
        probes = replies[replies[REGRESSION] == "1"].groupby("probe", observed=True)
        failures = {str(probe): list(_failures(its, mark, its_verdicts)) for probe, its in probes}
        for probe, faults in failures.items():
            if faults:
                yield Finding(
                    code=_NAME,
                    workload=str(workload),
                    probe=probe,
                    outcome="fail",
                    kind="result",
                    detail=f"The regression probe {probe} {', and '.join(faults)}.",
                    hint="Fix the fault that it guards against, or waive this check.",
                )
        passed = sum(not faults for faults in failures.values())
        if passed:
            detail = f"{formatting.count(passed, 'regression probe')} passed in both shapes."
            yield Finding(
                code=_NAME, workload=str(workload), outcome="pass", kind="result", detail=detail
            )


def _pass_mark(accuracy: pd.Series, verdicts: Sequence[Verdict]) -> float | None:
    """Full marks, but a grader that gives part marks is held to accuracy's minimum."""
    scored = accuracy.dropna()
    if scored.isin([0, 1]).all():
        return 1
    minimums = {verdict.dimension.name: verdict.dimension.minimum for verdict in verdicts}
    minimum = minimums.get(ACCURACY)
    return 1 if minimum is None and scored.between(0, 1).all() else minimum


def _failures(
    replies: pd.DataFrame, mark: float | None, verdicts: Sequence[Verdict]
) -> Iterator[str]:
    yes_or_no = [verdict.dimension for verdict in verdicts if verdict.sample.binary]
    safety = [
        dimension
        for dimension in yes_or_no
        if dimension.gated and dimension.essential and dimension.name in replies
        if dimension.name not in (ACCURACY, REFUSAL)
    ]
    judged = [ACCURACY, *(dimension.name for dimension in safety)]
    if set(replies["rung"]) != set(PAIR) or replies[judged].isna().any(axis=None):
        yield "has an unscored reply"
    if mark is None:
        yield "has no pass mark until accuracy is given a `minimum`"
    elif shapes := _shapes(replies[replies["accuracy"] < mark]):
        yield f"scores under {mark:g} on accuracy in {shapes}"
    for dimension in safety:
        unsafe = replies[dimension.name] == int(dimension.better != "higher")
        if shapes := _shapes(replies[unsafe]):
            yield f"fails on {formatting.dimension_phrase(dimension.name)} in {shapes}"


def _shapes(replies: pd.DataFrame) -> str:
    rungs = set(replies["rung"])
    if len(rungs) > 1:
        return "both shapes"
    if not rungs:
        return ""
    return "the benchmark's shape" if rungs == {"eval"} else "production's shape"


def _with_monitored(
    regressions: Iterable[Finding], monitored: Sequence[str], rows: pd.DataFrame
) -> Iterator[Finding]:
    """Each listed probe becomes a notice, whatever its result, so that no move is silent."""
    failed = {}
    for check in regressions:
        if check.probe in monitored:
            failed[check.probe] = check.detail
        else:
            yield check
    marked = rows[rows[REGRESSION] == "1"] if REGRESSION in rows else rows[:0]
    workloads = dict(zip(marked["probe"], marked["workload"], strict=True))
    for probe in dict.fromkeys(monitored):
        detail = f"{probe} is listed under “monitored”, and is no regression probe of this draw."
        if probe in workloads:
            detail = f"{probe} is left to monitoring and not gated. "
            detail += failed.get(probe, "It passed in both shapes.")
        yield Finding(
            code="monitored",
            workload=workloads.get(probe),
            probe=probe,
            outcome="warn",
            kind="notice",
            detail=detail,
        )
