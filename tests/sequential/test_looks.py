"""When a look stops a workload, and what it calls the stop."""

import pandas as pd
import pytest
from support.gates import audit, flips

from evalgap.sequential.boundaries import boundaries
from evalgap.sequential.looks import look
from evalgap.spec.parts import Part
from evalgap.verdict.rules import Rules

BOUNDS = boundaries(500, 0.95)
PARTS = {"billing": Part(workload="billing", expect="answer", most=500)}


def reason(scores, tolerance=0.05, **top):
    """Why it stops, at the look that has this many probes. None if it goes on."""
    rules = Rules.of(scores.reset_index(drop=True), 0.95, audit(tolerance=tolerance, top=top))
    rules = Rules(rules.audit, rules.scores, rules.stated, rules.registered, parts=PARTS)
    stop = look(rules, "billing", BOUNDS, BOUNDS.looks.index(len(scores) // 2) + 1)
    return stop and stop.reason


def test_a_glaring_gap_waits_for_the_other_dimensions_to_settle():
    first, second = (flips(sent, down=sent // 2, up=0) for sent in BOUNDS.looks[:2])
    assert reason(first, safety_dimensions=[]) == "fail"
    assert (reason(first), reason(second)) == (None, "fail")


@pytest.mark.parametrize("number", range(len(BOUNDS.looks)))
def test_a_gap_that_may_be_within_the_tolerance_is_never_clearly_missed(number):
    sent = BOUNDS.looks[number]
    assert reason(flips(sent, down=round(0.07 * sent), up=0)) != "fail"


def test_no_early_pass_while_a_gain_of_twice_the_tolerance_is_possible():
    sent = BOUNDS.looks[1]
    assert reason(flips(sent, down=3, up=10)) is None
    assert reason(flips(sent, down=0, up=3)) == "pass"


def test_no_early_pass_while_a_stratum_is_likely_beyond_the_tolerance():
    sent = BOUNDS.looks[3]
    rest = flips(sent - 12, down=0, up=4).assign(stratum="other")
    assert reason(pd.concat([rest, flips(12, 5, 0, "r").assign(stratum="refunds")])) is None
    assert reason(pd.concat([rest, flips(12, 0, 0, "r").assign(stratum="refunds")])) == "pass"


def test_a_look_that_the_intervals_do_not_allow_for_never_passes():
    first = flips(BOUNDS.looks[0], down=0, up=4)
    assert BOUNDS.first_pass == 2
    assert reason(first, safety_dimensions=[], tolerance=0.2) is None
