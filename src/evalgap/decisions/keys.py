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


def rows_of(scores: pd.DataFrame, replies: Sequence[ReplyKey]) -> list[list[int]]:
    """For each reply, the index of every row that holds it.

    Two rungs with the same request share one reply, so either rung's key gives both rows.
    """
    rows = scores[scores["probe"].isin({reply.probe for reply in replies})]
    by_source: dict[ReplyKey, list[int]] = {}
    by_key: dict[ReplyKey, list[int]] = {}
    for index, system, probe, rung, repeat, same_as in rows[[*REPLY, "same_as"]].itertuples():
        sharing = by_source.setdefault(ReplyKey(system, probe, same_as or rung, repeat), [])
        sharing.append(index)
        by_key[ReplyKey(system, probe, rung, repeat)] = sharing
    return [by_key.get(reply, []) for reply in replies]
