"""What happened to a probe, from readable metadata and the ledger. Nothing here needs a key."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile

from evalgap.registry.ledger import Events
from evalgap.registry.pools import Pools
from evalgap.registry.probe_file import ProbeFile, SealedFile
from evalgap.registry.progress import first_waves, shows_result, waves_of
from evalgap.registry.rotation import is_exposed
from evalgap.registry.usage import Usage, pin_identifiers, probe_identifiers
from evalgap.spec.draw import Draw, DrawOrder, Pin
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.ledger import Collected, Drawn, ProbeEvent, Released, Reserved, Seen
from evalgap.spec.registry import HeldOutProof, ProbeFacts, ProbeProof, Touch

_PARTS = (
    ("fingerprint", "wording"),
    ("gold_tag", "gold"),
    ("workload", "workload"),
    ("regression", "regression"),
    ("incident", "incident"),
    ("authored_on", "date written"),
    ("reviewed_on", "review date"),
)


def facts(versions: Sequence[ProbeFile], usage: Usage, exposed_through: int) -> ProbeFacts:
    """Of the last of these versions."""
    header, events = versions[-1].header, usage.of(probe_identifiers(versions))
    return ProbeFacts(
        id=header.id,
        version=header.version,
        workload=header.workload,
        status=header.status,
        written_on=header.authored_on or versions[0].header.written_on,
        reviewed_on=header.reviewed_on,
        incident=header.incident,
        drafted_by=header.drafted_by,
        example=header.example is not None,
        regression=header.regression,
        held_out=usage.holds_out(events, header.workload),
        exposed=is_exposed(versions, exposed_through),
        consent=header.consent,
        uses=sum(isinstance(event, Drawn) for event in events),
    )


def changes(versions: Sequence[SealedFile]) -> list[str]:
    """What each version did, in words that tell nothing of its content."""
    first = versions[0].header
    described = [f"drafted by {first.drafted_by}" if first.drafted_by else "added"]
    for old, new in pairwise(file.header for file in versions):
        parts = [part for name, part in _PARTS if getattr(old, name, 0) != getattr(new, name, 0)]
        if new.status != old.status:
            reason = f" for {new.retired_for}" if new.retired_for else ""
            described.append("approved" if new.status == "active" else new.status + reason)
        elif parts == ["review date"] and new.content == old.content:
            described.append("gold reviewed")
        else:
            described.append(f"edited: {', '.join(parts) or 'other fields'}")
    return described


def pinned_versions(pools: Pools, pin: Pin) -> list[ProbeFile]:
    """Up to the one that was drawn."""
    versions = [f for f in pools.versions.get(pin.id, []) if f.header.version <= pin.version]
    if not versions or versions[-1].header.content != pin.content:
        raise InputError(
            f'registry/pools lacks version {pin.version} of "{pin.id}" as it was drawn.\n'
            "Merge the branch that the audit was drawn on, or run `dvc pull`."
        )
    return versions


def recorded(events: Events, draw: Draw) -> Drawn:
    """With the probes of its later waves."""
    event = events.get(draw.ledger_tip)
    if not isinstance(event, Drawn) or event.draw != draw.id:
        raise RuleError(
            f"The ledger does not record draw {draw.id}.\n"
            "Run `evalgap draw` for this audit again; a recorded draw costs no further use."
        )
    later = [
        pin for wave in waves_of(events, draw.id).values() if wave.wave > 1 for pin in wave.probes
    ]
    return event.model_copy(update={"probes": (*event.probes, *later)})


def before(events: Events, draw: Draw) -> Events:
    recorded(events, draw)
    return dict(takewhile(lambda entry: entry[0] != draw.ledger_tip, events.items()))


def held_out_proof(events: Events, draw: Draw) -> HeldOutProof:
    waves = waves_of(events, draw.id) if draw.waves else {draw.ledger_tip: recorded(events, draw)}
    proofs = [proof for at, wave in waves.items() for proof in _proofs(events, at, wave)]
    return HeldOutProof(draw=draw.id, ledger_tip=draw.ledger_tip, probes=tuple(proofs))


def _proofs(events: Events, commit: str, wave: Drawn) -> list[ProbeProof]:
    """Of the probes that this commit released, from all that the ledger held before it."""
    earlier = dict(takewhile(lambda entry: entry[0] != commit, events.items()))
    usage, commits = Usage(earlier.values()), _commits(earlier)
    proofs = []
    for pin in wave.probes:
        if pin.regression:
            continue
        past = usage.of(pin_identifiers(pin))
        reserved = next((event for event in past if isinstance(event, Reserved)), None)
        proofs.append(
            ProbeProof(
                id=pin.id,
                workload=pin.workload,
                reserved_on=reserved.on if reserved else None,
                reserved_in=commits[reserved.nonce] if reserved else None,
                earlier=_touches(past, commits),
            )
        )
    return proofs


def touches(events: Events, versions: Sequence[ProbeFile]) -> tuple[Touch, ...]:
    return _touches(Usage(events.values()).of(probe_identifiers(versions)), _commits(events))


def _commits(events: Events) -> dict[str, str]:
    return {event.nonce: commit for commit, event in events.items()}


def _touches(events: Iterable[ProbeEvent], commits: dict[str, str]) -> tuple[Touch, ...]:
    found = []
    for event in events:
        when = {"holder": event.holder, "on": event.on, "commit": commits[event.nonce]}
        match event:
            case Drawn():
                found.append({"kind": "draw", "what": event.order.audit} | when)
            case Released():
                found.append({"kind": "release", "what": event.purpose} | when)
            case Seen():
                found.append({"kind": "endpoint", "what": f"{event.role} {event.model}"} | when)
    return tuple(map(Touch.model_validate, found))


def orders_before(events: Events, draw: Draw) -> list[DrawOrder]:
    draws = (event for event in before(events, draw).values() if isinstance(event, Drawn))
    return [event.order for event in draws if event.wave == 1]


def tries_before(events: Events, draw: str) -> list[DrawOrder]:
    """The other draws that showed a result before this one did, or have if it has not.

    A draw that showed nothing could not have passed by luck. Each order keeps only the workloads
    for which it counts.
    """
    firsts = {event.draw: event.order for event in first_waves(events.values())}
    own = firsts.get(draw)
    if own and not own.parts:  # It keeps the rule that it was drawn under.
        return [firsts[other] for other in takewhile(lambda other: other != draw, firsts)]
    shown: dict[str, set[str]] = {other: set() for other in firsts}
    for event in events.values():
        if isinstance(event, Collected) and event.draw in firsts:
            order = firsts[event.draw]
            results = {name for name in order.sizes if shows_result(event.rungs, order, name)}
            shown[event.draw] |= results - shown.get(draw, set())
    return [
        order.model_copy(update={"sizes": {name: order.sizes[name] for name in shown[other]}})
        for other, order in firsts.items()
        if other != draw and shown[other]
    ]
