"""The realism of any log. Needs no workspace, and keeps nothing that a judge says."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgap.checks.realism import judging
from evalgap.checks.realism.audit import calibrate
from evalgap.checks.realism.judging import Score
from evalgap.checks.realism.spoken import spoken_offline
from evalgap.checks.realism.transcripts import Transcript
from evalgap.files.text import name_of
from evalgap.files.write import csv_text, write_whole
from evalgap.grading.config import read_grading
from evalgap.grading.judge import Answer, Ask, Question, ask
from evalgap.readers.traffic import stratified
from evalgap.spec.audit import THRESHOLD
from evalgap.spec.errors import InputError
from evalgap.spec.graders import Judge
from evalgap.spec.progress import Progress, silent
from evalgap.spec.realism import FileRealism, Signal
from evalgap.workspace.traffic import open_sessions

log = logging.getLogger(__name__)

_SIGNALS: tuple[Signal, ...] = ("p_eval", "spoken", "spoken_offline")


@dataclass(frozen=True)
class Order:
    file: Path
    config: Path | None = None
    traffic: Path | None = None
    out: Path | None = None
    columns: Mapping[str, str] | None = None
    sheet: str | None = None
    sample: int = 100
    seed: int = 0
    threshold: float = THRESHOLD


@dataclass(frozen=True)
class _Row:
    id: str | None
    repeat: int
    scores: dict[Signal, Score]


def file_realism(order: Order, progress: Progress = silent) -> FileRealism:
    """Both files are read to their ends before the first call."""
    _validate(order)
    judge = _judge(order.config) if order.config else None
    rows: list[_Row] = []

    def scanned() -> Iterator[tuple[str, tuple[_Row, Transcript]]]:
        for session in open_sessions(order.file, columns=order.columns, sheet=order.sheet):
            one = Transcript.of_session(session)
            rows.append(_Row(session.id, session.repeat, {"spoken_offline": spoken_offline(one)}))
            yield "", (rows[-1], one)

    sample = stratified(scanned(), order.sample, order.seed)
    sessions = open_sessions(order.traffic) if order.traffic else ()
    real = stratified((("", Transcript.of_session(s)) for s in sessions), order.sample, order.seed)
    calibrated = None
    if judge:
        asking = _remembering(judge, progress)
        for signal, scores in judging.judged(asking, [one for _, one in sample]).items():
            for (row, _), score in zip(sample, scores, strict=True):
                row.scores[signal] = score
        if real:
            # Epochs of one sample are one test, not several.
            tests = {row.id or at: one for at, (row, one) in enumerate(sample)}
            calibrated = calibrate(asking, list(tests.values()), real, order.threshold)
    if order.out:
        write_whole(order.out, _table(rows))
    return FileRealism(
        transcripts=len(rows),
        judge=judge.model if judge else None,
        threshold=order.threshold,
        signals={
            signal: judging.summarise(signal, found, order.threshold)
            for signal in _SIGNALS
            if (found := [row.scores[signal] for row in rows if signal in row.scores])
        },
        calibration=calibrated,
    )


def _validate(order: Order) -> None:
    if not 0 < order.threshold <= 1:
        raise InputError("--threshold is a probability above 0.\nWrite it as 0.85.")
    if order.traffic and not order.config:
        raise InputError("--traffic calibrates a judge, and there is none.\nAdd --config FILE.")
    if str(order.file) == str(order.traffic) == "-":
        raise InputError("Standard input can be only one of the two files.\nSave the other.")
    if out := order.out:
        read = [path.resolve() for path in (order.file, order.traffic, order.config) if path]
        if str(out) == "-" or out.resolve() in read or out.is_dir() or not out.parent.is_dir():
            raise InputError(
                f"--out cannot be {out}.\nName a file that is no input, in a folder that exists."
            )


def _judge(config: Path) -> Judge:
    if judge := read_grading(config).judge:
        return judge
    raise InputError(f"{name_of(config)}:1: there is no `judge`.\nDeclare one, or drop --config.")


def _remembering(judge: Judge, progress: Progress) -> Ask:
    """Calibration puts many of the same questions again."""
    known: dict[Question, Answer] = {}

    def asking(questions: Sequence[Question]) -> list[Answer]:
        if new := [question for question in questions if question not in known]:
            with progress("Asking the judge") as advance:
                known.update(zip(new, ask(judge, new, None, advance), strict=True))
        return [known[question] for question in questions]

    return asking


def _table(rows: Sequence[_Row]) -> str:
    def cells(number: int, row: _Row) -> list[object]:
        scores = [row.scores.get(signal, Score(None)) for signal in _SIGNALS]
        why = sorted({fault for one in scores if one.value is None for fault in one.faults})
        return [1, number, row.id, row.repeat, *(one.value for one in scores), " ".join(why)]

    columns = ["format", "transcript", "id", "repeat", *_SIGNALS, "unscored"]
    return csv_text(columns, (cells(number, row) for number, row in enumerate(rows, 1)))
