"""What the gate judges in each workload: a verdict, beside the results that explain it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from evalgap.inference.sample import Sample
from evalgap.spec.audit import Audit
from evalgap.spec.base import Estimate
from evalgap.spec.dimensions import Dimension, Side
from evalgap.spec.findings import Finding, Outcome
from evalgap.spec.measures import Measures
from evalgap.spec.results import DimensionResult, Results
from evalgap.verdict.rules import Rules
from evalgap.verdict.thresholds import Verdict
from evalgap.verdict.unscored import unscored_share
from evalgap.workspace.outputs import AuditOutputs


@dataclass(frozen=True)
class Subject:
    """One dimension of one workload, scored in both shapes."""

    verdict: Verdict
    result: DimensionResult

    @property
    def rule(self) -> Dimension:
        return self.verdict.dimension

    @property
    def sample(self) -> Sample:
        return self.verdict.sample

    @property
    def workload(self) -> str:
        return self.rule.workload

    @property
    def dimension(self) -> str:
        return self.rule.name

    @property
    def better(self) -> Side | None:
        return None if self.rule.turned else self.rule.better

    @property
    def tolerance(self) -> float | None:
        return self.rule.tolerance

    @property
    def minimum(self) -> float | None:
        return self.rule.minimum

    @property
    def maximum(self) -> float | None:
        return self.rule.maximum

    @property
    def gated(self) -> bool | None:
        return self.rule.gated

    @property
    def essential(self) -> bool:
        return self.rule.essential

    def check(
        self, name: str, outcome: Outcome, detail: str, hint: str = "", size: Estimate | None = None
    ) -> Finding:
        return Finding(
            code=name,
            workload=self.workload,
            dimension=self.dimension,
            outcome=outcome,
            kind="result",
            detail=detail,
            hint="" if outcome == "pass" else hint,
            size=size,
        )

    @property
    def numbers(self) -> str:
        return self.verdict.numbers

    @property
    def unscored(self) -> float:
        return unscored_share(self.sample)


@dataclass(frozen=True)
class GateInputs(Rules):
    """All that a check may read."""

    audit: Audit
    results: Results
    measures: Measures | None
    changed_since: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    followed_by: str | None = None

    @classmethod
    def from_outputs(cls, outputs: AuditOutputs) -> Self:
        level = outputs.results.settings.level
        rules = Rules.of(outputs.scores, level, outputs.audit, outputs.measures)
        return cls(
            audit=outputs.audit,
            scores=outputs.scores,
            stated=rules.stated,
            registered=rules.registered,
            draws=rules.draws,
            parts=rules.parts,
            results=outputs.results,
            measures=outputs.measures,
            changed_since=tuple(outputs.changed_since),
            unchecked=tuple(outputs.unchecked),
            followed_by=outputs.followed_by,
        )

    @cached_property
    def subjects(self) -> list[Subject]:
        subjects = []
        for workload in self.audit.workloads:
            fitted = self.results.workloads.get(workload.name)
            for (name, dimension), verdict in self.verdicts.items():
                if name == workload.name and fitted and dimension in fitted.dimensions:
                    subjects.append(Subject(verdict, fitted.dimensions[dimension]))
        return subjects

    @property
    def gated(self) -> list[Subject]:
        return [subject for subject in self.subjects if subject.gated]

    def earlier_draws(self, workload: str) -> tuple[str, ...]:
        measured = self.measures.workloads.get(workload) if self.measures else None
        return measured.earlier_draws if measured else ()

    def ungated_late(self, workload: str, dimension: str) -> bool:
        """Whether it has `gate: false` now, and is gated since it was at the draw."""
        sides = self.stated, self.criteria
        return [side.dimension(workload, dimension).gate for side in sides] == [False, True]
