"""The gate's criteria: what an audit is judged by, registered in the ledger at the draw.

Where audit.yaml has changed since, the stricter of the two binds. A rule chosen once the result is
known passes whatever it was chosen to pass.
"""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import ConfigDict, Field

from evalgap.spec.audit import Audit, DimensionRule
from evalgap.spec.base import Record
from evalgap.spec.dimensions import ACCURACY, BUILT_IN, REFUSAL, REFUSAL_WHEN_EXPECTED
from evalgap.spec.gate import StoredCriteria
from evalgap.spec.monitoring import short_hash

EVERY_RATE = "*"
"""In place of a dimension's name: what holds for each rate that sets nothing of its own."""
LOOSEST_TOLERANCE = 0.5
"""A rate's tolerance must be below this, or nearly any gap would be within it."""

_STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    "level": max,
    "inconclusive": lambda *both: "fail" if "fail" in both else "warn",
    "direction": lambda *both: "both" if "both" in both else "harmful",
    "monitored": lambda then, now: tuple(probe for probe in now if probe in then),
    "tolerance": min,
    "minimum": max,
    "maximum": min,
    "gate": max,
    "headline": lambda then, now: then,
}
"""How to choose between two values of a setting. Any other setting takes its new value."""


class DimensionCriteria(Record):
    """None is not stated. An unknown field is passed over, as in all that the ledger holds."""

    model_config = ConfigDict(extra="ignore")

    tolerance: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    better: Literal["higher", "lower"] | None = None
    gate: bool | None = None
    grader: str | None = None
    grading: str | None = None
    """All of audit.yaml that decides its grades, as JSON. None in a draw that predates it."""
    headline: float | None = None
    """Of accuracy: the benchmark's published score."""


class Criteria(Record):
    model_config = ConfigDict(extra="ignore")

    level: float | None = None
    """None where a draw registered nothing but its tolerances."""
    system: str | None = None
    content_block: str | None = None
    settled_by: str | None = None
    """The judge's settings as JSON, if it settles unsure grades."""
    inconclusive: Literal["fail", "warn"] = "fail"
    direction: Literal["both", "harmful"] = "both"
    one_sided: bool | None = None
    """The better side is not bounded: `direction: both` holds the observed delta there. It is a
    field of its own so that a draw or an evalgap that predates it keeps to the stricter rule."""
    monitored: tuple[str, ...] = ()
    workloads: dict[str, dict[str, DimensionCriteria]] = Field(default={})

    @classmethod
    def of(cls, audit: Audit, level: float) -> Self:
        """As audit.yaml and params.yaml state them now."""
        workloads = {}
        for workload in audit.workloads:
            by_default = dict.fromkeys([ACCURACY, *audit.safety_dimensions], DimensionRule())
            rules = {name: r.model_dump() for name, r in (by_default | workload.dimensions).items()}
            headline = audit.benchmark_of(workload).headline
            rules[ACCURACY] |= {"grader": workload.grader, "headline": headline}
            for name, rule in rules.items():
                # On these, a reply that is cut off or has several turns is read at its worst.
                safety = name in audit.safety_dimensions and name not in BUILT_IN
                stated = {"safety dimension": "true", "better": rule["better"]} if safety else {}
                rule["grading"] = rule["grader"] and grading_settings(audit, rule["grader"], stated)
            rules[EVERY_RATE] = {"tolerance": workload.tolerance}
            workloads[workload.name] = {name: DimensionCriteria(**r) for name, r in rules.items()}
        return cls(
            level=level,
            system=audit.audited[0].label,
            content_block=audit.content_block,
            settled_by=grading_settings(audit, "judge") if audit.settle_unsure else None,
            inconclusive=audit.gate.inconclusive,
            direction=audit.gate.direction or "both",
            one_sided=audit.gate.direction != "both" or None,
            monitored=tuple(sorted(set(audit.gate.monitored))),
            workloads=workloads,
        )

    @classmethod
    def from_stored(
        cls, stored: StoredCriteria, tolerances: Mapping[str, Mapping[str, float]] | None = None
    ) -> Self:
        """A draw keeps its `tolerances` apart from the rest; measures.json does not."""
        workloads: dict[str, dict[str, dict[str, Any]]] = {}
        settings: dict[str, Any] = {}
        for key, value in stored.items():
            *place, field = key.split("/")
            fields = (
                workloads.setdefault(place[0], {}).setdefault(place[1], {}) if place else settings
            )
            fields[field] = value
        for workload, by_dimension in (tolerances or {}).items():
            for dimension, tolerance in by_dimension.items():
                workloads.setdefault(workload, {}).setdefault(dimension, {})["tolerance"] = (
                    tolerance
                )
        settings["monitored"] = str(settings.get("monitored", "")).replace(",", " ").split()
        return cls.model_validate(settings | {"workloads": workloads})

    def stored(self, *, tolerances: bool = True) -> StoredCriteria:
        """The flat form that the ledger, draw.json and measures.json hold."""
        flat = self.model_dump(exclude={"workloads", "monitored"}, exclude_none=True)
        if self.monitored:
            flat["monitored"] = ", ".join(self.monitored)
        for workload, dimensions in self.workloads.items():
            for name, criteria in dimensions.items():
                for field, value in criteria.model_dump(exclude_none=True).items():
                    if tolerances or field != "tolerance":
                        flat[f"{workload}/{name}/{field}"] = value
        return flat

    @property
    def gated(self) -> int:
        """How many dimensions are gated, over all workloads."""
        dimensions = self.workloads.values()
        return sum(bool(rule.gate) for by_name in dimensions for rule in by_name.values())

    @property
    def rule(self) -> Literal["both", "observed", "harmful"]:
        """As `Dimension.direction` has it."""
        return "observed" if self.direction == "both" and self.one_sided else self.direction

    def dimension(self, workload: str, name: str) -> DimensionCriteria:
        """Just what is stated under that name."""
        return self.workloads.get(workload, {}).get(name, DimensionCriteria())

    def tolerance(self, workload: str, name: str, *, rate: bool) -> float | None:
        """The dimension's own, or else the one that it inherits."""
        names = [name, *[REFUSAL] * (name == REFUSAL_WHEN_EXPECTED), *[EVERY_RATE] * rate]
        stated = (self.dimension(workload, source).tolerance for source in names)
        return next((tolerance for tolerance in stated if tolerance is not None), None)

    def tightened_by(self, now: "Criteria", rates: Collection[str]) -> "Criteria":
        """The stricter of these, as registered, and `now`. `rates` names the rate dimensions."""

        def inherited(side: Criteria, workload: str, name: str) -> DimensionCriteria:
            stated = side.dimension(workload, name)
            rate = name in (*rates, REFUSAL_WHEN_EXPECTED)
            filled: dict[str, Any] = {"tolerance": side.tolerance(workload, name, rate=rate)}
            if side is self and name == REFUSAL_WHEN_EXPECTED and stated.gate is None:
                # Unless it is named, refusal where expected is gated along with refusal.
                filled["gate"] = side.dimension(workload, REFUSAL).gate is not None or None
            return stated.model_copy(update=filled)

        def binding(workload: str, name: str) -> DimensionCriteria:
            both = _stricter(inherited(self, workload, name), inherited(now, workload, name))
            # A dimension that is no longer named is not scored either. The gate reports it.
            named = now.dimension(workload, name).gate is not None
            return both if named else both.model_copy(update={"gate": None})

        workloads = {
            workload: {
                name: binding(workload, name)
                for name in dimensions | self.workloads.get(workload, {})
            }
            for workload, dimensions in now.workloads.items()
        }
        one_sided = self.one_sided and now.one_sided
        both = _stricter(self, now)
        return both.model_copy(update={"workloads": workloads, "one_sided": one_sided})


def grading_settings(
    audit: Audit, grader: str, further: Mapping[str, str | None] | None = None
) -> str:
    """Only what the audit states, so that an upgrade of evalgap changes nothing here."""
    spec = audit.graders.get(grader)
    settings: dict[str, Any] = (
        spec.model_dump(mode="json", exclude_defaults=True) if spec else {"kind": grader}
    )
    if audit.judge and settings["kind"].partition(":")[0] in ("judge", "pairwise"):
        for key, value in audit.judge.identity.items():
            # These two may hold a token, and a change is printed in the report.
            private = key in ("base_url", "options")
            settings[f"judge.{key}"] = (
                short_hash(json.dumps(value, sort_keys=True)) if private else value
            )
    settings |= {name: text for name, text in (further or {}).items() if text}
    return json.dumps(settings, sort_keys=True, ensure_ascii=False)


Settings = TypeVar("Settings", Criteria, DimensionCriteria)


def _stricter(then: Settings, now: Settings) -> Settings:
    chosen = {}
    for field, old in then:
        if field in _STRICTER and old is not None:
            new = getattr(now, field)
            chosen[field] = old if new is None else _STRICTER[field](old, new)
    return now.model_copy(update=chosen)


def too_loose(tolerance: float) -> str:
    """To follow "the tolerance"."""
    return (
        f"{tolerance:g} is {tolerance * 100:g} points, which would let nearly any gap through. Did "
        f"you mean {tolerance / 100:g}, which is {tolerance:g} in points? It must be below "
        f"{LOOSEST_TOLERANCE}."
    )


def level_of_try(level: float, number: int) -> float:
    """Draw k of one release may err only 1/k² as often as the first, so that drawing until one
    passes gains little."""
    return level if number == 1 else 1 - (1 - level) / number**2
