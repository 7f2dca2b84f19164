"""People's labels on the random sample. They measure a grader, and change no score."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from evalgap.decisions.records import (
    Decision,
    GradeKey,
    JudgedAs,
    Opinions,
    by_grade,
)

Labels = Mapping[GradeKey, float]

_PLACE = ("draw", "workload", "probe", "rung", "repeat", "dimension")
_COLUMNS = (*_PLACE, "label", "lowest", "highest", *JudgedAs.model_fields, "opinions")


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
