import pytest
from support.releases import Team, sound
from support.server import Server
from support.workspaces import act_as


@pytest.fixture
def team(tmp_path, monkeypatch):
    act_as(monkeypatch, tmp_path / "home")
    # The classifier of wording takes most of a small audit's time, and decides nothing here.
    monkeypatch.setattr("evalgap.pipeline.measure.against_traffic", lambda *_: None)
    with Server(sound) as server:
        yield Team.start(tmp_path / "work", server)
