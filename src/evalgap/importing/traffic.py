"""Production logs as a traffic sample, which is sealed wherever it could be shared."""

import logging
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evalgap.files import limits
from evalgap.files.text import name_of
from evalgap.files.write import write_whole
from evalgap.importing.redirect import redirected_to
from evalgap.readers.conversation import Conversation
from evalgap.readers.logs.stream import stream_logged
from evalgap.readers.redaction import Redactor
from evalgap.readers.traffic import reveal_plaintext_line, stratified
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError
from evalgap.workspace.traffic import unsealed, workspace_for, would_be_shared

_log = logging.getLogger(__name__)


def traffic_lines(
    file: Path,
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    workload: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    redact: bool = True,
) -> Iterator[bytes]:
    """JSON Lines in plaintext. What was read and redacted is logged after the last one.

    Args:
        file: A log in any format that evalgap reads.
        columns: The file's own header for a field.
        sheet: The sheet of a workbook.
        workload: For the rows that name none.
        sample: Keep this many at random, each workload by its share.
        seed: Fixes the sample.
        redact: Take out e-mail addresses, phone and card numbers, and keys.
    """
    redactor = Redactor()
    read: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    log = stream_logged(file, columns or {}, sheet, unsealed(file))
    grouped = _by_workload(log, file, workload, read)
    undated = 0
    chosen: Iterable[Conversation] = (logged for _, logged in grouped)
    for logged in stratified(grouped, sample, seed) if sample else chosen:
        kept[logged.workload or ""] += 1
        session = logged.session()
        undated += bool(logged.labels.get("timestamp")) and session.timestamp is None
        yield reveal_plaintext_line(redactor.session(session) if redact else session)
    _log.info("Kept %s of %s conversations.", f"{kept.total():,}", f"{read.total():,}")
    for name, count in read.most_common(20):
        if name:
            share = f"{count / read.total():.3f}"
            _log.info(
                "  %s: kept %d; share of traffic %s", Redactor().text(name), kept[name], share
            )
    if redact:
        redacted = ", ".join(f"{count:,} {kind}" for kind, count in sorted(redactor.counts.items()))
        _log.info("Redacted: %s. Names and postal addresses are not found.", redacted or "nothing")
    if undated:
        _log.warning(
            "%d rows are kept without their time, which cannot be read one way only. Write it as "
            "2027-01-31T14:05:00Z.",
            undated,
        )
    unnamed = kept[""]
    if unnamed:
        _log.warning(
            "%d rows have no workload, which an audit needs. Give --workload NAME, or --column "
            "workload=HEADER.",
            unnamed,
        )


def _by_workload(
    log: Iterable[Conversation], file: Path, default: str | None, read: Counter[str]
) -> Iterator[tuple[str, Conversation]]:
    for logged in log:
        name = logged.workload
        if not name:
            name = logged.labels["workload"] = default or ""
        read[name] += 1
        if len(read) > limits.WORKLOADS:
            raise InputError(
                f"{name_of(file)} is over the limit of {limits.WORKLOADS:,} workloads.\n"
                "Take the workload from a column that names kinds of task."
            )
        yield name, logged


def save_traffic(lines: Iterable[bytes], target: Path, *, seal: bool | None = None) -> None:
    """Unless told, it seals the file wherever git or DVC would pick it up."""
    if would_be_shared(target) if seal is None else seal:
        write_whole(target, _sealed(lines, target))
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    # A file with no name, so that neither an error nor a kill leaves plaintext beside the target.
    with tempfile.TemporaryFile(dir=target.parent) as draft:
        draft.writelines(lines)
        draft.seek(0)
        target.touch(mode=0o600)
        target.chmod(0o600)
        with target.open("wb") as file:
            shutil.copyfileobj(draft, file)


def print_traffic(lines: Iterable[bytes], *, seal: bool | None = None) -> None:
    """To standard output. If the shell sends that to a file, as `save_traffic` would write it."""
    target = redirected_to()
    if seal and not target:
        raise InputError("--seal needs a file to write.\nAdd --out audits/AUDIT/traffic.sealed")
    if target and (would_be_shared(target) if seal is None else seal):
        if target.stat().st_size:
            raise InputError(
                f"{name_of(target)} has to be sealed, and a sealed file cannot be added to.\n"
                "Import the logs together: `cat LOGS | evalgap import traffic - --out FILE`."
            )
        lines = [_sealed(lines, target)]
        if target.stat().st_size:  # The summary went there too, through 2>&1.
            sys.stdout.buffer.seek(0)
            sys.stdout.buffer.truncate()
    elif target:
        with suppress(OSError):
            target.chmod(0o600)
    sys.stdout.buffer.writelines(lines)
    sys.stdout.buffer.flush()


def _sealed(lines: Iterable[bytes], target: Path) -> bytes:
    try:
        vault = Registry.at(workspace_for(target).root).unlock()
    except InputError as error:
        raise InputError(
            f"{name_of(target)} cannot be sealed, so nothing was written. {error}\nOr write it "
            "outside every repository; --unsafe-plaintext lets git have users' words."
        ) from None
    content = bytearray()
    for line in lines:
        content += line
        if len(content) > limits.FILE_BYTES:
            raise InputError(
                f"The traffic is over the limit of {limits.megabytes(limits.FILE_BYTES)} for a "
                "sealed file.\nTake a sample, with --sample."
            )
    _log.info("Sealed %s. Every evalgap command opens it for a key holder.", name_of(target))
    with tempfile.TemporaryDirectory() as folder:
        sealed = Path(folder, target.name)
        vault.seal_file(sealed, "traffic", bytes(content))
        return sealed.read_bytes()


def refuse_overwriting(source: Path, target: Path | None) -> None:
    if target and target.exists():
        if not target.is_file():
            raise InputError(f"{name_of(target)} is not a plain file.\nName one to write.")
        if source.exists() and target.samefile(source):
            raise InputError(f"{name_of(target)} is the file to import.\nName another to write.")
