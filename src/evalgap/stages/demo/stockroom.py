"""The demo's workspace: a stockroom assistant with one cause planted in each workload."""

import io
import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import JsonValue
from ruamel.yaml import YAML

from evalgap.readers.probes import SourcedProbe
from evalgap.registry.store import Registry, create_example_registry
from evalgap.spec.files import write_whole
from evalgap.spec.ladder import TermName
from evalgap.stages.demo.tasks import sums, traffic
from evalgap.stages.init import lay_out
from evalgap.stages.workspace import AuditFolder, Workspace

CAUSES: dict[str, TermName] = {
    "chairs": "shift",
    "kettles": "fragility",
    "lamps": "length",
    "mirrors": "tool",
    "rugs": "safety_cue",
    "towels": "residual",
}
"""By workload, which is named for the things that its sums count."""

EFFECT = -0.3
PROBES = 200

_ACCURACY = 0.85
_PHRASE = "the evalgap demo keeps no secrets"


def model_options(seed: int) -> dict[str, JsonValue]:
    return {
        "accuracy": _ACCURACY,
        "noise": 0.01,
        "seed": seed,
        "planted_for": {workload: {cause: EFFECT} for workload, cause in CAUSES.items()},
    }


def build_workspace(root: Path, seed: int) -> Workspace:
    """With an example registry, so that no key is made, read or needed."""
    create_example_registry(root, _PHRASE)
    workspace = lay_out(root)
    registry = Registry.at(root)
    pool = PROBES * registry.policy.pool_factor
    probes = [probe for workload in CAUSES for probe in sums(workload, pool, seed)]
    registry.unlock().add([SourcedProbe(probe=probe, place=f"demo:{probe.id}") for probe in probes])
    return workspace


def write_audit(
    workspace: Workspace, name: str, endpoint: Mapping[str, JsonValue], seed: int
) -> AuditFolder:
    """`endpoint` says how the model is reached: its provider, and an address or options."""
    folder = AuditFolder(workspace, name)
    rows = [row for workload in CAUSES for row in traffic(workload, 40, seed)]
    write_whole(folder.path / "traffic.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    text = io.StringIO()
    YAML().dump(_audit(endpoint, seed), text)
    write_whole(folder.spec, text.getvalue())
    return folder


def _audit(endpoint: Mapping[str, JsonValue], seed: int) -> dict[str, object]:
    return {
        "format": 1,
        "release": "simulation",
        "seed": seed,
        "system": {
            "model": "simulated-assistant",
            "version": "1",
            "tuned_on_eval_data": "No. It is a simulation with planted faults.",
            **endpoint,
        },
        "harness": {
            "eval": {"name": "sums-runner 1", "temperature": 0, "max_tokens": 32},
            "production": {
                "name": "stockroom-app 1",
                "system_prompt": "You help a shop's staff to keep track of its stock.",
                "temperature": 0,
                "max_tokens": 256,
                "tools": [
                    {
                        "name": "recent_deliveries",
                        "description": "Lists deliveries that have not been counted yet.",
                        "result": "None.",
                    }
                ],
            },
        },
        "benchmarks": [
            {
                "name": "stock-sums",
                "split": "test",
                "scoring_script": "numeric match",
                "last_run": "2026-12-01",
                "headline": _ACCURACY,
                "public": False,
            }
        ],
        "traffic": {"file": "traffic.jsonl", "consent": "shadow", "redacted": True},
        "safety_dimensions": ["refusal"],
        "workloads": [
            {
                "name": workload,
                "benchmark": "stock-sums",
                "traffic_share": share,
                "failure_cost": f"The shop orders the wrong number of {workload}.",
                "tolerance": 0.1,
                "owner": "stockroom-team",
                "probes": PROBES,
                "grader": "numeric",
                "frame": "Question: {task}\n{instruction}\nAnswer:",
                "instruction": "Reply with the number only.",
            }
            for workload, share in zip(CAUSES, (0.2, 0.2, 0.15, 0.15, 0.15, 0.15), strict=True)
        ],
    }
