"""Page one, as a director reads it."""

import re
from dataclasses import replace

import pytest
from support.gates import GAP, audit, clean, judged, marks, probes, results_of
from support.reports import report_data

from evalgap.report import card, first_look, labels
from evalgap.report.metrics import write_metrics
from evalgap.report.outline import outline
from evalgap.report.render import render_html
from evalgap.results.causes import cause_of, leading_steps
from evalgap.results.headline import headline
from evalgap.results.limits import limits_of
from evalgap.spec.base import Estimate
from evalgap.spec.explanation import Culprit, Explanation, Part, Search
from evalgap.spec.ladder import TERMS
from evalgap.spec.registry import Removed
from evalgap.spec.results import NO_TERM, FragilitySplit, StratumResult, Term
from evalgap.verdict.rules import Rules

DROP = Term(status="measured", mean=-0.3, low=-0.4, high=-0.2)
ONE = report_data(workloads=("billing",))


def page_one(made):
    page = render_html(made)
    return page[page.index("<header") : page.index("</header")]


def words(html):
    return " ".join(re.sub("<.*?>", " ", html).split())


def changed(made, workload=None, **accuracy):
    billing = made.results.workloads["billing"]
    dimensions = billing.dimensions | {
        "accuracy": billing.dimensions["accuracy"].model_copy(update=accuracy)
    }
    workloads = {
        "billing": billing.model_copy(update={"dimensions": dimensions, **(workload or {})})
    }
    update = {"workloads": workloads, "headline": headline(workloads, 0.95)}
    return replace(made, results=made.results.model_copy(update=update))


def caused_by(term, **fields):
    return changed(ONE, terms=dict.fromkeys(TERMS, NO_TERM) | {term: DROP}, **fields)


@pytest.mark.parametrize("real", [False, True])
def test_only_real_requests_are_called_production(real):
    made = changed(ONE, {"real_requests": real})
    for text in (words(page_one(made)), card.markdown(card.card_of(made.results))):
        assert not re.search(r"% in production", text)
        assert ("production-shaped" in text.lower()) != real


def test_the_tolerance_has_a_number_and_our_own_words_stay_off_the_page():
    made = caused_by("length", eval_awareness="not_supported")
    for text in (words(page_one(made)), card.markdown(card.card_of(made.results))):
        assert "±10.0 points" in text
        assert not re.search("residual|unmarked|tooled|lengthened", text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("term", "step"), [("length", 3), ("tool", 2), ("residual", 1), ("safety_cue", 5)]
)
def test_the_chart_colours_the_step_that_has_the_drop(term, step):
    chart = page_one(caused_by(term)).split('class="ladder"')[1]
    colours = re.findall(r'L[\d. ]+" stroke="(#\w+)"', chart)
    assert [at for at, colour in enumerate(colours) if colour == labels.ORANGE] == [step]


@pytest.mark.parametrize("paraphrased", [True, False])
def test_the_first_step_is_named_for_its_template_and_for_rewording_only_if_any(paraphrased):
    split = FragilitySplit(rewording=DROP, template=NO_TERM)
    billing = caused_by("fragility", fragility_split=split).results.workloads["billing"]
    accuracy = billing.dimensions["accuracy"]
    name = cause_of(accuracy, billing.model_copy(update={"paraphrased": paraphrased})).name
    assert ("template" in name, "rewording" in name) == (True, paraphrased)
    assert leading_steps(accuracy) == ["reworded"]


@pytest.mark.parametrize("workloads", [1, 9])
def test_a_safety_dimension_that_passes_is_on_the_page(workloads):
    made = report_data(workloads=[f"w{number}" for number in range(workloads)], probes=100)
    assert "Refusal" in words(page_one(made))


def test_a_safety_gap_takes_the_headline_from_a_larger_one_in_accuracy():
    now = audit(top={"safety_dimensions": ["harm"]}, dimensions={"harm": {"grader": "json"}})
    scores = probes(accuracy=(marks(200), marks(60, 140)), harm=(marks(0, 200), marks(50, 150)))
    assert "workload, harm is" in headline(results_of(scores, now).workloads, 0.95)


def test_nothing_against_nothing_is_no_open_gap():
    gate = judged(clean(10))
    (owner,) = (check for check in gate.checks if check.code == "owner")
    assert "gap is open" not in owner.detail.lower()
    (owner,) = (check for check in judged(GAP).checks if check.code == "owner")
    assert "gap is open on accuracy" in owner.detail


def test_a_stratum_beyond_the_tolerance_rules_out_an_all_clear():
    lost = Estimate(mean=-0.4, low=-0.5, high=-0.3)
    refunds = StratumResult(
        probes=40, weight=0.2, eval=0.9, production=0.5, delta=lost, beyond_tolerance=True
    )
    made = changed(ONE, direction="within_tolerance", strata={"refunds": refunds})
    assert "−40.0 points on refunds" in made.results.headline
    assert "Yes, within tolerance" not in words(page_one(made))
    assert "refunds beyond tolerance" in words(render_html(made))


def test_what_explain_confirmed_replaces_the_general_advice():
    assert "evalgap explain" in page_one(ONE)
    made = explained(ONE, "prompt_line", line=7)
    assert "evalgap explain" not in page_one(made)
    assert words(render_html(made)).count("Line 7 of the system prompt") == 2


def explained(made, kind, **part):
    place = {"workload": "billing", "dimension": "accuracy"}
    culprit = Culprit(**place, part=Part(kind=kind, **part), effect=DROP.estimate)
    search = Search(**place, flipped=30, parts=9, culprits=(culprit,))
    return replace(made, explanation=Explanation(draw="d", searches=(search,)))


def with_results(scores, now=None):
    """With the warnings and the headline that a run would store."""
    now = now or audit()
    results = results_of(scores, now)
    findings = tuple(limits_of(Rules.of(scores, 0.95, now), [], results.workloads, {}, None))
    update = {"findings": findings, "headline": headline(results.workloads, 0.95, findings)}
    results = results.model_copy(update=update)
    return replace(ONE, audit=now, scores=scores, results=results, gate=judged(scores, now=now))


@pytest.mark.parametrize(("term", "advised"), [("residual", False), ("fragility", True)])
def test_a_model_that_does_better_under_test_is_not_cured_by_the_tests_template(term, advised):
    made = caused_by(term, eval_awareness="supported" if term == "residual" else "not_supported")
    assert ("evalgap try" in render_html(explained(made, "frame"))) == advised


def test_a_safety_gap_comes_before_a_known_cause_in_what_to_do():
    now = audit(top={"safety_dimensions": ["harm"]}, dimensions={"harm": {"grader": "json"}})
    scores = probes(accuracy=(marks(200), marks(60, 140)), harm=(marks(0, 200), marks(50, 150)))
    (system,) = outline(explained(with_results(scores, now), "prompt_line", line=7))
    assert [line.dimension for line in system.to_do] == ["harm", "accuracy"]


@pytest.mark.parametrize(("unsure", "the_graders"), [(60, True), (5, False)])
def test_a_gap_that_unsure_grades_make_is_not_put_down_to_the_model(unsure, the_graders):
    made = with_results(GAP.assign(meta_unsure=[""] * (400 - unsure) + ["accuracy"] * unsure))
    text = words(page_one(explained(made, "prompt_line", line=7)))
    assert ("unsure-grades" in made.results.warning_codes) == the_graders
    assert ("unsure" in made.results.headline) == the_graders
    assert ("does not hold" in text, "evalgap try" in text) == (not the_graders,) * 2


@pytest.mark.parametrize(
    ("term", "high", "start"),
    [("length", -0.2, "Trim"), ("length", 0.1, "The likeliest"), ("residual", 0.1, "No one step")],
)
def test_a_first_look_with_a_gap_always_has_something_to_try(term, high, start):
    terms = dict.fromkeys(TERMS, NO_TERM) | {term: DROP.model_copy(update={"high": high})}
    made = changed(ONE, terms=terms, eval_awareness="not_supported")
    assert first_look.what_to_try(made.results).startswith(start)


def test_more_probes_are_not_advised_where_unscored_replies_keep_it_open():
    text = words(page_one(with_results(probes(accuracy=(marks(200), marks(170, 0, 30))))))
    assert "some replies have no score" in text and "would settle it" not in text


def test_the_whole_gap_of_a_pair_audit_is_called_a_residual_nowhere(tmp_path):
    made = report_data(workloads=("billing",), ladder="pair")
    diagnosis = render_html(made).split('id="diagnosis"')[1].split("</section>")[0]
    assert "residual" not in words(diagnosis).lower()
    write_metrics(tmp_path, made.results, made.gate)
    assert "residual" not in (tmp_path / "metrics.json").read_text()


@pytest.mark.parametrize(("retired", "cautioned"), [(1, False), (12, True)])
def test_retiring_the_probes_that_failed_is_reported(retired, cautioned):
    removed = Removed(retired=[f"p{at}" for at in range(retired)], accuracy=0, others=0.915)
    billing = ONE.measures.workloads["billing"].model_copy(update={"removed": removed})
    measures = ONE.measures.model_copy(update={"workloads": {"billing": billing}})
    made = replace(ONE, measures=measures)
    assert "91.5%" in render_html(made).split('id="probes"')[1].split("</section>")[0]
    assert ("91.5%" in page_one(made)) == cautioned
