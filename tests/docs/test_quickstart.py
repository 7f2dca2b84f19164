"""The README's first screen and the quickstart, run as they are printed, on a scripted model."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from support.drafts import asks, drafting, evalgap
from support.first_looks import accuracy
from support.pages import DOCS, PAGE_URL, run_page
from support.registry import decoded
from support.server import Server

from evalgap import Workspace

INPUTS = DOCS / "tutorial"


def rows_of(name):
    return list(map(json.loads, (INPUTS / name).read_text("utf-8").splitlines()))


def word_problems():
    """Solves every problem, unless it is in the words that the scripted writer gives users."""
    golds = {row["question"].lower(): row["answer"].split()[-1] for row in rows_of("items.jsonl")}

    def solve(prompt):
        return next((gold for task, gold in golds.items() if asks(prompt, task)), "unknown")

    def reply(seen):
        if seen.body["model"] == "writer":
            return drafting(solve)(seen.prompt)
        return "0" if "hiya" in seen.prompt else solve(seen.prompt)

    return reply


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("evalgap ")]


def test_the_readme_begins_with_a_first_look_that_runs(tmp_path, monkeypatch):
    _, *arguments = commands_of(DOCS.parent / "README.md")[0]
    assert arguments[0] == "quick"
    (tmp_path / "docs").symlink_to(DOCS)
    monkeypatch.chdir(tmp_path)
    with Server(word_problems()) as server:
        evalgap(*(word.replace(PAGE_URL, server.base_url) for word in arguments))
    assert accuracy(tmp_path / "look")["eval"]["mean"] == 1
    assert (tmp_path / "look" / "report.pdf").stat().st_size


def test_the_quickstart_goes_from_a_first_look_to_a_gate_that_finds_the_gap(tmp_path, monkeypatch):
    assert commands_of(DOCS / "quickstart.md")[0][1] == "quick"
    monkeypatch.setattr("evalgap.report.render.render_pdf", lambda html: b"")  # PDFs are slow.
    with Server(word_problems()) as server:
        failing = ["evalgap gate q1"]
        run_page(
            "quickstart.md", server.base_url, tmp_path, monkeypatch, start=".", failing=failing
        )
    assert accuracy(tmp_path / "look")["terms"]["shift"]["high"] < 0

    audited = accuracy(Path("audits/q1/out"))
    assert (audited["eval"]["mean"], audited["production"]["mean"], audited["probes"]) == (1, 0, 12)
    failed = {check.id for check in Workspace().gate("q1").having("fail")}
    assert "maths/accuracy/tolerance" in failed

    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"])
    (tmp_path / "objects").write_bytes(objects)
    readable = decoded(tmp_path / "objects")
    secrets = [row["messages"][0]["content"] for row in rows_of("chat-log.jsonl")]
    secrets += [row["question"] for row in rows_of("items.jsonl")]
    assert b"homework-bot" in readable and b"traffic.jsonl" in readable
    assert [text for text in secrets if text.encode() in readable] == []
