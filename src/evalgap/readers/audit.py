"""audit.yaml. Every fault is listed at once, each with its line, and nothing is guessed."""

import copy
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalgap.readers.audit_rules import Finding, own_faults
from evalgap.readers.faults import Loc, faults, refusal
from evalgap.readers.text import name_of, read_text
from evalgap.readers.yaml_file import load_yaml
from evalgap.spec.audit import Audit, Harness
from evalgap.spec.errors import InputError

Rule = Callable[[Audit], Iterable[Finding]]

_SYSTEM = {"provider": "simulated", "model": "?", "version": "?", "tuned_on_eval_data": "?"}
_STAND_IN: dict[str, Any] = {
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
"""Fills the holes of a faulty file, so that the rules between its fields can be checked too."""


def read_audit(path: Path, rules: Sequence[Rule] = ()) -> Audit:
    """`rules` are those of other packages, whose faults are listed with ours."""
    file = load_yaml(path)
    if not isinstance(file.data, dict):
        raise InputError(f"{name_of(path)}:1: this is no audit.\nIt starts with `format: 1`.")
    if re.fullmatch(r"[2-9]|[1-9]\d+", str(file.data.get("format"))):
        raise InputError(f"{name_of(path)} has a newer format than 1.\nUpgrade evalgap.")
    data = file.data | ({"format": 1} if file.data.get("format") == "1" else {})
    audit, found, holes = _validate(data)
    if audit is not None:
        own = own_faults(audit, path.parent)
        audit = _with_prompts(audit, path.parent)
        between = [*own, *(fault for rule in rules for fault in rule(audit))]
        found += [(loc, text) for loc, text in between if not _touches(loc, holes)]
    if audit is None or found:
        lines = sorted({(file.line(loc), text) for loc, text in found})
        raise refusal([f"{name_of(path)}:{line}: {text}" for line, text in lines])
    return audit


def _validate(data: dict[str, Any]) -> tuple[Audit | None, list[Finding], list[Loc]]:
    try:
        return Audit.model_validate(data), [], []
    except ValidationError as error:
        found = [(fault.loc, fault.message) for fault in faults(error, Audit, data)]
    patched = copy.deepcopy(data)
    holes: list[Loc] = []
    for _ in range(4):
        try:
            return Audit.model_validate(patched), found, holes
        except ValidationError as error:
            # An empty list counts as too short while its only item is faulty.
            locs = [detail["loc"] for detail in error.errors()]
            leaves = [loc for loc in locs if not any(_under(other, loc) for other in locs)]
        for loc in reversed(leaves):
            _patch(patched, loc)
        holes += leaves
    return None, found, holes


def _patch(data: Any, loc: Loc) -> None:
    """Puts the stand-in's value at `loc`, or removes what is there if it has none."""
    stand_in: Any = _STAND_IN
    try:
        for step in loc[:-1]:
            data, stand_in = data[step], _child(stand_in, step)
        if (value := _child(stand_in, loc[-1])) is None:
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


def _touches(loc: Loc, holes: Sequence[Loc]) -> bool:
    return any(loc == hole or _under(loc, hole) or _under(hole, loc) for hole in holes)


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
