"""Runs a manual page as its reader would, from a copy of the checkout.

A `sh` block's lines are run, and a block whose first line is `# PATH` is written to that file.
One that starts with `# In PATH` fills in that file's empty fields.
evalgap's own commands run in this process, so the model is compiled once for all pages.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support.drafts import evalgap
from typer.testing import CliRunner

from evalgap.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"
PAGE_URL = "http://127.0.0.1:8000/v1"


def run_page(name, base_url, tmp_path, monkeypatch, instead=None, start="evalgap", failing=()):
    """Gives what each command printed. `instead` swaps whole commands for others, and those
    in `failing` must exit 1."""
    shutil.copytree(DOCS / "tutorial", tmp_path / "evalgap" / "docs" / "tutorial")
    shutil.copytree(DOCS / "tutorial", tmp_path / "inputs")
    (tmp_path / start).mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / start)
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "key"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "lead")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "lead@example.org")
    page = (DOCS / name).read_text("utf-8").replace(PAGE_URL, base_url)
    printed = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.S | re.M):
        if language == "sh":
            for line in filter(None, block.replace("\\\n", " ").splitlines()):
                command = shlex.join(shlex.split(line, comments=True))
                if command in failing:
                    printed[command] = _run_failing(command)
                else:
                    printed[command] = _run((instead or {}).get(command, command), monkeypatch)
        elif file := re.match(r"# (\S+/\S+)\n", block):
            Path(file[1]).write_text(block, "utf-8")
        elif file := re.match(r"# In (\S+)\n", block):
            text = Path(file[1]).read_text("utf-8").replace(PAGE_URL, base_url)
            for line in block.splitlines()[1:]:
                empty = rf"^{line.partition(':')[0]}: *(#.*)?$"
                text, filled = re.subn(empty, line, text, flags=re.M)
                assert filled == 1, line
            Path(file[1]).write_text(text, "utf-8")
    return printed


def _run_failing(command):
    result = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
    assert result.exit_code == 1, result.output
    return result.output


def _run(command, monkeypatch):
    program, *arguments = shlex.split(command)
    if program == "evalgap":
        return evalgap(*arguments).output
    if program == "cd":
        monkeypatch.chdir(*arguments)
        return ""
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr
