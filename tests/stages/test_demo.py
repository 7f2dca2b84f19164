import json
import re
import socket

import pytest
from typer.testing import CliRunner

from evalgap.cli.app import app
from evalgap.spec.errors import InputError, OutsideError
from evalgap.stages.demo import story
from evalgap.stages.demo.stockroom import CAUSES
from evalgap.stages.workspace import Workspace


def test_the_demo_recovers_what_it_planted_offline_and_leaves_only_its_report(
    tmp_path, monkeypatch
):
    def no_network(*arguments):
        raise AssertionError("The demo opened a connection.")

    user, out = tmp_path / "user", tmp_path / "out"
    user.mkdir()
    (user / "key").write_text("not a key, so reading it would fail")
    monkeypatch.chdir(user)
    monkeypatch.setenv("EVALGAP_IDENTITY", str(user / "key"))
    monkeypatch.setenv("EVALGAP_TRUSTED_RECORD", "of the user's own registry")
    monkeypatch.setenv("XDG_STATE_HOME", str(user / "state"))
    monkeypatch.setattr(socket.socket, "connect", no_network)

    run = CliRunner().invoke(app, ["demo", "--out", str(out)], catch_exceptions=False)

    assert run.exit_code == 0
    assert "This is a simulation" in run.stdout
    assert str(out / "report.pdf") in run.stdout
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF")
    results = json.loads((out / "results.json").read_text())
    for workload, cause in CAUSES.items():
        accuracy = results["workloads"][workload]["dimensions"]["accuracy"]
        row = re.search(rf"{workload} +{cause} +−30\.0 +−([\d.]+) .* (\w+) *\n", run.stdout)
        assert float(row[1]) == pytest.approx(-100 * accuracy["terms"][cause]["mean"], abs=0.051)
        assert float(row[1]) == pytest.approx(30, abs=10)
        assert (row[2] == "supported") == (cause == "residual")
    assert [path.name for path in user.iterdir()] == ["key"]


def test_the_demo_never_overwrites_files_that_it_did_not_write(tmp_path):
    (tmp_path / "results.json").write_text("a real audit's")
    with pytest.raises(InputError, match="Name another folder"):
        story.run_demo(tmp_path)
    with pytest.raises(InputError, match="Name another folder"):
        story.run_demo(tmp_path / "results.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a real audit's"]


def test_a_second_run_replaces_the_first_and_keeps_its_html_if_the_pdf_fails(tmp_path, monkeypatch):
    roots = []

    def stops_at_the_pdf(workspace, name, progress):
        roots.append(workspace.root)
        workspace.audit(name).out.mkdir()
        (workspace.audit(name).out / "report.html").write_text(f"run {len(roots)}")
        raise OutsideError("Pango is missing.")

    monkeypatch.setattr(story, "build_workspace", lambda root, seed: Workspace(root))
    monkeypatch.setattr(story, "run_audit", stops_at_the_pdf)
    for _ in range(2):
        with pytest.raises(OutsideError, match=re.escape(str(tmp_path / "report.html"))):
            story.run_demo(tmp_path)
    assert (tmp_path / "report.html").read_text() == "run 2"
    assert not any(root.exists() for root in roots)
