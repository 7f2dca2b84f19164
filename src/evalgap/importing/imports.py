"""Other harnesses' results as a scores table, and production logs as a traffic sample."""

import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgap.files import limits
from evalgap.files.text import name_of
from evalgap.readers.conversation import Conversation
from evalgap.readers.harnesses import table
from evalgap.readers.harnesses.detect import read_run
from evalgap.readers.harnesses.run import Choice, Run
from evalgap.readers.logs.stream import stream_logged
from evalgap.readers.redaction import Redactor
from evalgap.readers.traffic import reveal_plaintext_line, stratified
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError
from evalgap.workspace.traffic import unsealed, workspace_for, would_be_shared

_log = logging.getLogger(__name__)


def import_results(
    path: Path,
    labels: table.Labels,
    choice: Choice,
    scores: Sequence[str] = (),
    after: Path | None = None,
) -> str:
    """A scores table as CSV, which starts with the rows of the table `after` if that exists."""
    run = read_run(path, choice)
    columns = table.score_columns(run, scores)
    added = table.score_rows(run, columns, labels)
    rows = [*(table.earlier_rows(after, added) if after and after.exists() else ()), *added]
    _report_run(run, columns)
    if lacking := table.unpaired(rows, labels.workload):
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
        if missing := len(run.outcomes) - len(values):
            _log.warning("%d replies have no %s, and are left unscored.", missing, dimension)
    if others := [name for name in table.score_names(run) if name not in columns.values()]:
        _log.info("Other scores, for --score: %s.", "; ".join(others))
    if systems := dict.fromkeys(outcome.system for outcome in run.outcomes if outcome.system):
        _log.info("Systems: %s.", "; ".join(systems))
    for warning in run.warnings:
        _log.warning("%s", warning)


@dataclass(frozen=True)
class TrafficOrder:
    file: Path
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    workload: str | None = None
    """For the rows that name none."""
    sample: int | None = None
    seed: int = 0
    redact: bool = True


def traffic_lines(order: TrafficOrder) -> Iterator[bytes]:
    """JSON Lines in plaintext. What was read and redacted is logged after the last one."""
    redactor = Redactor()
    read: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    grouped = _by_workload(
        stream_logged(order.file, order.columns, order.sheet, unsealed(order.file)),
        order,
        read,
    )
    undated = 0
    chosen: Iterable[Conversation] = (logged for _, logged in grouped)
    for logged in stratified(grouped, order.sample, order.seed) if order.sample else chosen:
        kept[logged.workload or ""] += 1
        session = logged.session()
        undated += bool(logged.labels.get("timestamp")) and session.timestamp is None
        yield reveal_plaintext_line(redactor.session(session) if order.redact else session)
    _log.info("Kept %s of %s conversations.", f"{kept.total():,}", f"{read.total():,}")
    for name, count in read.most_common(20):
        if name:
            share = f"{count / read.total():.3f}"
            _log.info(
                "  %s: kept %d; share of traffic %s", Redactor().text(name), kept[name], share
            )
    if order.redact:
        found = ", ".join(f"{count:,} {kind}" for kind, count in sorted(redactor.counts.items()))
        _log.info("Redacted: %s. Names and postal addresses are not found.", found or "nothing")
    if undated:
        _log.warning(
            "%d rows are kept without their time, which cannot be read one way only. Write it as "
            "2027-01-31T14:05:00Z.",
            undated,
        )
    if unnamed := kept[""]:
        _log.warning(
            "%d rows have no workload, which an audit needs. Give --workload NAME, or --column "
            "workload=HEADER.",
            unnamed,
        )


def _by_workload(
    log: Iterable[Conversation], order: TrafficOrder, read: Counter[str]
) -> Iterator[tuple[str, Conversation]]:
    for logged in log:
        if not (name := logged.workload):
            name = logged.labels["workload"] = order.workload or ""
        read[name] += 1
        if len(read) > limits.WORKLOADS:
            raise InputError(
                f"{name_of(order.file)} is over the limit of {limits.WORKLOADS:,} workloads.\n"
                "Take the workload from a column that names kinds of task."
            )
        yield name, logged


def save_traffic(order: TrafficOrder, target: Path, *, seal: bool | None = None) -> None:
    """Unless told, it seals the file wherever git or DVC would pick it up."""
    if would_be_shared(target) if seal is None else seal:
        _save_sealed(order, target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file with no name, so that neither an error nor a kill leaves plaintext beside the target.
    with tempfile.TemporaryFile(dir=target.parent) as draft:
        draft.writelines(traffic_lines(order))
        draft.seek(0)
        target.touch(mode=0o600)
        target.chmod(0o600)
        with target.open("wb") as file:
            shutil.copyfileobj(draft, file)


def _save_sealed(order: TrafficOrder, target: Path) -> None:
    try:
        vault = Registry.at(workspace_for(target).root).unlock()
    except InputError as error:
        raise InputError(
            f"{name_of(target)} cannot be sealed, so nothing was written. {error}\nOr write it "
            "outside every repository; --unsafe-plaintext lets git have users' words."
        ) from None
    content = bytearray()
    for line in traffic_lines(order):
        content += line
        if len(content) > limits.FILE_BYTES:
            raise InputError(
                f"The traffic is over the limit of {limits.megabytes(limits.FILE_BYTES)} for a "
                "sealed file.\nTake a sample, with --sample."
            )
    vault.seal_file(target, "traffic", bytes(content))
    _log.info("Sealed %s. Every evalgap command opens it for a key holder.", name_of(target))


def refuse_overwriting(source: Path, target: Path | None) -> None:
    if target and target.exists():
        if not target.is_file():
            raise InputError(f"{name_of(target)} is not a plain file.\nName one to write.")
        if source.exists() and target.samefile(source):
            raise InputError(f"{name_of(target)} is the file to import.\nName another to write.")
