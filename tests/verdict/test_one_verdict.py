"""The gate, results.json, the report, the looks and a mitigation agree on verdict and interval."""

from dataclasses import replace

import numpy as np
import pytest
from support.gates import BASE, GAP, TODAY, TOLERANCE, audit, flips, outputs_of, probes

from evalgap.gate.decision import gate_on
from evalgap.mitigations.outcomes import outcomes
from evalgap.report.outline import outline
from evalgap.sequential.boundaries import boundaries
from evalgap.sequential.looks import look
from evalgap.spec import formatting
from evalgap.spec.registry import HeldOutProof, ProbeProof
from evalgap.spec.scores import INFLATION
from evalgap.spec.sequential import Boundaries
from evalgap.verdict.rules import Rules

CLAIM = {"kind": "ci_evals", "before": "q1", "what": "Done.", "dimensions": ["accuracy"]}
BEFORE = outputs_of(GAP, now=audit(tolerance=0.25))


def held_out_measures(scores, earlier_draws):
    ids = scores["probe"].unique()
    reserved = {"workload": "billing", "reserved_on": "2027-01-01", "reserved_in": "c"}
    proofs = [ProbeProof(id=probe, earlier=[], **reserved) for probe in ids]
    drawn = {"drawn": len(ids), "earlier_draws": ("q1",) * earlier_draws}
    return {
        "held_out": HeldOutProof(draw=BASE.measures.draw, ledger_tip="c", probes=proofs),
        "workloads": {"billing": BASE.measures.workloads["billing"].model_copy(update=drawn)},
    }


def everywhere(scores, tolerance, inflation=1, earlier_draws=0):
    """Whether the gap is within tolerance, by all five, and the interval that they share."""
    one_look = {"looks": (2,), "futility": (0,), "ladder": 2, "ladder_if_open": 2}
    bounds = Boundaries(critical=1.96 * inflation, inflation=inflation, **one_look)
    spec = audit(tolerance=tolerance, top={"mitigations": [CLAIM], "safety_dimensions": []})
    measures = held_out_measures(scores, earlier_draws)
    outputs = outputs_of(
        scores.assign(**{INFLATION: bounds.inflation}), now=spec, measures=measures
    )
    result = outputs.results.workloads["billing"].dimensions["accuracy"]
    (check,) = (check for check in gate_on(outputs, TODAY).checks if check.id == TOLERANCE)
    (mitigation,) = outcomes(outputs, {"q1": BEFORE})
    data = replace(BASE, results=outputs.results, scores=outputs.scores, audit=spec)
    row = outline(data)[0].lines[0]
    # A look sees the scores before the grade stage has marked them as sequential.
    rules = Rules.of(scores.reset_index(drop=True), 0.95, spec, outputs.measures)
    within = {
        "gate": check.outcome == "pass",
        "results": result.direction == "within_tolerance",
        "report": not row.open,
        "look": look(rules, "billing", bounds, 1).reason == "pass",
        "mitigation": not mitigation.reasons,
    }
    assert len(set(within.values())) == 1, within
    interval = result.score_interval
    assert mitigation.after.delta == row.result.observed == interval
    assert formatting.interval(interval.low, interval.high, "rate") in check.detail
    return within["gate"], interval


def test_all_agree_on_random_scores_waves_and_earlier_draws():
    rng, verdicts = np.random.default_rng(20), []
    for _ in range(40):
        count = int(rng.integers(60, 260))
        benchmark = (rng.random(count) < 0.8).astype(float)
        production = np.where(rng.random(count) < rng.uniform(0, 0.12), 1 - benchmark, benchmark)
        production[rng.random(count) < rng.choice([0, 0.03])] = np.nan
        scores = probes(accuracy=(benchmark, production))
        inflation = rng.choice(
            [1, boundaries(300, 0.95).inflation, boundaries(900, 0.95).inflation]
        )
        verdicts.append(everywhere(scores, rng.uniform(0.05, 0.2), inflation, rng.integers(3))[0])
    assert 10 < sum(verdicts) < 30


def test_a_sequential_audits_mitigation_is_judged_on_the_gates_wider_interval():
    scores = flips(200, down=13, up=10)
    within, interval = everywhere(scores, 0.07)
    assert within
    assert (interval.low, interval.high) == pytest.approx((-0.066, 0.035), abs=1e-3)
    within, interval = everywhere(scores, 0.07, inflation=1.27)
    assert not within
    assert (interval.low, interval.high) == pytest.approx((-0.082, 0.050), abs=2e-3)


def test_a_second_draw_that_fails_the_gate_is_not_reported_as_within_tolerance():
    scores = flips(200, down=13, up=10)
    assert everywhere(scores, 0.07)[0]
    assert not everywhere(scores, 0.07, earlier_draws=1)[0]
