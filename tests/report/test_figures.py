import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dossiers import dossier

from evalgap.report.figures import waterfall_png
from evalgap.report.scatter import scatter
from evalgap.report.waterfall import waterfall


def accuracy(**options):
    return dossier(**options).results.workloads["billing"].dimensions["accuracy"]


def pairs(before, after):
    ids = [f"p{number}" for number in range(len(before))]
    return pd.DataFrame({"probe": ids, "eval": before, "production": after})


def test_the_subtractions_lead_from_the_delta_to_the_residual():
    result = accuracy()
    delta, *causes, residual, _ = waterfall(result).steps
    assert delta.left == result.delta.mean
    assert causes[-1].left == pytest.approx(residual.estimate.mean)
    assert causes[0].base + causes[0].estimate.mean == pytest.approx(delta.left)


def test_a_term_that_is_none_or_merged_has_no_bar_and_says_which():
    assert waterfall(accuracy()).steps[5].note.startswith("none")
    _, *causes, residual = waterfall(accuracy(ladder="pair")).steps
    assert all(step.estimate is None and "merged" in step.note for step in causes)
    assert residual.kind == "mixed"


def test_outcomes_of_0_and_1_become_counts():
    plot = scatter(pairs([1, 1, 1, 0, 1], [0, 0, 1, 1, 0]), "rate")
    assert plot.levels == 2
    counts = {(mark.eval, mark.production): mark.probes for mark in plot.marks}
    assert counts == {(1, 0): 3, (1, 1): 1, (0, 1): 1}
    assert (plot.movers, plot.tied) == ((("p0", -1), ("p1", -1), ("p4", -1)), 1)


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


def test_the_picture_takes_any_title_as_text(recwarn):
    result = accuracy()
    picture = waterfall_png(result, "$\\frac$ 你好")
    assert picture.startswith(b"\x89PNG")
    assert picture == waterfall_png(result, "$\\frac$ 你好") != waterfall_png(result, "other")
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
