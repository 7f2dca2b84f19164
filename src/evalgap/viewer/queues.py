"""Replies that wait for a person: the unsure ones, and the blind sample that checks a grader."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from evalgap.grading.corrections import as_graded
from evalgap.readers.audit import read_params
from evalgap.review import sampling, store
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import PAIR
from evalgap.spec.scores import UNSURE
from evalgap.viewer.audit import ViewedAudit
from evalgap.workspace.dvc import refresh


def unsure(viewed: ViewedAudit) -> pd.DataFrame:
    """A row a reply. Those of the two shapes come first, since they decide the gate."""
    rows = viewed.scores.rows
    if UNSURE not in rows:
        return rows[:0]
    rows = rows[rows[UNSURE] != ""]
    rows = rows.sort_values("rung", key=lambda rungs: ~rungs.isin(PAIR), kind="stable")
    sources = rows.assign(rung=rows["same_as"].mask(rows["same_as"] == "", rows["rung"]))
    return rows[~sources.duplicated(["system", "probe", "repeat", "rung"])]


def usual_size(viewed: ViewedAudit) -> int:
    level = read_params(viewed.folder.workspace.params).fit.level
    return sampling.default_size(viewed.audit, level)


@dataclass(frozen=True)
class Sample:
    """The random sample, in the order of its sheet, with the labels that it has so far."""

    items: list[sampling.Item]
    dimensions: Mapping[str, list[str]]
    labels: store.Labels
    draw: str

    @classmethod
    def of(cls, viewed: ViewedAudit, size: int) -> "Sample":
        rows = as_graded(viewed.scores.rows)
        dimensions = sampling.labelled_dimensions(viewed.audit, rows)
        candidates = [one for one in sampling.items(viewed.audit, rows) if dimensions[one.workload]]
        items = sampling.sample(candidates, viewed.draw, size)
        return cls(items, dimensions, store.read_kept(viewed.folder.labels), viewed.draw)

    def given(self, item: sampling.Item) -> dict[str, int | None]:
        keys = (store.Labelled(self.draw, item, name) for name in self.dimensions[item.workload])
        return {key.dimension: self.labels.get(key) for key in keys}

    @property
    def waiting(self) -> list[int]:
        return [at for at, item in enumerate(self.items) if None in self.given(item).values()]

    def keep(self, viewed: ViewedAudit, item_id: str, answers: Mapping[str, int]) -> None:
        item = next((each for each in self.items if each.id(self.draw) == item_id), None)
        if item is None or not answers.keys() <= set(self.dimensions[item.workload]):
            raise InputError("That reply is not in the present sample.\nOpen the queue again.")
        new = {store.Labelled(self.draw, item, name): label for name, label in answers.items()}
        store.add_labels(viewed.folder, viewed.audit, viewed.scores.rows, new)
        refresh(viewed.folder)


def against_labels(viewed: ViewedAudit) -> pd.DataFrame:
    """Each label of this draw beside the grader's own `score`, and the score that counts `now`."""
    kept = store.read_labels([viewed.folder.labels])
    labels = kept.loc[kept["draw"] == viewed.draw, [*store.REPLY, "dimension", "label"]]
    reply, rows = ["probe", "rung", "repeat"], viewed.scores.rows
    rows = rows[
        (rows["system"] == viewed.audit.audited[0].label) & rows["probe"].isin(labels["probe"])
    ]
    dimensions = [name for name in labels["dimension"].unique() if name in rows]
    if not dimensions:
        return labels.assign(score=0.0, now=0.0)[:0]
    for name, table in (("score", as_graded(rows)), ("now", rows)):
        labels = labels.merge(table.melt(reply, dimensions, "dimension", name))
    return labels.dropna(subset="score")
