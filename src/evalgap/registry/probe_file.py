"""One version of one probe or item, as a file under registry/pools/."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import cast

from evalgap.sealing.encoding import DamageError, Stored, compact_json, parse
from evalgap.sealing.envelope import Envelope, seal
from evalgap.sealing.fingerprint import fingerprint
from evalgap.sealing.keyring import Keyring
from evalgap.spec.base import Label, Record, today
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Expect, Origin, Probe
from evalgap.spec.registry import ItemHeader, ProbeHeader, Status
from evalgap.spec.wording import Wording, reveal_plaintext_fields

ProbeFile = Envelope[ProbeHeader]
ItemFile = Envelope[ItemHeader]
SealedFile = ProbeFile | ItemFile

SUFFIX = ".probe"
ITEM_SUFFIX = ".item"
ITEMS = "pools/_items"
"""No workload's name starts with an underscore."""


def file_name(workload: str, probe: str, version: int | str) -> str:
    """From registry/. A decision on a draft has a mark after its version: see `name_of`."""
    return f"pools/{workload}/{probe}.{version}{SUFFIX}"


def name_of(file: SealedFile) -> str:
    header = file.header
    version = f"{header.version}+{header.review}" if header.review else header.version
    if isinstance(header, ItemHeader):
        return f"{ITEMS}/{header.id}.{version}{ITEM_SUFFIX}"
    return file_name(header.workload, header.id, version)


def damage_at(name: str, problem: object) -> str:
    return f"registry/{name} {problem}.\nRestore it from git, or from DVC if the pools are there."


@contextmanager
def errors_at(name: str) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        raise InputError(damage_at(name, error)) from None


def seal_probe(
    keyring: Keyring,
    probe: Probe,
    probe_id: str,
    version: int = 1,
    *,
    by: str | None = None,
    status: Status = "active",
    drafted_by: str | None = None,
    inherited: Iterable[str] = (),
) -> ProbeFile:
    """Dates and the incident go in the header alone, so that a review leaves `content` as it is."""
    task = probe.model_copy(
        update={"id": probe_id, "written_on": None, "reviewed_on": None, "incident": None}
    )
    fields = reveal_plaintext_fields(task)
    header = ProbeHeader(
        format=1,
        kind="probe",
        registry=keyring.registry,
        epoch=keyring.epoch,
        id=probe_id,
        version=version,
        workload=probe.workload,
        written_on=today(),
        first_epoch=keyring.epoch,
        fingerprint=fingerprint(keyring, probe, inherited),
        content=keyring.tag("content", fields),
        gold_tag=keyring.tag("gold", [probe_id, fields.get("gold"), probe.expect]),
        status=status,
        regression=probe.regression,
        drafted_by=drafted_by,
        by=by,
        authored_on=probe.written_on,
        reviewed_on=probe.reviewed_on,
        incident=probe.incident,
        example=task if probe.example else None,
        consent=probe.origin.consent if probe.origin else None,
    )
    # An example is sealed as well, so that a key holder can tell it from a planted one.
    return seal(keyring, header, compact_json(fields))


def reveal_plaintext_content(keyring: Keyring, file: SealedFile) -> bytes:
    """The sealed JSON."""
    with errors_at(name_of(file)):
        plaintext = file.open(keyring)
        if isinstance(file.header, ProbeHeader) and file.header.erased:
            return compact_json(reveal_plaintext_fields(_shell_of(file.header, plaintext)))
        # A leaver can seal anything under an old epoch, but not match a tag that a draw pinned.
        with suppress(ValueError):
            if keyring.tag("content", json.loads(plaintext)) == file.header.content:
                return plaintext
        raise DamageError("does not hold the content that its header names")


def erased(keyring: Keyring, file: ProbeFile) -> ProbeFile:
    """The same version, retired, with nothing sealed in it that scores.csv does not publish."""
    changes = {"erased": True, "status": "retired", "epoch": keyring.epoch}
    public = open_probe(keyring, file).model_dump(include=set(_Labels.model_fields))
    return seal(keyring, file.header.model_copy(update=changes), compact_json(public))


class _Labels(Record):
    stratum: Label | None = None
    family: Label | None = None
    expect: Expect = "answer"


def _shell_of(header: ProbeHeader, plaintext: bytes) -> Probe:
    """What an erased version opens as. Its wording is made here, so nobody can plant any."""
    nothing = Wording("[erased]")
    return Probe(
        id=header.id,
        workload=header.workload,
        eval=nothing,
        production=nothing,
        origin=Origin(consent=header.consent or "shadow", erased=True),
        **dict(parse(_Labels, plaintext)),
    )


def open_as(keyring: Keyring, file: SealedFile, model: type[Stored]) -> Stored:
    with errors_at(name_of(file)):
        return parse(model, reveal_plaintext_content(keyring, file))


def open_probe(keyring: Keyring, file: ProbeFile) -> Probe:
    header = file.header
    dates = {"written_on": header.authored_on, "reviewed_on": header.reviewed_on}
    return open_as(keyring, file, Probe).model_copy(update={**dates, "incident": header.incident})


def authenticate(keyring: Keyring, file: SealedFile) -> None:
    with errors_at(name_of(file)):
        file.open(keyring)


def resealed(keyring: Keyring, file: SealedFile) -> bytes:
    """The same version under the newest epoch."""
    return _sealed_again(keyring, file, {}).to_bytes()


def next_version(
    keyring: Keyring, file: SealedFile, by: str, changes: Mapping[str, object]
) -> SealedFile:
    """The same content, with these changes to its header."""
    stamp = {"version": file.header.version + 1, "written_on": today(), "by": by}
    return _sealed_again(keyring, file, {"review": None, **changes, **stamp})


def _sealed_again(keyring: Keyring, file: SealedFile, changes: Mapping[str, object]) -> SealedFile:
    """Proved to open before it replaces anything."""
    with errors_at(name_of(file)):
        plaintext = file.open(keyring)
        header = file.header.model_copy(update={**changes, "epoch": keyring.epoch})
        fresh = seal(keyring, header, plaintext)
        if fresh.open(keyring) != plaintext:
            raise DamageError("did not survive resealing")
    return cast("SealedFile", fresh)
