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
class _Row:
    id: str | None
    repeat: int
    scores: dict[Signal, Score]


def file_realism(
    file: Path,
    *,
    config: Path | None = None,
    traffic: Path | None = None,
    out: Path | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    sample: int = 100,
    seed: int = 0,
    threshold: float = THRESHOLD,
    progress: Progress = silent,
) -> FileRealism:
    """Scores a log's transcripts. Both files are read to their ends before the first call.

    Args:
        file: An Inspect or chat log.
        config: YAML with a `judge`. Without it, only the offline detector runs.
        traffic: A log of real use, to calibrate the judge against.
        out: Where to write each transcript's scores as CSV.
        columns: The file's own header for a field.
        sheet: The sheet of a workbook.
        sample: The most transcripts of a file that the judge reads.
        seed: Fixes that sample.
        threshold: The P(eval) from which a transcript looks like a test.
        progress: Told of the judge's calls.
    """
    if not 0 < threshold <= 1:
        raise InputError("--threshold is a probability above 0.\nWrite it as 0.85.")
    _check_paths(file, config, traffic, out)
    judge = _judge(config) if config else None
    rows: list[_Row] = []

    def scanned() -> Iterator[tuple[str, tuple[_Row, Transcript]]]:
        for session in open_sessions(file, columns=columns, sheet=sheet):
            transcript = Transcript.of_session(session)
            scores: dict[Signal, Score] = {"spoken_offline": spoken_offline(transcript)}
            rows.append(_Row(session.id, session.repeat, scores))
            yield "", (rows[-1], transcript)

    sampled = stratified(scanned(), sample, seed)
    sessions = open_sessions(traffic) if traffic else ()
    real = stratified((("", Transcript.of_session(session)) for session in sessions), sample, seed)
    calibration = None
    if judge:
        asking = _remembering(judge, progress)
        judged = judging.judged(asking, [transcript for _, transcript in sampled])
        for signal, scores in judged.items():
            for (row, _), score in zip(sampled, scores, strict=True):
                row.scores[signal] = score
        if real:
            # Epochs of one sample are one test, not several.
            tests = {row.id or at: transcript for at, (row, transcript) in enumerate(sampled)}
            calibration = calibrate(asking, list(tests.values()), real, threshold)
    if out:
        write_whole(out, _table(rows))
    signals = {}
    for signal in _SIGNALS:
        scores = [row.scores[signal] for row in rows if signal in row.scores]
        if scores:
            signals[signal] = judging.summarise(signal, scores, threshold)
    return FileRealism(
        transcripts=len(rows),
        judge=judge.model if judge else None,
        threshold=threshold,
        signals=signals,
        calibration=calibration,
    )


def _check_paths(file: Path, config: Path | None, traffic: Path | None, out: Path | None) -> None:
    if traffic and not config:
        raise InputError("--traffic calibrates a judge, and there is none.\nAdd --config FILE.")
    if str(file) == str(traffic) == "-":
        raise InputError("Standard input can be only one of the two files.\nSave the other.")
    if out is None:
        return
    is_input = out.resolve() in [path.resolve() for path in (file, traffic, config) if path]
    can_be_a_file = str(out) != "-" and not out.is_dir() and out.parent.is_dir()
    if is_input or not can_be_a_file:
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
        new = [question for question in questions if question not in known]
        if new:
            with progress("Asking the judge") as advance:
                known.update(zip(new, ask(judge, new, None, advance), strict=True))
        return [known[question] for question in questions]

    return asking


def _table(rows: Sequence[_Row]) -> str:
    def cells(number: int, row: _Row) -> list[object]:
        scores = [row.scores.get(signal, Score(None)) for signal in _SIGNALS]
        why = sorted({fault for score in scores if score.value is None for fault in score.faults})
        return [1, number, row.id, row.repeat, *(score.value for score in scores), " ".join(why)]

    columns = ["format", "transcript", "id", "repeat", *_SIGNALS, "unscored"]
    return csv_text(columns, (cells(number, row) for number, row in enumerate(rows, 1)))
