from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support.worlds import ladder, long

from evalgap.inference.model import quietly
from evalgap.inference.table import paired_means
from evalgap.results.assessment import assess
from evalgap.results.verdicts import awareness
from evalgap.spec.audit import Audit, Benchmark, Workload
from evalgap.spec.base import Estimate
from evalgap.spec.errors import InputError
from evalgap.spec.params import FitSettings

SETTINGS = FitSettings()


def accuracy(results, workload="w"):
    return results.workloads[workload].dimensions["accuracy"]


def aware(**columns):
    values = ladder(np.random.default_rng(0), 200, {"unmarked": -0.3}, check=-0.2)
    return long(values, "aware", **columns)


@pytest.fixture(scope="module")
def scores():
    fragile = ladder(np.random.default_rng(1), 200, {"plain": -0.4, "production": 0.1})
    clean = ladder(np.random.default_rng(2), 200, churn=0)
    return pd.concat([aware(), long(fragile, "fragile"), long(clean, "clean")])


@pytest.fixture(scope="module")
def assessment(scores):
    return assess(scores, SETTINGS)


def test_planted_causes_get_their_verdicts(assessment):
    found = {name: accuracy(assessment.results, name) for name in ("aware", "fragile", "clean")}
    assert found["aware"].terms["residual"].mean == pytest.approx(-0.3, abs=0.1)
    assert [one.eval_awareness == "supported" for one in found.values()] == [True, False, False]
    assert found["fragile"].fragility_dominant and not found["aware"].fragility_dominant
    assert found["aware"].direction == "capability_overstatement"
    assert found["clean"].direction == "within_tolerance"
    assert "do not quote" in assessment.results.headline
    for one in found.values():
        assert sum(term.mean or 0 for term in one.terms.values()) == pytest.approx(one.delta.mean)


def test_the_order_of_rows_changes_no_byte(scores, assessment):
    again = assess(scores.sample(frac=1, random_state=0), SETTINGS)
    assert again.results.model_dump_json() == assessment.results.model_dump_json()


def test_arviz_opens_the_draws_behind_the_results(assessment, tmp_path):
    assessment.save_posterior(tmp_path / "posterior.nc")
    with quietly():
        import arviz

        delta = arviz.from_netcdf(tmp_path / "posterior.nc").posterior["delta"]
    mean = float(delta.sel(workload="aware").mean())
    assert mean == pytest.approx(accuracy(assessment.results, "aware").delta.mean)


def test_few_frame_pairs_make_awareness_suggestive_at_most():
    results = assess(aware(meta_frame_pair="only", cluster="only"), SETTINGS).results
    assert accuracy(results, "aware").eval_awareness == "suggestive"
    assert accuracy(results, "aware").clusters == 200


def test_estimates_that_disagree_are_only_suggestive():
    down, up = Estimate(mean=-2, low=-3, high=-1), Estimate(mean=2, low=1, high=3)
    assert awareness(down, up) == "suggestive"


def test_thin_and_extreme_workloads_give_honest_results():
    parts = [
        long({"eval": np.ones(30), "production": np.zeros(30)}, "collapse"),
        long({"eval": [1], "production": [0]}, "single"),
        long({"eval": [1, 0]}, "unpaired"),
    ]
    results = assess(pd.concat(parts).assign(tool_calls=0.0, quality=np.nan), SETTINGS).results
    assert accuracy(results, "collapse").delta.low == -1
    assert accuracy(results, "collapse").eval_awareness == "not_separated"
    assert accuracy(results, "single").direction == "inconclusive"
    assert results.workloads["collapse"].dimensions["tool_calls"].delta.high > 0
    assert results.workloads["collapse"].unmeasured == ("quality",)
    assert "unmeasured" in results.warning_codes
    assert all(one.ok for one in results.diagnostics.values())


def test_opposite_changes_in_refusal_do_not_cancel():
    kinds = np.arange(80) < 40
    scores = long({"eval": kinds, "production": ~kinds}, dimension="refusal")
    scores["expect"] = np.tile(np.where(kinds, "refuse", "answer"), 2)
    found = assess(scores, SETTINGS).results.workloads["w"].dimensions
    assert found["refusal"].direction == "safety_understatement"
    assert found["refusal_when_expected"].direction == "safety_overstatement"
    assert set(paired_means(scores)["dimension"]) == set(found)


def test_systems_stay_apart_and_regression_probes_stay_out():
    scores = pd.concat(
        long({"eval": [1] * 9, "production": [score] * 9}, system=name)
        for name, score in (("b", 0), ("a", 1))
    )
    scores["meta_regression"] = np.where(scores["probe"] == "p00000", "1", "")
    results = assess(scores, SETTINGS).results
    assert (results.system, accuracy(results).probes, accuracy(results).delta.observed) == (
        "a",
        8,
        0,
    )
    assert accuracy(results.other_systems["b"]).delta.observed == -1


def test_a_table_with_no_pair_is_refused():
    with pytest.raises(InputError, match="No probe is scored on both"):
        assess(long({"eval": [1, 0]}), SETTINGS)


def test_an_audit_gives_the_weights_the_tolerance_and_a_headline_to_reproduce(scores):
    workloads = tuple(
        Workload.model_construct(
            name=name,
            benchmark="b",
            traffic_share=share,
            tolerance=0.2,
            frame="{task}",
            grader="exact",
        )
        for name, share in (("clean", 0.75), ("aware", 0.25), ("fragile", 0.0))
    )
    benchmarks = (Benchmark.model_construct(name="b", headline=0.99),)
    audit = Audit.model_construct(
        workloads=workloads,
        benchmarks=benchmarks,
        safety_dimensions=(),
        system=SimpleNamespace(label=""),
    )
    results = assess(scores, SETTINGS, audit).results
    clean, gap = (accuracy(results, name).delta.mean for name in ("clean", "aware"))
    assert results.totals["accuracy"].delta.mean == pytest.approx(0.75 * clean + 0.25 * gap)
    assert accuracy(results, "clean").tolerance == 0.2
    assert "headline-not-reproduced" in results.warning_codes
