"""Other harnesses' results as a scores table."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalgap.readers.harnesses import table
from evalgap.readers.harnesses.detect import read_run
from evalgap.readers.harnesses.run import Choice, Run
from evalgap.spec.errors import InputError
from evalgap.spec.ladder import RUNGS

_log = logging.getLogger(__name__)


def import_results(
    path: Path,
    workload: str,
    rung: str,
    *,
    scores: Sequence[str] = (),
    id_field: str | None = None,
    prefix: str = "",
    prompt: int | None = None,
    system: str | None = None,
    after: Path | None = None,
) -> str:
    """A scores table as CSV.

    Args:
        path: The results of Inspect, lm-evaluation-harness or promptfoo.
        workload: The workload that was run.
        rung: The shape in which it was sent, such as eval or production.
        scores: The scores to take, each as NAME for accuracy or as DIMENSION=NAME.
        id_field: The field that holds each probe's id.
        prefix: Starts each id, to keep tasks apart.
        prompt: Keep only promptfoo's prompt with this number.
        system: The system's name, for a table of several.
        after: A table whose rows come first, if it exists.
    """
    if rung not in RUNGS:
        raise InputError(f'There is no rung "{rung}".\nThe rungs are {", ".join(RUNGS)}.')
    if not workload.strip():
        raise InputError("--workload is empty.\nName the workload.")
    labels = table.Labels(workload.strip(), rung, system and system.strip(), prefix.lstrip())
    run = read_run(path, Choice(id_field, prompt))
    columns = table.score_columns(run, scores)
    rows = table.score_rows(run, columns, labels)
    if after and after.exists():
        rows = [*table.earlier_rows(after, rows), *rows]
    _report_run(run, columns)
    lacking = table.unpaired(rows, labels.workload)
    if lacking:
        _log.warning(
            "%d of the workload's %d probes lack one of its rungs. If the runs name their items "
            "differently, take the id from a field that they share, with --id.",
            *lacking,
        )
    return table.table_text(rows)


def _report_run(run: Run, columns: Mapping[str, str]) -> None:
    probes = len({outcome.probe for outcome in run.outcomes})
    _log.info("%s: %d replies to %d probes.", run.harness, len(run.outcomes), probes)
    for dimension, name in (columns or {"accuracy": ""}).items():
        values = [outcome.scores[name] for outcome in run.outcomes if name in outcome.scores]
        if values:
            _log.info("%s is %s, with a mean of %.4g.", dimension, name, sum(values) / len(values))
        missing = len(run.outcomes) - len(values)
        if missing:
            _log.warning("%d replies have no %s, and are left unscored.", missing, dimension)
    others = [name for name in table.score_names(run) if name not in columns.values()]
    if others:
        _log.info("Other scores, for --score: %s.", "; ".join(others))
    systems = dict.fromkeys(outcome.system for outcome in run.outcomes if outcome.system)
    if systems:
        _log.info("Systems: %s.", "; ".join(systems))
    for warning in run.warnings:
        _log.warning("%s", warning)
