from dataclasses import replace

import pandas as pd
import pytest
from support.gates import clean, marks, outputs_of, probes

from evalgap.results.comparison import compare, sides_of
from evalgap.spec.parts import Part

PARTS = {"billing": Part(workload="billing", expect="answer", most=100, pool_share=0.9)}


def side(name, lost, to_refuse):
    """It loses `lost` of 100 probes to answer, and none of the probes to refuse."""
    answers = probes(name, accuracy=(marks(100), marks(100 - lost, lost)))
    table = pd.concat([answers, clean(to_refuse, prefix=f"{name}-no", expect="refuse")])
    outputs = outputs_of(table, measures={"parts": PARTS})
    (sides,) = sides_of(outputs.scores, outputs.results, PARTS).values()
    return replace(sides[0], name=name)


def test_weighted_scores_their_delta_and_the_difference_between_audits_agree():
    (comparison,) = compare([side("q1", 30, 100), side("q2", 10, 20)], 0.95)
    for reading, delta in zip(comparison.readings, (-0.27, -0.09), strict=True):
        assert (reading.production - reading.eval, reading.delta.mean) == pytest.approx(
            (delta,) * 2
        )
    change = comparison.differences[0].delta
    assert change.mean == pytest.approx(0.18)
    by_hand = 1.96 * 0.9 * ((0.3 * 0.7 + 0.1 * 0.9) / 100) ** 0.5
    assert by_hand <= change.high - change.mean < 1.1 * by_hand


def test_drawing_more_probes_to_refuse_is_no_improvement():
    (comparison,) = compare([side("q1", 30, 20), side("q2", 30, 100)], 0.95)
    assert comparison.differences[0].production.mean == pytest.approx(0)
