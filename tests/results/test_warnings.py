import numpy as np
import pandas as pd
import pytest
from support.worlds import ladder, long

from evalgap.report.data import ReportData
from evalgap.report.render import render_html
from evalgap.results.assessment import assess
from evalgap.spec.measures import Measures, WorkloadMeasures
from evalgap.spec.params import FitSettings


@pytest.fixture(scope="module")
def scores():
    """Alike in both shapes, but far worse on the stratum that most of the traffic is in."""
    right = np.r_[np.arange(150) < 140, np.arange(50) < 15]
    mixed = long({"eval": right, "production": right}, "mixed")
    mixed["stratum"] = np.tile(np.repeat(["easy", "hard"], [150, 50]), 2)
    values = ladder(np.random.default_rng(0), 200, {"lengthened": -0.3})
    return pd.concat([mixed, long(values | {"padded": values["unmarked"]}, "threads")])


@pytest.fixture(scope="module")
def results(scores):
    workloads = {
        "mixed": WorkloadMeasures.model_construct(
            strata={"easy": 80, "hard": 320}, other_strata=100
        ),
        "threads": WorkloadMeasures.model_construct(other_strata=7),
    }
    return assess(
        scores, FitSettings(), measures=Measures.model_construct(workloads=workloads)
    ).results


def test_the_mix_of_tasks_stays_out_of_the_delta_and_gets_its_warnings(results):
    found = results.workloads["mixed"].dimensions["accuracy"]
    assert found.direction == "within_tolerance" and found.task_mix.change.high < -0.2
    said = dict(zip(results.warning_codes, results.warnings, strict=True))
    assert "100 of 500 rows" in said["uncovered-strata"]
    assert [said[code].split(":")[0] for code in ("task-mix", "no-strata")] == ["mixed", "threads"]


def test_the_report_shows_the_mix_of_tasks_and_the_parts_of_length(scores, results):
    html = render_html(
        ReportData(name="scores", results=results, scores=scores, audit=None, measures=None)
    )
    assert html.count("the mix of tasks: −34.8 points") == html.count("length alone") == 1


def test_only_a_dimension_with_a_tolerance_is_warned_of_as_bimodal():
    before, after = np.random.default_rng(0).uniform(0.75, 0.9, (2, 100))
    after[:15] -= 0.6
    scores = long({"eval": before, "production": after}, dimension="quality")
    results = assess(scores.assign(latency_s=scores["quality"]), FitSettings()).results
    assert all(one.bimodal for one in results.workloads["w"].dimensions.values())
    assert results.warning_codes == ("bimodal",)
    assert "On quality, 15 of 100 probes" in results.warnings[0]


def test_scores_that_the_split_lacks_or_leaves_out_get_a_warning():
    values = ladder(np.random.default_rng(1), 60)
    values["tooled"][1:] = np.nan
    scores = long(values, refusal=0)
    scores.loc[(scores["rung"] == "plain") & (scores["probe"] < "p00005"), "refusal"] = np.nan
    codes = assess(scores, FitSettings()).results.warning_codes
    assert {"rung-left-out", "refusal-unscored"} <= set(codes)
