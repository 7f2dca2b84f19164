"""Each pool's uses, how long they last and what to write. Needs the ledger, and no key."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from evalgap.checks.suite.drift import Drift, drift
from evalgap.readers.audit import read_audit
from evalgap.registry.lasting import audits_left, cohorts_of, probes_to_write
from evalgap.registry.pools import refuse
from evalgap.registry.rotation import (
    pool_state,
    usage_by_pool,
)
from evalgap.registry.store import Registry
from evalgap.spec.errors import InputError
from evalgap.spec.ledger import Drawn, Event
from evalgap.spec.measures import PoolState
from evalgap.spec.probe import Consent
from evalgap.spec.registry import Policy
from evalgap.workspace.folders import WorkspaceFolder


@dataclass(frozen=True)
class Forecast:
    size: int
    audits: int
    write_for_next: int
    write_for_all: int


@dataclass(frozen=True)
class PoolStatus:
    state: PoolState
    held_out: int
    drafts: int
    exposed: int
    forecast: Forecast | None
    """None until an audit names the workload."""
    consent: Consent | None = None
    """Of its newest real request, if it has any. Such a pool is topped up from a log."""


@dataclass(frozen=True)
class RegistryStatus:
    policy: Policy
    pools: dict[str, PoolStatus]
    drift: Drift


def status(workspace: WorkspaceFolder, audits: int) -> RegistryStatus:
    """`audits` is how many the probes to write should be enough for."""
    registry = Registry.at(workspace.root)
    pools, events, policy = registry.pools(), registry.events().values(), registry.policy
    refuse(pools.damage)
    found = usage_by_pool(pools, events, registry.chain.exposed_through)
    newest = (versions[-1].header for versions in pools.versions.values())
    drafts = Counter(header.workload for header in newest if header.status == "draft")
    by_date = sorted((file.header for file in pools.files()), key=lambda header: header.written_on)
    consents = {header.workload: header.consent for header in by_date if header.consent}
    sizes, described = _sizes(workspace, events), {}
    for name in sorted({*found, *drafts, *sizes}):
        pool, forecast = found.get(name, []), None
        if size := sizes.get(name):
            uses = cohorts_of(pool, policy)
            wanted = (probes_to_write(uses, size, policy, count) for count in (1, audits))
            forecast = Forecast(size, audits_left(uses, size, policy), *wanted)
        described[name] = PoolStatus(
            state=pool_state(pool, policy),
            held_out=sum(probe.held_out for probe in pool),
            drafts=drafts[name],
            exposed=sum(probe.exposed and not probe.header.regression for probe in pool),
            forecast=forecast,
            consent=consents.get(name),
        )
    return RegistryStatus(policy, described, drift(workspace, pools))


def _sizes(workspace: WorkspaceFolder, events: Iterable[Event]) -> dict[str, int]:
    """By workload, the largest draw that an audit has yet to make, or else the last one made."""
    orders = [event.order for event in events if isinstance(event, Drawn)]
    last = {name: n for order in orders if not order.held_out for name, n in order.sizes.items()}
    planned: dict[str, int] = {}
    for name in set(workspace.audits()) - {order.audit for order in orders}:
        with suppress(InputError):  # One that is still being written says nothing yet.
            for workload in read_audit(workspace.audit(name).spec).workloads:
                planned[workload.name] = max(workload.probes, planned.get(workload.name, 0))
    return last | planned
