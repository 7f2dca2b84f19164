"""Add scored production samples to the audit's series, and say what the series shows. No key."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from evalgap.files.text import name_of
from evalgap.monitoring.findings import Monitored
from evalgap.monitoring.samples import read_samples
from evalgap.monitoring.series import merge, read_series, series_path, watched, write_series
from evalgap.spec import formatting
from evalgap.spec.errors import InputError
from evalgap.spec.measures import Measures
from evalgap.spec.monitoring import MonitoringPlan, Sample
from evalgap.workspace.dvc import refresh
from evalgap.workspace.folders import AuditFolder
from evalgap.workspace.outputs import AuditOutputs, outputs_agree, read_outputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MonitorUpdate:
    monitored: Monitored
    series: Path
    added: int
    rescored: int
    known: int


def monitor(
    folder: AuditFolder,
    path: Path,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> MonitorUpdate:
    outputs, measures = audited(folder)
    workloads = outputs.results.workloads
    units = {name: d.unit for found in workloads.values() for name, d in found.dimensions.items()}
    samples, others = read_samples(path, units, workloads, columns=columns, sheet=sheet)
    if all(score is None for sample in samples for score in sample.reading.scores.values()):
        raise InputError(
            f"{name_of(path)} has no score in any row of an audited workload, so it shows nothing."
            "\nFill in the scores, or fix the job that writes them."
        )
    if others:
        log.warning("Left out %s of no audited workload.", formatting.count(others, "row"))
    return keep(folder, outputs, measures, samples)


def audited(folder: AuditFolder) -> tuple[AuditOutputs, Measures]:
    """Refuses results that are not those of the draw whose tolerances were registered."""
    outputs = read_outputs(folder)
    folder.made_by(folder.measures, "measure")
    if not (outputs.measures and outputs_agree(folder, outputs.results)):
        raise InputError(
            "The audit's outputs were edited, or come from different runs, so they "
            f"give no baseline.\nRestore them from git, or run `evalgap run {folder.name}`."
        )
    for sentence in outputs.stale:
        log.warning("%s The audit as it was run sets the baseline and the tolerance.", sentence)
    return outputs, outputs.measures


def keep(
    folder: AuditFolder, outputs: AuditOutputs, measures: Measures, samples: Sequence[Sample]
) -> MonitorUpdate:
    plan = outputs.audit.monitoring or MonitoringPlan()
    live = [sample for sample in samples if not plan.since or sample.day >= plan.since]
    if len(live) < len(samples):
        early = formatting.count(len(samples) - len(live), "sample")
        log.warning("Left out %s from before monitoring.since, %s.", early, plan.since)
    merged = merge(read_series(folder, measures.draw), live)
    if live:
        write_series(folder, measures.draw, merged.batches)
        refresh(folder)
    if (monitored := watched(folder, outputs)) is None:
        raise InputError(
            "No sample is from monitoring.since or later.\nCheck that date in audit.yaml."
        )
    if merged.clashes:
        log.warning(
            "On %s, rows share their timestamps with stored samples but differ from them, and were "
            "counted as other samples. To correct a sample's score, give samples an `id` column.",
            formatting.count(merged.clashes, "day"),
        )
    if not plan.since and any(sample.day < measures.drawn_on for sample in live):
        log.warning(
            "Some samples are older than the audit's draw, %s. If another release served them, "
            "set monitoring.since in audit.yaml, or they shape this one's baseline.",
            measures.drawn_on,
        )
    last = merged.batches[-1].day
    if outputs.audit.monitoring and (datetime.now(UTC).date() - last).days > plan.period + 1:
        log.warning("The cadence is %s, and the latest sample is from %s.", plan.cadence, last)
    known = len(live) - merged.added - merged.rescored
    path = series_path(folder, measures.draw)
    return MonitorUpdate(monitored, path, merged.added, merged.rescored, known)
