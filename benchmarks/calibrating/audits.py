"""A whole audit in memory: the product's own draw, looks and gate, and a person at the queue.

Only the sampler is left out. It explains a gap and decides nothing.
"""

import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from calibrating.pools import BEFORE, TRUTH, TURN, UNSURE_BEFORE, Pool
from evalgap.gate.against_earlier import paired_rules
from evalgap.gate.decision import gate_at_draw
from evalgap.gate.unsure import decisions_wanted
from evalgap.planning.forecast import Forecaster, Supply
from evalgap.sequential.boundaries import boundaries
from evalgap.sequential.looks import look
from evalgap.spec.audit import Audit
from evalgap.spec.baseline import BaselineScores, EarlierScores
from evalgap.spec.criteria import Criteria
from evalgap.spec.gate import Gate
from evalgap.spec.graders import CanaryOutcome
from evalgap.spec.measures import Measures
from evalgap.spec.parts import Part
from evalgap.spec.plan import GateForecast
from evalgap.spec.scores import CORRECTED, INFLATION, SAMPLED, UNSURE
from evalgap.verdict.rules import Rules
from evalgap.workspace.outputs import AuditOutputs

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support.gates import BASE, results_of

LEVEL, MOST_DECISIONS = 0.95, 50


@dataclass(frozen=True)
class Design:
    """An audit.yaml whose workloads are all alike."""

    pool: Pool
    probes: int
    tolerance: float = 0.05
    workloads: int = 1
    sequential: bool = True
    repeats: int = 1
    headline: float | None = None
    settings: dict[str, object] = field(default_factory=dict)
    """Any other fields."""

    @cached_property
    def audit(self) -> Audit:
        fields = BASE.audit.model_dump() | {"sequential": self.sequential, "repeats": self.repeats}
        workload = fields["workloads"][0] | {"tolerance": self.tolerance, "probes": self.probes}
        fields["workloads"] = [workload | {"name": f"w{at}"} for at in range(self.workloads)]
        fields["benchmarks"] = [fields["benchmarks"][0] | {"headline": self.headline}]
        return Audit.model_validate(fields | self.settings)

    @cached_property
    def parts(self) -> dict[str, Part]:
        parts = {}
        for workload in self.audit.workloads:
            parts |= self.pool.parts(workload.name, self.probes)
        return parts

    @cached_property
    def measures(self) -> Measures:
        names = [workload.name for workload in self.audit.workloads]
        fields = {
            "criteria": Criteria.of(self.audit, LEVEL).stored(),
            "canaries": {"numeric": CanaryOutcome(tried=5)},
            "workloads": dict.fromkeys(names, BASE.measures.workloads["billing"]),
            "parts": self.parts,
        }
        return BASE.measures.model_copy(update=fields)

    def backed(self, part: Part) -> int:
        return min(part.most, len(self.pool.of_kind(part)))

    def forecast(self, followed: AuditOutputs | None = None) -> GateForecast:
        """What `plan` says. The audit is not compared with `followed`, which lends its rates."""
        supplies = [
            Supply(part, self.backed(part), self.pool.strata(part)) for part in self.parts.values()
        ]
        return Forecaster(self.audit, LEVEL, supplies, followed).gate()


@dataclass(frozen=True)
class Outcome:
    gate: Gate
    outputs: AuditOutputs
    probes: int
    decisions: int
    stops: list[str]


class Run:
    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        self.design, self.rng, self.decisions = design, rng, 0
        self.tables, self.looks, self.stops = {}, dict.fromkeys(design.parts, 1), {}
        for key, part in design.parts.items():
            factor = boundaries(part.most, LEVEL).inflation if design.sequential else 1
            table = design.pool.scores(part, design.repeats, rng)
            self.tables[key] = table.assign(**{INFLATION: factor})
        self.measures = design.measures.model_copy(update={"baseline": self._baseline()})

    def outcome(self) -> Outcome:
        """Runs and gates the audit, and does so again after each round of decisions."""
        design, changed = self.design, list(self.design.parts)
        while changed:
            for key in changed if design.sequential else ():
                self._send_waves(key)
            scores = pd.concat(map(self._sent, design.parts), ignore_index=True)
            results = results_of(scores, design.audit, LEVEL, self.measures)
            outputs = AuditOutputs(design.audit, scores, self.measures, results)
            gate = gate_at_draw(outputs)
            rules = Rules.of(scores, LEVEL, design.audit, self.measures)
            wanted = {} if gate.passed else decisions_wanted(rules, self.measures.baseline)
            changed = [key for (key, _), asked in wanted.items() if self._decide(key, asked)]
        probes = len(scores) // (2 * design.repeats)
        return Outcome(gate, outputs, probes, self.decisions, list(self.stops.values()))

    def _baseline(self) -> BaselineScores | None:
        """The release before answers each probe of this draw too."""
        if not self.design.audit.follows:
            return None
        earlier = {}
        for workload, table in self.tables.items():
            accuracy = dict(zip(table["probe"], table[BEFORE], strict=True))
            means = {"accuracy": accuracy, "refusal": dict.fromkeys(accuracy, 0.0)}
            doubted = table[table[UNSURE_BEFORE]]
            unsure = {probe: (accuracy[probe],) for probe in doubted["probe"]}
            earlier[workload] = EarlierScores(means=means, unsure={"accuracy": unsure})
        return BaselineScores(audit=self.design.audit.follows, stored=earlier, resent=earlier)

    def _sent(self, key: str) -> pd.DataFrame:
        table, most = self.tables[key], self.design.parts[key].most
        if not self.design.sequential:
            return table
        return table[table[TURN] < boundaries(most, LEVEL).looks[self.looks[key] - 1]]

    def _rules(self, key: str) -> Rules:
        return Rules.of(self._sent(key), LEVEL, self.design.audit, self.design.measures)

    def _send_waves(self, key: str) -> None:
        part = self.design.parts[key]
        bounds = boundaries(part.most, LEVEL)
        while True:
            rules, baseline = self._rules(key), self.measures.baseline
            stop = look(rules, part.workload, bounds, self.looks[key])
            if stop and baseline:
                paired = paired_rules(rules, baseline, part.workload)
                stop = look(paired, part.workload, bounds, self.looks[key]) and stop
            if stop or bounds.looks[self.looks[key]] > self.design.backed(part):
                self.stops[key] = stop.reason if stop else "pool"
                return
            self.looks[key] += 1

    def _decide(self, workload: str, asked: int) -> int:
        """A person decides as many unsure grades as the gate asks for, while patience lasts."""
        sent, table = self._sent(workload), self.tables[workload]
        queue = self.rng.permutation(sent.index[sent[UNSURE] != ""])
        rows = queue[: min(asked, MOST_DECISIONS - self.decisions)]
        table.loc[rows, CORRECTED] = [
            f"accuracy={score:g}" for score in table.loc[rows, "accuracy"]
        ]
        table.loc[rows, "accuracy"] = table.loc[rows, TRUTH]
        table.loc[rows, [UNSURE, SAMPLED]] = "", "accuracy"
        self.decisions += len(rows)
        return len(rows)


def advised(design: Design, followed: AuditOutputs | None = None) -> Design:
    """At the largest size that `plan` advises for any of its workloads."""
    return replace(design, probes=max(advice.probes for advice in design.forecast(followed).advice))


def run(design: Design, audits: int, seed: int) -> list[Outcome]:
    rng = np.random.default_rng(seed)
    return [Run(design, rng).outcome() for _ in range(audits)]
