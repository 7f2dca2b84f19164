"""Labels paired by probe: an audit's own, and those that carry over from other audits."""

import numpy as np
import pandas as pd

from evalgap.inference.sample import EVAL, PRODUCTION
from evalgap.inference.score_test import critical_value
from evalgap.inference.table import Series
from evalgap.review.grader_error import GradedPairs, LabelledPairs, correct
from evalgap.spec.ladder import PAIR
from evalgap.spec.results import Correction

REPLY = ["workload", "probe", "rung", "repeat"]
"""Within the first system, whose replies are the ones that people label."""
_FEWEST_OF_A_KIND = 10
"""The replies labelled yes, and those labelled no, that each shape needs for labels to carry."""


def beside_scores(series: Series, scores: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """One draw's labels for the series, each with its reply's `score` as it is now."""
    name = series.column.name
    given = labels_of(series, labels).dropna(subset="label")
    graded = scores[[*REPLY, name]].set_axis([*REPLY, "score"], axis=1).dropna()
    return given.loc[given["probe"].isin(series.probes), [*REPLY, "label"]].merge(graded, on=REPLY)


def errors_of(series: Series, scores: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """The grader's score minus the label: a row for each probe, and a column for each shape."""
    labelled = beside_scores(series, scores, labels)
    error = labelled["score"] - labelled["label"]
    errors = _by_probe(labelled.assign(error=error), ["probe"], "error")
    return errors[errors.index.isin(series.probes[series.sample.paired])]


def corrected_by(series: Series, errors: pd.DataFrame, level: float) -> Correction | None:
    """The series as people would have scored it, by the `errors_of` the audit's own labels."""
    graded = _graded(series)
    rows = pd.Index(series.probes[series.sample.paired]).get_indexer(errors.index)
    # One repeat of a probe is labelled, and its error stands for that of all.
    scores = graded.scores[rows]
    labelled = LabelledPairs(scores, graded.clusters[rows], scores - errors.to_numpy(float))
    return correct(graded, labelled, critical_value(level))


def carried_over(
    series: Series, labels: pd.DataFrame, judge: str, level: float
) -> Correction | None:
    """By the labels of any audit in which this judge scored this workload's dimension.

    None unless they have enough of both answers: labels on a release with no wrong reply cannot
    show whether the judge would notice one.
    """
    rows = labels_of(series, labels).dropna(subset="score")
    rows = rows[(rows["judge"] == judge) & (rows["expect"] == (series.expect or rows["expect"]))]
    rows = rows.assign(family=rows["family"].where(rows["family"] != "", rows["probe"]))
    scores = _by_probe(rows, ["family", "probe", "draw"], "score")
    given = _by_probe(rows, ["family", "probe", "draw"], "label")
    if min(*given.sum(), *(1 - given).sum()) < _FEWEST_OF_A_KIND:
        return None
    families = np.unique(scores.index.get_level_values("family"), return_inverse=True)[1]
    labelled = LabelledPairs(scores.to_numpy(), families, given.to_numpy())
    return correct(_graded(series), labelled, critical_value(level), carried=True)


def labels_of(series: Series, labels: pd.DataFrame) -> pd.DataFrame:
    same = (labels["dimension"] == series.column.name) & (labels["workload"] == series.workload)
    return labels[same]


def _graded(series: Series) -> GradedPairs:
    sample = series.sample
    scores = sample.means[sample.paired][:, [EVAL, PRODUCTION]]
    return GradedPairs(scores, sample.families[sample.paired])


def _by_probe(rows: pd.DataFrame, index: list[str], column: str) -> pd.DataFrame:
    """A column for each shape, and a row for each probe that has both."""
    means = rows.groupby([*index, "rung"], observed=True)[column].mean().unstack()
    return means.reindex(columns=list(PAIR)).dropna()
