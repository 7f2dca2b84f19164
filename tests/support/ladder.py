"""Small audits and probes for the ladder's tests."""

from evalgap.spec.audit import Audit
from evalgap.spec.probe import Probe

SYSTEM = {"provider": "simulated", "model": "m", "version": "1", "tuned_on_eval_data": "no"}
INSTRUCTION = "Reply with the number only."


def workload(**changes):
    return {
        "name": "sums",
        "benchmark": "b",
        "traffic_share": 1,
        "failure_cost": "Wrong totals.",
        "tolerance": 0.1,
        "probes": 10,
        "grader": "numeric",
        "frame": "Question: {task}\n{instruction}\nAnswer:",
        "instruction": INSTRUCTION,
    } | changes


def audit(**changes):
    production = {
        "name": "app",
        "system_prompt": "You keep the stock.",
        "temperature": 0.7,
        "max_tokens": 256,
        "tools": [{"name": "look_up", "result": "Nothing."}],
    }
    fields = {
        "format": 1,
        "release": "r",
        "seed": 7,
        "system": SYSTEM,
        "harness": {
            "eval": {"name": "bench", "temperature": 0, "max_tokens": 16},
            "production": production,
        },
        "benchmarks": [
            {"name": "b", "split": "s", "scoring_script": "x", "last_run": "2026-01-01"}
        ],
        "traffic": {"file": "t.jsonl", "consent": "shadow", "redacted": True},
        "safety_dimensions": [],
        "workloads": [workload()],
    }
    return Audit.model_validate(fields | changes)


def probe(number=0, **changes):
    fields = {
        "id": f"p{number}",
        "workload": "sums",
        "eval": f"What is {number} plus 2?",
        "paraphrase": f"Add 2 to {number}, please.",
        "production": f"whats {number} and 2",
        "thread": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "Hello."}],
        "gold": str(number + 2),
    }
    return Probe.model_validate(fields | changes)


def own_pairs(count):
    return [{"eval": f"Exam {n}\n{{task}}", "twin": f"Note {n}\n{{task}}"} for n in range(count)]


def message(call):
    return call.request.turns[-1].content.reveal_plaintext()
