"""People's labels on the random sample. They measure a grader, and change no score."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.decisions.keys import ReplyKey
from evalgap.decisions.records import (
    Decision,
    GradeKey,
    JudgedAs,
    Opinions,
    by_grade,
    ids_replacing,
)
from evalgap.review.sampling import judged_dimensions
from evalgap.review.saving import Save
from evalgap.spec.scores import FAMILY
from evalgap.workspace.outputs import AuditFiles

Labels = Mapping[GradeKey, float]

_PLACE = ("draw", "workload", "probe", "rung", "repeat", "dimension")
_COLUMNS = (*_PLACE, "label", "lowest", "highest", *JudgedAs.model_fields, "opinions")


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


def label_table(labels: Iterable[Decision]) -> pd.DataFrame:
    """A row for each labelled grade of any draw.

    `label` is NaN where people disagree, and `lowest` and `highest` then span their labels. `score`
    is what `judge` gave, and is NaN where no judge scored the reply.
    """
    by_draw: dict[str, list[Decision]] = {}
    for label in labels:
        by_draw.setdefault(label.draw, []).append(label)
    rows = []
    for of_draw in by_draw.values():
        # Only the first system is labelled, and the oldest labels do not name it.
        for opinions in by_grade(of_draw, lambda label: label.reply._replace(system="")).values():
            if opinions.standing:
                rows.append(_row(opinions))
    table = pd.DataFrame(rows, columns=list(_COLUMNS))
    return table.astype(dict.fromkeys(["label", "lowest", "highest", "score"], float))


def _row(opinions: Opinions) -> dict[str, Any]:
    newest = opinions.standing[-1]
    row = {name: getattr(newest, name) for name in _PLACE}
    row |= {"label": opinions.score, "lowest": opinions.scores[0], "highest": opinions.scores[-1]}
    judged = dict(newest.judged) if newest.judged else {"judge": "", "expect": "", "family": ""}
    return row | judged | {"opinions": opinions}


def readings_of(labels: pd.DataFrame) -> list[pd.DataFrame]:
    """The labels with each disagreement decided for one shape, and then for the other.

    People differ on the hard replies, so leaving those out would flatter a judge.
    """
    if labels["label"].notna().all():
        return [labels]
    in_production = labels["rung"] == "production"
    return [
        labels.assign(label=labels["lowest"].where(lowered, labels["highest"]))
        for lowered in (in_production, ~in_production)
    ]
