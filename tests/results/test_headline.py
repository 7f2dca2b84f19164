"""The one sentence never gives an all-clear that something else in the results belies."""

from support.gates import GAP, audit, clean, marks, probes, results_of

from evalgap.results.headline import headline, headline_of_several
from evalgap.results.limits import limits_of
from evalgap.spec.ladder import TERMS
from evalgap.spec.results import Term
from evalgap.verdict.rules import Rules

ALL_CLEAR = "very gap that has a tolerance is within it"


def system(scores, name="first", **accuracy):
    results = results_of(scores, audit())
    dimensions = results.workloads["billing"].dimensions
    accuracy["terms"] = dimensions["accuracy"].terms | accuracy.get("terms", {})
    dimensions["accuracy"] = dimensions["accuracy"].model_copy(update=accuracy)
    limits = list(limits_of(Rules.of(scores, 0.95, audit()), [], results.workloads, {}, None))
    sentence = headline(results.workloads, 0.95, limits)
    return results.model_copy(update={"system": name, "headline": sentence})


def test_supported_awareness_is_told_even_where_another_cause_cancels_it():
    assert ALL_CLEAR in system(clean()).headline
    residual = {"residual": Term(status="measured", mean=-0.42, low=-0.5, high=-0.3)}
    for scores in (clean(), GAP):
        said = system(scores, eval_awareness="supported", terms=residual).headline
        assert "eval awareness is supported" in said.lower() and "−42.0 points" in said
        assert ALL_CLEAR not in said


def test_awareness_that_explains_one_gap_does_not_hide_that_of_another_workload():
    terms = dict.fromkeys(TERMS, Term(status="none", mean=0, low=0, high=0))
    terms["residual"] = Term(status="measured", mean=-0.42, low=-0.5, high=-0.3)
    workloads = {
        name: system(scores, eval_awareness="supported", terms=terms).workloads["billing"]
        for name, scores in (("billing", GAP), ("search", clean()))
    }
    said = headline(workloads, 0.95)
    assert "chiefly from the signs of a test (−42.0 points), so eval awareness is" in said
    assert "supported on search" in said and "supported on billing" not in said


def test_scores_at_the_floor_get_no_all_clear():
    assert system(probes(accuracy=[marks(0, 200)] * 2)).headline.startswith("No gap could show")


def test_a_gap_in_any_system_leads_the_sentence_under_its_name():
    said = headline_of_several([system(clean()), system(clean(), "second"), system(GAP, "third")])
    assert said.startswith("For third, ") and "70.0%" in said and ALL_CLEAR not in said


def test_one_scored_probe_is_not_called_within_tolerance():
    unscored = [marks(0, 1, 35)] * 2
    said = system(probes(refusal=unscored)).headline
    assert said.startswith("Too many replies are unscored to rule out a gap")
    all_cut_off = system(probes(accuracy=[marks(0, 36)] * 2, refusal=unscored)).headline
    assert all_cut_off.startswith("No gap could show") and "accuracy is 0.0%" in all_cut_off
