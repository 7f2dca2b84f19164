"""The one key for a reply, and the rows of a scores table that hold that reply."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd

from evalgap.spec.conversation import Call


class ReplyKey(NamedTuple):
    """One reply of one draw. The fields are columns of scores.csv."""

    system: str
    probe: str
    rung: str
    repeat: int

    @classmethod
    def of_call(cls, call: Call) -> Self:
        return cls(call.system, call.probe, call.rung, call.repeat)

    @classmethod
    def of_row(cls, row: Mapping[Any, Any]) -> Self:
        return cls(row["system"], row["probe"], row["rung"], int(row["repeat"]))


REPLY = list(ReplyKey._fields)
"""The columns that name a reply."""


def source_of(row: Mapping[Any, Any]) -> ReplyKey:
    """Two rungs with the same request share one reply. This names the rung that was sent."""
    return ReplyKey.of_row(row)._replace(rung=row["same_as"] or row["rung"])


def sources_of(scores: pd.DataFrame, replies: Sequence[ReplyKey]) -> dict[ReplyKey, ReplyKey]:
    """For each row of these replies' probes, its `source_of`."""
    rows = _of_probes(scores, replies).values()
    return {ReplyKey.of_row(row): source_of(row) for row in rows}


def rows_of(scores: pd.DataFrame, replies: Sequence[ReplyKey]) -> list[list[int]]:
    """For each reply, the index of every row that holds it, under whichever rung."""
    by_source: dict[ReplyKey, list[int]] = {}
    by_key: dict[ReplyKey, list[int]] = {}
    for index, row in _of_probes(scores, replies).items():
        sharing = by_source.setdefault(source_of(row), [])
        sharing.append(index)
        by_key[ReplyKey.of_row(row)] = sharing
    return [by_key.get(reply) or by_source.get(reply, []) for reply in replies]


def _of_probes(scores: pd.DataFrame, replies: Sequence[ReplyKey]) -> dict[Any, dict[Any, Any]]:
    wanted = scores["probe"].isin({reply.probe for reply in replies})
    return scores.loc[wanted, [*REPLY, "same_as"]].to_dict("index")
