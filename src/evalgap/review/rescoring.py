"""The one way to judge an audit again under other scores: without its corrections, or with every
unsure grade read as 0 or as 1. The criteria, the looks and the earlier draws stay."""

from dataclasses import replace
from typing import Literal, TypeVar, get_args

import numpy as np
import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.spec.criteria import Criteria
from evalgap.spec.findings import Finding, Outcome
from evalgap.spec.scores import UNSURE, is_dimension
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Ruling, Verdict

Reading = Literal["strict", "lenient", "lowest delta", "highest delta"]
READINGS: tuple[Reading, ...] = get_args(Reading)
_SCORES = {"strict": (0, 0), "lenient": (1, 1), "lowest delta": (1, 0), "highest delta": (0, 1)}
"""What an unsure grade counts as on the `eval` rung, and on the others."""

AnyRules = TypeVar("AnyRules", bound=Rules)


def rescored(rules: AnyRules, scores: Reading | Literal["as graded", "uncorrected"]) -> AnyRules:
    """The same rules over other scores. Their `verdicts` are worked out anew.

    Args:
        rules: Over the scores that count.
        scores: A reading of the unsure grades; `as graded`, for the graders' own scores; or
            `uncorrected`, which differs from that in keeping the answers from the random queue.
    """
    if scores == "as graded" or scores == "uncorrected":
        return replace(rules, scores=as_graded(rules.scores, keep_sampled=scores == "uncorrected"))
    return replace(rules, scores=as_read(rules.scores, scores))


def has_unsure(scores: pd.DataFrame) -> bool:
    return UNSURE in scores and bool((scores[UNSURE] != "").any())


def as_read(scores: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The table under one reading. An unscored reply stays unscored."""
    cells_naming: dict[str, list[str]] = {}
    for cell in scores[UNSURE].unique():
        for dimension in cell.split():
            cells_naming.setdefault(dimension, []).append(cell)
    in_eval, elsewhere = _SCORES[reading]
    read, columns = np.where(scores["rung"] == "eval", in_eval, elsewhere), {}
    for dimension, cells in cells_naming.items():
        if dimension in scores and is_dimension(dimension):
            unsure = scores[UNSURE].isin(cells) & scores[dimension].notna()
            columns[dimension] = scores[dimension].mask(unsure, read)
    return scores.assign(**columns)


def outcome_of(ruling: Ruling, criteria: Criteria) -> Outcome:
    """What the gate's check of that threshold says."""
    outcomes: dict[str, Outcome] = {"met": "pass", "excused": "warn", "missed": "fail"}
    return outcomes.get(ruling.state, criteria.inconclusive)


def finding_on(
    verdict: Verdict, code: str, outcome: Outcome, detail: str, hint: str = ""
) -> Finding:
    """A waivable check on the verdict's workload and dimension."""
    return Finding(
        code=code,
        workload=verdict.dimension.workload,
        dimension=verdict.dimension.name,
        outcome=outcome,
        kind="result",
        detail=detail,
        hint=hint,
    )
