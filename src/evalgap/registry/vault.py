"""An unlocked registry. Probes leave it for an audit only under a use that the ledger records."""

import secrets
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from evalgap.registry.chain import today
from evalgap.registry.intake import Offered, admit
from evalgap.registry.keyholder import Keyholder
from evalgap.registry.ledger import BRANCH, Events, Ledger
from evalgap.registry.pools import Pools, read_probe_file, refuse
from evalgap.registry.probe_file import authenticate, file_name, name_of, naming, open_probe
from evalgap.registry.rotation import choose, draw_id, pool_state, standings
from evalgap.sealing.journal import Journal
from evalgap.spec.draw import Draw, DrawOrder, Pin
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.ledger import Collected, Drawn, LedgerOrder, LedgerPin
from evalgap.spec.measures import PoolState
from evalgap.spec.policy import Policy
from evalgap.spec.probe import Probe


class _Stamp(TypedDict):
    registry: str
    holder: str
    nonce: str


class Vault:
    def __init__(self, root: Path, policy: Policy, holder: Keyholder) -> None:
        self._root = root
        self._policy = policy
        self._holder = holder
        self._registry = holder.keyring.registry

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._root, self._policy, self._registry)

    def add(self, probes: Sequence[Offered]) -> list[str]:
        """Seals all of the probes or none, and returns their ids."""
        with self._holder.sealing():
            pools = self._holder.pools()
            refuse(pools.damage, "No probe was added.")
            files = admit(self._holder.keyring, pools, probes)
            self._holder.folder.commit({name_of(file): file.to_bytes() for file in files})
        return [file.header.id for file in files]

    def pool_states(self, workloads: Sequence[str]) -> dict[str, PoolState]:
        pools = self._holder.pools()
        refuse(pools.damage)
        found = standings(pools, self._ledger.events().values())
        return {name: pool_state(found.get(name, []), self._policy) for name in workloads}

    def find_draw(self, order: DrawOrder) -> Draw | None:
        return next(iter(_draws(self._ledger.events(), draw_id(self._registry, order))), None)

    def draw(self, order: DrawOrder, vet: Callable[[Sequence[Probe]], None]) -> Draw:
        """Replays the order's draw, or records a new one if the rules and `vet` allow it."""
        wanted = draw_id(self._registry, order)
        pools: Pools | None = None

        def decide(events: Events) -> Drawn | None:
            nonlocal pools
            if _draws(events, wanted):
                return None
            pools = pools or self._authentic_pools()
            chosen = choose(standings(pools, events.values()), order, self._policy)
            vet([open_probe(self._holder.keyring, pools.versions[h.id][-1]) for h in chosen])
            return Drawn(
                **self._stamp(),
                on=today(),
                draw=wanted,
                order=LedgerOrder.model_validate(order.model_dump()),
                uses=self._policy.uses,
                pool_factor=self._policy.pool_factor,
                probes=tuple(LedgerPin.model_validate(h, from_attributes=True) for h in chosen),
            )

        return _draws(self._ledger.record(decide), wanted)[0]

    def open_draw(self, draw: Draw) -> list[Probe]:
        """The pinned versions, in the draw's order."""
        recorded = _draws(self._ledger.events(), draw.id)
        if not any(known.probes == draw.probes for known in recorded):
            raise RuleError(
                f"The {BRANCH} branch records no draw of exactly these probes, so none is opened.\n"
                "Run `evalgap draw` for this audit again; a recorded draw costs no further use."
            )
        with self._holder.folder.reading():
            return [self._open_pin(pin) for pin in draw.probes]

    def mark_collected(self, draw: Draw, rungs: Sequence[str]) -> None:
        def decide(events: Events) -> Collected | None:
            new = tuple(sorted(set(rungs) - _collected(events, draw)))
            return Collected(**self._stamp(), on=today(), draw=draw.id, rungs=new) if new else None

        self._ledger.record(decide)

    def collected(self, draw: Draw) -> set[str]:
        return _collected(self._ledger.events(), draw)

    def journal(self, path: Path, draw: Draw) -> Journal:
        keyring = self._holder.keyring

        def guard() -> None:
            self._holder.check_may_seal()
            if keyring.epoch != self._holder.keyring.epoch:
                raise RuleError("Access changed while this command ran.\nRun it again.")

        return Journal(path, keyring, draw.id, guard)

    def _authentic_pools(self) -> Pools:
        """The rules rest on every header, so each is checked, not only those of probes drawn."""
        with self._holder.sealing():
            pools = self._holder.pools()
        refuse(pools.faults(self._holder.keyring.epoch), "No use was spent.")
        for file in pools.files():
            authenticate(self._holder.keyring, file)
        return pools

    def _open_pin(self, pin: Pin) -> Probe:
        name = file_name(pin.workload, pin.id, pin.version)
        try:
            with naming(name):
                file = read_probe_file(self._holder.folder.path, name, self._holder.chain.newest)
        except FileNotFoundError:
            file = None
        if file is None or file.header.content != pin.content:
            raise InputError(
                f"registry/{name} is missing, or is not the probe that was drawn.\n"
                "Merge the branch that the audit was drawn on, or run `dvc pull`."
            )
        return open_probe(self._holder.keyring, file)

    def _stamp(self) -> _Stamp:
        return _Stamp(
            registry=self._registry, holder=self._holder.name, nonce=secrets.token_hex(16)
        )


def _draws(events: Events, wanted: str) -> list[Draw]:
    """More than one only where clones drew the same order before they shared a remote."""
    return [
        Draw(
            id=wanted,
            ledger_tip=commit,
            drawn_on=event.on,
            tolerances=event.order.tolerances,
            probes=tuple(Pin.model_validate(pin.model_dump()) for pin in event.probes),
        )
        for commit, event in events.items()
        if isinstance(event, Drawn) and event.draw == wanted
    ]


def _collected(events: Events, draw: Draw) -> set[str]:
    marks = (e for e in events.values() if isinstance(e, Collected) and e.draw == draw.id)
    return {rung for mark in marks for rung in mark.rungs}
