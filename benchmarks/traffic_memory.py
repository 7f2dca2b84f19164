"""The peak memory of sampling a long log. Exits 1 at 300 MB or more.

    python benchmarks/traffic_memory.py [--lines 1000000] [--sample 2000]

The log is made up as it is piped in, so it takes no disk. A run on a hundredth of it shows what
the program needs whatever the length.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

TARGET_MB = 300
WORKLOADS = ["billing"] * 14 + ["returns"] * 5 + ["legal"]


def line(number: int) -> bytes:
    question = (
        f"Order {number} is late; write to me at user{number}@example.com. " + "Thanks. " * 20
    )
    messages = [
        {"role": "system", "content": "You answer for the help desk. " * 10},
        {"role": "user", "content": question},
    ]
    reply = {"role": "assistant", "content": "It left the depot today. " * 8}
    row = {
        "timestamp": 1_790_000_000 + number,
        "workload": WORKLOADS[number % len(WORKLOADS)],
        "request": {"model": "desk-1", "messages": messages},
        "response": {"choices": [{"message": reply}]},
    }
    return json.dumps(row).encode() + b"\n"


def sample(lines: int, size: int) -> float:
    """Peak resident memory, in MB."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "sample.jsonl")
        command = ["import", "traffic", "-", "--sample", str(size), "--out", str(out)]
        program = Path(sys.executable).with_name("evalgap")
        child = subprocess.Popen([program, *command], stdin=subprocess.PIPE)
        assert child.stdin
        with child.stdin:
            sent = sum(map(child.stdin.write, map(line, range(lines))))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit("The import failed.")
        kept = Counter(json.loads(row)["workload"] for row in out.read_bytes().splitlines())
    if kept.total() != min(size, lines):
        sys.exit(f"The sample has {kept.total()} rows.")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"{lines:,} lines, {sent / 1e6:,.0f} MB: peak {peak:.0f} MB, "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU-seconds, kept {dict(kept)}"
    )
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--sample", type=int, default=2_000)
    given = parser.parse_args()
    short, long = sample(given.lines // 100, given.sample), sample(given.lines, given.sample)
    print(f"100 times the lines took {long / short:.2f} times the memory; target {TARGET_MB} MB.")
    return 0 if long < TARGET_MB else 1


if __name__ == "__main__":
    sys.exit(main())
