"""The text of a new audit.yaml, with whatever is known filled in."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Template

from evalgap.scaffold.init import scaffold

Fields = Mapping[str, object]

_HINTS = {
    "provider": "openai (any compatible server), anthropic, http, python or local",
    "model": "as its server names it",
    "version": "the snapshot or build",
    "base_url": "its server, such as https://api.openai.com/v1",
    "name": "with its version",
    "system_prompt": 'the one that users get, or "" for none; or write system_prompt_file',
    "consent": "opt-in or shadow",
    "redacted": "true or false",
    "traffic_share": "of all production traffic, from 0 to 1",
    "failure_cost": "the harm, in a sentence, should production fall short of the benchmark",
    "tolerance": "the largest gap that you accept; 0.10 is ten points",
    "probes": "the most to take; the pool must hold three times those taken",
    "grader": "such as exact, numeric or choice",
    "frame": "the benchmark's template, with {task} in it",
}


@dataclass(frozen=True)
class NewAudit:
    path: Path
    to_do: str = "Fill in its empty fields"
    not_carried: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    """Commands that the audit needs before it can run."""


def quoted(value: object) -> str:
    """JSON is YAML, except for characters that YAML takes as controls or line ends."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff]", lambda match: f"\\u{ord(match[0]):04x}", text)


def blank_audit(pools: list[str]) -> str:
    return _render("audit.yaml.jinja", pools=pools)


def prefilled_audit(
    release: str,
    *,
    system: Fields,
    eval_harness: Fields,
    benchmark: Fields,
    workload: Fields,
    production: Fields | None = None,
    judge: Fields | None = None,
    redacted: bool | None = None,
) -> str:
    """Each mapping holds fields of that part of audit.yaml. None leaves a field empty."""
    production = production or {"name": None, "system_prompt": None}
    open_fields = dict.fromkeys(
        ("name", "benchmark", "traffic_share", "failure_cost", "tolerance", "probes", "grader")
    )
    return _render(
        "audit-prefilled.yaml.jinja",
        release=release,
        system=system,
        judge=judge,
        eval_harness=eval_harness,
        production=production,
        benchmark=benchmark,
        redacted=redacted,
        workload=open_fields | {"benchmark": benchmark["name"], **workload},
        hints=_HINTS,
    )


def _render(template: str, **values: object) -> str:
    source = Template(scaffold(template), trim_blocks=True, keep_trailing_newline=True)
    return str(source.render(quoted=quoted, **values))
