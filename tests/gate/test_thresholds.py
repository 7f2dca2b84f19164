"""What a pass is worth at the edge of a tolerance or a limit."""

import re

import numpy as np
import pytest
from support.gates import TOLERANCE, audit, clean, ids, judged, marks, probes, said

LATENCY = "billing/latency_s"


@pytest.mark.parametrize(("count", "passes"), [(43, False), (80, True)])
def test_probes_that_never_flip_pass_only_if_a_gap_would_have_shown(count, passes):
    assert (TOLERANCE not in ids(judged(clean(count), now=audit(tolerance=0.05)))) == passes


def test_flips_that_all_go_one_way_are_held_to_the_error_at_the_tolerance():
    gate = judged(probes(accuracy=(marks(430), marks(416, 14))), now=audit(tolerance=0.05))
    assert TOLERANCE in ids(gate)


def test_a_minimum_is_not_met_by_a_clean_run_that_a_worse_system_often_has():
    spec = audit(tolerance=0.2, dimensions={"accuracy": {"minimum": 0.95}})
    assert ids(judged(clean(50), now=spec)) == ["billing/accuracy/minimum"]
    assert judged(clean(80), now=spec).passed


def test_copies_of_a_few_tasks_do_not_count_as_many_probes():
    table = clean(200)
    assert judged(table, now=audit(tolerance=0.05)).passed
    related = table.assign(family=[f"f{n % 10}" for n in range(200)] * 2)
    assert TOLERANCE in ids(judged(related, now=audit(tolerance=0.05)))


def timed(hangs=0, **rule):
    before, after = np.random.default_rng(0).lognormal(0, 0.3, (2, 100))
    after[:hangs] = 30
    table = probes(latency_s=(before, after))
    return judged(table, now=audit(tolerance=0.1, dimensions={"latency_s": rule}))


def test_a_time_passes_on_its_median_and_says_so():
    gate = timed(tolerance=0.3)
    assert gate.passed and "median difference" in said(gate, f"{LATENCY}/tolerance")
    assert f"{LATENCY}/tolerance" in ids(timed(hangs=3, tolerance=0.3))


def test_a_maximum_on_a_time_binds_its_ninetieth_percentile():
    assert "90th percentile" in said(timed(hangs=1, maximum=10), f"{LATENCY}/maximum")
    assert timed(hangs=1, maximum=10).passed
    assert ids(timed(hangs=12, maximum=10)) == [f"{LATENCY}/maximum"]


def advice(count, unscored_share):
    """What the gate says to do about a flawless system, or None if its tolerance is met."""
    unscored = round(count * unscored_share)
    scores = probes(accuracy=(marks(count), marks(count - unscored, 0, unscored)))
    gate = judged(scores, now=audit(tolerance=0.1))
    return next((check.hint for check in gate.having("fail") if check.id == TOLERANCE), None)


def test_the_advised_probes_leave_room_for_as_large_a_share_of_unscored_replies():
    advised = {
        share: int(re.search(r"About (\d+) probes", advice(25, share))[1]) for share in (0, 0.04)
    }
    assert advised[0.04] > advised[0]
    assert advice(advised[0.04], 0.04) is None


def test_no_probes_are_advised_where_the_unscored_replies_alone_could_fill_the_tolerance():
    assert advice(25, 0.2).startswith("The `unscored` column")
    assert advice(2500, 0.2).startswith("The `unscored` column")
