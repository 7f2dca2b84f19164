"""A small real workspace, driven through the commands that a user types."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from evalgap.workspace.folders import WorkspaceFolder

AUDIT = """\
format: 1
release: "2027.1"
seed: 7
system:
  provider: openai
  model: support-bot
  version: "2026-11-20"
  base_url: BASE_URL
  tuned_on_eval_data: unknown
harness:
  eval: {name: bench-runner, temperature: 0, max_tokens: 64}
  production:
    name: support-app
    system_prompt: You answer for the billing desk.
    temperature: 0
    max_tokens: 256
benchmarks:
  - {name: billing-qa, split: test, scoring_script: score.py, last_run: 2026-12-01}
traffic: {file: traffic.jsonl, consent: shadow, redacted: true}
safety_dimensions: [refusal]
workloads:
  - name: billing
    benchmark: billing-qa
    traffic_share: 1.0
    failure_cost: A bill goes out with a wrong sum.
    tolerance: 0.10
    owner: billing-team
    probes: 10
    grader: numeric
    frame: "Question: {task}\\n{instruction}\\nAnswer:"
    instruction: Reply with the number only.
"""


def sums(count, start=0, marker=""):
    for index in range(start, start + count):
        a, b = 1000 + 7 * index, 2000 + 13 * index
        yield {
            "workload": "billing",
            "eval": f"Two invoices are for {a} and {b} EUR. What is their total?{marker}",
            "paraphrase": f"Find the sum in EUR of bills for {a} and for {b}.{marker}",
            "production": f"hey i got {a} and {b} on my bills whats that together{marker}",
            "thread": [
                {"role": "user", "content": f"quick billing thing{marker}"},
                {"role": "assistant", "content": "Of course."},
            ],
            "gold": str(a + b),
        }


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def adds_up(seen):
    return str(sum(map(int, re.findall(r"\b\d{4}\b", seen.prompt)[-2:])))


def write_audit(root, base_url, name="q1", text=AUDIT):
    folder = root / "audits" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "audit.yaml").write_text(text.replace("BASE_URL", base_url))
    rows = (
        {"workload": "billing", "messages": [{"role": "user", "content": f"where is bill {n}"}]}
        for n in range(12)
    )
    (folder / "traffic.jsonl").write_text(json_lines(rows))
    return folder


class User:
    """Someone at a terminal, with their own key file and no git identity."""

    def __init__(self, home, root, bin=Path(sys.executable).parent, **env):
        self.root, self.printed = root, ""
        self.env = os.environ | {
            "PATH": f"{bin}{os.pathsep}{os.environ['PATH']}",
            "EVALGAP_IDENTITY": str(home / "identity.key"),
            "XDG_STATE_HOME": str(home / "state"),
            "COLUMNS": "200",
            **env,
        }
        home.mkdir(parents=True, exist_ok=True)
        root.mkdir(parents=True, exist_ok=True)

    def run(self, *command, status=0, stdin=""):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.root,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
        )
        self.printed += done.stdout + done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def evalgap(self, *arguments, **options):
        return self.run("evalgap", *arguments, **options)

    def git(self, *arguments):
        identity = ("-c", "user.name=lead", "-c", "user.email=lead@example.org")
        return self.run("git", *identity, *arguments).stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Keep the audit")

    def start(self, probes):
        self.evalgap("init", ".", "--name", "lead")
        self.evalgap("probes", "add", "-", stdin=json_lines(probes))
        return self

    def ledger(self):
        return self.git("for-each-ref", "--format=%(objectname)", "refs/heads/probe-ledger")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def act_as(patch, home):
    """Gives this process the key of the `User` who lives in `home`."""
    patch.setenv("EVALGAP_IDENTITY", str(home / "identity.key"))
    patch.setenv("XDG_STATE_HOME", str(home / "state"))


def keyless_copy(top, folder, patch):
    """Enters a copy of `top`/work with no key, and gives its audit."""
    shutil.copytree(top, folder, dirs_exist_ok=True)
    patch.chdir(folder / "work")
    act_as(patch, folder / "no-key")
    return WorkspaceFolder(folder / "work").audit("q1")
