"""The demo's steps, each through the stages behind the real commands.

The workspace is thrown away. What there is to read is kept, and replaces only the demo's own files.
"""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from evalgap.api.workspace import Workspace
from evalgap.demo import live
from evalgap.demo.stockroom import (
    AFTER,
    BEFORE,
    EXPLAINED,
    SYSTEM_PROMPT,
    build_workspace,
    model_options,
    write_audit,
)
from evalgap.files.write import write_whole
from evalgap.fixes.explain import Explained
from evalgap.fixes.trying import Tried
from evalgap.gate.decision import gate_on
from evalgap.monitoring.findings import Monitored
from evalgap.monitoring.monitor import monitor
from evalgap.pipeline.collect import collect
from evalgap.pipeline.draw import draw
from evalgap.pipeline.fit import fit
from evalgap.pipeline.grade import grade
from evalgap.pipeline.measure import measure
from evalgap.pipeline.report import report
from evalgap.spec.base import today
from evalgap.spec.errors import InputError, OutsideError
from evalgap.spec.gate import Gate
from evalgap.spec.progress import Advance
from evalgap.spec.results import Results
from evalgap.workspace.folders import AuditFolder, WorkspaceFolder
from evalgap.workspace.outputs import read_outputs

SEED = 1

_SAMPLES = "samples.csv"
_KEPT = (
    "audit.yaml",
    _SAMPLES,
    "out/scores.csv",
    "out/results.json",
    "out/report.html",
    "out/report.pdf",
)
_EARLIER = "before"
_LABEL = "SIMULATION.txt"
_Stage = Callable[[AuditFolder], object]
_STAGES: tuple[_Stage, ...] = (draw, collect, grade, measure, fit)


@dataclass(frozen=True)
class Audited:
    results: Results
    gate: Gate


class Story:
    """Call `audit`, `explain`, `try_cures`, `mitigate` and `watch`, in that order."""

    def __init__(self, root: Path, out: Path) -> None:
        self._root = root
        self.folders = {BEFORE: out / _EARLIER, AFTER: out}
        """Where each audit's files are kept."""
        self.no_pdf: OutsideError | None = None

    def audit(self, advance: Advance) -> Audited:
        return self._audited(BEFORE, advance)

    def explain(self) -> Explained:
        explained = Workspace(self._root).fixes.explain(BEFORE, EXPLAINED)
        self._publish(self._workspace.audit(BEFORE))
        return explained

    def try_cures(self) -> Tried:
        prompt = self._root / "reworded.txt"
        write_whole(prompt, SYSTEM_PROMPT)
        cures = [("--without-tool", "recent_deliveries"), ("--prompt", str(prompt))]
        return Workspace(self._root).fixes.compare(BEFORE, cures, EXPLAINED)

    def mitigate(self, advance: Advance) -> Audited:
        return self._audited(AFTER, advance)

    def watch(self, advance: Advance) -> Monitored:
        folder = self._workspace.audit(AFTER)
        live.write_samples(folder.path / _SAMPLES, today(), SEED, advance)
        outcome = monitor(folder, folder.path / _SAMPLES)
        self._publish(folder)
        advance(live.DAYS + 1, live.DAYS + 1)
        return outcome.monitored

    @cached_property
    def _workspace(self) -> WorkspaceFolder:
        return build_workspace(self._root, SEED)

    def _audited(self, name: str, advance: Advance) -> Audited:
        advance(0, len(_STAGES))
        options = model_options(SEED, tuned=name == AFTER)
        endpoint: dict[str, JsonValue] = {"provider": "simulated", "options": options}
        folder = write_audit(self._workspace, name, endpoint, SEED)
        for done, stage in enumerate(_STAGES, 1):
            stage(folder)
            advance(done, len(_STAGES))
        finished = read_outputs(folder)
        return Audited(finished.results, gate_on(finished, today()))

    def _publish(self, folder: AuditFolder) -> None:
        try:
            report(folder)
        except OutsideError as error:
            # Without Pango only the PDF fails, and the rest of the story is still worth having.
            self.no_pdf = error
        kept = self.folders[folder.name]
        with _writing_in(kept):
            for made in filter(Path.exists, (folder.path / name for name in _KEPT)):
                shutil.copyfile(made, kept / made.name)


@contextmanager
def story(out: Path | None = None) -> Iterator[Story]:
    """Leaves its files in `out`, or in a new temporary folder."""
    out = _claim(out or Path(tempfile.mkdtemp(prefix="evalgap-demo-")))
    # The audits' warnings are printed in their reports, and would drown the story here.
    log = logging.getLogger("evalgap")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory(prefix="evalgap-demo-workspace-") as root:
            told = Story(Path(root), out)
            yield told
    finally:
        log.setLevel(level)
    if told.no_pdf:
        raise told.no_pdf


def _claim(out: Path) -> Path:
    """Clears an earlier run's files, so that two runs are never mixed."""
    ours = [folder / Path(name).name for folder in (out, out / _EARLIER) for name in _KEPT]
    with _writing_in(out):
        taken = [path for path in ours if path.exists()]
        if taken and not (out / _LABEL).exists():
            names = ", ".join(path.relative_to(out).as_posix() for path in taken)
            raise InputError(
                f"{out} holds {names}, which the demo did not write.\n"
                "Name another folder with --out."
            )
        (out / _EARLIER).mkdir(parents=True, exist_ok=True)
        (out / _LABEL).write_text(
            "`evalgap demo` wrote these simulated audits, and replaces them on each run.\n"
        )
        for path in taken:
            path.unlink()
    return out.resolve()


@contextmanager
def _writing_in(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The demo cannot write in {out}: {error.strerror}.\nName another folder with --out."
        ) from None
