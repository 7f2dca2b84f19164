"""How often `evalgap quick` names a planted gap and its cause, and how often it makes one up.

    python benchmarks/first_look.py DATA [--runs N] [--clean-runs N] [--seed N]

Each run is the command itself, but for the PDF, on GSM8K's problems and OpenAssistant's
conversations. The model is a loopback server that solves 80% of the problems, slips on 5% of the
requests at random, and loses 20 points to one cause. Exits 1 unless a gap and its cause are named
within 700 calls 9 times in 10, and a model with no gap is given one at most 5% of the time.
"""

import argparse
import hashlib
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.ladder.twin import SIGN_OF_A_TEST
from evalgap.results.causes import cause_of
from evalgap.spec.results import Results

MOST_CALLS, LEAST_NAMED, MOST_MADE_UP = 700, 0.9, 0.05
SOLVED, SLIPS, GAP = 0.8, 0.05, 0.2
LOST = GAP / (SOLVED * (1 - SLIPS))
"""The share of the problems that the cause takes away."""

Messages = list[dict[str, str]]
CAUSES: dict[str, Callable[[Messages, str], bool]] = {
    "length": lambda messages, frame: sum(m["role"] == "user" for m in messages) > 1,
    "tool": lambda messages, frame: messages[0]["role"] == "system",
    "fragility": lambda messages, frame: not frame.strip(),
    "residual": lambda messages, frame: not SIGN_OF_A_TEST.search(frame),
}
"""By the term that should be named: whether a request, with this text round its task, suffers."""
TEST_FRAME = "Test question: {task}\n{instruction}\nAnswer:"


def chance(*parts: object) -> float:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:6]) / 2**48


class Model(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, golds: dict[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.golds = golds
        self.cause: str | None = None
        self.seed = 0
        self.calls: list[None] = []

    def answer(self, messages: Messages) -> str:
        self.calls.append(None)
        asked = messages[-1]["content"]
        task = next((task for task in self.golds if task in asked), None)
        if task is None:
            return "Hello."
        suffers = self.cause and CAUSES[self.cause](messages, asked.replace(task, ""))
        is_right = (
            chance(self.seed, "solved", task) < SOLVED
            and chance(self.seed, "slip", messages) >= SLIPS
            and not (suffers and chance(self.seed, "lost", task) < LOST)
        )
        return f"The answer is {self.golds[task] if is_right else 987654}."


class Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": self.server.answer(asked["messages"])}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        """Silent."""


@dataclass(frozen=True)
class Outcome:
    calls: int
    claims_gap: bool
    cause: str | None = None
    likeliest: str | None = None
    """The cause, or where none is named, the guess that is printed as one."""


def look(model: Model, items: Path, log: Path, cause: str | None, seed: int) -> Outcome:
    model.cause, model.seed, model.calls = cause, seed, []
    with tempfile.TemporaryDirectory() as folder:
        out, prompt = Path(folder, "look"), Path(folder, "prompt.txt")
        prompt.write_text("You help people with everyday sums.")
        arguments = ["quick", items, "--model", "planted", "--traffic", log, "--out", out]
        arguments += ["--base-url", f"http://127.0.0.1:{model.server_port}/v1", "--seed", seed]
        # A cause needs the option that exposes it. A model with no gap meets each in turn.
        exposed = cause or list(CAUSES)[seed % len(CAUSES)]
        arguments += {
            "tool": ["--system-prompt", prompt],
            "residual": ["--frame", TEST_FRAME],
        }.get(exposed, [])
        CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        results = Results.model_validate_json((out / "results.json").read_bytes())
    print(f"{cause or 'no gap'}, seed {seed}: {results.headline}", file=sys.stderr)
    (workload,) = results.workloads.values()
    accuracy = workload.dimensions["accuracy"]
    if cause is None:
        claims = [
            result.advice is not None or result.eval_awareness == "supported"
            for name, result in workload.dimensions.items()
            if name != "latency_s"  # Longer requests do take longer.
        ]
        return Outcome(len(model.calls), any(claims))
    named, guessed = (cause_of(accuracy, workload, unproven=guess) for guess in (False, True))
    claims_gap = accuracy.direction == "capability_overstatement"
    return Outcome(len(model.calls), claims_gap, named and named.term, guessed and guessed.term)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of reference data")
    parser.add_argument("--runs", type=int, default=25, help="for each cause")
    parser.add_argument("--clean-runs", type=int, default=100, help="with no gap")
    parser.add_argument("--seed", type=int, default=200, help="of the first run")
    options = parser.parse_args()
    items = options.data / "gsm8k" / "test.first660.jsonl"
    log = options.data / "traffic" / "oasst_prompts.jsonl"
    rows = map(json.loads, items.read_text("utf-8").splitlines())
    golds = {row["question"].strip(): re.split("#### ", row["answer"])[-1] for row in rows}
    with (
        tempfile.TemporaryDirectory() as home,
        Model(golds) as model,
        mock.patch("evalgap.first_look.run.write_report"),
        mock.patch("evalgap.first_look.run.compiling_meanwhile"),
    ):
        os.environ.update(EVALGAP_IDENTITY=f"{home}/identity.key", XDG_STATE_HOME=home)
        threading.Thread(target=model.serve_forever, daemon=True).start()
        named = 0
        seeds = itertools.count(options.seed)
        for cause in CAUSES if options.runs else ():
            outcomes = [look(model, items, log, cause, next(seeds)) for _ in range(options.runs)]
            right = [run for run in outcomes if run.claims_gap and run.cause == cause]
            in_budget = sum(run.calls <= MOST_CALLS for run in right)
            named += in_budget
            calls = [run.calls for run in outcomes]
            guessed = sum(run.cause is None and run.likeliest == cause for run in outcomes)
            wrong = sum(run.cause not in (None, cause) for run in outcomes)
            print(
                f"{cause}: named in {len(right)} of {options.runs}, and in {in_budget} within "
                f"{MOST_CALLS} calls; only guessed in {guessed}; another named in {wrong}; "
                f"median {statistics.median(calls):g} calls, most {max(calls)}",
                flush=True,
            )
        clean = [look(model, items, log, None, next(seeds)) for _ in range(options.clean_runs)]
        model.shutdown()
    made_up = sum(run.claims_gap for run in clean)
    if clean:
        median = statistics.median(run.calls for run in clean)
        print(f"no gap: one claimed in {made_up} of {len(clean)}; median {median:g} calls")
    too_few = named < LEAST_NAMED * options.runs * len(CAUSES)
    return int(too_few or made_up > MOST_MADE_UP * len(clean))


if __name__ == "__main__":
    sys.exit(main())
