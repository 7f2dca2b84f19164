"""One probe's replies, each with its request, its grades and what changed from the rung before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd

from evalgap.decisions.corrections import CorrectedGrade, graders_scores, with_rows
from evalgap.decisions.keys import ReplyKey
from evalgap.grading.grader_set import graders_of
from evalgap.spec.conversation import Reply, Turn
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import LADDER, PAIR, STEPS, Rung, in_order, rung_before
from evalgap.spec.scores import CORRECTED, TRUNCATED, UNSURE, is_dimension
from evalgap.spec.wording import Wording
from evalgap.viewer.audit import ViewedAudit
from evalgap.viewer.changes import Part, Spans, conversation, parts, with_answer_marked
from evalgap.viewer.flips import column_of
from evalgap.viewer.listing import Query
from evalgap.viewer.transcripts import Transcript


@dataclass(frozen=True)
class ShownGrade:
    score: float | None
    unsure: bool
    extracted: Wording | None
    judges_reason: Wording | None
    correction: CorrectedGrade | None
    was: float | str | None
    """The grader's score, or why it gave none, where a person has corrected it."""
    reason: Wording | None


@dataclass(frozen=True)
class ShownReply:
    system: str
    rung: Rung
    repeat: int
    same_as: str
    unscored: str
    cut_off: bool
    scores: Mapping[str, float | None]
    grades: Mapping[str, ShownGrade]
    """Of the dimensions that a grader scores."""
    transcript: Transcript | None
    """None without a key."""
    request: list[Part]

    def answer(self, dimension: str) -> Spans:
        if not (self.transcript and self.transcript.case):
            return []
        grade = self.grades.get(column_of(dimension), self.grades["accuracy"])
        return with_answer_marked(self.transcript.case.reply, grade.extracted)

    @property
    def folded(self) -> dict[str, Wording]:
        """All that the system did beside its answer, by title."""
        reply = (self.transcript and self.transcript.reply) or Reply()
        steps = (
            f"[{s.name.reveal_plaintext()}] {s.arguments.reveal_plaintext()}\n"
            f"[result] {s.result.reveal_plaintext()}"
            for s in reply.steps
        )
        graded = self.transcript.case.reply if self.transcript and self.transcript.case else None
        inline = graded and graded.reveal_plaintext() != reply.answer.reveal_plaintext().strip()
        found = {
            "Thinking": reply.reasoning,
            "Reply with its thinking": reply.answer if inline else None,
            "Tool calls and earlier replies": conversation(reply.turns),
            "Tool calls": None if reply.turns else conversation([_calls_of(reply)]),
            "Agent's steps": Wording("\n".join(steps)),
            "Final state": reply.state,
        }
        return {title: text for title, text in found.items() if text}


def _calls_of(reply: Reply) -> Turn:
    return Turn(role="assistant", tool_calls=reply.tool_calls)


def rows_for(viewed: ViewedAudit, probe: str) -> pd.DataFrame:
    rows = viewed.scores.rows
    if (own := rows[rows["probe"] == probe]).empty:
        raise InputError(
            f'Audit "{viewed.folder.name}" did not draw that probe.\nout/draw.json has the ids.'
        )
    return own


def replies(viewed: ViewedAudit, probe: str, query: Query | None = None) -> list[ShownReply]:
    """Those that the query asks for, or all, down the ladder."""
    rows = rows_for(viewed, probe)
    transcripts = viewed.transcripts.of(probe) if viewed.transcripts else {}
    corrections: dict[tuple[int, str], CorrectedGrade] = {}
    for correction, indexes in with_rows(rows, viewed.scores.corrections):
        corrections |= {(index, correction.dimension): correction for index in indexes}
    graded = graders_of(viewed.audit.workload(rows["workload"].iloc[0]))
    shown = []
    for label, row, before in _chosen(rows, query):
        key = ReplyKey.of_row(row)
        transcript = transcripts.get(key)
        earlier = transcripts.get(key._replace(rung=before or ""))
        scores = {str(n): None if pd.isna(v) else v for n, v in row.items() if is_dimension(str(n))}
        grades = {
            name: _grade(viewed, row, name, transcript, corrections.get((label, name)))
            for name in graded
            if name in scores
        }
        above = earlier.call.request if earlier else None
        request = parts(transcript.call.request, above) if transcript else []
        labels = {name: row[name] for name in ("system", "rung", "repeat", "same_as", "unscored")}
        cut_off = row.get(TRUNCATED) == "1"
        shown.append(
            ShownReply(
                **labels,
                cut_off=cut_off,
                scores=scores,
                grades=grades,
                transcript=transcript,
                request=request,
            )
        )
    return shown


def _chosen(
    rows: pd.DataFrame, query: Query | None
) -> Iterator[tuple[Any, dict[Any, Any], Rung | None]]:
    """Each row with its label, and the rung to compare its request with."""
    sent = in_order(PAIR if query and query.compare == "ends" else set(rows["rung"]))
    if query and query.compare not in (None, "ends"):
        rows = rows[rows["rung"] == query.compare]
    elif query:
        system = query.system or rows["system"].iloc[0]
        rows = rows[(rows["system"] == system) & (rows["repeat"] == query.repeat)]
    for _, own in rows.groupby(["system", "repeat"], sort=False):
        for rung in sent:
            for label, row in own[own["rung"] == rung].to_dict("index").items():
                yield label, row, rung_before(rung, sent)


def _grade(
    viewed: ViewedAudit,
    row: Mapping[str, Any],
    name: str,
    transcript: Transcript | None,
    correction: CorrectedGrade | None,
) -> ShownGrade:
    score = None if pd.isna(row[name]) else row[name]
    was = graders_scores(row.get(CORRECTED, "")).get(name)
    counted = score if was is None else None if isinstance(was, str) else was
    again = transcript.grades.get(name) if transcript else None
    # A grader that has changed since the run would explain a score that it did not give.
    again = again if again and again.score == counted else None
    return ShownGrade(
        score=score,
        unsure=name in row.get(UNSURE, "").split(),
        extracted=again.extracted if again else None,
        judges_reason=again.reason if again else None,
        correction=correction,
        was=was,
        reason=viewed.corrector.reason(correction) if correction and transcript else None,
    )


def first_flip(shown: list[ShownReply], query: Query) -> int:
    """Which reply to open on: the one after the step that the list was about."""
    column = column_of(query.dimension)
    ladder = [(at, one) for at, one in enumerate(shown) if one.rung in LADDER]
    flips = [
        (at, one.rung)
        for (_, above), (at, one) in pairwise(ladder)
        if one.rung != above.rung and one.scores.get(column) != above.scores.get(column)
    ]
    term = "shift" if query.flipped == "safety_cue" else query.flipped
    asked = [at for at, one in enumerate(shown) if one.rung == query.flipped]
    asked += [at for at, rung in flips if STEPS[rung] == term]
    # After its last flip a probe stays as production has it.
    return next(iter(asked or [at for at, _ in flips[-1:]]), 0)
