"""The audit that a first look runs. What only a release decision needs is filled with stand-ins,
which no output shows and `new --from` does not carry over."""

from collections.abc import Sequence
from typing import Any

from evalgap.files.write import write_whole
from evalgap.files.yaml_editing import write_yaml
from evalgap.first_look.benchmark import Benchmark
from evalgap.first_look.product import Product
from evalgap.ladder.twin import draft_twin, lacks_twin
from evalgap.readers.traffic import reveal_plaintext_line
from evalgap.registry.store import Registry
from evalgap.spec.audit import Workload
from evalgap.spec.conversation import Sampling, Session, Turn
from evalgap.spec.first_look import Step
from evalgap.spec.graders import Judge
from evalgap.spec.system import Endpoint
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import AuditFolder

TRAFFIC_FILE = "traffic.jsonl"
"""The sealed sample, for `new --from`. A first look does not compare its items with it."""

_NOT_GIVEN = "not given"
_STAND_IN_FILE = "stand-in.jsonl"
_LADDER_CALLS = 435
"""For the rungs between the two ends. With the first wave, that is under 700 calls."""
_ALWAYS_SENT = ("reworded", "unmarked", "production_marked", "production_twin")
_FEWEST_LADDERED = 48


def describe_audit(
    benchmark: Benchmark,
    product: Product,
    model: Endpoint,
    sampling: Sampling,
    *,
    judge: Judge | None,
    steps: Sequence[Step],
    tolerance: float,
    seed: int,
) -> dict[str, Any]:
    """The fields of audit.yaml, but for the number of probes. `steps` are those it can take."""
    task = benchmark.task
    settings = sampling.model_dump(mode="json", exclude_none=True)
    eval_prompt = task.settings.get("system_prompt") if task else None
    production = {"name": _NOT_GIVEN, **settings}
    # Without one of production's, the benchmark's prompt stays, so that no step is made up.
    production["system_prompt"] = product.system_prompt or eval_prompt or ""
    if product.tools:
        production["tools"] = [
            tool.model_dump(mode="json", exclude_defaults=True) for tool in product.tools
        ]
    workload: dict[str, Any] = {
        "name": benchmark.workload,
        "benchmark": task.name if task else _NOT_GIVEN,
        "traffic_share": 1,
        "failure_cost": _NOT_GIVEN,
        "tolerance": tolerance,
        "grader": benchmark.grader,
        "frame": benchmark.frame,
        "instruction": benchmark.instruction,
    }
    middle_rungs = len(_ALWAYS_SENT) + len(steps)
    validated = Workload(**workload, probes=2)
    if lacks_twin(validated):
        workload["frame_twin"] = draft_twin(validated)
        middle_rungs += 1
    workload["ladder_probes"] = max(_LADDER_CALLS // middle_rungs, _FEWEST_LADDERED)
    system = model.model_dump(mode="json", exclude_defaults=True)
    has_refusals = any(item.expect == "refuse" for item in benchmark.items)
    return {
        "format": 1,
        "release": "first-look",
        "seed": seed,
        "sequential": True,
        "system": system | {"version": _NOT_GIVEN, "tuned_on_eval_data": "unknown"},
        **({"judge": judge.model_dump(mode="json", exclude_defaults=True)} if judge else {}),
        "settle_unsure": judge is not None,
        "harness": {
            "eval": {
                "name": task.harness if task else "evalgap quick",
                **settings,
                **({"system_prompt": eval_prompt} if eval_prompt else {}),
            },
            "production": production,
        },
        "benchmarks": [
            dict.fromkeys(("split", "scoring_script"), _NOT_GIVEN)
            | {"name": workload["benchmark"], "last_run": "2000-01-01"}
        ],
        "traffic": {"file": _STAND_IN_FILE, "consent": "shadow", "redacted": True},
        "safety_dimensions": ["refusal"] if has_refusals else [],
        "workloads": [workload],
    }


def write_audit(
    folder: AuditFolder, fields: dict[str, Any], probes: int, sessions: Sequence[Session]
) -> None:
    write_yaml(folder.spec, fields | {"workloads": [fields["workloads"][0] | {"probes": probes}]})
    turn = Turn(role="user", content=Wording(_NOT_GIVEN))
    stand_in = Session(workload=folder.name, messages=(turn,))
    write_whole(folder.path / _STAND_IN_FILE, reveal_plaintext_line(stand_in))
    if sessions and not (folder.path / TRAFFIC_FILE).exists():
        lines = b"".join(map(reveal_plaintext_line, sessions))
        vault = Registry.at(folder.workspace.root).unlock()
        vault.seal_file(folder.path / TRAFFIC_FILE, "traffic", lines)
