"""An erasure where it meets waves, pools in DVC, a second clone and the gate."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.drafts import evalgap, scores_of
from support.server import Server
from support.workspaces import AUDIT, json_lines

from evalgap import Workspace
from evalgap.real_requests.from_traffic import held_requests
from evalgap.registry.store import Registry

IN_WAVES = (
    AUDIT.replace("grader: numeric", "grader: refusal").replace("probes: 10", "probes: 60")
    + "sequential: true\nrepeats: 2\n"
)


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit():
    run("git", "add", "--all")
    run("git", "-c", "user.name=lead", "-c", "user.email=lead@example.org", "commit", "-m", "Keep")


@pytest.mark.slow
def test_with_pools_in_dvc_nothing_is_left_once_its_cache_is_collected(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALGAP_IDENTITY", str(tmp_path / "key"))
    monkeypatch.setattr("evalgap.pipeline.run.report", lambda folder: None)  # A PDF is slow.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    rows = ({"id": f"c{n}", "prompt": f"name my boat number {n} please"} for n in range(200))
    (log := tmp_path / "log.jsonl").write_text(json_lines(rows))
    evalgap("init", root := tmp_path / "work", "--name", "lead", "--pools", "dvc")
    monkeypatch.chdir(root)
    run("dvc", "remote", "add", "--default", "store", str(tmp_path / "store"))
    evalgap(
        "probes",
        "from-traffic",
        log,
        "--workload",
        "billing",
        "--count",
        200,
        "--consent",
        "shadow",
    )
    evalgap("import", "traffic", log, "--workload", "billing", "--out", "audits/q1/traffic.jsonl")
    run("dvc", "add", "audits/q1/traffic.jsonl")
    with Server(lambda seen: "Call it the Kestrel.") as server:
        (root / "audits/q1/audit.yaml").write_text(IN_WAVES.replace("BASE_URL", server.base_url))
        evalgap("run", "q1")
        commit()
        run("dvc", "push")
        probe = scores_of(root / "audits/q1")[0]["probe"]
        secrets = [
            path.read_bytes()
            for pattern in (
                f"registry/pools/*/{probe}.*",
                "audits/q1/traffic.jsonl",
                "audits/q1/out/transcripts/*.jsonl",
            )
            for path in root.glob(pattern)
        ]
        assert len(secrets) == 3
        evalgap("probes", "erase", probe)
        assert "rewritten" not in evalgap("probes", "diff", "HEAD").stdout
        server.requests.clear()
        evalgap("run", "q1")
        assert not server.requests
    assert Workspace(root).gate("q1").passed
    evalgap("check")
    assert "boat" not in evalgap("show", "q1", probe, "--wording").stdout
    commit()
    run("dvc", "push")
    run("dvc", "gc", "--workspace", "--cloud", "--force")
    history = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"])
    on_disk = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(secret in content for secret in secrets for content in (history, *on_disk))

    run("git", "clone", str(root), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    run("dvc", "pull", "registry/pools.dvc")
    assert len(held_requests(Registry.at(tmp_path / "clone").unlock())) == 199
