"""What the viewer costs on 21,600 replies against 1,080. Exits 1 if a target is missed.

    python benchmarks/viewer.py

Both are audits of the demo's simulated assistant. Each is opened in a process of its own, from the
first import to the first page, and then each kind of page is asked for. Time is CPU time.
"""

import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_TO_OPEN = 4
"""In times the small audit's."""
MOST_FOR_A_PAGE = 0.1
"""Of the time that the large audit takes to open."""
AUDITS = {"small": (20, 1), "large": (200, 2)}
"""Probes a workload, and repeats."""


def build(root: Path) -> None:
    from evalgap.demo.stockroom import build_workspace, model_options, write_audit
    from evalgap.pipeline import collect, draw, fit, grade, measure

    logging.disable(logging.WARNING)
    workspace = build_workspace(root, 1)
    for name, (probes, repeats) in AUDITS.items():
        folder = write_audit(
            workspace, name, {"provider": "simulated", "options": model_options(1)}, 1
        )
        text = folder.spec.read_text().replace("probes: 200", f"probes: {probes}")
        folder.spec.write_text(text.replace("simulation-1", name) + f"repeats: {repeats}\n")
        for stage in (draw.draw, collect.collect, grade.grade, measure.measure, fit.fit):
            stage(folder)


def measure_one(name: str) -> dict[str, float]:
    import evalgap.cli.app  # noqa: F401
    from evalgap import Workspace
    from evalgap.viewer.pages import create_app

    workspace = Workspace()
    folder = workspace.audit(name)
    client = create_app(workspace, name).test_client()
    assert client.get("/").status_code == 200
    seconds = {"open": time.process_time()}
    probe = json.loads(folder.draw.read_text())["probes"][0]["id"]
    pages = {
        "overview": lambda: client.get("/"),
        "list": lambda: client.get("/probes?page=2"),
        "flips": lambda: client.get("/probes?flipped=residual"),
        "search": lambda: client.post("/probes", data={"text": "in all"}, follow_redirects=True),
        "probe": lambda: client.get(f"/probes/{probe}?flipped=gap"),
        "sample": lambda: client.get("/sample"),
    }
    for page, ask in pages.items():
        times = []
        for _ in range(3):
            start = time.process_time()
            assert ask().status_code == 200
            times.append(time.process_time() - start)
        seconds[page], seconds[f"first {page}"] = statistics.median(times), times[0]
    return seconds


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = f"{folder}/state"
        build(root := Path(folder, "work"))
        command = [sys.executable, Path(__file__).resolve()]
        costs = {n: json.loads(subprocess.check_output([*command, n], cwd=root)) for n in AUDITS}
    for name, seconds in costs.items():
        print(f"{name}: " + ", ".join(f"{what} {cost:.2f} s" for what, cost in seconds.items()))
    large = costs["large"]
    opening = large["open"] / costs["small"]["open"]
    page = max(cost for what, cost in large.items() if what != "open") / large["open"]
    print(f"Opening: {opening:.1f} times (target {MOST_TO_OPEN}).")
    print(f"The slowest page: {page:.2f} of opening (target {MOST_FOR_A_PAGE}).")
    met = opening <= MOST_TO_OPEN and page <= MOST_FOR_A_PAGE
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(print(json.dumps(measure_one(sys.argv[1]))) if sys.argv[1:] else main())
