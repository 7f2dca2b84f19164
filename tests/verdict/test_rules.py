"""What a new draw's verdict rests on: one side, the traffic's mix, each stratum and each kind."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.gates import TODAY, TOLERANCE, audit, flips, ids, judged, marks, outputs_of, probes

from evalgap.gate.decision import gate_on
from evalgap.inference.sample import EVAL, PRODUCTION
from evalgap.inference.score_test import gap_interval
from evalgap.spec.criteria import Criteria
from evalgap.spec.parts import Part
from evalgap.verdict.rules import Rules

FIVE = audit(tolerance=0.05)
BOTH = audit({"direction": "both"}, tolerance=0.05)
SMALL_GAIN = flips(300, down=10, up=20)


def drawn(pool_share=1, **shares):
    sizes = {"most": 400, "pool_share": pool_share, "traffic_rows": 1000 * bool(shares)}
    part = Part(workload="billing", expect="answer", shares=shares, **sizes)
    return {"parts": {"billing": part}}


def stratum(name, count, down=0, up=0):
    return flips(count, down, up, prefix=name).assign(stratum=name)


def accuracy(outputs):
    return outputs.results.workloads["billing"].dimensions["accuracy"]


def test_only_the_harmful_side_is_bounded_unless_the_audit_says_both():
    assert judged(SMALL_GAIN, now=FIVE).passed
    assert accuracy(outputs_of(SMALL_GAIN, now=FIVE)).direction == "within_tolerance"
    assert ids(judged(SMALL_GAIN, now=BOTH)) == [TOLERANCE]
    assert ids(judged(flips(300, down=20, up=10), now=FIVE)) == [TOLERANCE]


def test_a_gain_that_is_observed_beyond_the_tolerance_fails_and_is_reported():
    outputs = outputs_of(flips(300, down=5, up=35), now=FIVE)
    assert ids(gate_on(outputs, TODAY)) == [TOLERANCE]
    assert accuracy(outputs).direction == "capability_understatement"


def test_an_older_draw_keeps_both_sides_with_no_notice():
    registered = Criteria.of(FIVE, 0.95).model_copy(update={"one_sided": None}).stored()
    gate = judged(SMALL_GAIN, now=FIVE, measures={"criteria": registered})
    assert (ids(gate), ids(gate, "warn")) == ([TOLERANCE], [])


@pytest.mark.parametrize(("then", "now"), [(BOTH, FIVE), (FIVE, BOTH)])
def test_both_binds_whether_it_was_stated_at_the_draw_or_since(then, now):
    assert ids(judged(SMALL_GAIN, then=then, now=now)) == [TOLERANCE]


def test_results_from_before_both_was_stated_are_out_of_date():
    outputs = replace(outputs_of(SMALL_GAIN, now=FIVE), audit=BOTH)
    assert "current" in ids(gate_on(outputs, TODAY))


def test_a_dimension_with_no_better_side_is_bounded_on_both():
    spec = audit(tolerance=0.05, dimensions={"formal": {"grader": "regex"}})
    assert ids(judged(SMALL_GAIN.assign(formal=SMALL_GAIN["accuracy"]), now=spec)) == [
        "billing/formal/tolerance"
    ]


def test_a_stratum_with_much_traffic_and_few_probes_decides_by_its_traffic():
    tables = stratum("en", 380), stratum("es", 20, down=4)
    assert judged(*tables, now=FIVE).passed
    outputs = outputs_of(*tables, now=FIVE, measures=drawn(en=0.4, es=0.6))
    assert TOLERANCE in ids(gate_on(outputs, TODAY))
    result = accuracy(outputs)
    assert result.score_interval.mean == pytest.approx(-0.12, abs=0.001)
    assert np.diff(result.shapes) == pytest.approx(result.score_interval.mean)
    assert result.strata["es"].weight == pytest.approx(0.6, abs=0.005)


def test_a_few_quiet_probes_do_not_vouch_for_most_of_the_traffic():
    tables = stratum("en", 390), stratum("es", 10)
    assert TOLERANCE in ids(judged(*tables, now=FIVE, measures=drawn(en=0.4, es=0.6)))


def test_strata_in_the_traffics_proportions_cost_no_width():
    tables = stratum("en", 200, 10, 10), stratum("es", 200, 10, 10)
    plain = accuracy(outputs_of(*tables)).score_interval
    weighted = accuracy(outputs_of(*tables, measures=drawn(en=0.5, es=0.5))).score_interval
    assert (weighted.low, weighted.high) == pytest.approx((plain.low, plain.high), abs=1e-4)


def test_the_weighted_interval_rarely_passes_a_gap_at_the_tolerance():
    outputs = outputs_of(stratum("en", 500), stratum("es", 100), measures=drawn(en=0.4, es=0.6))
    verdict = Rules.of(outputs.scores, 0.95, FIVE, outputs.measures).verdicts["billing", "accuracy"]
    rng, in_spanish, passes = np.random.default_rng(1), verdict.sample.strata == 1, 0
    for _ in range(400):
        means = verdict.sample.means.copy()
        means[:, EVAL] = 1
        means[:, PRODUCTION] = rng.random(600) > in_spanish * 0.05 / 0.6
        passes += gap_interval(replace(verdict.sample, means=means), 1.96).low >= -0.05
    assert passes <= 10


REFUNDS = stratum("refunds", 80, down=32), stratum("other", 320, up=32)


def test_a_stratum_that_the_others_make_up_for_is_named_and_fails():
    outputs = outputs_of(*REFUNDS, measures=drawn())
    assert ids(gate_on(outputs, TODAY)) == ["billing/accuracy/stratum/refunds"]
    strata = accuracy(outputs).strata
    assert {name: result.beyond_tolerance for name, result in strata.items()} == {
        "other": False,
        "refunds": True,
    }
    assert strata["refunds"].delta.mean == pytest.approx(-0.4)


def test_a_stratum_only_warns_in_an_older_draw():
    gate = judged(*REFUNDS)
    assert (gate.passed, ids(gate, "warn")) == (True, ["billing/accuracy/stratum/refunds"])


def test_strata_that_share_the_workloads_gap_need_no_waiver_of_their_own():
    gate = judged(stratum("en", 200, down=70), stratum("es", 200, down=75), measures=drawn())
    assert ids(gate) == [TOLERANCE]


def test_many_small_sound_strata_pass():
    rng = np.random.default_rng(2)
    tables = [stratum(f"s{at}-", 15, *rng.binomial(15, 0.08, 2)) for at in range(40)]
    shares = {f"s{at}-": 1 / 40 for at in range(40)}
    assert judged(pd.concat(tables), measures=drawn(**shares)).passed


def test_many_probes_to_refuse_do_not_water_down_a_gap_in_the_answers():
    to_refuse = probes("r", "refuse", accuracy=[marks(300)] * 2)
    tables = flips(300, down=36, up=0), to_refuse
    assert judged(*tables).passed
    outputs = outputs_of(*tables, measures=drawn())
    assert ids(gate_on(outputs, TODAY)) == [TOLERANCE]
    assert accuracy(outputs).score_interval.mean == pytest.approx(-0.12)


def test_probes_to_refuse_that_were_oversampled_get_the_pools_share_again():
    to_refuse = probes("r", "refuse", accuracy=[marks(300)] * 2)
    to_answer = probes(accuracy=(marks(180, 120), marks(120, 180)))
    spec = audit(headline=0.64)
    outputs = outputs_of(to_answer, to_refuse, now=spec, measures=drawn(pool_share=0.9))
    assert accuracy(outputs).shapes == pytest.approx((0.64, 0.46))
    assert ids(gate_on(outputs, TODAY)) == [TOLERANCE]


@pytest.mark.parametrize(
    ("headline", "failed"), [(0.9, []), (0.7, []), (0.97, ["headline"]), (0.6, ["headline"])]
)
def test_a_headline_fails_only_on_a_miss_too_large_for_other_items(headline, failed):
    scores = probes(accuracy=[marks(800, 200)] * 2)
    gate = judged(scores, now=audit(tolerance=0.05, headline=headline))
    assert [check.code for check in gate.having("fail")] == failed
