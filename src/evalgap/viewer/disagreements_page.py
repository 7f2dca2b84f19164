"""Where people differ from one another, and where their labels differ from the grader."""

from dataclasses import dataclass

import pandas as pd
from flask import render_template

from evalgap.decisions.keys import ReplyKey, rows_of
from evalgap.decisions.records import GradeKey, Opinions, peoples_agreement
from evalgap.review.sampling import item_id
from evalgap.viewer.audit import ViewedAudit
from evalgap.viewer.page import Page, Response
from evalgap.viewer.session import Session


@dataclass(frozen=True)
class Decided:
    """One grade that people have corrected or labelled."""

    reply: ReplyKey
    workload: str
    dimension: str
    opinions: Opinions
    graders_score: float | None
    corrected: bool
    item_id: str


def _decided(viewed: ViewedAudit, grades: dict[GradeKey, Opinions]) -> list[Decided]:
    decided, graded = [], viewed.graded
    rows = rows_of(graded, [reply for reply, _ in grades])
    for ((reply, dimension), opinions), indexes in zip(grades.items(), rows, strict=True):
        if not (indexes and opinions.standing and dimension in graded):
            continue
        row = graded.loc[indexes[0], ["workload", dimension]].to_dict()
        score = None if pd.isna(row[dimension]) else row[dimension]
        decided.append(
            Decided(
                # A correction is filed under the rung that was sent, which may not be the one read.
                reply=opinions.standing[0].reply,
                workload=row["workload"],
                dimension=dimension,
                opinions=opinions,
                graders_score=score,
                corrected=score is not None
                and viewed.scores.rows.at[indexes[0], dimension] != score,
                item_id=item_id(viewed.files.draw.id, row["workload"], reply),
            )
        )
    return decided


def show(session: Session) -> Response:
    viewed = session.viewed
    corrections, labels = viewed.scores.corrections, viewed.labels
    labelled = _decided(viewed, labels)
    compared = [
        grade
        for grade in labelled
        if grade.graders_score is not None and not grade.opinions.disputed
    ]
    return render_template(
        "disagreements.html",
        corrections=[grade for grade in _decided(viewed, corrections) if grade.opinions.disputed],
        labels=[grade for grade in labelled if grade.opinions.disputed],
        people=peoples_agreement([*corrections.values(), *labels.values()]),
        compared=len(compared),
        with_grader=[grade for grade in compared if grade.opinions.score != grade.graders_score],
    )


PAGE = Page("disagreements", "/disagreements", show, title="Disagreements")
