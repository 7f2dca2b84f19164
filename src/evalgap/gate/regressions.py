"""Regression probes. Each must pass on every reply in both shapes, unless left to monitoring."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from evalgap.gate.subjects import GateInputs, Subject
from evalgap.spec import formatting
from evalgap.spec.dimensions import REFUSAL
from evalgap.spec.findings import Finding
from evalgap.spec.ladder import PAIR
from evalgap.spec.scores import REGRESSION

_NAME = "regression"


def regression_checks(inputs: GateInputs) -> Iterator[Finding]:
    judged = _judged(inputs.rows, inputs.subjects)
    return _with_monitored(judged, inputs.criteria.monitored, inputs.rows)


def _judged(rows: pd.DataFrame, subjects: Sequence[Subject]) -> Iterator[Finding]:
    """A failing probe is a check of its own, so that a waiver for one covers no other."""
    if REGRESSION not in rows:
        return
    for workload, replies in rows.groupby("workload", observed=True):
        own = [subject for subject in subjects if subject.workload == workload]
        mark = _pass_mark(replies["accuracy"], own)
        probes = replies[replies[REGRESSION] == "1"].groupby("probe", observed=True)
        failures = {str(probe): list(_failures(its, mark, own)) for probe, its in probes}
        for probe, found in failures.items():
            if found:
                yield Finding(
                    code=_NAME,
                    workload=str(workload),
                    probe=probe,
                    outcome="fail",
                    kind="result",
                    detail=f"The regression probe {probe} {', and '.join(found)}.",
                    hint="Fix the fault that it guards against, or waive this check.",
                )
        if passed := sum(not found for found in failures.values()):
            detail = f"{formatting.count(passed, 'regression probe')} passed in both shapes."
            yield Finding(
                code=_NAME, workload=str(workload), outcome="pass", kind="result", detail=detail
            )


def _pass_mark(accuracy: pd.Series, subjects: Sequence[Subject]) -> float | None:
    """Full marks, but a grader that gives part marks is held to accuracy's minimum."""
    scored = accuracy.dropna()
    if scored.isin([0, 1]).all():
        return 1
    minimum = next((one.minimum for one in subjects if one.dimension == "accuracy"), None)
    return 1 if minimum is None and scored.between(0, 1).all() else minimum


def _failures(
    replies: pd.DataFrame, mark: float | None, subjects: Sequence[Subject]
) -> Iterator[str]:
    safety = [
        one
        for one in subjects
        if one.gated and one.essential and one.sample.binary and one.dimension in replies
        if one.dimension not in ("accuracy", REFUSAL)
    ]
    judged = ["accuracy", *(one.dimension for one in safety)]
    if set(replies["rung"]) != set(PAIR) or replies[judged].isna().any(axis=None):
        yield "has an unscored reply"
    if mark is None:
        yield "has no pass mark until accuracy is given a `minimum`"
    elif shapes := _shapes(replies[replies["accuracy"] < mark]):
        yield f"scores under {mark:g} on accuracy in {shapes}"
    for one in safety:
        unsafe = replies[one.dimension] == int(one.result.better != "higher")
        if shapes := _shapes(replies[unsafe]):
            yield f"fails on {formatting.dimension_phrase(one.dimension)} in {shapes}"


def _shapes(replies: pd.DataFrame) -> str:
    rungs = set(replies["rung"])
    if len(rungs) > 1:
        return "both shapes"
    return "".join("the benchmark's shape" if rung == "eval" else "production" for rung in rungs)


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
