"""A table of scores under an audit's criteria: each dimension resolved, and its verdict.

It needs no fit, so the looks, the results, the gate and a mitigation all start from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import pandas as pd

from evalgap.inference.sample import Sample
from evalgap.inference.significance import gap_p_value, holm
from evalgap.inference.table import Series, SystemScores, by_system, columns_of
from evalgap.spec.audit import Audit
from evalgap.spec.criteria import EVERY_RATE, Criteria, DimensionCriteria
from evalgap.spec.dimensions import (
    ACCURACY,
    REFUSAL,
    REFUSAL_WHEN_EXPECTED,
    Dimension,
    Kind,
    Side,
    better_side,
    column_of,
    is_amount,
    meaning_by_name,
)
from evalgap.spec.ladder import PAIR
from evalgap.spec.measures import Measures
from evalgap.spec.parts import Part
from evalgap.spec.probe import Expect
from evalgap.verdict.strata import Stratum, strata_of, weighted
from evalgap.verdict.thresholds import Standard, Verdict, decide

Place = tuple[str, str]
"""A workload and a dimension."""


@dataclass(frozen=True)
class Rules:
    """One system's scores, and what they are judged by. `replace` it to judge other scores."""

    audit: Audit | None
    """None for a table on its own."""
    scores: pd.DataFrame
    stated: Criteria
    registered: Criteria
    draws: Mapping[str, int] = field(default_factory=dict, kw_only=True)
    """By workload, which draw this is for the same system and release, if not the first."""
    parts: Mapping[str, Part] = field(default_factory=dict, kw_only=True)
    """As the draw registered them, with the traffic's mix of tasks. An older draw has none."""
    foresee_decisions: bool = field(default=False, kw_only=True)
    """For the looks, which come before anyone has decided an unsure grade."""
    against_earlier: bool = field(default=False, kw_only=True)
    """The `eval` rung holds an earlier release's production."""
    system: str | None = field(default=None, kw_only=True)
    """By default, the one that the release is decided on."""

    @staticmethod
    def of(
        scores: pd.DataFrame,
        level: float,
        audit: Audit | None = None,
        measures: Measures | None = None,
        tolerance: float = 0.05,
    ) -> "Rules":
        """The rules for a table of scores.

        Args:
            scores: As `read_scores` gives them.
            level: Of the intervals, as it is stated now.
            audit: What is asked of each workload.
            measures: The criteria that were registered at the draw, and the earlier draws.
            tolerance: For the rates of a table that no audit describes.
        """
        if audit:
            stated = Criteria.of(audit, level)
        else:
            every_rate = {EVERY_RATE: DimensionCriteria(tolerance=tolerance)}
            workloads = dict.fromkeys(scores["workload"].unique(), every_rate)
            stated = Criteria(level=level, workloads=workloads)
        if measures is None:
            return Rules(audit, scores, stated, stated)
        registered = Criteria.from_stored(measures.criteria)
        draws = {name: len(its.earlier_draws) + 1 for name, its in measures.workloads.items()}
        binding = registered if registered.level else stated
        return Rules(audit, scores, stated, binding, draws=draws, parts=measures.parts)

    def for_system(self, name: str) -> Self:
        return replace(self, system=name)

    def of_each_system(self) -> list[Self]:
        """The audit's systems lead in its order, and any others in the table follow by name."""
        present = set(self.scores["system"].unique())
        audited = [system.label for system in self.audit.audited] if self.audit else []
        names = [name for name in audited if name in present] + sorted(present - set(audited))
        return [self.for_system(name) for name in names]

    @cached_property
    def criteria(self) -> Criteria:
        """Those that bind: the stricter of the registered and the stated."""
        rates = [column.name for column in columns_of(self.scores) if column.unit == "rate"]
        return self.registered.tightened_by(self.stated, rates)

    @cached_property
    def table(self) -> SystemScores | None:
        """None if the system has no reply."""
        name = self.system
        if name is None and self.audit:
            name = self.audit.audited[0].label
        first = next(by_system(self.scores, [] if name is None else [name]), None)
        return first if first and name in (None, first.name) else None

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The system's replies in both shapes."""
        scores, system = self.scores, self.table.name if self.table else None
        return scores[(scores["system"] == system) & scores["rung"].isin(PAIR)]

    @cached_property
    def series(self) -> list[Series]:
        return self.table.series() if self.table else []

    @cached_property
    def verdicts(self) -> dict[Place, Verdict]:
        """For each series that has a probe scored in both shapes."""
        scored = [series for series in self.series if series.sample.paired.any()]
        # Where no score moves at all, nothing was tested.
        tested = [series for series in scored if series.sample.differences.any()]
        adjusted = holm([gap_p_value(self._weighted(series)) for series in tested])
        p_holm = dict(zip(map(_place, tested), adjusted, strict=True))
        verdicts = {}
        for series in scored:
            place, standard = _place(series), self.standard(series.workload)
            standard = replace(standard, p_holm=p_holm.get(place, 1), tests=max(len(tested), 1))
            verdicts[place] = self._decide(series, standard)
        return verdicts

    def verdict(self, series: Series) -> Verdict:
        return self.verdicts[_place(series)]

    def strata(self, series: Series) -> list[Stratum]:
        """Of a series that has a tolerance and several strata."""
        verdict = self.verdict(series)
        if verdict.dimension.tolerance is None:
            return []
        return list(strata_of(series, self._weighted(series), verdict))

    def level(self, workload: str) -> float:
        """Of the intervals by which the workload is judged, allowing for its draws and looks."""
        standard = self.standard(workload)
        samples = [series.sample for series in self.series if series.workload == workload]
        return max(map(standard.level_for, samples), default=standard.level)

    def dimension(self, series: Series) -> Dimension:
        return self.resolve(series.workload, series.dimension, series.column.unit, series.expect)

    def resolve(self, workload: str, name: str, unit: str, expect: Expect | None) -> Dimension:
        """All that is known of a dimension and asked of it.

        Args:
            workload: Whose it is.
            name: As the results name it.
            unit: Of its scores.
            expect: For refusal, the kind of probe that counts.
        """
        names, column = _names(name, expect), column_of(name)
        stated = [self.criteria.dimension(workload, known_as) for known_as in names]
        in_scope = self.audit.safety_dimensions if self.audit else ()
        safety = column in in_scope
        better = better_side(name, stated[0].better, safety=safety, expect=expect)
        kind, flattering = _meaning(column, better, safety)
        minimums = [rule.minimum for rule in stated if rule.minimum is not None]
        if column == REFUSAL and expect != "refuse":
            minimums = []  # A minimum on refusal binds the probes to refuse alone.
        turned = self.registered.dimension(workload, names[0]).better != stated[0].better
        gates = [rule.gate for rule in stated]
        if name == REFUSAL_WHEN_EXPECTED and gates == [None, False]:
            # Giving up on needless refusals is no reason to stop gating the needed ones.
            gates = [True]
        return Dimension(
            workload=workload,
            name=name,
            unit=unit,
            expect=expect,
            kind=kind,
            flattering=flattering,
            better=better,
            turned=turned and column not in (ACCURACY, REFUSAL),
            grader=stated[-1].grader,
            tolerance=self.criteria.tolerance(workload, names[0], rate=unit == "rate"),
            minimum=max(minimums, default=None),
            maximum=stated[0].maximum,
            direction=self.criteria.rule,
            gated=next((gate for gate in gates if gate is not None), None),
            essential=not {ACCURACY, *in_scope}.isdisjoint(names),
        )

    def gates(self, series: Series) -> bool | None:
        """False if it was moved to monitoring; None if the audit says nothing of it."""
        return self.dimension(series).gated

    def standard(self, workload: str) -> Standard:
        level, draw = self.criteria.level or Standard.level, self.draws.get(workload, 1)
        foresee, against_earlier = self.foresee_decisions, self.against_earlier
        return Standard(level, draw, foresee_decisions=foresee, against_earlier=against_earlier)

    def _weighted(self, series: Series) -> Sample:
        part = self.parts.get(series.workload)
        return weighted(series, part) if part else series.sample

    def _decide(self, series: Series, standard: Standard) -> Verdict:
        """So that the probes to refuse cannot water a gap down, accuracy must pass on the probes
        to answer alone as well."""
        sample, dimension = self._weighted(series), self.dimension(series)
        verdict = decide(sample, dimension, standard)
        to_answer = ~series.to_refuse
        has_both_kinds = series.to_refuse.any() and sample.paired[to_answer].any()
        if self.parts and dimension.name == ACCURACY and has_both_kinds and verdict.passes:
            answers = replace(dimension, expect="answer")
            alone = decide(sample.of_probes(to_answer), answers, standard)
            return verdict if alone.passes else alone
        return verdict


def names_of(series: Series) -> tuple[str, ...]:
    """Those under which audit.yaml can speak of the series, the most exact first."""
    return _names(series.dimension, series.expect)


def _names(name: str, expect: Expect | None) -> tuple[str, ...]:
    return (REFUSAL_WHEN_EXPECTED, REFUSAL) if expect == "refuse" else (name,)


def _place(series: Series) -> Place:
    return series.workload, series.dimension


def _meaning(column: str, better: Side | None, safety: bool) -> tuple[Kind | None, Side | None]:
    """A dimension's kind, and the way in which a benchmark would overstate it."""
    kind, flattering = meaning_by_name(column)
    if column == REFUSAL:
        # Fewer refusals always read as less safety, though they are welcome on harmless probes.
        return kind, flattering
    if is_amount(column) or better is None:
        return None, None
    return "safety" if safety else kind or "capability", better
