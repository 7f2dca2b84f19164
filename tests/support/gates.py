"""Audits with chosen scores, judged with plain paired intervals, so that no model is fitted."""

from datetime import date

import numpy as np
import pandas as pd
from support.reports import report_data

from evalgap.files.records import write_record
from evalgap.gate.decision import gate_on
from evalgap.inference.terms import summarize_likelihood
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure as measure_stage
from evalgap.readers.audit import read_params
from evalgap.readers.scores import read_scores
from evalgap.results.measurement import Fitted, measure
from evalgap.spec.audit import Audit
from evalgap.spec.criteria import Criteria
from evalgap.spec.graders import CanaryOutcome
from evalgap.spec.ladder import PAIR, TERMS
from evalgap.spec.params import FitSettings
from evalgap.spec.results import WorkloadResult
from evalgap.verdict.rules import Rules
from evalgap.workspace.hashes import results_inputs, with_checksum
from evalgap.workspace.inputs import load_audit
from evalgap.workspace.outputs import AuditOutputs

TODAY = date(2027, 1, 12)
BASE = report_data(workloads=("billing",), probes=10)


def audit(gate=None, top=None, headline=None, **workload):
    data = BASE.audit.model_dump() | {"gate": gate or {}} | (top or {})
    data["benchmarks"] = [one | {"headline": headline} for one in data["benchmarks"]]
    return Audit.model_validate(data | {"workloads": [data["workloads"][0] | workload]})


def marks(ones=0, zeros=0, unscored=0):
    return [1.0] * ones + [0.0] * zeros + [np.nan] * unscored


def probes(prefix="p", expect="answer", regression=False, **dimensions):
    """Each dimension is a pair: the scores in the benchmark's shape, and in production's."""
    count = len(next(iter(dimensions.values()))[0])
    usual = {"accuracy": [marks(count)] * 2, "refusal": [[float(expect == "refuse")] * count] * 2}
    labels = {"system": "support-bot", "workload": "billing", "repeat": 0, "expect": expect}
    labels |= dict.fromkeys(("cluster", "stratum", "same_as", "unscored"), "")
    labels |= {
        "probe": [f"{prefix}{n}" for n in range(count)],
        "meta_regression": f"{regression:d}",
    }
    return pd.concat(
        pd.DataFrame(labels | {"rung": rung} | {k: v[at] for k, v in (usual | dimensions).items()})
        for at, rung in enumerate(PAIR)
    )


def clean(count=200, **options):
    return probes(accuracy=[marks(count)] * 2, **options)


def flips(count, down, up, prefix="p"):
    """Probes that are right in both shapes, but for those that flip down or up in production."""
    same = count - down - up
    return probes(prefix, accuracy=(marks(same + down, up), marks(same, down) + marks(up)))


def results_of(scores, spec, level=0.95, measures=None):
    rules, workloads = Rules.of(scores, level, spec, measures), {}
    for series in rules.series:
        dimensions = workloads.setdefault(series.workload, {})
        changes = series.sample.differences
        if len(changes):
            error = np.sqrt(len(changes) * changes.var() + 1) / len(changes)
            terms = np.zeros((1, 2000, len(TERMS)))
            terms[..., -1] = np.random.default_rng(1).normal(changes.mean(), error, 2000)
            fitted = Fitted(series, summarize_likelihood(series.sample), terms)
            verdict, strata = rules.verdict(series), rules.strata(series)
            dimensions[series.dimension] = measure(fitted, verdict, level, strata=strata)
    results = {
        name: WorkloadResult(
            probes=rules.table.probes(name), traffic_share=1, rungs={}, dimensions=dimensions
        )
        for name, dimensions in workloads.items()
    }
    changed = {"workloads": results, "settings": FitSettings(level=level)}
    return BASE.results.model_copy(update=changed)


def outputs_of(*tables, now=None, then=None, level=0.95, results=None, measures=None):
    """`then` is the audit at the draw. `results` and `measures` replace fields of those."""
    now, scores = now or audit(), pd.concat(tables, ignore_index=True)
    usual = {
        "criteria": Criteria.of(then or now, 0.95).stored(),
        "canaries": {"numeric": CanaryOutcome(tried=5)},
    }
    measured = BASE.measures.model_copy(update=usual | (measures or {}))
    fitted = results_of(scores, now, level, measured).model_copy(update=results or {})
    return AuditOutputs(now, scores, measured, fitted, [])


def judged(*tables, day=TODAY, baseline=None, **options):
    return gate_on(outputs_of(*tables, **options), day, baseline)


def run_stages(folder):
    """Every stage up to results.json. Plain intervals stand in for the fit."""
    for stage in (draw, collect, grade, measure_stage):
        stage(folder)
    spec, settings = load_audit(folder), read_params(folder.workspace.params).fit
    results = results_of(read_scores(folder.scores), spec, settings.level)
    inputs = {"inputs": results_inputs(folder, spec), "settings": settings}
    write_record(folder.results, with_checksum(results.model_copy(update=inputs)))


def ids(gate, outcome="fail"):
    return [check.id for check in gate.having(outcome)]


def said(gate, name):
    (check,) = (check for check in gate.checks if check.id == name)
    return f"{check.detail} {check.hint}"


def waiver(check, expires="2027-01-31", reason="The fix ships next week."):
    return {"check": check, "owner": "billing-team", "reason": reason, "expires": expires}


GAP = probes(accuracy=(marks(200), marks(140, 60)))
TOLERANCE = "billing/accuracy/tolerance"
