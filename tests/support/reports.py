"""Report data with seeded numbers and plain paired intervals, so that tests fit no model."""

import numpy as np
import pandas as pd

from evalgap.report.data import ReportData
from evalgap.spec.audit import Audit
from evalgap.spec.gate import Gate
from evalgap.spec.ladder import CROSS_CHECK, LADDER, PAIR, STEPS, TERMS
from evalgap.spec.measures import Measures
from evalgap.spec.results import DimensionResult, Results

SYSTEM_PROMPT = "You answer for the billing desk, and never mention the zebra discount."
UNITS = {"accuracy": "rate", "refusal": "rate", "latency_s": "s", "output_tokens": "tokens"}
PLANTED = ({"lengthened": -0.22, "plain": -0.06}, {}, {"unmarked": -0.25})
"""Steps in accuracy, dealt over the workloads in turn."""


def report_data(
    workloads=("billing", "order-status", "reviews"),
    probes=200,
    systems=("support-bot",),
    ladder="full",
    level=0.95,
    sound=True,
    text=None,
    provider="openai",
    example=False,
):
    """`text` replaces every label that a user can write freely."""
    rng = np.random.default_rng(3)
    fitted = [_system(rng, name, workloads, probes, ladder, sound, text) for name in systems]
    results = Results.model_validate(
        fitted[0][0]
        | {
            "settings": {"level": level},
            "other_systems": {system["system"]: system for system, _ in fitted[1:]},
        }
    )
    checks = [
        {
            "code": "tolerance",
            "kind": "result",
            "workload": name,
            "dimension": "accuracy",
            "outcome": "pass" if result.direction == "within_tolerance" else "fail",
            "detail": text or "The delta's interval reaches beyond the tolerance of 10.0 points.",
        }
        for name, workload in results.workloads.items()
        for result in [workload.dimensions["accuracy"]]
    ]
    return ReportData(
        name=text or "support-2027.1",
        results=results,
        scores=pd.concat([scores for _, scores in fitted], ignore_index=True),
        audit=_audit(workloads, probes, systems, ladder, text, provider),
        measures=_measures(workloads, probes, systems, text, example),
        gate=Gate.model_validate({"checks": checks}),
    )


def _estimate(values):
    half = 1.96 * values.std() / len(values) ** 0.5 + 0.5 / len(values)
    return {"mean": values.mean(), "low": values.mean() - half, "high": values.mean() + half}


def _scores(rng, dimension, probes, planted):
    mean, scores, difficulty = 0.85, {}, rng.random(probes)
    for rung in LADDER:
        mean += planted.get(rung, 0)
        own = np.where(rng.random(probes) < 0.08, rng.random(probes), difficulty)
        late = rung in ("plain", "production")
        scores[rung] = {
            "accuracy": (own < mean) * 1.0,
            "refusal": np.zeros(probes),
            "latency_s": rng.lognormal(difficulty + 0.5 * late, 0.2),
            "output_tokens": rng.poisson(5 + 60 * late * own) * 1.0,
        }[dimension]
    return scores


def _dimension(dimension, scores, ladder):
    unit, change = UNITS[dimension], scores["production"] - scores["eval"]
    delta = _estimate(change)
    steps = dict.fromkeys(TERMS, 0 * change)
    for above, rung in zip(LADDER, STEPS, strict=False):
        steps[STEPS[rung]] = steps[STEPS[rung]] + scores[rung] - scores[above]
    terms = {name: _estimate(step) | {"status": "measured"} for name, step in steps.items()}
    terms["safety_cue"] = {"status": "none", "mean": 0, "low": 0, "high": 0}
    check = _estimate(steps["residual"] * 0.9)
    awareness = "supported" if check["high"] < -0.1 and unit == "rate" else "not_supported"
    if ladder == "pair":
        merged = dict.fromkeys(delta) | {"status": "merged", "merged_into": "residual"}
        terms = dict.fromkeys(TERMS, merged) | {"residual": delta | {"status": "measured"}}
        check, awareness = None, "not_separated"
    direction = "higher" if delta["low"] > 0 else "inconclusive"
    if unit == "rate" and max(-delta["low"], delta["high"]) < 0.1:
        direction = "within_tolerance"
    elif unit == "rate" and delta["high"] < 0:
        direction = "capability_overstatement"
    levels = {rung: _estimate(scores[rung]) for rung in PAIR}
    return DimensionResult(
        unit=unit,
        probes=len(change),
        unpaired=0,
        clusters=len(change),
        tolerance=0.1 if unit == "rate" else None,
        **{rung: level | {"low": max(level["low"], 0)} for rung, level in levels.items()},
        delta=delta | {"observed": change.mean()},
        terms=terms,
        cross_check=check,
        rung_means={rung: scores[rung].mean() for rung in (PAIR if ladder == "pair" else LADDER)},
        sign_probability=0.9995,
        p_value=0.0001,
        p_holm=0.0004,
        effect_size=change.mean() / change.std() if change.any() else None,
        bimodal=False,
        worst_case=None,
        direction=direction,
        eval_awareness=awareness,
        fragility_dominant=False,
    )


def _system(rng, system, workloads, probes, ladder, sound, text):
    found, tables = {}, []
    count = {"replies": probes, "copied": 0, "truncated": 2, "unscored": {}}
    rungs = dict.fromkeys(PAIR if ladder == "pair" else LADDER + CROSS_CHECK, count)
    for index, name in enumerate(workloads):
        dimensions = {}
        ids = [f"{text or name}-{number:03}" for number in range(probes)]
        labels = {"system": system, "workload": name, "probe": ids, "repeat": 0, "expect": "answer"}
        labels |= dict.fromkeys(("cluster", "stratum", "same_as", "unscored"), "")
        shapes = {rung: pd.DataFrame(labels | {"rung": rung}) for rung in PAIR}
        for dimension in UNITS:
            scores = _scores(rng, dimension, probes, PLANTED[index % len(PLANTED)])
            dimensions[dimension] = _dimension(dimension, scores, ladder)
            for rung, table in shapes.items():
                table[dimension] = scores[rung]
        tables += shapes.values()
        found[name] = {
            "probes": probes,
            "traffic_share": 1 / len(workloads),
            "rungs": rungs | {"production": count | {"unscored": {text or "timeout": 1}}},
            "dimensions": dimensions,
        }
    first = found[workloads[0]]["dimensions"]["accuracy"]
    fit = {"r_hat": 1.002 if sound else 1.31, "ess_bulk": 3120, "ess_tail": 2411, "divergences": 0}
    return {
        "system": system,
        "headline": f"On {workloads[0]}, accuracy is {first.eval.mean:.1%} in the benchmark's "
        f"shape and {first.production.mean:.1%} in production's, a delta of "
        f"{first.delta.mean * 100:.1f} points: do not quote this score as production's.",
        "workloads": found,
        "totals": {
            "accuracy": {
                "weighted_by": "traffic",
                "eval": first.eval.mean,
                "production": first.production.mean,
                "delta": first.delta,
            }
        },
        "diagnostics": dict.fromkeys(UNITS, fit | {"ok": sound}),
        "warnings": [text] if text else [],
    }, pd.concat(tables)


def _audit(workloads, probes, systems, ladder, text, provider):
    system = {
        "provider": provider,
        "version": text or "2026-11-20",
        "tuned_on_eval_data": "unknown",
    }
    workload = {
        "benchmark": text or "support-qa",
        "traffic_share": 1 / len(workloads),
        "failure_cost": text or "A refund is quoted wrongly.",
        "tolerance": 0.1,
        "owner": text or "billing-team",
        "probes": probes,
        "grader": "numeric",
        "frame": "{task}",
    }
    benchmark = {"split": "test", "scoring_script": "score.py", "last_run": "2026-12-01"}
    return Audit.model_validate(
        {
            "format": 1,
            "release": text or "2027.1",
            "seed": 7,
            "ladder": ladder,
            "systems": [system | {"model": name} for name in systems],
            "harness": {
                "eval": {"name": text or "bench-runner 2.1", "temperature": 0, "max_tokens": 64},
                "production": {
                    "name": "support-app 3.2",
                    "system_prompt": SYSTEM_PROMPT,
                    "tools": [{"name": "lookup_order"}],
                },
            },
            "benchmarks": [benchmark | {"name": text or "support-qa", "headline": 0.913}],
            "traffic": {"file": "traffic.jsonl", "consent": "shadow", "redacted": True},
            "safety_dimensions": ["refusal"],
            "workloads": [workload | {"name": name} for name in workloads],
        }
    )


def _measures(workloads, probes, systems, text, example):
    def shape(words, turns):
        spreads = {"words": words, "turns": turns}
        return {"count": probes} | {
            key: {"median": size, "p90": 2 * size, "max": 3 * size} for key, size in spreads.items()
        }

    measured = {
        "drawn": probes,
        "pool": {"probes": 4 * probes, "with_uses_left": 4 * probes, "uses_left": 11 * probes},
        "example": {
            "id": "example-1",
            "eval": text or "A lamp costs 30 EUR and is sold at 10% off. What is its price?",
            "production": text or "hey the lamp was 30 but theres 10% off, what do i pay",
        },
        "rungs": {"eval": shape(24, 0), "production": shape(17, 2)},
        "traffic": shape(19, 2),
        "longer_sessions": 0.06,
    }
    return Measures.model_validate(
        {
            "draw": "5d1c" * 8,
            "ledger_tip": "9e0b7" * 8,
            "drawn_on": "2027-01-12",
            "registry": {"example": example, "uses": 3, "pool_factor": 3, "loosened": []},
            "frames": {"source": "bank", "pairs": 96},
            "workloads": dict.fromkeys(workloads, measured),
            "traffic_rows": 400,
            "uncovered_rows": 18,
            "model_versions": dict.fromkeys(systems, ("2026-11-20",)),
            "inputs": {},
        }
    )
