"""Imports real logs and traces, and compares with their known answers. Exits 1 on a difference.

    python benchmarks/imports.py DATA

DATA holds results/ and traces/. A file there that has no answer here counts as a difference.
"""

import argparse
import csv
import io
import json
import sys
from pathlib import Path

from evalgap.importing.results import import_results
from evalgap.importing.traffic import traffic_lines

ANSWERS = {
    "results/inspect_popularity.eval": {"rows": 100, "scored": 100, "accuracy": 0.63},
    "results/inspect_two_epochs.eval": {"rows": 4, "probes": 2, "repeats": 2, "accuracy": 0.75},
    "results/inspect_unscored.eval": {"rows": 10, "scored": 0},
    "results/inspect_arc.json": {"rows": 3, "scored": 3, "correct": 1},
    "results/lm_eval_samples_gsm8k.jsonl": {"cells": ["1", "0", "0"]},
    "traces/otel_tempo.json": {"rows": 2},
    "traces/otel_openinference.json": {"rows": 1},
    "traces/langfuse_openai_agents.json": {"rows": 2},
    "traces/langfuse_anthropic_agent.json": {"rows": 4},
    "traces/tau_bench_airline.jsonl": {"rows": 20, "tool calls": 123},
}
WELL_FORMED = {"rows without a user": 0, "results without a call": 0}


def results(path: Path) -> dict[str, object]:
    table = import_results(path, "any", "eval")
    rows = list(csv.DictReader(io.StringIO(table)))
    scores = [float(row["accuracy"]) for row in rows if row["accuracy"]]
    return {
        "rows": len(rows),
        "probes": len({row["probe"] for row in rows}),
        "repeats": len({row["repeat"] for row in rows}),
        "scored": len(scores),
        "correct": sum(scores),
        "accuracy": round(sum(scores) / len(scores), 9) if scores else None,
        "cells": [row["accuracy"] for row in rows],
    }


def traces(path: Path) -> dict[str, object]:
    lines = traffic_lines(path, workload="any")
    threads = [json.loads(line)["messages"] for line in lines]
    calls = [[call["id"] for m in thread for call in m.get("tool_calls", ())] for thread in threads]
    return {
        "rows": len(threads),
        "tool calls": sum(map(len, calls)),
        "rows without a user": sum(all(m["role"] != "user" for m in thread) for thread in threads),
        "results without a call": sum(
            m["role"] == "tool" and m.get("tool_call_id") not in made
            for thread, made in zip(threads, calls, strict=True)
            for m in thread
        ),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    present = {
        f"{kind}/{p.name}" for kind in ("results", "traces") for p in (data / kind).iterdir()
    }
    wrong = sorted(present ^ ANSWERS.keys())
    for name in wrong:
        print(f"{name}: {'no known answer' if name in present else 'missing'}")
    for name in sorted(present & ANSWERS.keys()):
        is_trace = name.startswith("traces/")
        expected = ANSWERS[name] | (WELL_FORMED if is_trace else {})
        measured = (traces if is_trace else results)(data / name)
        found = {key: measured[key] for key in expected}
        print(f"{name}: {found}", "ok" if found == expected else f"EXPECTED {expected}")
        wrong += [name] * (found != expected)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
