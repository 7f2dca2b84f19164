"""The ledger's events by probe, whatever id, version or spelling each had at the time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from evalgap.registry.probe_file import ProbeFile
from evalgap.registry.progress import has_finished
from evalgap.sealing.fingerprint import wording_tags
from evalgap.spec.ledger import Drawn, Event, LedgerPin, ProbeEvent, Reserved


def identifiers(probe_id: str, fingerprints: Iterable[str]) -> list[str]:
    """Two probes that share an identifier are one probe."""
    tags = (tag for fingerprint in fingerprints for tag in wording_tags(fingerprint))
    return [f"id {probe_id.casefold()}", *tags]


def probe_identifiers(versions: Sequence[ProbeFile]) -> list[str]:
    return identifiers(versions[0].header.id, (file.header.fingerprint for file in versions))


def pin_identifiers(pin: LedgerPin) -> list[str]:
    return identifiers(pin.id, (pin.fingerprint, *pin.formerly))


def pin_of(versions: Sequence[ProbeFile]) -> LedgerPin:
    """The newest version, with the wordings that it had before."""
    header = versions[-1].header
    earlier = {file.header.fingerprint for file in versions} - {header.fingerprint}
    return LedgerPin(
        id=header.id,
        version=header.version,
        workload=header.workload,
        fingerprint=header.fingerprint,
        content=header.content,
        regression=header.regression,
        formerly=tuple(sorted(earlier)),
    )


class Usage:
    """Identifiers that any event names together stay joined, so deleting files unlinks nothing."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._all = list(events)
        self._events = [event for event in self._all if isinstance(event, ProbeEvent)]
        self._joined: dict[str, str] = {}
        named = [
            (number, pin_identifiers(pin))
            for number, event in enumerate(self._events)
            for pin in event.probes
        ]
        for _, (first, *others) in named:
            for name in others:
                self._joined[self._root(name)] = self._root(first)
        self._numbers: dict[str, set[int]] = defaultdict(set)
        for number, names in named:
            self._numbers[self._root(names[0])].add(number)

    def of(self, names: Iterable[str]) -> list[ProbeEvent]:
        """Oldest first."""
        numbers = {number for name in names for number in self._numbers.get(self._root(name), ())}
        return [self._events[number] for number in sorted(numbers)]

    def holds_out(self, past: Sequence[ProbeEvent], workload: str) -> bool:
        """Whether a probe with this past is reserved for a proof that has yet to finish."""
        reservations = [event for event in past if isinstance(event, Reserved)]
        if not reservations:
            return False
        return reservations[-1].nonce not in self._answered_reservations.get(workload, ())

    @cached_property
    def _answered_reservations(self) -> dict[str, set[str]]:
        """By workload, the nonces of those that came before its last finished proof was drawn."""
        answered, reservations = {}, set()
        for event in self._events:
            if isinstance(event, Reserved):
                reservations.add(event.nonce)
            elif isinstance(event, Drawn) and event.order.held_out and event.wave == 1:
                for workload in event.order.sizes:
                    if has_finished(self._all, event, workload):
                        answered[workload] = set(reservations)
        return answered

    def _root(self, name: str) -> str:
        while (above := self._joined.get(name, name)) != name:
            name = above
        return name
