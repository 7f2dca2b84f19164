from pathlib import Path

import pytest

from evalgap.scaffold.init import init_workspace, scaffold
from evalgap.spec.errors import InputError
from evalgap.workspace.dvc import pipeline_text
from evalgap.workspace.folders import WorkspaceFolder

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def own_key(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "identity.key"))


def test_init_keeps_what_the_folder_holds(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/.gitignore").write_text("/notes")
    init_workspace(tmp_path / "work", "lead")
    assert (tmp_path / "work/.gitignore").read_text().startswith("/notes\n")
    assert "analytics = false" in (tmp_path / "work/.dvc/config").read_text()


def test_init_never_replaces_a_registry(tmp_path):
    init_workspace(tmp_path / "work", "lead")
    with pytest.raises(InputError, match="already holds registry"):
        init_workspace(tmp_path / "work", "other")


def test_a_refused_init_can_be_tried_again(tmp_path):
    with pytest.raises(InputError):
        init_workspace(tmp_path / "work", "")
    assert init_workspace(tmp_path / "work", "lead").root == tmp_path / "work"


def test_a_workspace_is_found_from_below(tmp_path, monkeypatch):
    workspace = init_workspace(tmp_path / "work", "lead")
    monkeypatch.chdir(tmp_path / "work/audits")
    assert WorkspaceFolder.find() == workspace
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="evalgap init"):
        WorkspaceFolder.find()


def test_this_repository_runs_the_pipeline_that_init_writes():
    assert (ROOT / "dvc.yaml").read_text() == scaffold("root-pipeline.yaml")
    example = WorkspaceFolder(ROOT).audit("example")
    assert (example.path / "dvc.yaml").read_text() == pipeline_text(example)
