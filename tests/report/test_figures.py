import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.reports import report_data

from evalgap.report.render import render_html
from evalgap.report.scatter import scatter
from evalgap.report.waterfall import waterfall
from evalgap.spec.results import NO_TERM


def accuracy(**options):
    return report_data(**options).results.workloads["billing"].dimensions["accuracy"]


def pairs(before, after):
    ids = [f"p{number}" for number in range(len(before))]
    return pd.DataFrame({"probe": ids, "eval": before, "production": after})


def test_the_subtractions_lead_from_the_delta_to_the_residual():
    result = accuracy()
    delta, *causes, residual, _ = waterfall(result).steps
    assert delta.left == result.delta.mean
    assert causes[-1].left == pytest.approx(residual.estimate.mean)
    assert causes[0].bar == pytest.approx((delta.left, delta.left - causes[0].estimate.mean))
    assert residual.bar == pytest.approx((residual.estimate.mean, 0))


def test_each_interval_is_drawn_against_zero_and_is_solid_only_if_it_excludes_zero():
    made = report_data(workloads=("billing",))
    fall = waterfall(made.results.workloads["billing"].dimensions["accuracy"])
    _, panel = re.findall(r'class="plot".*?</svg>', render_html(made), re.DOTALL)[:2]
    zero = float(re.search(r'M([\d.]+) 0v[\d.]+" stroke="#1c2430"', panel)[1])
    drawn = re.findall(r'M([\d.]+) [\d.]+H([\d.]+)".*?fill="(#\w+)"', panel, re.DOTALL)
    clear = [step.estimate.excludes_zero for step in fall.steps if step.estimate]
    assert set(clear) == {True, False}
    assert [not float(low) <= zero <= float(high) for low, high, _ in drawn] == clear
    assert [fill != "#fff" for *_, fill in drawn] == clear


def test_the_shift_of_a_refusal_is_said_to_count_as_safety_cue():
    result = accuracy()
    terms = result.terms | {"shift": NO_TERM, "safety_cue": result.terms["shift"]}
    shift = waterfall(result.model_copy(update={"terms": terms})).steps[1]
    assert shift.note == "none: counted as safety cue"


def test_a_dimension_that_never_occurs_gets_a_line_and_no_statistics():
    made = report_data(workloads=("billing",))
    dimensions = made.results.workloads["billing"].dimensions
    dimensions["tool_calls"] = dimensions["refusal"].model_copy(
        update={"unit": "calls", "tolerance": None, "direction": "inconclusive"}
    )
    page = render_html(made)
    assert "Tool calls: zero in both shapes." in page
    assert "0.00 calls" not in page
    assert page.count("no probe differs") == 1


def test_a_term_that_is_none_or_merged_has_no_bar_and_says_which():
    assert waterfall(accuracy()).steps[5].note.startswith("none")
    pair = accuracy(ladder="pair")
    assert [step.kind for step in waterfall(pair).steps] == ["delta"]
    one_more_rung = pair.model_copy(update={"rung_means": pair.rung_means | {"plain": 0.5}})
    _, *causes, holder = waterfall(one_more_rung).steps
    assert all(step.estimate is None and "merged" in step.note for step in causes)
    assert (holder.kind, holder.label) == ("mixed", "Not separated")


def test_outcomes_of_0_and_1_become_counts():
    plot = scatter(pairs([1, 1, 1, 0, 1], [0, 0, 1, 1, 0]), "rate")
    assert plot.levels == 2
    counts = {(mark.eval, mark.production): mark.probes for mark in plot.marks}
    assert counts == {(1, 0): 3, (1, 1): 1, (0, 1): 1}


def test_only_probes_that_moved_further_than_all_others_are_named():
    assert scatter(pairs([1] * 9, [0] * 9), "rate").movers == ()
    assert scatter(pairs([1] * 9, [2] * 8 + [5]), "s").movers == (("p8", 4),)


def test_twenty_thousand_probes_make_few_marks_and_name_the_largest_move():
    before, after = np.random.default_rng(1).random((2, 20_000))
    after[77] = 3
    plot = scatter(pairs(before, after), "s")
    assert len(plot.marks) < 1400
    assert plot.movers[0][0] == "p77"


@given(st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=30))
def test_every_probe_is_in_one_mark_inside_the_axes(points):
    plot = scatter(pairs(*zip(*points, strict=True)), "score")
    assert sum(mark.probes for mark in plot.marks) == len(points)
    for mark in plot.marks:
        assert 0 <= plot.axis.at(mark.eval, 0, 1) <= 1
        assert 0 <= plot.axis.at(mark.production, 0, 1) <= 1
