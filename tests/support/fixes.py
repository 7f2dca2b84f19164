"""A finished audit of a loopback model with a planted fault, ready for `explain` and `try`."""

import json
import os
import re
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest
from support.registry import acting_as, command
from support.server import Server
from support.workspaces import AUDIT, adds_up, json_lines, sums, write_audit

from evalgap import Workspace

GUILTY = "Round every total to the nearest hundred."
PROMPT = f"You answer for the billing desk.\nBe polite.\n\n{GUILTY}\nSign with your name.\n"
MARKER = "zanzibar"
PRODUCTION = """\
    system_prompt_file: prompt.txt
    tools: [{name: look_up, result: nothing}]
    temperature: 0.7
"""
FAULTY = (
    AUDIT.replace(
        "    system_prompt: You answer for the billing desk.\n    temperature: 0\n", PRODUCTION
    )
    .replace("probes: 10", "probes: 60")
    .replace("tolerance: 0.10", "tolerance: 0.15")
    .replace("seed: 7", "seed: 7\nladder: pair")
)


def number_of(seen):
    """Which of the sums is asked, or None."""
    asked = re.findall(r"\b\d{4}\b", seen.prompt)
    return (int(asked[-2]) - 1000) // 7 if len(asked) > 1 else None


def losing_a_third(harms):
    """A model that gets every third sum wrong wherever `harms(seen)`."""

    def script(seen):
        number = number_of(seen)
        return "7" if number is not None and number % 3 == 0 and harms(seen) else adds_up(seen)

    return script


def has_the_line(seen):
    return GUILTY in seen.text


@contextmanager
def audited(top, script, text=FAULTY, probes=None, stages=("draw", "collect", "grade", "measure")):
    root = top / "work"
    root.mkdir()
    with (
        pytest.MonkeyPatch.context() as patch,
        Server(script) as server,
        acting_as(top, "lead"),
        mock.patch.dict(os.environ, {"COLUMNS": "200"}),
    ):
        patch.chdir(root)
        command("init", ".", "--name", "lead")
        command("probes", "add", "-", stdin=json_lines(probes or sums(260, marker=f" {MARKER}")))
        folder = write_audit(root, server.base_url, text=text)
        (folder / "prompt.txt").write_text(PROMPT)
        for stage in stages:
            command(stage, "q1")
        server.requests.clear()
        yield SimpleNamespace(root=root, server=server, workspace=Workspace(root), folder=folder)


def as_json(*arguments):
    return json.loads(command(*arguments, "--format", "json"))
