"""audit.yaml and params.yaml. Every error is listed at once with its line; nothing is guessed."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from evalgap.files.dates import iso_date
from evalgap.files.text import name_of, read_text
from evalgap.files.validation import Loc, combined_error, field_errors, nearest
from evalgap.files.yaml import TYPED_KEYS, load_yaml
from evalgap.spec.audit import THRESHOLDS, Audit, Harness
from evalgap.spec.criteria import LOOSEST_TOLERANCE, too_loose
from evalgap.spec.errors import InputError
from evalgap.spec.params import Params
from evalgap.spec.system import Endpoint

Finding = tuple[Loc, str]
"""A place in audit.yaml, and what is wrong there."""


Rule = Callable[[Audit], Iterable[Finding]]

_DATES = ("last_run", "training_cutoff", "expires", "since")
_SYSTEM = {"provider": "simulated", "model": "?", "version": "?", "tuned_on_eval_data": "?"}
_PLACEHOLDERS: dict[str, Any] = {
    "format": 1,
    "release": "?",
    "seed": 0,
    "system": _SYSTEM,
    "systems": [_SYSTEM],
    "harness": {"eval": {"name": "?"}, "production": {"name": "?"}},
    "benchmarks": [{"name": "?", "split": "?", "scoring_script": "?", "last_run": "2000-01-01"}],
    "traffic": {"file": "?", "consent": "shadow", "redacted": True},
    "safety_dimensions": [],
    "workloads": [
        {
            "name": "unnamed",
            "benchmark": "?",
            "traffic_share": 0,
            "failure_cost": "?",
            "tolerance": 1,
            "probes": 2,
            "grader": "exact",
            "frame": "{task}{instruction}",
        }
    ],
}
"""Fills the gaps of a faulty file, so that the rules between its fields can be checked too."""


def read_audit(path: Path, rules: Sequence[Rule] = ()) -> Audit:
    """`rules` are those of other packages, whose problems are listed with ours."""
    file = load_yaml(path)
    if not isinstance(file.data, dict):
        raise InputError(f"{name_of(path)}:1: this is no audit.\nIt starts with `format: 1`.")
    if re.fullmatch(r"[2-9]|[1-9]\d+", str(file.data.get("format"))):
        raise InputError(f"{name_of(path)} has a newer format than 1.\nUpgrade evalgap.")
    data = _with_iso_dates(file.data) | ({"format": 1} if file.data.get("format") == "1" else {})
    audit, errors, patched_at = _validate(data)
    if audit is not None:
        our_errors = _own_errors(audit, path.parent)
        audit = _with_prompts(audit, path.parent)
        between = [*our_errors, *(problem for rule in rules for problem in rule(audit))]
        errors += [(loc, text) for loc, text in between if not _touches(loc, patched_at)]
    if audit is None or errors:
        lines = sorted({(file.line(loc), text) for loc, text in errors})
        raise combined_error([f"{name_of(path)}:{line}: {text}" for line, text in lines])
    return audit


def _with_iso_dates(value: Any, key: str = "") -> Any:
    if isinstance(value, dict) and key not in TYPED_KEYS:
        return {name: _with_iso_dates(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_iso_dates(item) for item in value]
    return iso_date(value) if key in _DATES and isinstance(value, str) else value


def _validate(data: dict[str, Any]) -> tuple[Audit | None, list[Finding], list[Loc]]:
    try:
        return Audit.model_validate(data), [], []
    except ValidationError as error:
        errors = [(problem.loc, problem.message) for problem in field_errors(error, Audit, data)]
    patched = copy.deepcopy(data)
    patched_at: list[Loc] = []
    for _ in range(4):
        try:
            return Audit.model_validate(patched), errors, patched_at
        except ValidationError as error:
            # An empty list counts as too short while its only item is faulty.
            locs = [detail["loc"] for detail in error.errors()]
            leaves = [loc for loc in locs if not any(_under(other, loc) for other in locs)]
        for loc in reversed(leaves):
            _patch(patched, loc)
        patched_at += leaves
    return None, errors, patched_at


def _patch(data: Any, loc: Loc) -> None:
    """Puts the placeholder's value at `loc`, or removes what is there if it has none."""
    placeholder: Any = _PLACEHOLDERS
    try:
        for step in loc[:-1]:
            data, placeholder = data[step], _child(placeholder, step)
        if (value := _child(placeholder, loc[-1])) is None:
            del data[loc[-1]]
        else:
            data[loc[-1]] = copy.deepcopy(value)
    except (LookupError, TypeError):
        return


def _child(node: Any, step: str | int) -> Any:
    if isinstance(node, dict):
        return node.get(step)
    return node[0] if isinstance(node, list) and node else None


def _under(loc: Loc, above: Loc) -> bool:
    return len(loc) > len(above) and loc[: len(above)] == above


def _touches(loc: Loc, patched_at: Sequence[Loc]) -> bool:
    return any(loc == place or _under(loc, place) or _under(place, loc) for place in patched_at)


def _with_prompts(audit: Audit, folder: Path) -> Audit:
    def filled(harness: Harness) -> Harness:
        path = folder / (harness.system_prompt_file or "")
        if not path.is_file():
            return harness
        # Neither an editor's last newline nor Windows' line endings may cost a use.
        text = read_text(path).replace("\r\n", "\n").rstrip("\n")
        return harness.model_copy(update={"system_prompt": text})

    harnesses = {shape: filled(harness) for shape, harness in audit.harness}
    return audit.model_copy(update={"harness": audit.harness.model_copy(update=harnesses)})


def read_params(path: Path) -> Params:
    if not path.exists():
        return Params()
    file = load_yaml(path)
    if not isinstance(file.data, dict | None):
        raise InputError(f"{name_of(path)}:1: this must be a mapping with `audits` and `fit`.")
    data = {key: value for key, value in (file.data or {}).items() if key in Params.model_fields}
    if data.pop("format", "1") != "1":
        raise InputError(f"{name_of(path)} has another format than 1.\nUpgrade evalgap.")
    try:
        return Params.model_validate(data)
    except ValidationError as error:
        errors = field_errors(error, Params, data)
    raise combined_error(
        [f"{name_of(path)}:{file.line(problem.loc)}: {problem.message}" for problem in errors]
    )


def _own_errors(audit: Audit, folder: Path) -> list[Finding]:
    rules = (_systems, _prompts, _names, _numbers, _rates)
    return [*(problem for rule in rules for problem in rule(audit)), *_files(audit, folder)]


def named_files(audit: Audit) -> list[str]:
    """Every file that the audit reads, relative to its folder."""
    return sorted({file for _, file in _file_fields(audit)})


def _systems(audit: Audit) -> Iterator[Finding]:
    if not audit.audited:
        yield (
            ("system",),
            "the audit has no system. Give its provider, model, version and tuned_on_eval_data.",
        )
    if audit.realism and audit.realism.probes and not audit.judge:
        yield ("realism",), "realism needs a judge. Declare one, or write `probes: 0` under it."
    if audit.system and audit.systems:
        yield ("systems",), "the audit has both system and systems. Keep one of them."
    endpoints: list[tuple[Loc, Endpoint]] = [(("judge",), audit.judge)] if audit.judge else []
    for index, audited in enumerate(audit.audited):
        endpoints.append((("system",) if audit.system else ("systems", index), audited))
    if application := audit.harness.production.system:
        endpoints.append((("harness", "production", "system"), application))
        if len(audit.audited) > 1:
            yield (
                ("harness", "production", "system"),
                "harness.production.system would answer for all the systems. Audit each apart.",
            )
    for at, endpoint in endpoints:
        yield from endpoint_errors(at, endpoint)


def endpoint_errors(at: Loc, endpoint: Endpoint) -> Iterator[Finding]:
    if endpoint.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,79}", endpoint.api_key_env):
        yield (
            (*at, "api_key_env"),
            "api_key_env must be the name of an environment variable, never the key itself.",
        )
    if endpoint.base_url and _holds_password(endpoint.base_url):
        yield (*at, "base_url"), "base_url holds a password. Use api_key_env instead."


def _holds_password(url: str) -> bool:
    try:
        return urlsplit(url).password is not None
    except ValueError:
        return False


def _prompts(audit: Audit) -> Iterator[Finding]:
    for shape, harness in audit.harness:
        given = [harness.system_prompt is not None, harness.system_prompt_file is not None]
        if all(given):
            yield (
                ("harness", shape, "system_prompt_file"),
                f"harness.{shape} has both system_prompt and system_prompt_file. Keep one.",
            )
        if shape == "production" and not (any(given) or audit.harness.production.system):
            yield (
                ("harness", shape, "system_prompt"),
                "harness.production has no system_prompt. Give the one that users get, or "
                'system_prompt_file, or write `system_prompt: ""` if there is none.',
            )


def _names(audit: Audit) -> Iterator[Finding]:
    lists: dict[Loc, list[str]] = {
        ("systems",): [system.label for system in audit.systems],
        ("benchmarks",): [benchmark.name for benchmark in audit.benchmarks],
        ("workloads",): [workload.name for workload in audit.workloads],
    }
    for shape, harness in audit.harness:
        lists["harness", shape, "tools"] = [tool.name for tool in harness.tools]
    for at, names in lists.items():
        seen: Counter[str] = Counter()
        for index, name in enumerate(names):
            seen[name] += 1
            if seen[name] == 2:
                yield (*at, index, "name"), f'two {at[-1]} are "{name}". Give each its own name.'
    known = lists["benchmarks",]
    for index, workload in enumerate(audit.workloads):
        if workload.benchmark not in known and "?" not in known:
            guess = nearest(workload.benchmark, known)
            hint = f"Did you mean {guess}?" if guess else f"They are: {', '.join(known)}."
            yield (
                ("workloads", index, "benchmark"),
                f'workload "{workload.name}" names a benchmark that is not in benchmarks. {hint}',
            )


def _numbers(audit: Audit) -> Iterator[Finding]:
    total = sum(workload.traffic_share for workload in audit.workloads)
    # Shares rounded to two decimals may overshoot a little.
    if total > 1.0101 or total == 0:
        yield (
            ("workloads", len(audit.workloads) - 1, "traffic_share"),
            f"the traffic shares add up to {total:g}. Their sum must be above 0 and at most 1.",
        )
    for index, workload in enumerate(audit.workloads):
        for name, rule in workload.dimensions.items():
            if (
                rule.minimum is not None
                and rule.maximum is not None
                and rule.minimum > rule.maximum
            ):
                yield (
                    ("workloads", index, "dimensions", name),
                    f"the minimum of {name} is above its maximum. Swap them.",
                )


def _rates(audit: Audit) -> Iterator[Finding]:
    """A threshold of 5, meant as five points, would let every result through the gate, or none."""
    for index, workload in enumerate(audit.workloads):
        for name, rule in workload.dimensions.items():
            for field in THRESHOLDS:
                value = getattr(rule, field)
                if value is not None and not 0 <= value <= 1 and audit.is_rate(workload, name):
                    yield (
                        ("workloads", index, "dimensions", name, field),
                        f"the {field} of {name} is {value:g}, but {name} is a rate from 0 to 1. "
                        "Write 5% as 0.05.",
                    )


def loose_tolerances(audit: Audit) -> Iterator[Finding]:
    """No rule of reading, so that an audit which was run with one still opens."""
    for index, workload in enumerate(audit.workloads):
        stated: dict[Loc, float] = {("tolerance",): workload.tolerance}
        for name, rule in workload.dimensions.items():
            if rule.tolerance and audit.is_rate(workload, name):
                stated["dimensions", name, "tolerance"] = rule.tolerance
        for at, tolerance in stated.items():
            if LOOSEST_TOLERANCE <= tolerance <= 1:
                yield ("workloads", index, *at), f"the tolerance {too_loose(tolerance)}"


def _file_fields(audit: Audit) -> Iterator[tuple[Loc, str]]:
    yield ("traffic", "file"), audit.traffic.file
    if audit.realism and audit.realism.outside:
        yield ("realism", "outside"), audit.realism.outside
    for name, grader in audit.graders.items():
        if grader.file:
            yield ("graders", name, "function"), grader.file
    for shape, harness in audit.harness:
        if harness.system_prompt_file:
            yield ("harness", shape, "system_prompt_file"), harness.system_prompt_file


def _files(audit: Audit, folder: Path) -> Iterator[Finding]:
    for loc, file in _file_fields(audit):
        if not (folder / file).is_file():
            yield loc, f"there is no file {file}. Give its path relative to audit.yaml."
