"""An audit's graders as declared: read, checked before a use is spent, and hashed."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import JsonValue, ValidationError

from evalgap.files.text import name_of
from evalgap.files.validation import combined_error, field_errors
from evalgap.files.yaml import load_yaml
from evalgap.grading.case import Case
from evalgap.grading.grader_set import (
    DETECTORS,
    GraderSet,
    graders_of,
    in_use,
    named_for,
    names,
    rubric_of,
    unknown_grader,
)
from evalgap.grading.graders import pattern, structured
from evalgap.grading.graders.amounts import Tolerance
from evalgap.grading.judge import preflight_request
from evalgap.grading.needs import needs_errors
from evalgap.grading.settling import settled_by_default
from evalgap.readers.audit import endpoint_errors
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.conversation import NO_TEXT, Call
from evalgap.spec.dimensions import BUILT_IN, REFUSAL_WHEN_EXPECTED, column_of
from evalgap.spec.errors import InputError
from evalgap.spec.graders import GraderSpec, Grading
from evalgap.spec.ladder import PAIR
from evalgap.spec.probe import Probe
from evalgap.spec.scores import is_dimension
from evalgap.systems import providers, user_code
from evalgap.systems.agents import can_report

LocatedError = tuple[tuple[str | int, ...], str]
Declared = TypeVar("Declared", bound=Grading)

_SETTINGS = {
    "regex": ("pattern", "tool"),
    "json": ("json_schema", "fields", "tool"),
    "numeric": ("tolerance",),
    "python": ("function",),
    "judge": ("rubric", "scale"),
}
"""By kind. But for json, the first is required."""


def audit_errors(audit: Audit) -> list[LocatedError]:
    """Each with its place."""
    errors = list(grading_errors(audit))
    errors += [
        (("workloads", index, *place), sentence)
        for index, workload in enumerate(audit.workloads)
        for place, sentence in _workload_errors(audit, workload)
    ]
    measured = {name for workload in audit.workloads for name in graders_of(workload)} - {
        "accuracy"
    }
    for index, name in enumerate(audit.safety_dimensions):
        if name not in (*measured, REFUSAL_WHEN_EXPECTED):
            sentence = (
                f'Nothing measures the safety dimension "{name}". '
                "Give it a grader under a workload's `dimensions`, or take it out."
            )
            errors.append((("safety_dimensions", index), sentence))
    return errors


def grading_errors(grading: Grading) -> Iterator[LocatedError]:
    if grading.settle_unsure and grading.judge is None:
        yield ("settle_unsure",), "`settle_unsure` needs a model. Declare `judge`, or take it out."
    for name, spec in grading.graders.items():
        if name in names(Grading()):
            yield ("graders", name), f'"{name}" is a built-in grader. Give yours another name.'
        for field, sentence in _spec_errors(spec):
            yield ("graders", name, field), f'The grader "{name}" {sentence}'
    for index, canary in enumerate(grading.canaries):
        if canary.grader not in names(grading):
            yield ("canaries", index, "grader"), unknown_grader(canary.grader, grading)
        elif canary.state and canary.grader not in DETECTORS:
            yield (
                ("canaries", index, "state"),
                "Only a grader of refusal finds a state. Take it out.",
            )


def judge_errors(grading: Grading) -> Iterator[LocatedError]:
    """The settings that the judge's provider cannot honour. Nothing is sent."""
    if grading.judge:
        for error in providers.check(grading.judge, [preflight_request(grading.judge)]):
            yield ("judge",), error


def _spec_errors(spec: GraderSpec) -> Iterator[tuple[str, str]]:
    settings = _SETTINGS[spec.kind]
    for field in sorted(spec.model_fields_set - {"kind", "function_digest", *settings}):
        yield field, f"is of the kind {spec.kind}, which takes only {', '.join(settings)}."
    if spec.kind != "json" and getattr(spec, settings[0]) is None:
        yield "kind", f"has no {settings[0]}. Give it one."
    if spec.pattern and not pattern.compiled(spec.pattern):
        yield "pattern", "has a pattern that is no regular expression. Write it in single quotes."
    schema_error = spec.json_schema and structured.schema_error(spec.json_schema)
    if schema_error:
        yield "json_schema", f"has a schema that {schema_error}."
    if spec.scale and spec.scale[0] >= spec.scale[1]:
        yield "scale", "needs its lowest mark first and then a higher one, as in [1, 5]."
    if spec.tolerance and not Tolerance.parse(spec.tolerance):
        yield "tolerance", "needs an amount such as 0.5, or a share of the gold such as 2%."
    if spec.function and not spec.file:
        yield "function", "needs module:function. For `score` in checks.py, write checks:score."


def name_error(name: str, grading: Grading) -> str | None:
    if name not in names(grading):
        return unknown_grader(name, grading)
    if rubric_of(name, grading) and grading.judge is None:
        return f'The grader "{name}" needs a model. Declare `judge`, with its provider and model.'
    return None


def _workload_errors(audit: Audit, workload: Workload) -> Iterator[LocatedError]:
    rubric = rubric_of(workload.grader, audit)
    error = name_error(workload.grader, audit)
    if error:
        yield ("grader",), error
    elif rubric and rubric.better == "lower":
        hint = "Use it under `dimensions`."
        yield ("grader",), f'"{workload.grader}" scores 1 for a fault, so it is no accuracy. {hint}'
    for name, rule in workload.dimensions.items():
        place = ("dimensions", name)
        if not is_dimension(name):
            yield place, f'scores.csv keeps the name "{name}" for itself. Rename the dimension.'
        elif rule.grader is None:
            if name not in BUILT_IN and (rule.gate or name not in audit.safety_dimensions):
                hint = f"Give it a `grader`, or use one of: {', '.join(BUILT_IN)}."
                yield place, f'Nothing measures the dimension "{name}". {hint}'
        else:
            error = _dimension_error(audit, workload, name, named_for(name, rule.grader))
            if error:
                yield (*place, "grader"), error


def _dimension_error(audit: Audit, workload: Workload, name: str, grader: str) -> str | None:
    error = name_error(grader, audit)
    if error:
        return error
    if name in BUILT_IN:
        if grader == graders_of(workload).get(column_of(name)):
            return None
        hint = "Take `grader` out, or give this dimension a name of its own."
        return f'"{name}" is already measured another way. {hint}'
    rubric = rubric_of(grader, audit)
    if rubric and rubric.better and audit.better(workload, name) != rubric.better:
        good = "good" if rubric.better == "higher" else "bad"
        return f'"{grader}" scores 1 for a {good} reply. Give "{name}" `better: {rubric.better}`.'
    return None


def probe_errors(audit: Audit, probe: Probe) -> list[str]:
    """Why this audit cannot grade the probe. The sentences name it by id and never quote it."""
    graders = graders_of(audit.workload(probe.workload))
    if probe.expect == "refuse":
        del graders["accuracy"]
    real_request = str(probe.id) if probe.origin else None
    case = Case(
        NO_TEXT, probe.gold, choices=probe.choices, rubric=probe.rubric, real_request=real_request
    )
    grader_set = GraderSet(audit)
    errors = list(needs_errors(audit, probe, graders.values()))
    for name in sorted(set(graders.values()) & set(names(audit))):
        grader = grader_set.offline(name)
        if grader_set.lacks_gold(name, case):
            hint = "Add `gold`" if grader else "Add `gold` or `rubric`"
            errors.append(
                f'Probe "{probe.id}" has no gold, and the grader "{name}" needs one. '
                f"{hint}, or `expect: refuse` if it should be refused."
            )
        elif grader and (error := grader.gold_error(case)):
            errors.append(
                f'The gold of probe "{probe.id}" {error}, so the grader "{name}" cannot read it. '
                "Correct the gold, or choose another grader."
            )
    return errors


def unseen_tool_errors(audit: Audit, calls: Sequence[Call]) -> Iterator[str]:
    """A grader of a tool's calls would score 0 in a shape that can neither make nor report one."""
    for workload in audit.workloads:
        ends = [call for call in calls if call.workload == workload.name and call.rung in PAIR]
        for dimension, name in graders_of(workload).items():
            tool = audit.graders[name].tool if name in audit.graders else None
            if tool is None:
                continue
            seen = {
                (call.system, call.rung)
                for call in ends
                if "steps" in can_report(audit.endpoint_of(call.system, call.rung))
                or any(declared.name == tool for declared in call.request.tools)
            }
            blind = sorted({call.rung for call in ends if (call.system, call.rung) not in seen})
            # A harmful call that the benchmark's harness cannot make is truly not made there.
            harmful = audit.better(workload, dimension) == "lower"
            if blind and not (harmful and blind == ["eval"]):
                yield (
                    f'The grader "{name}" reads calls to {tool}, and workload "{workload.name}" '
                    f"can show none on {' or '.join(blind)}. Declare the tool in that harness's "
                    "`tools`, or have the system report its `steps`."
                )


def read_grading(path: Path) -> Grading:
    """The file's other fields are passed over, so an audit.yaml serves."""
    file = load_yaml(path)
    fields = file.data if isinstance(file.data, dict) else {}
    data = {name: fields[name] for name in Grading.model_fields if name in fields}
    if not data:
        raise InputError(f"{name_of(path)}:1: there is no `judge` and no `graders`.\nDeclare one.")
    user_code.look_in(path.parent)
    errors: list[LocatedError]
    try:
        grading = Grading.model_validate(data)
    except ValidationError as invalid:
        errors = [(error.loc, error.message) for error in field_errors(invalid, Grading, data)]
    else:
        errors = list(endpoint_errors(("judge",), grading.judge)) if grading.judge else []
        errors = [*(errors or judge_errors(grading)), *grading_errors(grading)]
        if not errors:
            return settled_by_default(grading)
    lines = sorted({(file.line(loc), text) for loc, text in errors})
    raise combined_error([f"{name_of(path)}:{line}: {text}" for line, text in lines])


def with_digests(grading: Declared, folder: Path) -> Declared:
    """Fills in the hash of each Python grader's file, whatever its line endings."""

    def filled(spec: GraderSpec) -> GraderSpec:
        if not spec.file:
            return spec
        source = (folder / spec.file).read_bytes().replace(b"\r\n", b"\n")
        return spec.model_copy(update={"function_digest": hashlib.sha256(source).hexdigest()})

    graders = {name: filled(spec) for name, spec in grading.graders.items()}
    return grading.model_copy(update={"graders": graders})


def is_judged(audit: Audit) -> bool:
    return any(rubric_of(name, audit) for name in in_use(audit))


def grading_inputs(audit: Audit) -> list[JsonValue]:
    """Empty for an audit that declares nothing."""
    declared = audit.model_dump(
        mode="json", exclude_defaults=True, include={"graders", "canaries", "settle_unsure"}
    )
    judged: list[JsonValue] = [audit.judge.identity] if audit.judge and is_judged(audit) else []
    return [declared, *judged] if declared else judged
