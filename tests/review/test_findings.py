import pytest
from support.reports import report_data

from evalgap.review.findings import grader_checks
from evalgap.spec.base import Estimate
from evalgap.spec.graders import CanaryOutcome
from evalgap.spec.results import Agreement, Correction, GraderAudit


@pytest.fixture(scope="module")
def results():
    return report_data().results


@pytest.mark.parametrize(
    ("low", "high", "flagged", "outcome"),
    [
        (-3, 3, False, "pass"),
        (-3, 3, True, "fail"),
        (-0.5, 0.5, True, "warn"),
        (-4, 0, False, "warn"),
        (-4, -2, False, "fail"),
    ],
)
def test_the_gate_weighs_the_corrected_delta_against_the_tolerance(
    results, low, high, flagged, outcome
):
    name, workload = next(iter(results.workloads.items()))
    unit = workload.dimensions["accuracy"].tolerance
    delta = Estimate(mean=unit * (low + high) / 2, low=unit * low, high=unit * high)
    agreed = Agreement(labelled=50, agreement=0.96, kappa=0.9, too_high=1, too_low=1)
    audit = GraderAudit(
        workload=name,
        dimension="accuracy",
        rungs={"eval": agreed, "production": agreed},
        correction=Correction(observed=0, delta=delta, bias=delta, error_gap=delta),
        flagged=flagged,
    )
    [check] = grader_checks({}, results.model_copy(update={"grader_audits": (audit,)}))
    assert check.outcome == outcome


def test_a_grader_that_no_canary_tests_draws_a_warning(results):
    [check] = grader_checks({"own": CanaryOutcome(tried=0)}, results)
    assert (check.outcome, "own" in check.detail) == ("warn", True)
