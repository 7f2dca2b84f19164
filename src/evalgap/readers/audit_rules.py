"""The rules between an audit's fields, and the files that it names."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from evalgap.readers.faults import Loc, nearest
from evalgap.spec.audit import THRESHOLDS, Audit, DimensionRule
from evalgap.spec.system import Endpoint

Finding = tuple[Loc, str]
"""A place in audit.yaml, and what is wrong there."""


def own_faults(audit: Audit, folder: Path) -> list[Finding]:
    rules = (_systems, _prompts, _names, _numbers, _rates)
    return [*(fault for rule in rules for fault in rule(audit)), *_files(audit, folder)]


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
    for at, endpoint in endpoints:
        yield from endpoint_faults(at, endpoint)


def endpoint_faults(at: Loc, endpoint: Endpoint) -> Iterator[Finding]:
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
        if shape == "production" and not any(given):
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
            cure = f"Did you mean {guess}?" if guess else f"They are: {', '.join(known)}."
            yield (
                ("workloads", index, "benchmark"),
                f'workload "{workload.name}" names a benchmark that is not in benchmarks. {cure}',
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
                if value is not None and not 0 <= value <= 1 and _is_rate(audit, name, rule):
                    yield (
                        ("workloads", index, "dimensions", name, field),
                        f"the {field} of {name} is {value:g}, but {name} is a rate from 0 to 1. "
                        "Write 5% as 0.05.",
                    )


def _is_rate(audit: Audit, name: str, rule: DimensionRule) -> bool:
    """Of the graders, only a Python function can score on a scale of its own."""
    if name in ("accuracy", "refusal", "refusal_when_expected"):
        return True
    declared = audit.graders.get(rule.grader or "")
    return rule.grader is not None and not (declared and declared.kind == "python")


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
