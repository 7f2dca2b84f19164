"""Runs the real harnesses on a loopback server, imports their output, and compares the scores.

    python benchmarks/harnesses.py [--inspect PATH] [--lm-eval PATH] [--promptfoo PATH] [--keep DIR]

Each PATH is that tool's executable, installed apart from evalgap. Exits 1 if a score differs from
the tool's own, or if an eval run and a production run do not join.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from evalgap.importing.results import import_results
from evalgap.readers.logs.stream import stream_sessions

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.server import Seen, Server, failure

Check = tuple[str, object, object]
"""What is compared, evalgap's figure, and the tool's."""

SUMS = [(number, 2 * number + 1) for number in range(1, 9)]
FAILING = 8
"""The server answers this sum with an error, for the tools that can carry on."""
WORDINGS = {"eval": "Compute {a} + {b}.", "production": "hey whats {a} + {b}"}

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import Score, match, mean, scorer

@scorer(metrics={"short": [mean()], "polite": [mean()]})
def style():
    async def score(state, target):
        return Score(value={"short": len(state.output.completion) < 4, "polite": "P"})
    return score

@task
def sums(rung="eval"):
    fields = FieldSpec(input=rung, target="gold")
    return Task(json_dataset("sums.jsonl", fields), scorer=[match(numeric=True), style()], epochs=2)
"""


def answer(seen: Seen) -> object:
    """Right for most sums, less often when asked casually, and sometimes in a sentence."""
    found = re.findall(r"(\d+) \+ (\d+)", seen.text)
    a, b = map(int, found[-1]) if found else (0, 0)
    if a == FAILING and seen.body["model"] != "steady":
        return failure(400)
    total = a + b + (a % (2 if "hey" in seen.text else 4) == 0)
    return f"That makes {total}" if a % 3 == 0 else str(total)


def run(folder: Path, *command: object, allowed: tuple[int, ...] = (0,), **settings: str) -> str:
    """The tool gets a home of its own, none of the caller's keys, and a proxy that refuses all:
    promptfoo reports to its makers that telemetry is off."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_API_KEY": "none"}
    words = list(map(str, command))
    with Server(lambda seen: failure(403)) as dead_end:
        proxy = dead_end.base_url.removesuffix("/v1")
        environment |= {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}
        done = subprocess.run(
            words,
            cwd=folder,
            env=environment | settings,
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode not in allowed:
        sys.exit(f"{words[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def imported(
    path: Path, rung: str, *scores: str, table: Path | None = None, prompt: int | None = None
) -> list[dict[str, str]]:
    text = import_results(path, "sums", rung, scores=scores, prompt=prompt, after=table)
    if table:
        table.write_text(text)
    return [row for row in csv.DictReader(text.splitlines()) if row["rung"] == rung]


def mean(rows: list[dict[str, str]]) -> float:
    scores = [float(row["accuracy"]) for row in rows if row["accuracy"]]
    return sum(scores) / len(scores)


def joined(table: Path) -> Check:
    rows = list(csv.DictReader(table.read_text().splitlines()))
    first, second = ({row["probe"] for row in rows if row["rung"] == rung} for rung in WORDINGS)
    return "probes in both runs", len(first & second), len(SUMS)


def inspect(tool: Path, folder: Path, url: str) -> Iterator[Check]:
    (folder / "task.py").write_text(INSPECT_TASK)
    for rung, form in zip(WORDINGS, ("eval", "json"), strict=True):
        options = ("--log-dir", rung, "--log-format", form, "--no-fail-on-error", "--display=none")
        model = ("--model", "openai-api/loop/flaky", "--model-base-url", url)
        run(
            folder,
            tool,
            "eval",
            "task.py",
            "-T",
            f"rung={rung}",
            *model,
            *options,
            LOOP_API_KEY="none",
        )
        [log] = (folder / rung).glob(f"2*.{form}")
        header = json.loads(run(folder, tool, "log", "dump", "--header-only", log))
        own = {score["name"]: score["metrics"] for score in header["results"]["scores"]}
        rows = imported(log, rung, table=folder / "scores.csv")
        yield f".{form} accuracy", mean(rows), own["match"]["accuracy"]["value"]
        for key in ("short", "polite"):
            yield f".{form} {key}", mean(imported(log, rung, key)), own[key]["mean"]["value"]
        errors = header["results"]["total_samples"] - header["results"]["completed_samples"]
        yield f".{form} errors", sum(row["unscored"] == "error" for row in rows), errors
        replies = sum(s.messages[-1].role == "assistant" for s in stream_sessions(log))
        yield f".{form} transcripts with a reply", replies, header["results"]["completed_samples"]
    yield joined(folder / "scores.csv")


def lm_eval(tool: Path, folder: Path, url: str) -> Iterator[Check]:
    patterns = {"strict": r"^(\d+)$", "flexible": r"(\d+)"}
    for rung in WORDINGS:
        task = {
            "task": f"sums_{rung}",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": "sums.jsonl"}},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": rung,
            "doc_to_target": "gold",
            "metric_list": [{"metric": "exact_match", "aggregation": "mean"}],
            "filter_list": [
                {
                    "name": name,
                    "filter": [
                        {"function": "regex", "regex_pattern": pattern},
                        {"function": "take_first"},
                    ],
                }
                for name, pattern in patterns.items()
            ],
        }
        (folder / f"{rung}.yaml").write_text(json.dumps(task))
    model = f"model=steady,base_url={url}/chat/completions,tokenizer_backend=None"
    run(
        folder,
        *(tool, "--model", "local-chat-completions", "--model_args", model, "--include_path", "."),
        *("--tasks", "sums_eval,sums_production", "--apply_chat_template", "--log_samples"),
        *("--output_path", "out"),
        HF_HUB_OFFLINE="1",
        HF_DATASETS_OFFLINE="1",
    )
    totals = json.loads(next(folder.glob("out/*/results_*.json")).read_text())["results"]
    for rung in WORDINGS:
        [log], own = folder.glob(f"out/*/samples_sums_{rung}_*"), totals[f"sums_{rung}"]
        rows = imported(log, rung, table=folder / "scores.csv")
        yield f"{rung} strict", mean(rows), own["exact_match,strict"]
        yield f"{rung} flexible", mean(imported(log, rung, "flexible")), own["exact_match,flexible"]
        yield f"{rung} rows", len(rows), len(SUMS)
    yield joined(folder / "scores.csv")


def promptfoo(tool: Path, folder: Path, url: str) -> Iterator[Check]:
    models = ("steady", "flaky")
    config = {
        "prompts": [text.format(a="{{a}}", b="{{b}}") for text in WORDINGS.values()],
        "providers": [
            {"id": f"openai:chat:{name}", "label": name, "config": {"apiBaseUrl": url}}
            for name in models
        ],
        "tests": [
            {"vars": {"a": a, "b": b}, "assert": [{"type": "equals", "value": str(a + b)}]}
            for a, b in SUMS
        ],
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    off = {
        f"PROMPTFOO_DISABLE_{name}": "1"
        for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    }
    options = ("--repeat", 2, "--no-cache", "--no-share", "-o", "out.json", "out.jsonl")
    run(folder, tool, "eval", *options, allowed=(0, 100), **off)
    columns = json.loads((folder / "out.json").read_text())["results"]["prompts"]
    for form in ("json", "jsonl"):
        table = folder / f"scores-{form}.csv"
        for number, rung in enumerate(WORDINGS, 1):
            rows = imported(folder / f"out.{form}", rung, table=table, prompt=number)
            for column in (c for c in columns if c["raw"] == config["prompts"][number - 1]):
                cells = [row["accuracy"] for row in rows if row["system"] == column["provider"]]
                yield (
                    f".{form} {rung} {column['provider']} passes, failures, errors",
                    [cells.count(cell) for cell in ("1", "0", "")],
                    [column["metrics"][f"test{kind}Count"] for kind in ("Pass", "Fail", "Error")],
                )
        yield joined(table)


def main() -> int:
    tools = {"inspect": inspect, "lm_eval": lm_eval, "promptfoo": promptfoo}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in (*tools, "keep"):
        parser.add_argument(f"--{name.replace('_', '-')}", type=lambda text: Path(text).absolute())
    given = vars(parser.parse_args())
    if not any(given[name] for name in tools):
        parser.error("name at least one tool")
    items = [
        {"gold": str(a + b)} | {rung: text.format(a=a, b=b) for rung, text in WORDINGS.items()}
        for a, b in SUMS
    ]
    wrong = 0
    with tempfile.TemporaryDirectory() as scratch, Server(answer) as server:
        for name in (name for name in tools if given[name]):
            folder = Path(given["keep"] or scratch, name)
            folder.mkdir(parents=True)
            (folder / "sums.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
            for what, ours, theirs in tools[name](given[name], folder, server.base_url):
                same = abs(ours - theirs) < 1e-9 if isinstance(ours, float) else ours == theirs
                print(f"{name} {what}: {ours}", "ok" if same else f"EXPECTED {theirs}", flush=True)
                wrong += not same
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
