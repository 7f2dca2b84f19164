"""Where things lie in a workspace."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from evalgap.spec.errors import InputError, RuleError


@dataclass(frozen=True)
class WorkspaceFolder:
    root: Path

    @classmethod
    def find(cls, start: Path | None = None) -> "WorkspaceFolder":
        """The nearest workspace at or above `start`, which is by default the current folder."""
        here = (start or Path()).resolve()
        if not here.exists():
            raise InputError(f"{here} does not exist.\nCheck the path.")
        for folder in (here, *here.parents):
            if (folder / "registry" / "policy.yaml").is_file():
                return cls(folder)
        raise InputError(
            f"{here} is not in a workspace: no registry/policy.yaml here or above.\n"
            "Change to one, or make one with `evalgap init DIR --name NAME`."
        )

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    def audits(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("audits/*/audit.yaml"))

    def audit(self, name: str) -> "AuditFolder":
        """The audit called `name`. A shell's completion, `audits/NAME/`, is taken too."""
        name = name.removeprefix("audits/").rstrip("/")
        known = self.audits()
        if name not in known:
            others = f"The audits here: {', '.join(known)}." if known else "Write it first."
            raise InputError(f"audits/{name}/audit.yaml does not exist.\n{others}")
        return AuditFolder(self, name)


@dataclass(frozen=True)
class AuditFolder:
    workspace: WorkspaceFolder
    name: str

    @property
    def path(self) -> Path:
        return self.workspace.root / "audits" / self.name

    @property
    def spec(self) -> Path:
        return self.path / "audit.yaml"

    @property
    def out(self) -> Path:
        return self.path / "out"

    @property
    def draw(self) -> Path:
        return self.out / "draw.json"

    @property
    def transcripts(self) -> Path:
        return self.out / "transcripts"

    @property
    def scores(self) -> Path:
        return self.out / "scores.csv"

    @property
    def label_saves(self) -> Path:
        return self.path / "labels"

    @property
    def correction_saves(self) -> Path:
        return self.path / "corrections"

    @property
    def labels(self) -> Path:
        """Written by 0.2.0 and earlier. It is still read, as is `corrections`."""
        return self.path / "labels.csv"

    @property
    def corrections(self) -> Path:
        return self.path / "corrections.csv"

    @property
    def measures(self) -> Path:
        return self.out / "measures.json"

    @property
    def results(self) -> Path:
        return self.out / "results.json"

    @property
    def explanation(self) -> Path:
        return self.out / "explanation.json"

    @property
    def pdf(self) -> Path:
        return self.out / "report.pdf"

    def made_by(self, path: Path, stage: str) -> Path:
        """`path`, once it is known to exist."""
        if not path.exists():
            raise InputError(
                f"{path.relative_to(self.workspace.root)} does not exist.\n"
                f"Run `evalgap {stage} {self.name}`, or every stage with `evalgap run {self.name}`."
            )
        return path

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Refuses a second process. The system frees the lock when its holder dies."""
        lock = FileLock(self.workspace.root / ".dvc" / "tmp" / f"evalgap-{self.name}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise RuleError(
                f'Another process is running audit "{self.name}".\nWait for it, or stop it.'
            ) from None
        try:
            yield
        finally:
            lock.release()
