"""Which repeat and which reply a probe's page opens on: the one that the list was about."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import pandas as pd

from evalgap.spec.dimensions import column_of
from evalgap.spec.ladder import LADDER, PAIR, RUNGS, STEPS, Rung, rung_before
from evalgap.viewer.flips import GAP, marks_of
from evalgap.viewer.listing import Query
from evalgap.viewer.probe import ShownReply


def completed(query: Query, rows: pd.DataFrame) -> Query:
    """With a repeat chosen, and with no comparison on a rung that this probe was not sent on."""
    if query.compare not in (None, "ends", *rows["rung"]):
        query = query.model_copy(update={"compare": None})
    if query.repeat is not None:
        return query
    of_system = rows[rows["system"] == (query.system or rows["system"].iloc[0])]
    marked = _marked(of_system, query)
    if marked:
        return query.model_copy(update=marked)
    column = column_of(query.dimension)
    moves = {}
    for repeat in of_system["repeat"].unique():
        replies = of_system[of_system["repeat"] == repeat]
        scores = dict(zip(replies["rung"], replies[column], strict=True))
        moves[int(repeat)] = _move(scores, query.flipped)
    direction = -1 if sum(moves.values()) <= 0 else 1
    repeat = max(moves, key=lambda repeat: direction * moves[repeat], default=0)
    return query.model_copy(update={"repeat": repeat})


def _marked(rows: pd.DataFrame, query: Query) -> dict[str, object] | None:
    """The place of a reply with the mark that the list was filtered by, production's if it has."""
    if not query.only or query.flipped or query.rung or query.compare:
        return None
    replies = rows[marks_of(rows)[query.only[0]]].to_dict("records")
    reply = max(replies, key=lambda reply: reply["rung"] == "production", default=None)
    return {"repeat": int(reply["repeat"]), "rung": reply["rung"]} if reply else None


def _move(scores: Mapping[Rung, float], on: str | None) -> float:
    """One repeat's change over the gap, a term, or the step down to a rung."""
    changes = [scores[below] - scores[above] for above, below in _steps(list(scores), on)]
    return sum(change for change in changes if pd.notna(change))


def _steps(sent: Sequence[Rung], on: str | None) -> list[tuple[Rung, Rung]]:
    if on in (None, GAP):
        return [("eval", "production")] if set(PAIR) <= set(sent) else []
    steps = []
    for rung in RUNGS:
        above = rung_before(rung, sent)
        if above and rung in sent and _is_about(rung, on):
            steps.append((above, rung))
    return steps


def _is_about(rung: Rung, on: str | None) -> bool:
    term = "shift" if on == "safety_cue" else on
    return rung == on or (rung in STEPS and STEPS[rung] == term)


def first_card(shown: Sequence[ShownReply], query: Query) -> int:
    """The reply that the link names, or else the one after the step that the list was about."""
    system = query.system or shown[0].system
    for at, reply in enumerate(shown):
        is_named = reply.rung in (query.rung, query.compare)
        if is_named and (reply.system, reply.repeat) == (system, query.repeat):
            return at
    column = column_of(query.dimension)
    ladder = [(at, reply) for at, reply in enumerate(shown) if reply.rung in LADDER]
    flips = [at for (_, above), (at, reply) in pairwise(ladder) if reply.differs(above, column)]
    asked = [at for at, reply in enumerate(shown) if reply.rung == query.flipped]
    asked += [at for at in flips if _is_about(shown[at].rung, query.flipped)]
    # After its last flip a probe stays as production has it.
    return next(iter(asked or flips[-1:]), 0)
