"""The package as a user gets it, outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.server import Server
from support.workspaces import User, adds_up, sums, write_audit

ROOT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def wheel(folder):
    uv("build", ROOT, "--out-dir", folder / "dist")
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    source = User(folder / "home", folder / "source")
    shutil.copytree(ROOT / "src", source.root / "src")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source.root)
    source.git("init")
    source.commit()
    return f"git+{source.root.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_init_and_dvc_repro_make_a_report(source, tmp_path):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    pins = ROOT / "constraints.txt"
    uv("pip", "install", "--python", venv, "--constraint", pins, source(tmp_path))
    user = User(tmp_path / "home", tmp_path / "work", bin=venv / "bin").start(sums(30))
    assert str(venv) in user.run("python", "-c", "import evalgap; print(evalgap.__file__)").stdout
    with Server(adds_up) as server:
        folder = write_audit(user.root, server.base_url)
        user.evalgap("pipeline", "q1")
        user.run("dvc", "repro")
    assert (folder / "out/report.pdf").read_bytes().startswith(b"%PDF")
