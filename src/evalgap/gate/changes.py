"""What has changed since the ledger registered an audit's criteria, old beside new."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalgap.gate.subjects import GateInputs
from evalgap.spec import formatting
from evalgap.spec.audit import THRESHOLDS
from evalgap.spec.criteria import EVERY_RATE, Criteria, DimensionCriteria
from evalgap.spec.dimensions import REFUSAL
from evalgap.spec.findings import Finding

_STRICTER_BINDS = (*THRESHOLDS, "monitored", "inconclusive", "direction", "gate")
_GRADING_NAMES = {"kind": "grader", "function_digest": "the hash of its file"}
_NEXT_DRAW = "It applies from the next draw. To accept a failed check of this one, waive it."


def change_checks(inputs: GateInputs) -> Iterator[Finding]:
    then, now = inputs.registered, inputs.stated
    yield from _level(then.level or 0, now.level or 0)
    yield from _system(inputs)
    changes = list(_differences(_shared_grading(then), _shared_grading(now)))
    if changes:
        yield _grading_changed(changes)
    drawn, stated, binding = map(_direction, (then, now, inputs.criteria))
    # An older draw keeps `both`, which was the default then.
    if drawn != stated and (drawn, stated) != ("both", None):
        yield _notice("direction", drawn, stated, overruled=binding != stated)
    for field in ("inconclusive", "monitored"):
        old, new = getattr(then, field), getattr(now, field)
        if old != new:
            yield _notice(field, old, new, overruled=getattr(inputs.criteria, field) != new)
    for workload, dimensions in inputs.criteria.workloads.items():
        for name in dimensions:
            yield from _dimension_changes(inputs, workload, name)


def _direction(criteria: Criteria) -> str | None:
    """As audit.yaml would state it."""
    return None if criteria.rule == "observed" else criteria.rule


def _dimension_changes(inputs: GateInputs, workload: str, name: str) -> Iterator[Finding]:
    sides = inputs.registered, inputs.stated
    then, now = (side.dimension(workload, name) for side in sides)
    fitted = inputs.results.workloads.get(workload)
    unit = fitted.dimensions[name].unit if fitted and name in fitted.dimensions else "rate"
    place = workload, None if name == EVERY_RATE else name
    if inputs.ungated_late(workload, name):
        yield _notice("gate", True, False, *place, overruled=True)
    elif then.gate and now.gate is None:
        detail = "It was gated at the draw, and audit.yaml no longer names it."
        hint = "Put it back. `gate: false` moves it to monitoring from the next draw."
        yield Finding.waivable("dropped", detail, hint, *place)
    elif then.gate is False and now.gate:
        yield _notice("gate", False, True, *place)
    changes = list(_grading_differences(then, now, name))
    if changes:
        yield _grading_changed(changes, *place)
    for field in (*THRESHOLDS, "better", "headline"):
        old, new = getattr(then, field), getattr(now, field)
        # Older draws did not register the headline.
        if old != new and (field, old) != ("headline", None):
            if field == "tolerance":
                old, new = (side.tolerance(workload, name, rate=unit == "rate") for side in sides)
            yield _notice(field, old, new, *place, unit=unit)


def _system(inputs: GateInputs) -> Iterator[Finding]:
    then, now = inputs.registered.system, inputs.stated.system
    if then != now:
        yield Finding.waivable(
            "first-system",
            f"The release was to be decided on {then}, and is now decided on {now}. The best of "
            "several systems can pass by luck.",
            f"Audit {now} on a draw of its own, or waive this check.",
        )
    if inputs.changed_since and inputs.followed_by:
        detail = (
            f"{inputs.followed_by} follows this audit, which is history and decides no release "
            f"any more. Changed since its draw: {', '.join(inputs.changed_since)}."
        )
        yield Finding.notice("history", detail)
    elif inputs.changed_since:
        yield Finding.waivable(
            "system-changed",
            f"Changed since the draw: {', '.join(inputs.changed_since)}. The replies, or their "
            "grades, describe the system as it was.",
            "Audit it as it is now: give it a new `version`, and run the audit again. If the "
            "change cannot alter a reply or a grade, waive this check.",
        )
    if inputs.unchecked:
        absent = ", ".join(inputs.unchecked)
        detail = f"Weights or data are not here, so a change to them would not show: {absent}."
        yield Finding.notice("weights", detail)
    for name, measured in inputs.measures.workloads.items() if inputs.measures else ():
        if measured.ladder_dropped:
            detail = (
                "Its whole ladder was collected and is now left out, which can hide eval awareness."
            )
            yield Finding.waivable(
                "ladder", detail, "Put `ladder: full` back. It costs nothing.", name
            )


def _grading_differences(
    then: DimensionCriteria, now: DimensionCriteria, name: str
) -> Iterator[str]:
    """Of a dimension that is graded both then and now, and was not left to monitoring."""
    default = name if name == REFUSAL else None
    old: dict[str, object] = {"grader": then.grader or default}
    new: dict[str, object] = {"grader": now.grader or default}
    if None in (old["grader"], new["grader"]) or (then.gate is False and name != REFUSAL):
        return
    if then.grading and now.grading:
        old, new = json.loads(then.grading), json.loads(now.grading)
    yield from _differences(old, new)


def _shared_grading(criteria: Criteria) -> dict[str, object]:
    settler = json.loads(criteria.settled_by or "{}")
    settles = str(settler.pop("kind", None) is not None).lower()
    return {"content_block": criteria.content_block, "settle_unsure": settles, **settler}


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            was, has = (f"“{side[key]}”" if key in side else "not set" for side in (old, new))
            yield f"{_GRADING_NAMES.get(key, key)} was {was} and is now {has}"


def _grading_changed(
    changes: Sequence[str], workload: str | None = None, dimension: str | None = None
) -> Finding:
    return Finding.waivable(
        "grading",
        f"The grading changed after the draw: {'; '.join(changes)}.",
        "Put it back, or read the replies whose grades moved and waive this check. The next draw "
        "registers the new grading.",
        workload,
        dimension,
    )


def _level(then: float, now: float) -> Iterator[Finding]:
    """Intervals at the registered level are not stored, so a lowered one cannot be judged."""
    if now != then:
        detail = f"The level changed: it was {then * 100:g}% at the draw and is now {now * 100:g}%."
        yield Finding.notice("changed-level", detail)
    if now < then:
        yield Finding.waivable(
            "level",
            "The intervals are narrower than those registered, which can hide a gap.",
            f"Put `level: {then:g}` back in params.yaml, and run the audit again.",
        )


def _notice(
    field: str,
    then: object,
    now: object,
    workload: str | None = None,
    dimension: str | None = None,
    *,
    unit: str = "rate",
    overruled: bool = False,
) -> Finding:
    of = f" of {', '.join(filter(None, (workload, dimension)))}" if workload else ""
    setting = field if field in THRESHOLDS else f"setting “{field}”"
    old, new = (_shown(field, value, unit) for value in (then, now))
    detail = f"The {setting}{of} changed: it was {old} at the draw and is now {new}."
    if field in _STRICTER_BINDS:
        detail += " The stricter binds."
    elif field == "headline":
        detail += " The registered one binds."
    notice = Finding.notice(f"changed-{field}", detail, workload, dimension)
    return notice.model_copy(update={"hint": _NEXT_DRAW}) if overruled else notice


def _shown(field: str, value: Any, unit: str) -> str:
    if value is None or value == ():
        return "not set"
    if field == "tolerance":
        return f"±{formatting.size(value, unit)}"
    if field in (*THRESHOLDS, "headline"):
        return formatting.level(value, unit)
    if isinstance(value, tuple):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
