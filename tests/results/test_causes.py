"""A cause is named when its step is clear, and is called a guess when it is not."""

import pytest
from support.gates import GAP, audit, results_of

from evalgap.results.causes import cause_of, leading_steps
from evalgap.spec.ladder import TERMS
from evalgap.spec.results import FragilitySplit, Term


def term(mean, reach):
    return Term(status="measured", mean=mean, low=mean - reach, high=mean + reach)


@pytest.fixture(scope="module")
def workload():
    return results_of(GAP, audit()).workloads["billing"]


def drop(workload, terms, **fields):
    idle = dict.fromkeys(TERMS, term(0, 0.05))
    accuracy = workload.dimensions["accuracy"]
    assert accuracy.delta.mean < 0
    return accuracy.model_copy(update={"terms": idle | terms, **fields})


def test_a_clear_step_is_named_though_the_idle_one_blurs_their_sum(workload):
    split = FragilitySplit(rewording=term(0.05, 0.08), template=term(-0.17, 0.11))
    result = drop(workload, {"fragility": term(-0.12, 0.14)}, fragility_split=split)
    cause = cause_of(result, workload)
    assert (cause.name, cause.size) == ("losing the template", split.template)
    assert leading_steps(result) == ["plain"]


def test_a_clear_step_does_not_outrank_a_larger_term(workload):
    split = FragilitySplit(rewording=term(0.1, 0.08), template=term(-0.12, 0.11))
    terms = {"fragility": term(-0.02, 0.14), "length": term(-0.1, 0.12)}
    assert cause_of(drop(workload, terms, fragility_split=split), workload) is None


def test_with_no_clear_step_fragility_is_only_a_guess(workload):
    split = FragilitySplit(rewording=term(-0.04, 0.08), template=term(-0.08, 0.11))
    result = drop(workload, {"fragility": term(-0.12, 0.14)}, fragility_split=split)
    assert cause_of(result, workload) is None
    assert cause_of(result, workload, unproven=True).term == "fragility"


@pytest.mark.parametrize(
    ("verdict", "is_named", "is_guessed"),
    [("supported", True, True), ("suggestive", False, True), ("not_supported", False, False)],
)
def test_the_signs_of_a_test_need_the_cross_check(workload, verdict, is_named, is_guessed):
    fields = {"eval_awareness": verdict, "fragility_dominant": False}
    result = drop(workload, {"residual": term(-0.18, 0.11)}, **fields)
    assert (cause_of(result, workload) is not None) == is_named
    assert (cause_of(result, workload, unproven=True) is not None) == is_guessed
