"""The kept replies behind a finding of `explain`, with the part and without it. Sends nothing."""

from dataclasses import dataclass

from evalgap.fixes.search import Inquiry
from evalgap.fixes.trials import Trials, score_on
from evalgap.spec.conversation import Call
from evalgap.spec.explanation import Culprit, Part
from evalgap.spec.wording import Wording


@dataclass(frozen=True)
class Side:
    message: Wording
    reply: Wording
    score: float


@dataclass(frozen=True)
class Example:
    probe: str
    kept: Side
    changed: Side


@dataclass(frozen=True)
class Evidence:
    """The probes whose score moves when the part is changed."""

    better: list[Example]
    worse: list[Example]


def evidence_for(trials: Trials, culprit: Culprit) -> Evidence:
    inquiry = _inquiry(trials, culprit.workload, culprit.dimension)
    dimension = inquiry.verdict.dimension
    changes = inquiry.change(culprit.without), inquiry.change([*culprit.without, culprit.part])
    pairs, replies = trials.pairs(*changes, list(inquiry.scores.index), label="")
    graded = trials.graded([call for pair in pairs for call in pair], replies)

    def side(call: Call) -> Side:
        answer = replies[call.key].answer if call.key in replies else Wording("")
        return Side(call.request.turns[-1].content, answer, score_on(dimension, graded[call.key]))

    examples = [Example(kept.probe, side(kept), side(changed)) for kept, changed in pairs]
    higher = [example for example in examples if example.changed.score > example.kept.score]
    lower = [example for example in examples if example.changed.score < example.kept.score]
    return Evidence(higher, lower) if dimension.better == "higher" else Evidence(lower, higher)


def word_of(trials: Trials, workload: str, dimension: str, part: Part) -> Wording | None:
    """The word that a part's tag stands for."""
    return _inquiry(trials, workload, dimension).words.get(part.tag) if part.tag else None


def _inquiry(trials: Trials, workload: str, dimension: str) -> Inquiry:
    return Inquiry(trials, trials.rules.verdicts[workload, dimension])
