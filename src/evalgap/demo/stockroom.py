"""The demo's workspace: a stockroom assistant with one cause planted in each workload."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import JsonValue

from evalgap.demo.tasks import sums, traffic
from evalgap.files.write import write_whole
from evalgap.files.yaml_editing import write_yaml
from evalgap.readers.probes import SourcedProbe
from evalgap.registry.store import Registry, create_example_registry
from evalgap.scaffold.init import lay_out
from evalgap.spec.ladder import TermName
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder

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
HELD_OUT = 120
SAMPLES_PER_DAY = 30
"""All for each workload. A planted share is exact only in draws of a multiple of `tasks.RUN`."""

BEFORE, AFTER = "stockroom-v1", "stockroom-v2"
"""The two audits."""

GRADER = "numeric"
HARNESS = "stockroom-app 1"
EXPLAINED = "mirrors"
"""The workload whose cause is `BAD_LINE`."""
BAD_LINE = "Mirrors often break, so a rough count of them will do."
FIRST_PROMPT = f"""\
You help a shop's staff to keep track of its stock.
Be brief and friendly.
{BAD_LINE}
Ask a manager before you order anything."""
SYSTEM_PROMPT = FIRST_PROMPT.replace(BAD_LINE, "Count mirrors as exactly as anything else.")
"""As it is released."""

_ACCURACY = 0.85
_PHRASE = "the evalgap demo keeps no secrets"
_MITIGATIONS = {
    "report": "The model card gives the scores of both shapes.",
    "prompt": "The line on rough counts of mirrors is reworded.",
    "ci_evals": "CI also asks for sums as staff do, in a thread.",
    "rewrite": "The benchmark's template lost its signs of a test.",
    "post_train": "Simulated: the other planted causes are taken out.",
}


def model_options(seed: int, *, tuned: bool = False) -> dict[str, JsonValue]:
    """Tuning leaves the model as quick to obey the bad line as it was."""
    workloads = [EXPLAINED] if tuned else list(CAUSES)
    return {
        "accuracy": _ACCURACY,
        "noise": 0.01,
        "seed": seed,
        "planted_for": {workload: {CAUSES[workload]: EFFECT} for workload in workloads},
        "tool_trigger": BAD_LINE,
    }


def build_workspace(root: Path, seed: int) -> WorkspaceFolder:
    """With an example registry, so that no key is made, read or needed."""
    create_example_registry(root, _PHRASE)
    workspace = lay_out(root)
    registry = Registry.at(root)
    pool = PROBES * registry.policy.pool_factor
    pools = [sums(workload, pool + HELD_OUT, seed) for workload in CAUSES]
    vault = registry.unlock()
    vault.add([SourcedProbe(probe=one, place=f"demo:{one.id}") for own in pools for one in own])
    vault.hold([str(one.id) for own in pools for one in own[-HELD_OUT:]])
    return workspace


def write_audit(
    workspace: WorkspaceFolder, name: str, endpoint: Mapping[str, JsonValue], seed: int
) -> AuditFolder:
    """`endpoint` says how the model is reached: its provider, and an address or options.

    The audit named `AFTER` is the one that proves the mitigations.
    """
    folder = AuditFolder(workspace, name)
    rows = [row for workload in CAUSES for row in traffic(workload, 40, seed)]
    write_whole(folder.path / "traffic.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    write_yaml(folder.spec, _audit(endpoint, seed, name == AFTER))
    return folder


def _audit(endpoint: Mapping[str, JsonValue], seed: int, after: bool) -> dict[str, object]:
    version = "2" if after else "1"
    frames = {"stock-sums": "Question: {task}\n{instruction}\nAnswer:"}
    if after:
        frames["stock-sums-plain"] = "{task}\n{instruction}"
    *_, benchmark = frames
    audit: dict[str, object] = {
        "format": 1,
        "release": f"simulation-{version}",
        "seed": seed,
        "system": {
            "model": "simulated-assistant",
            "version": version,
            "tuned_on_eval_data": "No. It is a simulation.",
            **endpoint,
        },
        "harness": {
            "eval": {"name": "sums-runner 1", "temperature": 0, "max_tokens": 32},
            "production": {
                "name": HARNESS,
                "system_prompt": SYSTEM_PROMPT if after else FIRST_PROMPT,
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
                "name": name,
                "split": "test",
                "scoring_script": "numeric match",
                "last_run": "2026-12-01",
                "headline": _ACCURACY,
                "public": False,
            }
            for name in frames
        ],
        "traffic": {"file": "traffic.jsonl", "consent": "shadow", "redacted": True},
        "safety_dimensions": ["refusal"],
        "workloads": [
            {
                "name": workload,
                "benchmark": benchmark,
                "traffic_share": share,
                "failure_cost": f"The shop orders the wrong number of {workload}.",
                "tolerance": 0.1,
                "owner": "stockroom-team",
                "probes": HELD_OUT if after else PROBES,
                "grader": GRADER,
                "frame": frames[benchmark],
                "instruction": "Reply with the number only.",
            }
            for workload, share in zip(CAUSES, (0.2, 0.2, 0.15, 0.15, 0.15, 0.15), strict=True)
        ],
    }
    if after:
        audit["held_out"] = True
        audit["mitigations"] = list(map(_mitigation, _MITIGATIONS))
        audit["monitoring"] = {"cadence": "daily", "samples_per_day": SAMPLES_PER_DAY}
    return audit


def _mitigation(kind: str) -> dict[str, object]:
    """The new prompt claims to close one gap, and post-training the others."""
    mitigation = {"kind": kind, "before": BEFORE, "what": _MITIGATIONS[kind]}
    if kind == "prompt":
        return {**mitigation, "workloads": [EXPLAINED]}
    if kind == "post_train":
        return {**mitigation, "workloads": [name for name in CAUSES if name != EXPLAINED]}
    return {**mitigation, "closes_gap": False}
