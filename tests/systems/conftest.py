import sys
import textwrap

import pytest
from support.server import Server

from evalgap.systems import user_code


@pytest.fixture
def server(monkeypatch):
    """A healthy server, and a runner that hardly waits between retries."""
    monkeypatch.setattr("evalgap.systems.retry.FIRST_WAIT_S", 0.001)
    with Server() as running:
        yield running


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a module beside an audit.yaml, or elsewhere under its workspace's root."""
    monkeypatch.setattr("evalgap.systems.retry.FIRST_WAIT_S", 0.001)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(user_code, "_folders", [])
    user_code.look_in(tmp_path / "audits" / "q1", tmp_path)

    def write(source, name="audits/q1/desk.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(source))

    return write
