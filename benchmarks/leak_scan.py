"""How `evalgap check` scales, and how well its scan tells copies. Exits 1 if a target is missed.

    python benchmarks/leak_scan.py [DATA] [--probes N]

Each check runs as a command of its own, and is measured in CPU time, git's included. DATA holds
gsm8k/ and traffic/: half of each stands in for probes, and the other half for innocent text.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from evalgap.registry.leaks.index import LeakIndex, Secret
from evalgap.registry.leaks.scan import scan
from evalgap.registry.store import Registry
from evalgap.scaffold.init import init_workspace
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

SECONDS_FOR_10_000 = 10
TENFOLD_COSTS = 12
TENFOLD_MEMORY = 1.2
MEGABYTES = (10, 100)

RANDOM = random.Random(1)
WORDS = [
    "".join(RANDOM.choices("etaoinshrdlucmfwyp", k=RANDOM.randint(2, 8))) for _ in range(20_000)
]


def sentence(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, k=words))


def fill(root: Path, probes: int) -> None:
    init_workspace(root, "lead")
    for start in range(0, probes, 50_000):
        made = (
            Probe(
                workload="bench",
                eval=Wording(f"Answer with one number. {sentence(18)} {number}?"),
                paraphrase=(Wording(sentence(18)),),
                production=Wording(sentence(24)),
            )
            for number in range(start, min(start + 50_000, probes))
        )
        Registry.at(root).unlock().add([SimpleNamespace(probe=p, place="") for p in made])
    subprocess.run(["git", "-c", "core.compression=0", "add", "--all"], cwd=root, check=True)


def check(root: Path, *paths: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes. A small parent keeps this script's memory out of it."""
    parent = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", parent, sys.executable, "-m", "evalgap", "check", *paths]
    seconds, peak = subprocess.check_output(command, cwd=root).split()
    return float(seconds), int(peak) / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def scaling(folder: Path, probes: int) -> bool:
    fill(folder / "small", probes)
    base, peak = check(folder / "small")
    print(f"{probes:,} probes: {base:.1f} s, {peak:.0f} MB")
    lines = "".join(json.dumps({"text": f'{sentence(30)}\n"{sentence(9)}"'}) + "\n" for _ in WORDS)
    costs = []
    for size in MEGABYTES:
        with (folder / "text.jsonl").open("w") as file:
            for _ in range(size):
                file.write(lines[: 1 << 20])
        seconds, peak = check(folder / "small", folder / "text.jsonl")
        costs.append((seconds, peak))
        print(f"and {size} MB of text: {seconds:.1f} s, {peak:.0f} MB")
    # A difference of two short runs is mostly noise, so the scan alone is timed here.
    index = LeakIndex(Secret(str(n), "task", Wording(sentence(60))) for n in range(probes))
    scans = []
    for size in MEGABYTES:
        before = os.times().user + os.times().system
        scan(index, (lines[at << 18 : (at + 1) << 18] for _ in range(size) for at in range(4)))
        scans.append(os.times().user + os.times().system - before)
    text, memory = scans[1] / scans[0], costs[1][1] / costs[0][1]
    print(f"10 times the text: {text:.1f} times the scan's time, {memory:.2f} times the memory")
    fill(folder / "large", 10 * probes)
    large, peak = check(folder / "large")
    print(
        f"{10 * probes:,} probes: {large:.1f} s, {peak:.0f} MB: {large / base:.1f} times the time"
    )
    quick = base <= SECONDS_FOR_10_000 * max(probes / 10_000, 1)
    return quick and max(text, large / base) <= TENFOLD_COSTS and memory <= TENFOLD_MEMORY


def column(path: Path, *names: str) -> list[str]:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return list(dict.fromkeys(next(row[name] for name in names if name in row) for row in rows))


def accuracy(data: Path) -> bool:
    missed = 0
    for path in (data / "gsm8k/test.first660.jsonl", *sorted(data.glob("traffic/*.jsonl"))):
        texts = column(path, "question", "prompt", "text")
        probes, others = texts[::2], texts[1::2]
        index = LeakIndex(Secret(str(n), "task", Wording(text)) for n, text in enumerate(probes))
        whole = halves = 0
        for number, text in enumerate(probes):
            words = text.split()
            half = " ".join(words[len(words) // 4 :][: (len(words) + 1) // 2])
            whole += str(number) in {m.owner for m in scan(index, [json.dumps(text)])}
            halves += str(number) in {m.owner for m in scan(index, [half])}
        accused = sum(bool(scan(index, [text])) for text in others)
        missed += len(probes) - whole - len(index.too_short)
        print(
            f"{path.name}: of {len(probes)} probes, {whole} found whole and {halves} by their "
            f"middle half; {len(index.too_short)} too short; {accused} of {len(others)} others hit"
        )
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--probes", type=int, default=10_000, help="0 leaves the timing out")
    options = parser.parse_args()
    met = accuracy(options.data) if options.data else True
    if options.probes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"EVALGAP_IDENTITY": f"{folder}/key", "XDG_STATE_HOME": f"{folder}/state"}
            met &= scaling(Path(folder), options.probes)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
