"""The random order in which unsure grades are put to people, and which answers make a sample.

Each reply has a place on a circle, fixed by the draw. Each person starts at a point of their own
and goes round. Only the unbroken run from such a point is a random sample: a reply that was skipped
ends it until someone decides that reply, so dodging the hard ones cannot bias the estimate.
"""

import hashlib
from collections.abc import Iterable, Mapping

import pandas as pd

from evalgap.decisions.keys import ReplyKey, source_of
from evalgap.decisions.records import GradeKey, Opinions
from evalgap.spec.ladder import PAIR
from evalgap.spec.scores import REGRESSION, UNSURE


def distance(draw: str, reply: ReplyKey, start: float) -> float:
    """How far round the circle the reply lies from `start`, from 0 up to 1."""
    digest = hashlib.sha256("/".join(map(str, ("unsure", draw, *reply))).encode()).digest()
    return (int.from_bytes(digest[:6]) / 2**48 - start) % 1


def in_the_gap(scores: pd.DataFrame) -> pd.Series:
    """Which rows count towards a gap, and so are worth a place in the random queue."""
    counted = scores["rung"].isin(PAIR)
    return counted & (scores[REGRESSION] != "1") if REGRESSION in scores else counted


def sampled_grades(graded: pd.DataFrame, decided: Mapping[GradeKey, Opinions]) -> set[GradeKey]:
    """The decided grades that are a random sample of the unsure ones.

    Args:
        graded: The scores as the graders gave them.
        decided: What people said, by the reply that was really sent.
    """
    starts = {
        (decision.draw, decision.queue_start)
        for opinions in decided.values()
        for decision in opinions.history
        if decision.queue_start is not None
    }
    if not starts or UNSURE not in graded:
        return set()
    circles: dict[tuple[str, str, str], set[ReplyKey]] = {}
    for row in graded[(graded[UNSURE] != "") & in_the_gap(graded)].to_dict("records"):
        for dimension in row[UNSURE].split():
            circle = circles.setdefault((row["system"], row["workload"], dimension), set())
            circle.add(source_of(row))
    sampled: set[GradeKey] = set()
    for (_, _, dimension), replies in circles.items():
        for draw, start in starts:
            distances = {reply: distance(draw, reply, start) for reply in replies}
            in_order = sorted(replies, key=distances.__getitem__)
            sampled.update(_run([(reply, dimension) for reply in in_order], decided))
    return sampled


def _run(grades: Iterable[GradeKey], decided: Mapping[GradeKey, Opinions]) -> Iterable[GradeKey]:
    """A grade that was picked by hand, or is disputed, neither joins the run nor ends it."""
    for grade in grades:
        opinions = decided.get(grade)
        if not (opinions and opinions.standing):
            return
        queued = any(decision.queue_start is not None for decision in opinions.standing)
        if queued and not opinions.disputed:
            yield grade
