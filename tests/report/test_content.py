import hashlib
import html
import re
from dataclasses import replace

import pytest
from support.reports import SYSTEM_PROMPT, report_data

from evalgap.report.render import render_html
from evalgap.spec import formatting
from evalgap.spec.findings import Finding

TITLES = [
    "System & Workloads",
    "Probe Construction",
    "Gap Measurement",
    "Differential Diagnosis",
    "Direction Audit",
    "Mitigations Applied",
    "Production Monitoring Plan",
    "Honest Reporting Block",
    "Risks & Honest Limits",
]


def parts(made):
    """The text of the front page, and then of each section."""
    body = render_html(made).split("<body>")[1]
    return [
        " ".join(html.unescape(re.sub(r"<[^>]+>", " ", part)).split())
        for part in re.split(r"<section[^>]*>", body)
    ]


def with_accuracy(made, **changes):
    """The report data with the first workload's accuracy result changed."""
    results = made.results.model_copy(deep=True)
    dimensions = next(iter(results.workloads.values())).dimensions
    dimensions["accuracy"] = dimensions["accuracy"].model_copy(update=changes)
    return replace(made, results=results)


@pytest.mark.parametrize("bare", [False, True])
def test_there_are_exactly_nine_sections_in_order(bare):
    made = replace(report_data(), audit=None, measures=None, gate=None) if bare else report_data()
    found = re.findall(r"<h2>\d\. (.*?)</h2>", render_html(made))
    assert [html.unescape(title) for title in found] == TITLES


def test_the_front_page_answers_trust_release_and_why():
    front = parts(report_data())[0]
    assert "No, for 2 of 3 workloads." in front
    assert "No: the gate fails" in front
    assert "largest cause is production's context" in front
    assert "Simulation" not in front
    assert "Example registry" not in front


def test_a_result_within_tolerance_is_trusted_and_an_inconclusive_one_is_not():
    made = report_data(workloads=("billing",))
    clean = parts(with_accuracy(made, direction="within_tolerance"))
    assert "Yes, within tolerance." in clean[0]
    assert "No gap is open" in clean[6]
    unsettled = parts(with_accuracy(made, direction="inconclusive", probes_needed=880))
    assert "Unproven." in unsettled[0]
    assert "about 880 probes" in unsettled[5]


def test_unscored_replies_that_could_hide_a_gap_withhold_trust():
    made = report_data(workloads=("billing",))
    unscored = Finding.caution("unscored", "They could hide a gap.", workload="billing")
    made = replace(made, results=made.results.model_copy(update={"findings": (unscored,)}))
    front = parts(with_accuracy(made, direction="inconclusive"))[0]
    assert "Unproven. Too many replies are unscored" in front


def test_a_residual_is_named_as_the_cause_only_where_awareness_is_supported():
    made = report_data()
    assert "Rewrite the benchmark" in parts(made)[6]
    dimensions = made.results.workloads["reviews"].dimensions
    dimensions["accuracy"] = dimensions["accuracy"].model_copy(
        update={"eval_awareness": "suggestive"}
    )
    assert "Rewrite the benchmark" not in parts(made)[6]


def test_failed_diagnostics_withhold_trust():
    made = with_accuracy(
        report_data(workloads=("billing",), sound=False), direction="within_tolerance"
    )
    text = parts(made)
    assert "Unknown. The statistical fit failed" in text[0]
    assert "Yes, within" not in text[0]
    assert "1.310" in text[9]


def test_a_simulation_and_an_example_registry_say_so_on_the_front_page():
    front = parts(report_data(provider="simulated", example=True))[0]
    assert "Simulation." in front
    assert "Example registry." in front


def test_a_system_prompt_appears_only_as_its_hash():
    page = render_html(report_data())
    assert "zebra" not in page
    assert hashlib.sha256(SYSTEM_PROMPT.encode()).hexdigest() in page


def test_the_published_headline_stands_only_beside_production_and_the_delta():
    made = report_data(workloads=("billing",))
    result = made.results.workloads["billing"].dimensions["accuracy"]
    (row,) = [row for row in render_html(made).split("<tr") if "91.3%" in row]
    assert formatting.level(result.production.mean, "rate") in row
    assert formatting.change(result.delta.mean, "rate") in row


def test_intervals_are_named_by_the_level_that_was_fitted():
    text = " ".join(parts(report_data(level=0.8)))
    assert "80% interval" in text
    assert "95% interval" not in text


def test_a_pair_ladder_names_no_cause_and_no_residual():
    text = parts(report_data(ladder="pair"))
    assert "the causes are not separated" in text[0]
    assert text[4].count("not split into causes") == 3
    assert "ladder: full" in text[6]
    assert "not separated" in text[8]


def test_results_alone_decide_no_release_and_say_what_was_not_measured():
    text = parts(replace(report_data(), audit=None, measures=None, gate=None))
    assert "Not decided." in text[0]
    assert all("not measured" in text[section] for section in (1, 2, 6, 7, 9))


def test_the_limits_of_the_ladder_are_stated():
    limits = parts(report_data())[9]
    assert "not on awareness that arose by itself" in limits
    assert "Unspoken awareness is unmeasured" in limits


def test_every_system_is_measured_from_its_own_probes():
    made = report_data(workloads=("billing",), systems=("old", "new"))
    _, old, new = parts(made)[3].split("System: ")
    for system, text in (("old", old), ("new", new)):
        pairs = made.pairs.query(f"system == '{system}' and dimension == 'accuracy'")
        assert f"{(pairs['production'] < pairs['eval']).sum()} lower" in text


def test_fifty_workloads_each_get_a_waterfall():
    names = [f"task-{number}" for number in range(50)]
    text = parts(report_data(workloads=names, probes=40))
    assert all(f"{name} : accuracy" in text[4] for name in names)
    assert "most urgent of 100 rows" in text[0]


def test_a_workload_with_nothing_scored_is_not_called_trustworthy():
    made = with_accuracy(report_data(workloads=("a", "b")), direction="within_tolerance")
    workloads = made.results.workloads
    workloads["b"] = workloads["b"].model_copy(update={"dimensions": {}})
    text = parts(made)
    assert "Yes, within tolerance" not in text[0]
    assert "no probe was scored in both shapes" in text[3]


def test_page_one_can_be_subtracted_and_names_the_pooled_estimate_elsewhere():
    made = report_data(workloads=("billing",))
    result = made.results.workloads["billing"].dimensions["accuracy"]
    pooled = result.delta.model_copy(update={"mean": -0.111})
    text = parts(with_accuracy(made, delta=pooled))
    difference = formatting.change(result.production.mean - result.eval.mean, "rate")
    assert difference in text[0] and "−11.1" not in text[0]
    assert "Pooled delta" in text[3] and "−11.1 points" in text[3]


def test_page_one_says_who_does_what_for_users_and_how_to_read_the_probes():
    made = report_data(workloads=("billing",))
    workloads = made.results.workloads
    differences = {"lengthened": ("max_tokens",)}
    workloads["billing"] = workloads["billing"].model_copy(update={"differences": differences})
    front = parts(made)[0]
    assert "the largest cause is production's max_tokens," in front
    assert "Raise max_tokens if replies were cut off. Owner: billing-team" in front
    assert "Trim" not in front
    assert "evalgap view support-2027.1" in front and "users get worse answers" in front


def test_a_gap_with_no_clear_cause_gets_advice_that_is_called_unproven():
    made = report_data(workloads=("billing",))
    terms = made.results.workloads["billing"].dimensions["accuracy"].terms
    wide = terms | {"length": terms["length"].model_copy(update={"high": 0.05})}
    front = parts(with_accuracy(made, terms=wide))[0]
    assert "no single cause is established" in front
    assert "The likeliest cause, though unproven, is production's context" in front
    assert "Trim or summarise" in front


def test_features_that_are_not_in_use_are_named_once_and_together():
    text = parts(report_data())
    assert not any("not measured" in section for section in text[:6])
    assert "Also not measured: the probes' likeness to traffic; the traffic's mix" in text[9]
