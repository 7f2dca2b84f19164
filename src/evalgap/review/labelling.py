"""Keeps the labels that one person gave."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.decisions.keys import ReplyKey
from evalgap.decisions.records import (
    JudgedAs,
    Opinions,
    by_grade,
    ids_replacing,
)
from evalgap.review.labels import Labels
from evalgap.review.sampling import judged_dimensions
from evalgap.review.saving import Save
from evalgap.spec.scores import FAMILY
from evalgap.workspace.outputs import AuditFiles


def add_labels(
    files: AuditFiles, labels: Labels, by: str, replacing: Literal["none", "own", "all"]
) -> str | None:
    """Keeps one person's labels. The caller holds the audit's lock.

    Args:
        files: The audit's. Its scores must be current, since a label is kept beside its judge's.
        labels: Of replies that the audit has.
        by: Who gave them.
        replacing: Whose earlier labels give way. `all` settles a disagreement.

    Returns:
        The name of the save, or None if that person had given all of these labels already.
    """
    scores = files.current_scores
    graded = as_graded(scores[scores["probe"].isin({reply.probe for reply, _ in labels})])
    rows = {ReplyKey.of_row(row): row for row in graded.to_dict("records")}
    judges = {
        load.name: judged_dimensions(files.audit, load.name) for load in files.audit.workloads
    }
    earlier, save = by_grade(files.labels), Save(files, by)
    for (reply, dimension), label in labels.items():
        row, opinions = rows[reply], earlier.get((reply, dimension), Opinions())
        judged = _judged_as(row, dimension, judges[row["workload"]].get(dimension))
        settles = replacing == "all" and opinions.scores not in ([], [label])
        alike = [given for given in opinions.of(by) if given.score == label]
        if settles:
            replaced = opinions.standing
        else:
            replaced = opinions.of(by) if replacing == "own" else alike
        if alike and replaced == alike and all(given.judged == judged for given in alike):
            continue
        place = {"workload": row["workload"], "dimension": dimension, "judged": judged}
        decided = {"score": label, "replaces": ids_replacing(replaced), "settles": settles}
        save.add(reply._asdict() | place | decided)
    return save.write(files.folder.label_saves) if save.decisions else None


def _judged_as(row: Mapping[Any, Any], dimension: str, judge: str | None) -> JudgedAs | None:
    if judge is None or pd.isna(row[dimension]):
        return None
    family = row.get(FAMILY, "")
    return JudgedAs(judge=judge, score=row[dimension], expect=row["expect"], family=family)
