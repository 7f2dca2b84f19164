"""Run the demo in a workspace that is thrown away, and keep what there is to read."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from evalgap.registry.trust import TRUSTED_VARIABLE
from evalgap.spec.errors import InputError, OutsideError
from evalgap.stages.demo.recovery import Recovery, recoveries
from evalgap.stages.demo.stockroom import build_workspace, model_options, write_audit
from evalgap.stages.progress import Progress, silent
from evalgap.stages.run import run_audit

SEED = 1

_KEPT = ("audit.yaml", "out/scores.csv", "out/results.json", "out/report.html", "out/report.pdf")
_LABEL = "SIMULATION.txt"


@dataclass(frozen=True)
class Demo:
    recoveries: list[Recovery]
    level: float
    """Of the intervals."""
    pdf: Path


def run_demo(out: Path | None = None, progress: Progress = silent) -> Demo:
    """Leaves its files in `out`, or in a new temporary folder. It replaces only its own."""
    out = _claim(out or Path(tempfile.mkdtemp(prefix="evalgap-demo-")))
    with _throw_away_folder() as root:
        workspace = build_workspace(root, SEED)
        endpoint: dict[str, JsonValue] = {"provider": "simulated", "options": model_options(SEED)}
        folder = write_audit(workspace, "simulation", endpoint, SEED)
        try:
            results = run_audit(workspace, folder.name, progress)
        except OutsideError as error:
            # Without Pango only the PDF fails, and the HTML report is still worth having.
            if not (folder.out / "report.html").exists():
                raise
            raise OutsideError(f"{error}\nThe HTML report: {out / 'report.html'}") from None
        finally:
            _keep(folder.path, out)
    return Demo(recoveries(results), results.settings.level, out / folder.pdf.name)


@contextmanager
def _throw_away_folder() -> Iterator[Path]:
    """The record that a CI job is told to trust belongs to its own registry, not the demo's."""
    trusted = os.environ.pop(TRUSTED_VARIABLE, None)
    try:
        with tempfile.TemporaryDirectory(prefix="evalgap-demo-workspace-") as root:
            yield Path(root)
    finally:
        if trusted is not None:
            os.environ[TRUSTED_VARIABLE] = trusted


def _claim(out: Path) -> Path:
    try:
        taken = [Path(name).name for name in _KEPT if (out / Path(name).name).exists()]
        if taken and not (out / _LABEL).exists():
            raise InputError(
                f"{out} holds {', '.join(taken)}, which the demo did not write.\n"
                "Name another folder with --out."
            )
        out.mkdir(parents=True, exist_ok=True)
        (out / _LABEL).write_text(
            "`evalgap demo` wrote this audit of a simulated model, and replaces it on each run.\n"
        )
    except OSError as error:
        raise InputError(
            f"The demo cannot write in {out}: {error.strerror}.\nName another folder with --out."
        ) from None
    return out.resolve()


def _keep(audit: Path, out: Path) -> None:
    for made in (audit / name for name in _KEPT):
        (out / made.name).unlink(missing_ok=True)
        if made.exists():
            shutil.copyfile(made, out / made.name)
