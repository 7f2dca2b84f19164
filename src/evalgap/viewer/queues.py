"""Replies that wait for a person: the unsure ones, and the blind sample that checks a grader."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from evalgap.decisions.corrections import as_graded
from evalgap.decisions.keys import ReplyKey
from evalgap.review import sampling
from evalgap.review.labels import Labels, add_labels, labels_of_draw, read_labels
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
    return sampling.default_size(viewed.audit, viewed.files.settings.level)


@dataclass(frozen=True)
class Sample:
    """The random sample, in the order of its sheet, with the labels that it has so far."""

    items: list[ReplyKey]
    workload_of: sampling.Candidates
    dimensions: Mapping[str, list[str]]
    labels: Labels
    draw: str

    @classmethod
    def of(cls, viewed: ViewedAudit, size: int) -> "Sample":
        rows, draw = as_graded(viewed.scores.rows), viewed.files.draw.id
        dimensions = sampling.labelled_dimensions(viewed.audit, rows)
        workload_of = {
            reply: workload
            for reply, workload in sampling.candidates(viewed.audit, rows).items()
            if dimensions[workload]
        }
        items = sampling.sample(workload_of, draw, size)
        return cls(items, workload_of, dimensions, labels_of_draw(viewed.files), draw)

    def id_of(self, reply: ReplyKey) -> str:
        return sampling.item_id(self.draw, self.workload_of[reply], reply)

    def given(self, reply: ReplyKey) -> dict[str, int | None]:
        asked = self.dimensions[self.workload_of[reply]]
        return {dimension: self.labels.get((reply, dimension)) for dimension in asked}

    @property
    def waiting(self) -> list[int]:
        return [at for at, item in enumerate(self.items) if None in self.given(item).values()]

    def keep(self, viewed: ViewedAudit, item_id: str, answers: Mapping[str, int]) -> None:
        reply = next((reply for reply in self.items if self.id_of(reply) == item_id), None)
        if reply is None or not answers.keys() <= self.given(reply).keys():
            raise InputError("That reply is not in the present sample.\nOpen the queue again.")
        add_labels(viewed.files, {(reply, name): label for name, label in answers.items()})
        refresh(viewed.folder)


def against_labels(viewed: ViewedAudit) -> pd.DataFrame:
    """Each label of this draw beside the grader's own `score`, and the score that counts `now`."""
    kept = read_labels([viewed.folder.labels])
    columns = ["workload", "probe", "rung", "repeat", "dimension", "label"]
    labels = kept.loc[kept["draw"] == viewed.files.draw.id, columns]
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
