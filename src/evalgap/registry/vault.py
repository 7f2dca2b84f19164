"""An unlocked registry. Probes leave it for an audit only under a use that the ledger records."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path

from evalgap.registry import history, holdout
from evalgap.registry.access_log import AccessLog, event_fields
from evalgap.registry.adding import ProbeInput, duplicates, seal_new
from evalgap.registry.choosing import Chooser, Design
from evalgap.registry.items import NewItem, item_id, seal_items
from evalgap.registry.keyholder import Keyholder
from evalgap.registry.ledger import BRANCH, Events, Ledger
from evalgap.registry.pools import Pools, read_probe_file, refuse
from evalgap.registry.probe_file import (
    ITEMS,
    authenticate,
    errors_at,
    file_name,
    name_of,
    open_as,
    open_probe,
)
from evalgap.registry.progress import collected, draws_of
from evalgap.registry.replies import Attempt, backup_folder
from evalgap.registry.revocations import unrecorded
from evalgap.registry.rotation import ProbeUsage, draw_id, pool_state, recorded_id, usage_by_pool
from evalgap.registry.spending import Preflight, draw_event, event_after_look
from evalgap.registry.usage import pin_of
from evalgap.registry.versions import find
from evalgap.registry.waves import Looked
from evalgap.sealing.encoding import Stored
from evalgap.sealing.journal import Journal
from evalgap.sealing.sealed_file import read_sealed, write_sealed
from evalgap.spec.base import today
from evalgap.spec.draw import Draw, DrawOrder, Pin
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.ledger import Collected, Drawn, Event, LedgerPin, Stopped, Tuned
from evalgap.spec.measures import PoolState
from evalgap.spec.probe import Probe
from evalgap.spec.registry import ItemKind, Policy, ProbeHeader
from evalgap.spec.system import Endpoint


class Vault:
    def __init__(self, root: Path, policy: Policy, holder: Keyholder) -> None:
        self._root = root
        self._policy = policy
        self.holder = holder
        self._registry = holder.keyring.registry
        self._opened: dict[str, Probe] = {}

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._root, self._policy, self._registry)

    @cached_property
    def access_log(self) -> AccessLog:
        return AccessLog(self._ledger, self.holder)

    def add(
        self,
        probes: Sequence[ProbeInput],
        *,
        drafted_by: str | None = None,
        items: Sequence[NewItem] = (),
    ) -> list[str]:
        """Seals all of the probes and items or none, and returns the probes' ids.

        With `drafted_by`, a model's name, the probes and frame pairs are drafts until approved.
        """
        keyring, by = self.holder.keyring, self.holder.name
        with self.holder.sealing():
            pools = self.holder.pools()
            refuse(pools.damage, "No probe was added.")
            others = seal_items(keyring, pools, items, by, drafted_by)
            files = seal_new(keyring, pools, probes, by, drafted_by, others)
            self.holder.folder.commit(
                {name_of(file): file.to_bytes() for file in files}
                | {name_of(file): file.to_bytes() for file in others}
            )
        return [file.header.id for file in files]

    def duplicates(self, probes: Sequence[Probe]) -> list[bool]:
        """For each probe, whether `add` would refuse it as a duplicate."""
        return duplicates(self.holder.keyring, self.holder.pools(), probes)

    def item_id(self, item: NewItem) -> str:
        return item_id(self.holder.keyring, item)

    def open_items(
        self, kind: ItemKind, model: type[Stored], which: Draw | Sequence[str] | None = None
    ) -> dict[str, Stored]:
        """By id, in order: those that a draw pinned, those named, or else every approved one."""
        pools = self.holder.pools(ITEMS)
        refuse(pools.damage)
        held = {name: fs[-1] for name, fs in pools.items.items() if fs[-1].header.kind == kind}
        wanted: dict[str, str | None]
        if isinstance(which, Draw):
            wanted = {pin.id: pin.content for pin in which.items if pin.kind == kind}
        elif which is None:
            wanted = {name: None for name, file in held.items() if file.header.status == "active"}
        else:
            wanted = dict.fromkeys(which)
        refuse(
            [
                f'registry/{ITEMS} lacks the {kind} "{name}", or holds another of that id.'
                for name, content in wanted.items()
                if name not in held or content not in (None, held[name].header.content)
            ],
            "Merge the branch that added it, or run `dvc pull`.",
        )
        return {name: open_as(self.holder.keyring, held[name], model) for name in sorted(wanted)}

    def tags(self) -> dict[str, tuple[str, ...]]:
        """Of each probe's newest version. Tags are sealed, but are no wording."""
        pools, keyring = self.holder.pools(), self.holder.keyring
        refuse(pools.damage)
        return {name: open_probe(keyring, files[-1]).tags for name, files in pools.versions.items()}

    def seal_file(self, path: Path, holds: str, plaintext: bytes) -> None:
        with self.holder.sealing():
            write_sealed(self.holder.keyring, path, holds, plaintext)

    def open_file(self, path: Path, holds: str) -> bytes:
        return read_sealed(self.holder.keyring, path, holds)

    def record_endpoint(self, endpoint: Endpoint, role: str, probes: Draw | Sequence[str]) -> None:
        """Notes that a judge or a drafting model sees these probes. It spends no use."""
        self.access_log.endpoint(endpoint, role, self._pins(probes))

    def record_release(
        self, purpose: str, probes: Draw | Sequence[str], only: Collection[str] | None = None
    ) -> None:
        """Call it before wording is shown or exported. `only` narrows a draw to some ids."""
        pins = self._pins(probes)
        self.access_log.release(purpose, [pin for pin in pins if only is None or pin.id in only])

    def hold(self, ids: Sequence[str]) -> list[str]:
        """Reserves these never-used probes, and returns those that were not held out before."""
        pools = self._authentic_pools()
        find(pools, ids)
        return self._reserve(pools, lambda found: holdout.named(found, ids))

    def hold_count(self, workload: str, count: int) -> list[str]:
        """Reserves probes until the pool has `count` untouched held-out ones."""
        pools = self._authentic_pools()
        opened = self._opener(pools)

        def pick(by_pool: dict[str, list[ProbeUsage]]) -> list[str]:
            pool = [probe for probe in by_pool.get(workload, []) if probe.allowed_by(self._policy)]
            return holdout.top_up(pool, workload, count, lambda probe: opened(probe.header).expect)

        return self._reserve(pools, pick)

    def can_prove_with(self, workload: str) -> int:
        """The largest held-out draw that `hold_count` and the pool's size would allow now."""
        return holdout.largest_proof(self.chooser().pools.get(workload, []), self._policy)

    def retire_draw(self, draw: Draw, workloads: Collection[str], purpose: str) -> None:
        """Keeps these workloads' drawn probes out of later draws, since a fix is tuned on them."""

        def decide(events: Events) -> Tuned | None:
            done = {pin.id for pin in _tuned(events, draw)}
            drawn = history.recorded(events, draw).probes
            wanted = (pin for pin in drawn if pin.workload in workloads and not pin.regression)
            pins = tuple(pin for pin in wanted if pin.id not in done)
            if not pins:
                return None
            fields = event_fields(self.holder)
            return Tuned(**fields, on=today(), draw=draw.id, purpose=purpose, probes=pins)

        self._ledger.record(decide)

    def tuned_on(self, draw: Draw) -> set[str]:
        """The workloads for which `retire_draw` is on record."""
        return {pin.workload for pin in _tuned(self._ledger.events(), draw)}

    def record_revocations(self) -> None:
        """Tells every clone, through the ledger, of those in this clone's access records."""
        for _ in self.holder.chain.leavers:
            self._ledger.record(lambda events: unrecorded(events.values(), self.holder))

    def pool_states(self, workloads: Sequence[str]) -> dict[str, PoolState]:
        by_pool = self.chooser().pools
        return {name: pool_state(by_pool.get(name, []), self._policy) for name in workloads}

    def chooser(self) -> Chooser:
        """The pools and the ledger as they are now, to count with. It records nothing."""
        pools = self.holder.pools()
        refuse(pools.damage)
        return self._chooser(pools, self._ledger.events())

    def find_draw(self, order: DrawOrder) -> Draw | None:
        return self._find_draw(self._ledger.events(), order)

    def order_of(self, draw: Draw) -> DrawOrder:
        """As it was when the uses were spent."""
        return history.recorded(self._ledger.events(), draw).order

    def draw(self, order: DrawOrder, preflight: Preflight, design: Design | None = None) -> Draw:
        """Replays the order's draw, or records a new one if the rules and `preflight` allow it."""
        authentic_pools = cache(self._authentic_pools)

        def decide(events: Events) -> Drawn | None:
            if self._find_draw(events, order):
                return None
            pools, name = authentic_pools(), draw_id(self._registry, order)
            chooser = self._chooser(pools, events)
            return draw_event(
                self.holder, pools, chooser, name, order, design or Design(), preflight
            )

        if self.holder.chain.leavers and not self.find_draw(order):
            self.record_revocations()  # Those of an older evalgap, or made with no network.
        events = self._ledger.record(decide)
        return draws_of(events, recorded_id(events.values(), self._registry, order))[0]

    def next_wave(
        self, draw: Draw, looked: Looked, preflight: Preflight = lambda now, later: None
    ) -> Draw:
        """Records a look's stops, and spends the uses of the other parts' next wave."""
        pools, wave_may_follow = self._authentic_pools(), True

        def decide(events: Events) -> Event | None:
            nonlocal wave_may_follow
            chooser = self._chooser(pools, events)
            event = event_after_look(self.holder, pools, chooser, draw, looked, preflight)
            wave_may_follow = isinstance(event, Stopped)
            return event

        while wave_may_follow:
            events = self._ledger.record(decide)
        return draws_of(events, draw.id)[0]

    def open_draw(self, draw: Draw) -> list[Probe]:
        """The pinned versions, in the draw's order."""
        recorded = draws_of(self._ledger.events(), draw.id)
        if not any((known.probes, known.items) == (draw.probes, draw.items) for known in recorded):
            raise RuleError(
                f"The {BRANCH} branch records no draw of exactly these probes, so none is opened.\n"
                "Run `evalgap draw` for this audit again; a recorded draw costs no further use."
            )
        with self.holder.folder.reading():
            return [self._open_pin(pin) for pin in draw.probes]

    def mark_collected(self, draw: Draw, rungs: Sequence[str]) -> None:
        def decide(events: Events) -> Collected | None:
            new = tuple(sorted(set(rungs) - collected(events.values(), draw.id)))
            return (
                Collected(**event_fields(self.holder), on=today(), draw=draw.id, rungs=new)
                if new
                else None
            )

        self._ledger.record(decide)

    def collected(self, draw: Draw) -> set[str]:
        return collected(self._ledger.events().values(), draw.id)

    def journal(self, path: Path, draw: Draw) -> Journal:
        keyring = self.holder.keyring

        def guard() -> None:
            self.holder.check_may_seal()
            if keyring.epoch != self.holder.keyring.epoch:
                raise RuleError("Access changed while this command ran.\nRun it again.")

        backup = backup_folder(self._root, self._registry) / path.parent.name / path.name
        return Journal(path, keyring, draw.id, guard, backup)

    def sending(
        self, draw: Draw, journal: Journal, *, only_retries: bool = False, may_repeat: bool = False
    ) -> AbstractContextManager[Callable[[], None]]:
        """Around the sending of a draw's requests. `Attempt.sending` has the details."""
        attempt = Attempt(self._ledger, self.holder, draw.id, journal)
        return attempt.sending(only_retries=only_retries, may_repeat=may_repeat)

    def _find_draw(self, events: Events, order: DrawOrder) -> Draw | None:
        draws = draws_of(events, recorded_id(events.values(), self._registry, order))
        return draws[0] if draws else None

    def _chooser(self, pools: Pools, events: Events) -> Chooser:
        return Chooser(self._standings(pools, events), events, self._policy, self._opener(pools))

    def _opener(self, pools: Pools) -> Callable[[ProbeHeader], Probe]:
        """For kinds and strata, which are sealed. Each probe is decrypted once."""

        def opened(header: ProbeHeader) -> Probe:
            if header.content not in self._opened:
                newest = pools.versions[header.id][-1]
                self._opened[header.content] = open_probe(self.holder.keyring, newest)
            return self._opened[header.content]

        return opened

    def _authentic_pools(self) -> Pools:
        """The rules rest on every header, so each is checked, not only those of probes drawn."""
        with self.holder.sealing():
            pools = self.holder.pools()
        refuse(pools.errors(self.holder.keyring.epoch), "No use was spent.")
        for file in pools.everything():
            authenticate(self.holder.keyring, file)
        return pools

    def _open_pin(self, pin: Pin) -> Probe:
        name = file_name(pin.workload, pin.id, pin.version)
        try:
            with errors_at(name):
                file = read_probe_file(self.holder.folder.path, name, self.holder.chain.newest)
        except FileNotFoundError:
            file = None
        if file is None or file.header.content != pin.content:
            raise InputError(
                f"registry/{name} is missing, or is not the probe that was drawn.\n"
                "Merge the branch that the audit was drawn on, or run `dvc pull`."
            )
        return open_probe(self.holder.keyring, file)

    def _standings(self, pools: Pools, events: Events) -> dict[str, list[ProbeUsage]]:
        return usage_by_pool(pools, events.values(), self.holder.chain.exposed_through)

    def _reserve(
        self, pools: Pools, pick: Callable[[dict[str, list[ProbeUsage]]], list[str]]
    ) -> list[str]:
        return self.access_log.reserve(
            lambda events: [pin_of(pools.versions[n]) for n in pick(self._standings(pools, events))]
        )

    def _pins(self, probes: Draw | Sequence[str]) -> Sequence[LedgerPin]:
        if isinstance(probes, Draw):
            return history.recorded(self._ledger.events(), probes).probes
        pools = self.holder.pools()
        find(pools, probes)
        return [pin_of(pools.versions[n]) for n in dict.fromkeys(probes) if n in pools.versions]


def _tuned(events: Events, draw: Draw) -> list[LedgerPin]:
    tuned = (event for event in events.values() if isinstance(event, Tuned))
    return [pin for event in tuned if event.draw == draw.id for pin in event.probes]
