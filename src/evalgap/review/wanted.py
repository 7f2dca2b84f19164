"""Which labels to ask people for. The sheet and the viewer ask for the same ones."""

from collections.abc import Iterable
from dataclasses import dataclass

from evalgap.decisions.corrections import as_graded, with_corrections
from evalgap.decisions.keys import ReplyKey
from evalgap.review import sampling
from evalgap.review.judges import JudgedDimension, judged_in
from evalgap.review.questions import Question, Questions, questions_of
from evalgap.spec.ladder import PAIR
from evalgap.verdict.rules import Rules
from evalgap.workspace.outputs import AuditFiles

USUAL_SIZE = 50
"""Probes for each workload, where no judge needs labels."""


@dataclass(frozen=True)
class Wanted:
    """A random sample, with any labelled replies still in it."""

    asked: dict[ReplyKey, dict[str, Question]]
    """Each reply, in the sample's order, with its questions by dimension."""
    for_gate: bool
    """It is just what the gate's `judge` check asks for."""
    enough: bool
    """The gate rests on a judge, and has no use for more labels."""
    draw: str
    workload_of: sampling.Candidates
    questions: Questions
    """All that could be asked."""

    def item_id(self, reply: ReplyKey) -> str:
        return sampling.item_id(self.draw, self.workload_of[reply], reply)

    def in_order(self, replies: Iterable[ReplyKey]) -> list[ReplyKey]:
        workloads = {reply: self.workload_of[reply] for reply in replies}
        return sampling.in_blind_order(workloads, self.draw)


def wanted_labels(files: AuditFiles, size: int | None = None) -> Wanted:
    """What the gate needs or, if it needs none, a sample of the usual size.

    Args:
        files: The audit's.
        size: Ask for this many probes of each workload, whatever the gate needs.
    """
    graded, draw = as_graded(files.current_scores), files.draw.id
    questions = questions_of(files.audit, graded)
    every = sampling.candidates(files.audit, graded)
    candidates = {reply: workload for reply, workload in every.items() if questions[workload]}
    judged = [] if size else _judged(files)
    needed = _needed_by_gate(judged)
    asked = {}
    for reply in sampling.sample(
        candidates, draw, len(candidates) if needed else size or USUAL_SIZE
    ):
        of_workload = questions[candidates[reply]]
        if not needed:
            asked[reply] = dict(of_workload)
        elif reply.rung in PAIR and reply.probe in needed:
            asked[reply] = {name: of_workload[name] for name in needed[reply.probe]}
    return Wanted(asked, bool(needed), bool(judged and not needed), draw, candidates, questions)


def _judged(files: AuditFiles) -> list[JudgedDimension]:
    if not files.audit.judge:
        return []
    scores = with_corrections(files.scores, files.corrections)
    rules = Rules.of(scores, files.settings.level, files.audit, files.measures)
    judged = judged_in(rules, files.draw.id, files.labels_of_every_audit)
    return [dimension for dimension in judged if dimension.relied_on]


def _needed_by_gate(dimensions: Iterable[JudgedDimension]) -> dict[str, list[str]]:
    """By probe, the columns to label in both shapes."""
    needed: dict[str, list[str]] = {}
    for judged in dimensions:
        if judged.to_label:
            labelled = judged.errors[0].index
            unlabelled = [probe for probe in judged.probes if probe not in labelled]
            for probe in [*labelled, *unlabelled][: judged.to_label]:
                needed.setdefault(probe, []).append(judged.series.column.name)
    return needed
