"""A waiver's `up_to`, and the waiver that a failed check offers."""

import pytest
from ruamel.yaml import YAML
from support.gates import GAP, TOLERANCE, audit, flips, ids, judged, marks, probes, waiver


def waiving(check=TOLERANCE, up_to=None, **workload):
    return audit({"waivers": [waiver(check) | {"up_to": up_to}]}, **workload)


@pytest.mark.parametrize("scores", [GAP, flips(200, down=0, up=60)])
@pytest.mark.parametrize(("up_to", "state"), [(0.3, "in force"), (0.29, "exceeded")])
def test_a_waiver_covers_a_gap_of_either_sign_up_to_its_size(scores, up_to, state):
    gate = judged(scores, now=waiving(up_to=up_to))
    assert (gate.waivers[0].state, gate.passed) == (state, state == "in force")


@pytest.mark.parametrize(("up_to", "passed"), [(0.25, True), (0.15, False)])
def test_a_waiver_of_a_limit_covers_a_miss_up_to_its_size(up_to, passed):
    spec = waiving("billing/accuracy/minimum", up_to, dimensions={"accuracy": {"minimum": 0.7}})
    assert judged(probes(accuracy=[marks(100, 100)] * 2), now=spec).passed == passed


def test_the_offered_waiver_can_be_pasted_and_covers_no_far_larger_gap():
    (check,) = judged(GAP).having("fail")
    offered = YAML(typ="safe").load(check.hint.splitlines()[-1])
    assert offered[0]["up_to"] == 0.37
    pasted = audit({"waivers": offered})
    assert ids(judged(GAP, now=pasted), "waived") == [TOLERANCE]
    assert ids(judged(flips(200, down=100, up=0), now=pasted)) == [TOLERANCE]
