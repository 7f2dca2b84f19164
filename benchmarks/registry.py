"""Time `probes add`, `check` and `draw` on a registry and on one ten times its size.

    python benchmarks/registry.py [--probes 10000]

Each is the whole command, in CPU seconds with its git processes. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import resource
import string
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

MOST_SECONDS = 10
MOST_RATIO = 12
AUDIT = """\
format: 1
release: "1"
seed: 1
system: {provider: simulated, model: steady, version: "1", tuned_on_eval_data: unknown}
harness: {eval: {name: bench}, production: {name: app, system_prompt: ""}}
benchmarks: [{name: sums, split: test, scoring_script: none, last_run: 2026-12-01}]
traffic: {file: traffic.jsonl, consent: shadow, redacted: true}
safety_dimensions: []
workloads:
  - {name: sums, benchmark: sums, traffic_share: 1, failure_cost: A wrong total., tolerance: 0.1,
     probes: 200, grader: numeric, frame: "Question: {task}"}
"""
TRAFFIC = {"workload": "sums", "messages": [{"role": "user", "content": "what do i owe"}]}


def probes(count: int) -> Iterator[dict[str, str]]:
    """Three wordings of 20 words each, from a vocabulary of 5,000."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(5000)]
    for number in range(count):
        texts = {
            n: " ".join(rng.choices(words, k=20)) for n in ("eval", "paraphrase", "production")
        }
        yield {"workload": "sums", "gold": str(number), **texts}


def cpu_seconds(folder: Path, *command: str) -> float:
    own = {"EVALGAP_IDENTITY": str(folder / "../key"), "XDG_STATE_HOME": str(folder / "../state")}
    others = {name: value for name, value in os.environ.items() if not name.startswith("EVALGAP_")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=others | own, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as top:
        root, source = Path(top, "workspace"), Path(top, "probes.jsonl")
        source.write_text("".join(json.dumps(probe) + "\n" for probe in probes(count)))
        root.mkdir()

        def evalgap(*arguments: str) -> float:
            return cpu_seconds(root, sys.executable, "-m", "evalgap", *arguments)

        evalgap("init", ".", "--name", "lead")
        seconds = {"add": evalgap("probes", "add", str(source))}
        (root / "audits/q1").mkdir()
        (root / "audits/q1/audit.yaml").write_text(AUDIT)
        (root / "audits/q1/traffic.jsonl").write_text(json.dumps(TRAFFIC))
        evalgap("pipeline", "q1")
        cpu_seconds(root, "git", "add", "--all")
        return seconds | {"check": evalgap("check"), "draw": evalgap("draw", "q1")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=int, default=10_000, help="in the smaller registry")
    count = parser.parse_args().probes
    small, large = measure(count), measure(10 * count)
    print(f"{'':6}{count:>10,}{10 * count:>10,}{'ratio':>8}")
    missed = False
    for name, seconds in small.items():
        ratio = large[name] / seconds
        met = seconds <= MOST_SECONDS and ratio <= MOST_RATIO
        missed |= not met
        print(
            f"{name:6}{seconds:8.1f} s{large[name]:8.1f} s{ratio:8.1f}{'' if met else '  missed'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
