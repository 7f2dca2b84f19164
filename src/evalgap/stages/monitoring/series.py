"""audits/NAME/monitoring/DRAW.jsonl: a draw's series, a line for each day and workload."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from evalgap.findings.monitoring import Monitored, monitored
from evalgap.readers.text import name_of
from evalgap.spec.errors import InputError
from evalgap.spec.files import write_whole
from evalgap.spec.monitoring import Batch, SeriesHead
from evalgap.stages.finished import Finished
from evalgap.stages.workspace import AuditFolder


def series_path(folder: AuditFolder, draw: str) -> Path:
    return folder.path / "monitoring" / f"{draw[:16]}.jsonl"


def read_series(folder: AuditFolder, draw: str) -> list[Batch]:
    path = series_path(folder, draw)
    if not path.exists():
        return []
    head, *lines = path.read_bytes().splitlines() or [b""]
    batches: list[Batch] = []
    line, newer = 1, False
    try:
        if SeriesHead.model_validate_json(head).draw == draw:
            for line, text in enumerate(lines, 2):  # noqa: B007  The error below names it.
                batches.append(Batch.model_validate_json(text))
            return batches
    except ValidationError as error:
        newer = any(fault["loc"] == ("format",) for fault in error.errors())
    if newer:
        raise InputError(f"{name_of(path)} has a format that this evalgap lacks.\nUpgrade evalgap.")
    raise InputError(
        f"{name_of(path)}:{line}: the series is damaged, or is not this draw's.\n"
        "Restore it from git. After a merge conflict, keep one side and monitor the other's files "
        "again."
    )


def write_series(folder: AuditFolder, draw: str, batches: Iterable[Batch]) -> None:
    records = [
        SeriesHead(draw=draw).model_dump(),
        *(batch.model_dump(mode="json", exclude_defaults=True) for batch in batches),
    ]
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    write_whole(series_path(folder, draw), "".join(lines))


def watched(folder: AuditFolder, finished: Finished) -> Monitored | None:
    """None until the present draw has samples."""
    if (measures := finished.measures) is None:
        return None
    plan = finished.audit.monitoring
    batches = [
        batch
        for batch in read_series(folder, measures.draw)
        if not (plan and plan.since and batch.day < plan.since)
    ]
    return monitored(batches, finished.results, measures.criteria) if batches else None
