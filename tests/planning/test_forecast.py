"""The plan's forecast of the whole gate, from the pools and the audit that this one follows."""

import numpy as np
import pandas as pd
import pytest
from support.gates import audit, flips, marks, outputs_of, probes

from evalgap.inference.power import probes_to_measure, probes_to_see
from evalgap.planning.forecast import Forecaster, Pairing, Supply
from evalgap.spec.parts import Part
from evalgap.spec.scores import UNSURE

QUIET = flips(400, down=4, up=4)


def supply(most=900, backed=900, expect="answer", strata=None, **part):
    return Supply(Part(workload="billing", expect=expect, most=most, **part), backed, strata or {})


def forecast(*supplies, followed=None, top=None, pairing=None, **workload):
    spec = audit(**{"tolerance": 0.05} | workload, top={"sequential": True} | (top or {}))
    before = None if followed is None else outputs_of(followed)
    return Forecaster(spec, 0.95, supplies or [supply()], before, "q1", pairing or Pairing()).gate()


def advised(**options):
    return forecast(**options).advice[0].probes


def test_the_advised_size_passes_four_times_in_five():
    most = advised()
    assert forecast(supply(most, most)).passes >= 0.8 > forecast(supply(most // 2)).passes


def test_no_more_uses_are_forecast_than_the_pool_backs():
    short = forecast(supply(300, backed=66))
    assert (short.uses, short.passes) == (60, pytest.approx(0, abs=0.01))


def test_flips_errors_and_unsure_grades_come_from_the_followed_audit():
    lost = QUIET.assign(accuracy=QUIET["accuracy"].mask(np.arange(800) % 50 == 0))
    chatty = (QUIET["rung"] == "production") & (np.arange(800) % 8 == 0)
    unsure = QUIET.assign(**{UNSURE: np.where(chatty, "accuracy", "")})
    quiet = advised(followed=QUIET)
    assert quiet < advised() < advised(followed=flips(400, down=60, up=60))
    assert quiet < min(advised(followed=lost), advised(followed=unsure))
    assert (forecast(followed=QUIET).decisions, forecast(followed=unsure).decisions) == (0, 32)


def with_unsure(in_eval, in_production):
    """Probes that are unsure in one shape are sure in the other."""
    place = np.arange(800)
    is_unsure = (place < in_eval) | ((place >= 600) & (place < 600 + in_production))
    return QUIET.assign(**{UNSURE: np.where(is_unsure, "accuracy", "")})


def test_a_chance_difference_in_unsure_grades_is_not_planned_for():
    even, uneven = (forecast(followed=with_unsure(*counts)) for counts in ((32, 32), (24, 40)))
    assert even.advice[0].probes == pytest.approx(uneven.advice[0].probes, rel=0.15)
    assert even.decisions == uneven.decisions == 16


def test_a_common_stratum_with_no_probe_is_foreseen():
    assert forecast(supply(unprobed=0.6)).obstacles
    assert not forecast(supply(unprobed=0.05)).obstacles


@pytest.mark.parametrize(
    ("followed", "options"),
    [
        (probes(accuracy=(marks(400), marks(360, 0, 40))), {}),
        (probes(accuracy=[marks(10, 390)] * 2), {}),
        (QUIET, {"headline": 0.5}),
        (None, {"dimensions": {"refusal_when_expected": {"minimum": 0.9}}}),
    ],
)
def test_a_check_that_no_number_of_probes_would_pass_is_foreseen(followed, options):
    foreseen = forecast(followed=followed, **options)
    assert foreseen.passes == 0 and foreseen.obstacles


def test_a_limit_that_the_followed_audit_barely_met_is_unlikely_to_pass():
    followed, limit = probes(accuracy=[marks(328, 72)] * 2), {"accuracy": {"minimum": 0.8}}
    assert forecast(followed=followed, dimensions=limit).by_check["billing/accuracy/minimum"] < 0.3


def test_too_few_probes_to_refuse_lower_the_chance_and_are_asked_for():
    foreseen = forecast(supply(), supply(450, 45, "refuse", {"": 45}))
    assert foreseen.by_check["billing/refusal_when_expected/tolerance"] == 0
    assert foreseen.advice[0].to_refuse > 120


def test_a_stratum_that_lacks_probes_lowers_the_chance():
    shares = {"en": 0.4, "es": 0.6}
    even, thin = ({"en": 2700 - count, "es": count} for count in (1600, 60))
    assert forecast(supply(strata=even, shares=shares)).passes > 0.8
    assert forecast(supply(strata=thin, shares=shares)).passes < 0.3


def test_a_baseline_with_few_probes_to_pair_lowers_the_chance():
    options = {"followed": flips(400, down=20, up=20), "top": {"follows": "q1"}}
    resent, stored = (
        forecast(**options),
        forecast(pairing=Pairing(2 / 3, {"billing": 60}), **options),
    )
    check = "billing/accuracy/baseline"
    assert stored.by_check[check] < 0.3 < 0.9 < resent.by_check[check]


def test_repeats_are_advised_only_where_sampling_makes_the_flips():
    rng = np.random.default_rng(0)
    tossed = [np.r_[marks(300), rng.integers(2, size=100)] for _ in range(4)]
    noisy = pd.concat([probes(accuracy=tossed[:2]), probes(accuracy=tossed[2:]).assign(repeat=1)])
    steady = pd.concat([flips(400, 25, 25), flips(400, 25, 25).assign(repeat=1)])
    advice = forecast(followed=noisy).advice[0]
    assert advice.noise_is_known and advice.with_repeats < 0.6 * advice.probes
    assert forecast(followed=steady).advice[0].with_repeats is None


def test_rare_behaviour_takes_many_probes():
    assert (probes_to_see(0.001), probes_to_measure(0.001)) == (3000, 24000)
