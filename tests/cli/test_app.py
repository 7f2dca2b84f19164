import subprocess
import sys

import pytest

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
