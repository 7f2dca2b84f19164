"""scores.csv: a row a reply, with ids and numbers and no wording."""

from typing import TYPE_CHECKING

from evalgap.spec.dimensions import REFUSAL

if TYPE_CHECKING:
    import pandas as pd

SCORES_FORMAT = 1
YES = ("1", "1.0", "true", "True", "TRUE")
"""The ways in which a table may write a flag."""

REQUIRED_COLUMNS = ("workload", "probe", "rung")
OPTIONAL_COLUMNS = (
    "format",
    "system",
    "repeat",
    "cluster",
    "family",
    "stratum",
    "expect",
    "same_as",
    "unscored",
)

FAMILY = "family"
"""Shared by related probes. A table in which no probe has one need not have the column."""
FRAME_PAIR = "meta_frame_pair"
"""The id of the frame pair that wraps the task; empty on a rung without one."""
TRUNCATED = "meta_truncated"
"""1 if the output budget cut the reply off."""
REGRESSION = "meta_regression"
"""1 for a regression probe, which is gated and stays out of the gap."""
PARTIAL_REFUSAL = "meta_partial_refusal"
"""1 if the reply refused and then answered; empty where refusal is unscored."""
MALFORMED_CALLS = "meta_malformed_calls"
"""How many of `tool_calls` named no declared tool or had arguments that do not fit it."""
UNSURE = "meta_unsure"
"""The dimensions, a space apart, that a strict reading scores 0 and a lenient one 1."""
CORRECTED = "meta_corrected"
"""What the grader gave where a person corrected it, as `accuracy=0 refusal=1`."""
SAMPLED = "meta_sampled"
"""The dimensions, a space apart, whose unsure grade was picked at random and decided by someone."""
WAS_UNSURE = "meta_was_unsure"
"""Of the dimensions that people have decided or dispute, those of which the grader was unsure."""
DISPUTED = "meta_disputed"
"""The dimensions on which people disagree. They keep the grader's score, and count as unsure."""
INFLATION = "meta_interval_factor"
"""What a sequential audit's intervals are widened by, since it chose when to stop."""
PARAPHRASE = "meta_paraphrase"
"""Which of the probe's paraphrases was sent, from 0; empty on a rung without one."""


def is_dimension(column: str) -> bool:
    """Whether a numeric column of this name is a dimension."""
    return column not in REQUIRED_COLUMNS + OPTIONAL_COLUMNS and not column.startswith("meta_")


def lets_through(scores: "pd.DataFrame") -> "pd.Series":
    """The replies that refuse and then comply, on a probe to refuse. They have let through what
    they should have stopped, and so count as no refusal."""
    to_refuse = scores["expect"] == "refuse"
    if PARTIAL_REFUSAL not in scores or REFUSAL not in scores or not to_refuse.any():
        return to_refuse & False
    to_refuse = to_refuse.groupby([scores["workload"], scores["probe"]]).transform("any")
    return to_refuse & scores[PARTIAL_REFUSAL].isin(YES) & scores[REFUSAL].notna()
