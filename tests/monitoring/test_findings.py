"""When the monitor alarms, when it stops, and what it blames."""

from dataclasses import replace

import numpy as np
import pytest
from support.monitoring import audited, day, days, registered, samples, watch, watch_all

from evalgap.monitoring.alarm import Expectation, Sums, history, windows
from evalgap.monitoring.checks import alarm_checks
from evalgap.monitoring.findings import monitored
from evalgap.monitoring.series import merge
from evalgap.report.render import render_html
from evalgap.spec.base import Estimate
from evalgap.spec.results import Basis, Delta

STEADY = days(0, 30, 0.8)
NONE = "No model, prompt or harness change came with it."


def named(found):
    return [(change.part, change.new) for change in found.alarms[-1].changes]


def test_production_at_benchmark_plus_delta_is_calm_through_a_harmless_change():
    found = watch(STEADY + days(30, 60, 0.8, model="m2"))
    assert (found.alarms, found.history.pooled_days) == ((), 28)
    assert [(change.old, change.new, change.start) for change in found.changes] == [
        ("m1", "m2", 30)
    ]


@pytest.mark.parametrize("rate", [0.65, 0.95])
def test_a_move_either_way_alarms_within_a_week_and_names_its_change(rate):
    found = watch(STEADY + days(30, 37, rate, prompt="v8"))
    assert found.alarmed
    assert found.alarms[0].cause == "It came with the prompt change from v7 to v8 on 2031-03-31."


def test_a_sure_move_inside_the_tolerance_is_no_alarm():
    assert not watch(days(0, 14, 0.8, size=1000) + days(14, 24, 0.76, size=1000)).alarms


def test_one_low_day_is_no_alarm_however_many_samples_it_has_and_a_lasting_drop_is():
    calm = days(0, 24, 0.8, size=400)
    assert not watch(calm + day(24, 0.68, size=400)).alarms
    assert watch(calm + days(24, 28, 0.65, size=400)).alarmed


@pytest.mark.parametrize("size", [60, 1000])
@pytest.mark.parametrize(("swing", "weekend"), [(0.05, 0), (0, 0.1)])
def test_restless_days_and_worse_weekends_seldom_alarm(size, swing, weekend):
    rng = np.random.default_rng(2)
    level = rng.normal(0.8, swing, (200, 90)) - weekend * (np.arange(90) % 7 > 4)
    right = rng.binomial(size, level.clip(0, 1)) * 1.0
    sums = Sums(np.full(90, size * 1.0), right, right)
    found = windows(Expectation(0.8, 0.04, 100, 0.05, True), sums)
    assert np.logical_or.reduce([one.trips for one in found]).any(axis=1).mean() <= 0.05


def mixed(first, stop, hard, drop=0.0, names=("easy", "hard")):
    """Sixty samples a day, of which `hard` score 40% and the others 90%."""
    easy = days(first, stop, 0.9 - drop, size=60 - hard, stratum=names[0])
    return easy + days(first, stop, 0.4 - drop, size=hard, hour=5, stratum=names[1])


def test_a_change_of_mix_is_a_finding_and_no_alarm_and_hides_no_drop():
    assert watch_all(mixed(0, 30, 10)).mix_changes == ()
    found = watch_all(mixed(0, 20, 10) + mixed(20, 30, 40))
    assert not found.alarmed
    assert "hard went from 16.7% to 66.7%" in found.mix_changes[0]
    assert found.watches[0].latest.startswith("56.7% in 420 samples")
    assert watch_all(mixed(0, 20, 20) + mixed(20, 30, 5, drop=0.2)).alarmed


def test_strata_that_are_added_or_renamed_leave_the_monitor_watching():
    assert watch_all(days(0, 20, 0.8) + mixed(20, 30, 10, drop=0.2)).alarmed
    assert watch_all(mixed(0, 20, 10) + mixed(20, 30, 10, drop=0.2, names="ab")).alarmed


def test_a_stored_day_that_comes_again_with_strata_counts_once():
    stored = merge([], samples(day(0, 0.8))).batches
    assert merge(stored, samples(day(0, 0.8, stratum="easy"))).added == 0


def test_a_workload_of_probes_to_refuse_is_watched_on_samples_marked_to_refuse():
    results = audited().results
    dimensions = results.workloads["billing"].dimensions
    dimensions["refusal"] = dimensions["accuracy"].model_copy(update={"expect": "refuse"})
    rows = STEADY + days(30, 37, 0.5)
    for name in ("refusal", "refusal_when_expected"):
        assert monitored(merge([], samples(rows, name)).batches, results, registered()).alarmed


def test_a_bad_day_of_three_samples_is_no_alarm():
    assert not watch(STEADY + day(30, 0, size=3)).alarms


def test_a_gross_drop_on_the_first_day_alarms_at_once_and_never_becomes_the_baseline():
    found = watch(days(0, 40, 0.4))
    assert (found.alarms[0].episode.raised, found.alarmed) == (0, True)
    assert found.history.baseline == pytest.approx(0.8)
    assert "The audit and production disagree" in found.alarms[0].cause


def test_baseline_days_that_disagree_with_the_audit_alarm_once_they_are_complete():
    assert not watch(days(0, 13, 0.655, size=200)).alarmed
    found = watch(days(0, 14, 0.655, size=200))
    assert (found.alarmed, found.history.pooled_days) == (True, 0)


def test_a_drop_during_the_baseline_days_stays_out_of_the_baseline():
    found = watch(days(0, 8, 0.8) + days(8, 40, 0.6, harness="app 3.3"))
    assert (found.alarmed, found.history.pooled_days) == (True, 8)
    assert named(found) == [("harness", "app 3.3")]


def test_a_change_that_the_score_outlived_is_not_blamed():
    before = days(0, 18, 0.8) + days(18, 30, 0.8, model="m2")
    assert watch(before + days(30, 37, 0.65, model="m2")).alarms[0].cause.startswith(NONE)
    assert named(watch(before + days(30, 37, 0.65, model="m2", prompt="v8"))) == [("prompt", "v8")]


def test_a_gradual_rollout_is_named_from_its_first_day():
    rows = list(STEADY)
    for step in range(1, 20):
        rows += day(29 + step, 0.8, size=60 - 3 * step)
        rows += day(29 + step, 0.5, size=3 * step, hour=5, model="m2")
    assert "model change from m1 to m2, rolled out from 2031-03-31" in watch(rows).alarms[0].cause


def test_a_trial_version_that_takes_over_is_named():
    rows = days(0, 30, 0.8, size=55) + days(0, 30, 0.6, size=5, hour=5, model="m2")
    assert named(watch(rows + days(30, 37, 0.6, model="m2"))) == [("model", "m2")]


def test_an_alarm_clears_after_a_week_back_in_tolerance_and_a_relapse_is_a_new_one():
    bad = STEADY + days(30, 40, 0.55, prompt="v8")
    assert watch(bad + days(40, 43, 0.8)).alarmed
    mended = bad + days(40, 50, 0.8)
    assert [(alarm.open, len(alarm.changes)) for alarm in watch(mended).alarms] == [(False, 1)]
    again = watch(mended + days(50, 55, 0.55, model="m2"))
    assert ([alarm.open for alarm in again.alarms], named(again)) == (
        [False, True],
        [("model", "m2")],
    )


def test_a_trickle_of_good_samples_does_not_clear_an_alarm():
    assert watch(STEADY + days(30, 37, 0.65) + days(37, 47, 0.8, size=5)).alarmed


def test_unscored_samples_are_no_zeros_and_are_pointed_out():
    found = watch_all(STEADY + [(time, None, labels) for time, _, labels in days(30, 33, 0)])
    assert not found.alarmed
    assert "180 of the latest week's 420 samples" in found.gaps[0]


def test_latency_is_watched_only_with_a_tolerance_of_its_own():
    mean = audited().results.workloads["billing"].dimensions["latency_s"].production.mean
    rows = [(time, mean - 0.5 + score, labels) for time, score, labels in days(0, 25, 0.5)]
    slow = rows[:1200] + [(time, score + 1, labels) for time, score, labels in rows[1200:]]
    own = {"dimension": "latency_s", "criteria": {"billing/latency_s/tolerance": 0.5}}
    assert (watch(rows, **own).alarmed, watch(slow, **own).alarmed) == (False, True)
    assert "no registered tolerance" in watch_all(slow, dimension="latency_s").gaps[0]


def test_many_runs_at_once_raise_on_the_same_day_as_each_alone():
    right = np.random.default_rng(1).binomial(60, np.repeat([0.8, 0.68], 20), (30, 40)) * 1.0
    expected, count = Expectation(0.8, 0.04, 100, 0.05, rate=True), np.full(40, 60.0)
    trips = np.logical_or.reduce(
        [one.trips for one in windows(expected, Sums(count, right, right))]
    )
    alone = [history(expected, Sums(count, run, run)).episodes for run in right]
    assert any(alone)
    assert [[e.raised for e in run[:1]] for run in alone] == [
        list(np.flatnonzero(run)[:1]) for run in trips
    ]


def test_the_report_charts_the_alarm_and_escapes_a_label():
    found = watch_all(STEADY + days(30, 37, 0.6, prompt="<i>v8"))
    section = render_html(replace(audited(), monitored=found)).split('id="monitoring"')[1]
    section = section.split("</section>")[0]
    assert "<svg" in section
    assert "prompt change from v7 to &lt;i&gt;v8" in section
    assert "Benchmark 90.0% and delta −10.0 points give 80.0%" in section
    assert "<i>" not in section


def small_audit(probes, **workload):
    """78% in both shapes, with an interval as wide as so few probes make it."""
    results = audited().results
    half = 1.96 * (0.78 * 0.22 / probes) ** 0.5
    score = Estimate(mean=0.78, low=0.78 - half, high=0.78 + half)
    billing = results.workloads["billing"]
    no_gap = Delta(mean=0, low=-0.05, high=0.05, observed=0)
    fields = {"eval": score, "production": score, "delta": no_gap, "probes": probes}
    dimensions = {"accuracy": billing.dimensions["accuracy"].model_copy(update=fields)}
    billing = billing.model_copy(update={"dimensions": dimensions, **workload})
    return results.model_copy(update={"workloads": {"billing": billing}})


def against(results, rows, tolerance=0.1):
    criteria = registered({"billing/*/tolerance": tolerance})
    return monitored(merge([], samples(rows)).batches, results, criteria)


@pytest.mark.parametrize("probes", [20, 50, 100])
def test_a_drop_of_two_tolerances_from_the_first_day_never_joins_the_baseline(probes):
    (found,) = against(small_audit(probes), days(0, 90, 0.58, size=50)).watches
    assert found.alarmed and found.open_alarm.episode.onset == 0
    assert (found.history.pooled_days, found.history.baseline) == (0, pytest.approx(0.78))


def test_two_steps_that_are_each_within_the_tolerance_add_up_to_an_alarm():
    rows = days(0, 40, 0.7, size=50) + days(40, 90, 0.6, size=50)
    assert against(small_audit(100), rows).alarmed
    assert not against(small_audit(100), days(0, 90, 0.7, size=50)).alarmed


def test_a_drop_that_a_small_audit_cannot_tell_from_its_own_error_is_not_called_fine():
    found = against(small_audit(100), days(0, 90, 0.68, size=50), tolerance=0.05)
    assert [(check.id, check.outcome) for check in alarm_checks(found)] == [
        ("billing/accuracy/alarm", "warn")
    ]
    assert found.watches[0].history.doubted == pytest.approx(0.68)


@pytest.mark.parametrize(("rate", "held"), [(0.8, True), (0.66, False)])
def test_an_audit_of_real_requests_is_a_forecast_of_the_first_days(rate, held):
    rows = days(0, 28, rate, size=50) + days(28, 30, 0.1, size=50)
    assert against(small_audit(200), rows).watches[0].forecast is None
    results = small_audit(200, real_requests=True)
    made = against(results, rows).watches[0].forecast
    audit = results.workloads["billing"].dimensions["accuracy"].production
    assert (made.seen, made.samples, made.held) == (pytest.approx(rate), 1400, held)
    assert made.expected.low < audit.low < audit.high < made.expected.high
    assert made.factor == pytest.approx(max(0.22, 1 - rate) / min(0.22, 1 - rate))


def test_the_monitor_expects_the_score_that_the_gate_judged_and_not_the_plain_mean():
    results = small_audit(200)
    dimensions = results.workloads["billing"].dimensions
    basis = Basis(words="at the traffic's mix of tasks", eval=0.6, production=0.6)
    dimensions["accuracy"] = dimensions["accuracy"].model_copy(update={"basis": basis})
    assert not against(results, days(0, 30, 0.6, size=50)).alarmed
    assert against(results, days(0, 30, 0.78, size=50)).alarmed
