"""One probe's replies, each with its request, its grades and what changed from the rung before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evalgap.decisions.keys import ReplyKey, source_of
from evalgap.decisions.records import Decision, Opinions
from evalgap.grading.grader_set import graders_of
from evalgap.review.questions import Question, question
from evalgap.spec.conversation import Reply, Turn
from evalgap.spec.dimensions import ACCURACY, column_of
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import PAIR, RUNG_TABLE, Rung, in_order, rung_before
from evalgap.spec.scores import TRUNCATED, UNSURE, is_dimension
from evalgap.spec.wording import Wording
from evalgap.viewer.audit import ViewedAudit
from evalgap.viewer.changes import Part, Spans, conversation, parts
from evalgap.viewer.listing import Query
from evalgap.viewer.transcripts import Transcript

Row = Mapping[Any, Any]


@dataclass(frozen=True)
class ShownGrade:
    score: float | None
    graders_score: float | None
    unsure: bool
    extracted: Wording | None
    judges_reason: Wording | None
    question: Question
    corrections: Opinions
    reasons: Mapping[str, Wording | None]
    """By the id of each correction that stands. Empty without a key."""
    labels: Opinions

    def to_mend(self, person: str) -> Decision | None:
        """The person's own correction, which the form opens with."""
        return next(reversed(self.corrections.of(person)), None)


@dataclass(frozen=True)
class ShownReply:
    system: str
    rung: Rung
    repeat: int
    before: Rung | None
    """The rung that it is compared with."""
    same_as: str
    unscored: str
    cut_off: bool
    scores: Mapping[str, float | None]
    grades: Mapping[str, ShownGrade]
    """Of the dimensions that a grader scores."""
    transcript: Transcript | None
    """None without a key."""
    request: list[Part]

    @property
    def skips_steps(self) -> bool:
        """Rungs between it and `before` are not shown, so a change belongs to no one step."""
        return self.before not in (None, RUNG_TABLE[self.rung].parent)

    def differs(self, above: "ShownReply", column: str) -> bool:
        """An unscored reply differs from nothing."""
        scores = {self.scores.get(column), above.scores.get(column)}
        return self.rung != above.rung and None not in scores and len(scores) > 1

    def answer(self, dimension: str) -> Spans:
        """The reply, with the place marked that the dimension's grader took its answer from."""
        if not (self.transcript and self.transcript.case):
            return []
        column = column_of(dimension) if column_of(dimension) in self.grades else ACCURACY
        if self.grades[column].extracted is None:
            return [(self.transcript.case.reply, False)]
        return self.transcript.marked(self.transcript.case.reply, column)

    @property
    def folded(self) -> dict[str, Wording]:
        """All that the system did beside its answer, by title."""
        reply = (self.transcript and self.transcript.reply) or Reply()
        steps = (
            f"[{step.name.reveal_plaintext()}] {step.arguments.reveal_plaintext()}\n"
            f"[result] {step.result.reveal_plaintext()}"
            for step in reply.steps
        )
        graded = self.transcript.case.reply if self.transcript and self.transcript.case else None
        inline = graded and graded.reveal_plaintext() != reply.answer.reveal_plaintext().strip()
        calls = Turn(role="assistant", tool_calls=reply.tool_calls)
        texts = {
            "Thinking": reply.reasoning,
            "Reply with its thinking": reply.answer if inline else None,
            "Tool calls and earlier replies": conversation(reply.turns),
            "Tool calls": None if reply.turns else conversation([calls]),
            "Agent's steps": Wording("\n".join(steps)),
            "Final state": reply.state,
        }
        return {title: text for title, text in texts.items() if text}


def rows_for(viewed: ViewedAudit, probe: str) -> pd.DataFrame:
    rows = viewed.scores.rows[viewed.scores.rows["probe"] == probe]
    if rows.empty:
        raise InputError(
            f'Audit "{viewed.folder.name}" did not draw that probe.\nout/draw.json has the ids.'
        )
    return rows


def replies(viewed: ViewedAudit, probe: str, query: Query | None = None) -> list[ShownReply]:
    """Those that the query asks for, or all, down the ladder."""
    rows = rows_for(viewed, probe)
    transcripts = viewed.transcripts.of(probe) if viewed.transcripts else {}
    graded = graders_of(viewed.audit.workload(rows["workload"].iloc[0]))
    shown = []
    for index, row, before in _chosen(rows, query):
        key = ReplyKey.of_row(row)
        transcript, earlier = transcripts.get(key), transcripts.get(key._replace(rung=before or ""))
        scores = {name: _score(value) for name, value in row.items() if is_dimension(name)}
        grades = {
            name: _grade(viewed, index, row, name, transcript) for name in graded if name in scores
        }
        request = []
        if transcript:
            request = parts(transcript.call.request, earlier.call.request if earlier else None)
        shown.append(
            ShownReply(
                system=row["system"],
                rung=row["rung"],
                repeat=row["repeat"],
                before=before,
                same_as=row["same_as"],
                unscored=row["unscored"],
                cut_off=row.get(TRUNCATED) == "1",
                scores=scores,
                grades=grades,
                transcript=transcript,
                request=request,
            )
        )
    return shown


def _score(cell: Any) -> float | None:
    return None if pd.isna(cell) else float(cell)


def _chosen(rows: pd.DataFrame, query: Query | None) -> Iterator[tuple[Any, Row, Rung | None]]:
    """Each row with its index, and the rung to compare its request with."""
    sent = in_order(PAIR if query and query.compare == "ends" else set(rows["rung"]))
    if query and query.compare not in (None, "ends"):
        rows = rows[rows["rung"] == query.compare]
    elif query:
        system = query.system or rows["system"].iloc[0]
        rows = rows[(rows["system"] == system) & (rows["repeat"] == query.repeat)]
    for _, ladder in rows.groupby(["system", "repeat"], sort=False):
        for rung in sent:
            for index, row in ladder[ladder["rung"] == rung].to_dict("index").items():
                yield index, row, rung_before(rung, sent)


def _grade(
    viewed: ViewedAudit, index: Any, row: Row, dimension: str, transcript: Transcript | None
) -> ShownGrade:
    graders_score = _score(viewed.graded.at[index, dimension])
    again = transcript.grades.get(dimension) if transcript else None
    # A grader that has changed since the run would explain a score that it did not give.
    again = again if again and again.score == graders_score else None
    corrections = viewed.scores.corrections.get((source_of(row), dimension), Opinions())
    readable = corrections.standing if transcript else []
    return ShownGrade(
        score=_score(row[dimension]),
        graders_score=graders_score,
        unsure=dimension in row.get(UNSURE, "").split() and not corrections.disputed,
        extracted=again.extracted if again else None,
        judges_reason=again.reason if again else None,
        question=question(viewed.audit, row["workload"], dimension),
        corrections=corrections,
        reasons={correction.id: viewed.corrector.reason(correction) for correction in readable},
        labels=viewed.labels.get((ReplyKey.of_row(row), dimension), Opinions()),
    )
