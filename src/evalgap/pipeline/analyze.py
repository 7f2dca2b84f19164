"""Results and a report from a scores table alone, with no workspace and no key."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from evalgap.files.records import write_record
from evalgap.files.text import name_of
from evalgap.files.validation import nearest
from evalgap.readers.scores import read_scores
from evalgap.results.assessment import assess
from evalgap.spec.criteria import LOOSEST_TOLERANCE, too_loose
from evalgap.spec.errors import InputError
from evalgap.spec.params import FitSettings
from evalgap.spec.results import Results

_MOST_LISTED = 8


def analyze(
    path: str | os.PathLike[str] | pd.DataFrame,
    *,
    out: str | os.PathLike[str] | None = None,
    tolerance: float = 0.05,
    level: float = 0.95,
    seed: int = 1,
    shares: Mapping[str, float] | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Results:
    """Measures the gap in a table of scores, long or wide. Bad input raises `EvalgapError`.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, YAML, Parquet or xlsx file, or a DataFrame. It has the
            columns `workload` and `probe`, and then either `eval` and `production`, or `rung` and
            a column for each dimension.
        out: A folder for results.json, the posterior and the report. Without it, nothing is
            written.
        tolerance: The largest acceptable gap in a rate; 0.05 is five points.
        level: The probability that each interval holds.
        seed: The sampler's. The same table and seed give the same results.
        shares: Each workload's part of the traffic, as fractions or counts, to weight the totals.
        columns: The table's own title for a column, as in `{"probe": "Question no."}`.
        sheet: The sheet of a workbook.

    Returns:
        The results, of which `.model_dump(mode="json")` is results.json.
    """
    _check_options(tolerance, level, seed)
    source, content = Path("DataFrame"), None
    if isinstance(path, pd.DataFrame):
        content = path.to_csv(index=any(path.index.names)).encode(errors="replace")
    else:
        source = Path(path)
    scores = read_scores(source, columns=columns, sheet=sheet, content=content)
    weights = _weights(shares, scores, source) if shares else None
    folder = None if out is None else _folder(Path(out), source)
    settings = FitSettings(level=level, seed=seed)
    assessment = assess(scores, settings, tolerance=tolerance, shares=weights)
    if folder is not None:
        from evalgap.report.data import ReportData
        from evalgap.report.render import write_report

        write_record(folder / "results.json", assessment.results)
        assessment.save_posterior(folder / "posterior.nc")
        data = ReportData(
            name=source.name, results=assessment.results, scores=scores, audit=None, measures=None
        )
        write_report(data, folder)
    return assessment.results


def check_tolerance(tolerance: float) -> None:
    if not tolerance > 0:
        raise InputError("The tolerance must be above 0. Write five points as 0.05.")
    if tolerance >= LOOSEST_TOLERANCE:
        raise InputError(f"The tolerance {too_loose(tolerance)}")


def _check_options(tolerance: float, level: float, seed: int) -> None:
    check_tolerance(tolerance)
    if not 0.5 <= level < 1:
        raise InputError("The level must be at least 0.5 and below 1. Write 95% as 0.95.")
    if seed < 0:
        raise InputError("The seed must be a whole number, 0 or more.")


def _weights(shares: Mapping[str, float], scores: pd.DataFrame, source: Path) -> dict[str, float]:
    workloads = sorted(set(scores["workload"].unique()))
    for name, share in shares.items():
        if name not in workloads:
            close = nearest(name, workloads)
            hint = f'Did you mean "{close}"?' if close else f"It has {_some(workloads)}."
            raise InputError(f'{name_of(source)} has no workload "{name}" to give a share. {hint}')
        if not (math.isfinite(share) and share >= 0):
            raise InputError(f'The share of "{name}" must be a number, 0 or more.')
    if lacking := [name for name in workloads if name not in shares]:
        raise InputError(f"There is no share for {_some(lacking)}. Give one to every workload.")
    if not (whole := math.fsum(shares.values())):
        raise InputError("Every share is 0. Give at least one workload some of the traffic.")
    return {name: share / whole for name, share in shares.items()}


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _folder(out: Path, source: Path) -> Path:
    """Checked before the fit, so that a wrong path costs no wait and no file."""
    if (out / "draw.json").exists():
        raise InputError(f"{out} holds an audit's results, which would be lost. Name a new folder.")
    if (out / "results.json").resolve() == source.resolve():
        raise InputError(f"The results would replace {source}. Name another folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {out} cannot be made: {error.strerror}.") from None
    return out
