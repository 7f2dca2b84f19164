import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from evalgap.cli import app

HELP = """
import sys
from evalgap.cli.app import app
app(["--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, check=True)
    assert "Stages" in done.stdout
    heavy = {"pymc", "arviz", "openai", "anthropic", "weasyprint", "pandas", "matplotlib", "dvc"}
    assert not heavy & set(done.stderr.split())


def every_command(command, words=()):
    yield words, command
    for name, member in getattr(command, "commands", {}).items():
        yield from every_command(member, (*words, name))


def test_every_help_gives_no_flag_a_value_and_loses_no_text():
    for words, command in every_command(typer.main.get_command(app.app)):
        shown = CliRunner().invoke(app.app, [*words, "--help"], env={"COLUMNS": "400"})
        assert shown.exit_code == 0
        assert "bool" not in shown.stdout.lower(), words
        explained = [p.help for p in command.params if p.help and not p.hidden]
        openings = [re.match(r"[\w ]*", text)[0] for text in explained]
        assert [opening for opening in openings if opening not in shown.stdout] == [], words


def test_a_bug_is_reported_without_its_message(monkeypatch, capsys):
    def broken(**options):
        raise KeyError("the probe's " + "wording")

    monkeypatch.setattr(app, "app", broken)
    monkeypatch.setattr(app, "show_log", lambda: None)
    with pytest.raises(SystemExit) as stop:
        app.main()
    printed = capsys.readouterr().err
    assert stop.value.code == 70
    assert "KeyError" in printed
    assert "wording" not in printed
