from dataclasses import replace
from itertools import pairwise
from typing import get_args

from support.ladder import audit, probe

from evalgap.ladder.calls import build_calls
from evalgap.ladder.rungs import RequestBuilder
from evalgap.spec.audit import Workload
from evalgap.spec.ladder import LADDER, RUNG_TABLE, Rung, rung_before


def test_the_table_has_a_row_for_each_name_and_the_ladder_is_one_chain():
    assert tuple(RUNG_TABLE) == get_args(Rung)
    assert all(RUNG_TABLE[below].parent == above for above, below in pairwise(LADDER))
    assert {spec.option for spec in RUNG_TABLE.values()} <= {None, *Workload.model_fields}


def test_a_side_rung_is_compared_only_with_its_own_parent():
    assert rung_before("padded", {"eval", "tooled", "padded"}) == "tooled"
    assert rung_before("padded", {"eval", "padded"}) is None
    assert rung_before("plain", {"eval", "unmarked", "plain"}) == "unmarked"


def test_one_request_can_be_built_alone_or_with_a_part_left_out():
    sent = {call.rung: call.request for call in build_calls(audit(), [probe()])}
    builder = RequestBuilder(audit(), probe())
    shape = RUNG_TABLE["production"].shape
    assert builder.build(shape).request == sent["production"]
    assert (
        builder.build(replace(shape, thread="none")).request.turns == sent["production"].turns[2:]
    )
