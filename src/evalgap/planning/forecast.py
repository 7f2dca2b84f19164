"""The whole gate, forecast for a sound system: its chance, its cost, and the size to advise.

Every gated threshold of every part of the draw is simulated, on as many probes as the pool backs.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from evalgap.gate.soundness import MOST_UNSCORED
from evalgap.gate.strata import unprobed_checks
from evalgap.planning.rates import USUAL_FLIPS, USUAL_UNSCORED, Rates, measured, rates_of
from evalgap.results.validity import floor_findings, headline_findings
from evalgap.sequential.forecast import Forecast, Threshold, fewest, forecast
from evalgap.spec.audit import Audit
from evalgap.spec.criteria import EVERY_RATE
from evalgap.spec.dimensions import (
    ACCURACY,
    REFUSAL,
    REFUSAL_WHEN_EXPECTED,
    Dimension,
    column_of,
    unit_by_name,
)
from evalgap.spec.parts import Part
from evalgap.spec.plan import Advice, GateForecast
from evalgap.verdict.rules import Rules
from evalgap.verdict.unscored import unscored_share
from evalgap.workspace.outputs import Outputs

ADVISED_CHANCE = 0.88
"""What the advised sizes aim at, so that four audits in five pass if the rates are a little off."""
ADVISED_REPEATS = 4

_ALIKE = 0.25
"""The correlation within a family, until an audit has shown it."""
_WORTH_REPEATING = 0.85
"""Repeats are advised if they leave no more than this share of the probes."""


@dataclass(frozen=True)
class Supply:
    """What the pool can give one part of the draw."""

    part: Part
    backed: int
    """The most probes."""
    strata: Mapping[str, int] = field(default_factory=dict)
    """The probes that can be drawn, by stratum."""
    family_size: float = 1.0
    """Of the family that a probe is in, on average."""

    @property
    def weighting(self) -> float:
        """What the variance is multiplied by, where a stratum has fewer probes than its share."""
        drawn = min(self.part.most, self.backed)
        shares = {name: share for name, share in self.part.shares.items() if self.strata.get(name)}
        whole = sum(shares.values())
        effect = 0.0
        for name, share in shares.items():
            weight = share / whole
            effect += weight * max(drawn * weight / self.strata[name], 1)
        return effect or 1.0


@dataclass(frozen=True)
class Pairing:
    """Which probes the release before will have a score on. By default it is sent them all."""

    share: float = 1.0
    most: Mapping[str, int] = field(default_factory=dict)
    """By workload."""


@dataclass(frozen=True)
class Forecaster:
    audit: Audit
    level: float
    """Of the intervals, allowing for earlier draws."""
    supplies: Sequence[Supply]
    followed: Outputs | None = None
    followed_name: str = ""
    pairing: Pairing = field(default_factory=Pairing)
    refused: bool = False
    """The pools do not allow the draw."""
    supposed: tuple[float, float] | None = None
    """Accuracy's flips, and its gap in tolerances, in place of those that are expected."""
    assumed_noise: float = 0.0
    """The share of flips that is put down to sampling, where no repeats have shown it."""

    def gate(self, *, keyless: bool = False) -> GateForecast:
        """`keyless` says that the probes' kinds, strata and families could not be seen."""
        obstacles = tuple(self._obstacles(keyless))
        unseen = " With no key, the probes' kinds, strata and families are not known." * keyless
        by_check: dict[str, float] = {}
        for part in self.parts:
            by_check |= part.by_check
        unsure = [rates.unsure for supply in self.supplies for _, rates in self._gated(supply)]
        return GateForecast(
            passes=0 if obstacles else self.passes,
            uses=round(sum(part.probes for part in self.parts)),
            assumption=self._assumption + unseen,
            by_check=by_check,
            obstacles=obstacles,
            decisions=sum(rates.decisions for rates in unsure if rates),
            advice=tuple(self._advice(workload.name) for workload in self.audit.workloads),
        )

    @property
    def resends(self) -> bool:
        """Whether the release before is likely to be sent this draw's probes."""
        return self.followed is not None and self.pairing.share == 1

    @property
    def passes(self) -> float:
        return math.prod(part.passes for part in self.parts)

    @cached_property
    def parts(self) -> list[Forecast]:
        """For each of `supplies`."""
        return [self._forecast(supply) for supply in self.supplies]

    @property
    def _assumption(self) -> str:
        if self.followed:
            return f"Flips, errors and unsure grades are taken from {self.followed_name}."
        return (
            f"That assumes that {USUAL_FLIPS:.0%} of probes flip and {USUAL_UNSCORED:.0%} of "
            "replies are unscored. With `follows`, the earlier audit's own rates are taken."
        )

    @cached_property
    def _rules(self) -> Rules:
        return Rules.of(pd.DataFrame(), self.level, self.audit)

    @cached_property
    def _before(self) -> Rules | None:
        """The followed audit's scores, under this audit's criteria."""
        if self.followed is None:
            return None
        scores, stated = self.followed.scores, self._rules.stated
        audited = scores[scores["workload"].isin(stated.workloads)]
        return Rules(self.audit, audited, stated, stated, system=self.followed.results.system)

    def _forecast(self, supply: Supply) -> Forecast:
        return self._simulate(list(self._thresholds(supply)), supply.part.most, supply.backed)

    def _simulate(self, thresholds: Sequence[Threshold], most: int, backed: int) -> Forecast:
        sequential, tests = self.audit.sequential, self._rules.stated.gated
        return forecast(
            thresholds, most, self.level, sequential=sequential, backed=backed, tests=tests
        )

    def _gated(self, supply: Supply) -> Iterator[tuple[Dimension, Rates]]:
        """The dimensions that this part decides. Beside probes to answer, those to refuse decide
        only their own refusal."""
        part = supply.part
        has_both = sum(other.part.workload == part.workload for other in self.supplies) > 1
        names = {column_of(name) for name in self._rules.stated.workloads[part.workload]}
        if has_both and part.expect == "refuse":
            names = {REFUSAL}
        for column in sorted(names - {EVERY_RATE}):
            name = REFUSAL_WHEN_EXPECTED if has_both and part.expect == "refuse" else column
            expect = part.expect if column == REFUSAL else None
            dimension = self._rules.resolve(
                part.workload, name, unit_by_name(name) or "rate", expect
            )
            verdict = measured(dimension, self._before)
            if verdict:
                dimension = self._rules.resolve(part.workload, name, verdict.dimension.unit, expect)
            rates = rates_of(dimension, self._before)
            if dimension.gated and rates:
                yield dimension, rates

    def _thresholds(self, supply: Supply) -> Iterator[Threshold]:
        for dimension, rates in self._gated(supply):
            if rates.noise is None and self.assumed_noise:
                noise = self.assumed_noise * rates.flips
                rates = replace(rates, flips=rates.flips - noise, noise=noise)
            families = rates.design_effect or 1 + (supply.family_size - 1) * _ALIKE
            place = f"{dimension.workload}/{dimension.name}"
            on_gap = Threshold(
                f"{place}/tolerance",
                (dimension.tolerance or 0) / rates.reach,
                rates.flips_with(self.audit.repeats),
                unscored=rates.unscored,
                design_effect=families * supply.weighting,
                direction=dimension.direction if dimension.better else "both",
            )
            unsure = rates.unsure
            if dimension.tolerance is not None:
                gap = self._as_supposed(on_gap) if dimension.name == ACCURACY else on_gap
                yield unsure.in_gap(gap) if unsure else gap
                if self.followed and self.audit.follows:
                    paired = on_gap.design_effect / self.pairing.share
                    baseline = replace(on_gap, direction="harmful", design_effect=paired)
                    most = self.pairing.most.get(dimension.workload)
                    baseline = replace(baseline, check=f"{place}/baseline", most=most)
                    yield unsure.in_baseline(baseline) if unsure else baseline
            for name, room, failing in _limits(dimension, rates):
                limit = replace(on_gap, check=f"{place}/{name}", direction="harmful")
                limit = replace(limit, tolerance=room, flips=0, gap=failing)
                yield unsure.in_limit(limit) if unsure else limit

    def _as_supposed(self, threshold: Threshold) -> Threshold:
        if self.supposed is None:
            return threshold
        flips, tolerances = self.supposed
        return replace(threshold, flips=flips, gap=min(tolerances * threshold.tolerance, 1))

    def _obstacles(self, keyless: bool) -> Iterator[str]:
        """Why the gate will fail however many probes are drawn."""
        if self.refused:
            yield "The pools do not allow this draw."
        kinds = {(supply.part.workload, supply.part.expect) for supply in self.supplies}
        for workload in () if keyless else self.audit.workloads:
            asked = self._rules.resolve(workload.name, REFUSAL_WHEN_EXPECTED, "rate", "refuse")
            is_named = REFUSAL_WHEN_EXPECTED in workload.dimensions or asked.minimum is not None
            if asked.gated and is_named and (workload.name, "refuse") not in kinds:
                yield f"{workload.name} gates its probes to refuse, and its pool has none."
        for unprobed in unprobed_checks(self._rules, (supply.part for supply in self.supplies)):
            yield f"{unprobed.id} fails. {unprobed.detail}"
        if self._before is None or self.followed is None:
            return
        gated = {place: v for place, v in self._before.verdicts.items() if v.dimension.gated}
        failed = [
            f"{workload}/{name}/scored"
            for (workload, name), verdict in gated.items()
            if unscored_share(verdict.sample) > MOST_UNSCORED
        ]
        floors = floor_findings(self._before, self.followed.measures)
        for finding in (*floors, *headline_findings(self._before)):
            if (finding.workload, finding.dimension) in gated:
                failed.append(finding.id)
        for check in failed:
            yield f"{check} fails on the scores of {self.followed_name}."

    def _advice(self, workload: str) -> Advice:
        probes, to_refuse = self._enough(workload)
        accuracy = rates_of(self._rules.resolve(workload, ACCURACY, "rate", None), self._before)
        noise, repeated = accuracy.noise if accuracy else None, None
        if probes and self._could_repeat(noise):
            audit = self.audit.model_copy(update={"repeats": ADVISED_REPEATS})
            repeated, _ = replace(self, audit=audit, assumed_noise=0.5)._enough(workload)
            if repeated and repeated > _WORTH_REPEATING * probes:
                repeated = None
        return Advice(
            workload=workload,
            probes=probes,
            to_refuse=to_refuse,
            with_repeats=repeated,
            noise_is_known=noise is not None,
        )

    def _enough(self, workload: str) -> tuple[int | None, int]:
        """The `probes` to advise, and how many of them must be probes to refuse."""
        deciding = [supply for supply in self.supplies if any(self._thresholds(supply))]
        chance = ADVISED_CHANCE ** (1 / max(len(deciding), 1))
        supplies = [supply for supply in self.supplies if supply.part.workload == workload]
        needs = [self._fewest(supply, chance) if supply in deciding else 0 for supply in supplies]
        if None in needs or not needs:
            return None, 0
        by_kind = {supply.part.expect: n or 0 for supply, n in zip(supplies, needs, strict=True)}
        if len(by_kind) == 1:
            return max(by_kind.values()), 0
        # Each kind may take half of `probes`, and what the pool leaves of the other half.
        to_answer, to_refuse = by_kind["answer"], by_kind["refuse"]
        in_pool = sum(sum(s.strata.values()) for s in supplies if s.part.expect == "refuse")
        beside = min(max(in_pool, to_refuse), to_answer)
        return max(to_answer + beside, 2 * to_refuse), to_refuse

    def _fewest(self, supply: Supply, chance: float) -> int | None:
        """Given a pool that backs them, in the traffic's proportions."""
        plentiful = self._thresholds(replace(supply, strata={}))
        thresholds = [replace(threshold, most=None) for threshold in plentiful]
        return fewest(lambda most: self._simulate(thresholds, most, most).passes >= chance)

    def _could_repeat(self, noise: float | None) -> bool:
        """Whether sampling makes flips, by the followed audit's repeats or by the settings."""
        if self.audit.repeats >= ADVISED_REPEATS:
            return False
        if noise is not None:
            return noise > 0
        return any(harness.temperature != 0 for _, harness in self.audit.harness)


def _limits(dimension: Dimension, rates: Rates) -> Iterator[tuple[str, float, float]]:
    """A rate's: the check, the share of replies that may fail, and the share that is expected to.

    With no score to go by, a system is taken to use half of the room.
    """
    if dimension.unit != "rate":
        return
    if dimension.minimum is not None:
        room = 1 - dimension.minimum
        yield "minimum", room, 1 - min(rates.scores) if rates.scores else room / 2
    if dimension.maximum is not None:
        room = dimension.maximum
        yield "maximum", room, max(rates.scores) if rates.scores else room / 2
