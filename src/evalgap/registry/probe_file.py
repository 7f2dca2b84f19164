"""One version of one probe, as a file under registry/pools/."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from evalgap.registry.chain import today
from evalgap.sealing.encoding import DamageError, compact_json, parse
from evalgap.sealing.envelope import Envelope, seal
from evalgap.sealing.fingerprint import fingerprint
from evalgap.sealing.keyring import Keyring
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Probe
from evalgap.spec.sealed import ProbeHeader
from evalgap.spec.wording import reveal_plaintext_fields

ProbeFile = Envelope[ProbeHeader]

SUFFIX = ".probe"


def file_name(workload: str, probe: str, version: int) -> str:
    """From registry/."""
    return f"pools/{workload}/{probe}.{version}{SUFFIX}"


def name_of(file: ProbeFile) -> str:
    return file_name(file.header.workload, file.header.id, file.header.version)


def damage_at(name: str, problem: object) -> str:
    return f"registry/{name} {problem}.\nRestore it from git, or from DVC if the pools are there."


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        raise InputError(damage_at(name, error)) from None


def seal_probe(keyring: Keyring, probe: Probe, probe_id: str, version: int = 1) -> ProbeFile:
    probe = probe.model_copy(update={"id": probe_id})
    fields = reveal_plaintext_fields(probe)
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
        fingerprint=fingerprint(keyring, probe),
        content=keyring.tag("content", fields),
        gold_tag=keyring.tag("gold", [probe_id, fields.get("gold"), probe.expect]),
        regression=probe.regression,
        example=probe if probe.example else None,
    )
    # An example is sealed as well, so that a key holder can tell it from a planted one.
    return seal(keyring, header, compact_json(fields))


def open_probe(keyring: Keyring, file: ProbeFile) -> Probe:
    with naming(name_of(file)):
        plaintext = file.open(keyring)
        probe = parse(Probe, plaintext)
        # A leaver can seal anything under an old epoch, but not match a tag that a draw pinned.
        if keyring.tag("content", json.loads(plaintext)) != file.header.content:
            raise DamageError("does not hold the content that its header names")
        return probe


def authenticate(keyring: Keyring, file: ProbeFile) -> None:
    with naming(name_of(file)):
        file.open(keyring)


def resealed(keyring: Keyring, file: ProbeFile) -> bytes:
    """The same version under the newest epoch, proved to open before it replaces anything."""
    with naming(name_of(file)):
        plaintext = file.open(keyring)
        fresh = seal(keyring, file.header.model_copy(update={"epoch": keyring.epoch}), plaintext)
        if fresh.open(keyring) != plaintext:
            raise DamageError("did not survive resealing")
    return fresh.to_bytes()
