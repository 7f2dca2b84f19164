"""Times every command, and `Workspace`, on a small workspace and on one ten times the size.

    python benchmarks/commands.py

Figures are CPU seconds, start-up and git included, so that other work on the machine hardly
matters. The model is a function that answers at once: what is left is the wait for evalgap.
Exits 1 if a command takes over 15 times as long on ten times the data, or if one that fits
nothing is slower than `LIGHT_BUDGET` allows.
"""

import compileall
import csv
import json
import logging
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import typer

import evalgap
from evalgap import Workspace
from evalgap.cli.app import app
from evalgap.sealing.identity import Identity

SIZES = {"small": 2, "large": 20}
"""In workloads."""
DRAWN = 40
POOL = 200
MOST_GROWTH = 15
VERDICTS = {"gate", "monitor", "regressions"}
"""These may exit 1."""
LIGHT = ("--help", "status", "plan", "gate")
LIGHT_BUDGET = 2.5
"""On the small workspace, as a multiple of the time that importing pandas alone takes."""

MODEL = """\
import re

def answer(messages, **settings):
    numbers = [int(number) for number in re.findall(r"\\b\\d{5}\\b", messages[-1]["content"])]
    return str(sum(numbers) + (len(messages) > 2 and sum(numbers[:1]) % 5 == 0))
"""

COMMANDS = (
    "--help",
    "schema audit",
    "init . --name lead",
    "probes add ../probes.jsonl",
    "import traffic ../log.jsonl --out audits/q1/traffic.jsonl",
    "status",
    "plan q1",
    "pipeline q1",
    *(f"{stage} q1" for stage in ("draw", "collect", "grade", "measure", "fit", "report")),
    "gate q1",
    "summary q1",
    "suite",
    "regressions q1",
    "explain q1 --workload w0",
    "try q1 --prompt ../prompt.txt",
    "show q1 {probe} --wording",
    "labels set q1 {probe} --rung eval --score 1 --reason checked",
    "labels list q1",
    "labels unset q1 {probe} --rung eval",
    "labels export q1 ../sheet.csv --wording",
    "labels import q1 ../sheet.csv",
    "run q1",
    "monitor q1 ../samples.csv",
    "new q2 --from q1",
    "run q2",
    "compare q2",
    "verify",
    "check",
    "changed HEAD",
    "hook",
    "upgrade",
    "probes list",
    "probes show {probe}",
    "probes history {probe}",
    "probes review {probe}",
    "probes hold --workload w0 --count 5",
    "probes edit {probe} ../edit.jsonl",
    "probes retire {probe}",
    "probes approve --all",
    "probes replay ../log.jsonl --id chat --only 1",
    "probes frames ../frames.csv",
    "probes from-traffic ../log.jsonl --workload w0 --count 20 --consent shadow",
    "probes erase --log ../erase.jsonl",
    "probes diff HEAD",
    "probes reseal",
    "keys public",
    "keys list",
    "keys grant colleague {colleague}",
    "keys rotate",
    "keys revoke colleague",
    "analyze audits/q1/out/scores.csv --out ../analysis",
    "shift ../log.jsonl ../items.jsonl",
    "realism ../log.jsonl",
    "quick ../items.jsonl --model sums --base-url {url} --out ../look",
)
"""In an order in which each has what it needs."""
NOT_TIMED = {
    "view": "viewer.py times it",
    "demo": "it has one size",
    "reset": "it has one size",
    "keys new": "it has one size",
    "probes draft": "its time is the writer's",
    "probes reopen": "it does what `probes approve` does",
    "labels undo": "it does what `labels unset` does",
    "prove": "it is `run` and `gate`",
    "import results": "it reads no workspace",
}


def write_inputs(top: Path, workloads: int) -> None:
    probes, log, items = [], [], []
    samples = ["timestamp,workload,accuracy"]
    now = datetime.now(UTC).isoformat()
    for number in range(workloads * POOL):
        workload, first, second = f"w{number // POOL}", 10_000 + 7 * number, 20_011 + 3 * number
        task, gold = f"What is the total of invoices for {first} and {second}?", str(first + second)
        thread = [
            {"role": "user", "content": f"a question about bill {number}"},
            {"role": "assistant", "content": "Of course."},
        ]
        probes.append(
            {
                "regression": number % POOL == 1,
                "workload": workload,
                "eval": task,
                "paraphrase": f"Find the sum of bills for {first} and for {second}.",
                "production": f"hey i got {first} and {second} whats that together",
                "thread": thread,
                "gold": gold,
            }
        )
        log.append({"workload": workload, "messages": thread})
        items.append({"question": task, "answer": gold})
        samples.append(f"{now},{workload},{int(number % 5 > 0)}")
    edited = probes[0] | {"eval": "What is 1 and 1?", "production": "whats one and one"}
    files = {"probes": probes, "log": log, "items": items, "edit": [edited], "erase": log[:1]}
    for name, rows in files.items():
        (top / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (top / "samples.csv").write_text("\n".join(samples) + "\n")
    (top / "prompt.txt").write_text("Add up.")
    (top / "frames.csv").write_text("eval,twin\nExam: {task},Memo: {task}\n")


def write_audit(root: Path, workloads: int) -> None:
    workload = {
        "benchmark": "sums",
        "traffic_share": round(1 / workloads, 3),
        "failure_cost": "A wrong bill.",
        "tolerance": 0.1,
        "probes": DRAWN,
        "grader": "numeric",
        "frame": "Question: {task}\nAnswer:",
    }
    audit = {
        "format": 1,
        "release": "1",
        "seed": 1,
        "system": {
            "provider": "python",
            "model": "sums:answer",
            "version": "1",
            "tuned_on_eval_data": "no",
        },
        "harness": {"eval": {"name": "e"}, "production": {"name": "p", "system_prompt": "Help."}},
        "benchmarks": [
            {"name": "sums", "split": "all", "scoring_script": "none", "last_run": "2026-01-01"}
        ],
        "traffic": {"file": "traffic.jsonl", "consent": "shadow", "redacted": True},
        "safety_dimensions": [],
        "workloads": [workload | {"name": f"w{number}"} for number in range(workloads)],
    }
    folder = root / "audits" / "q1"
    folder.mkdir(parents=True)
    (folder / "audit.yaml").write_text(json.dumps(audit, indent=2))
    (folder / "sums.py").write_text(MODEL)


class Sums(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        total = sum(map(int, re.findall(r"\b\d{5}\b", asked["messages"][-1]["content"])))
        message = {"role": "assistant", "content": str(total)}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        """Silent."""


def cpu_seconds(work: Callable[[], object], *, own: bool = False) -> float:
    """Of the processes that `work` starts, and with `own`, of this one too."""

    def used() -> float:
        whose = [resource.RUSAGE_CHILDREN, *([resource.RUSAGE_SELF] if own else [])]
        return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, whose))

    before = used()
    work()
    return used() - before


def run(root: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, input="")
    is_a_verdict = done.returncode == 1 and not VERDICTS.isdisjoint(command[:4])
    if done.returncode and not is_a_verdict:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")


def first_probe(root: Path) -> str:
    draw = root / "audits" / "q1" / "out" / "draw.json"
    return json.loads(draw.read_text())["probes"][-1]["id"] if draw.exists() else ""


def name_of(template: str) -> str:
    words = template.split()
    if template == "run q1":
        return "run, after labels"
    return " ".join(words[:2]) if words[0] in ("probes", "keys", "labels", "import") else words[0]


def time_commands(top: Path, workloads: int, url: str) -> Iterator[tuple[str, float]]:
    root = top / "work"
    root.mkdir(parents=True)
    write_inputs(top, workloads)
    write_audit(root, workloads)
    colleague = Identity.generate().public
    for template in COMMANDS:
        name = name_of(template)
        command = template.format(probe=first_probe(root), url=url, colleague=colleague)
        arguments = (sys.executable, "-m", "evalgap", *shlex.split(command))
        if name == "fit":
            run(root, *arguments)  # The compiler's time is paid once on a machine.
        seconds = cpu_seconds(partial(run, root, *arguments))
        print(f"{top.name}: {name} {seconds:.2f}", file=sys.stderr)
        yield name, seconds
        if name == "report":
            identity = ("-c", "user.name=lead", "-c", "user.email=lead@example.org")
            run(root, "git", "add", "--all")
            run(root, "git", *identity, "commit", "--no-verify", "--message", "Audit")
            yield from time_workspace(root)
        if name == "labels export":
            label_everything(top / "sheet.csv")


def label_everything(sheet: Path) -> None:
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label_accuracy": "1"} for row in rows)


def forgotten_commands() -> list[str]:
    names = set()
    for name, command in typer.main.get_command(app).commands.items():
        names |= {f"{name} {member}" for member in getattr(command, "commands", ())} or {name}
    return sorted(names - set(map(name_of, COMMANDS)) - NOT_TIMED.keys())


def time_workspace(root: Path) -> Iterator[tuple[str, float]]:
    """Each method's second call, by which time its libraries are loaded."""
    logging.getLogger("evalgap").setLevel(logging.ERROR)
    workspace = Workspace(root)
    calls: dict[str, Callable[[], object]] = {
        "plan": partial(workspace.plan, "q1"),
        "gate": partial(workspace.gate, "q1"),
        "status": workspace.status,
    }
    for name, call in calls.items():
        call()
        yield f"Workspace.{name}", cpu_seconds(call, own=True)
    yield "Workspace.run", cpu_seconds(partial(workspace.run, "q1"), own=True)


def main() -> int:
    # As an install does. With PYTHONDONTWRITEBYTECODE, each command would compile its modules.
    compileall.compile_dir(Path(evalgap.__file__).parent, quiet=1)
    with (
        tempfile.TemporaryDirectory() as temporary,
        ThreadingHTTPServer(("127.0.0.1", 0), Sums) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        top = Path(temporary).resolve()
        os.environ["EVALGAP_IDENTITY"] = str(top / "identity.key")
        os.environ["XDG_STATE_HOME"] = str(top / "state")
        os.environ["DVC_NO_ANALYTICS"] = "1"
        url = f"http://127.0.0.1:{server.server_port}/v1"
        small, large = (
            dict(time_commands(top / size, workloads, url)) for size, workloads in SIZES.items()
        )
        server.shutdown()
    pandas = min(
        cpu_seconds(partial(run, Path.cwd(), sys.executable, "-c", "import pandas"))
        for _ in range(3)
    )
    print(f"{'CPU seconds':<28}{'small':>8}{'large':>8}{'ratio':>8}")
    for name in small:
        print(f"{name:<28}{small[name]:8.2f}{large[name]:8.2f}{large[name] / small[name]:8.1f}")
    print(f"{'import pandas':<28}{pandas:8.2f}")
    faults = [f"{name} grows too fast" for name in small if large[name] > MOST_GROWTH * small[name]]
    faults += [f"{name} is slow" for name in LIGHT if small.get(name, 0) > LIGHT_BUDGET * pandas]
    faults += [f"{name} is not timed" for name in forgotten_commands()]
    print("\n".join(faults))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
