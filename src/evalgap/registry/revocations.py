"""Revocations on the ledger, which every clone fetches before it spends or sends anything.

A clone that has not pulled registry/access would otherwise go on with a key that a leaver holds.
"""

from collections.abc import Iterable
from itertools import pairwise

from evalgap.registry.access_log import event_fields
from evalgap.registry.keyholder import Keyholder
from evalgap.spec.base import today
from evalgap.spec.errors import RuleError
from evalgap.spec.ledger import Event, Revoked


def unrecorded(events: Iterable[Event], holder: Keyholder) -> Revoked | None:
    """The first revocation in this clone's access records that the ledger lacks."""
    recorded = {event.record for event in events if isinstance(event, Revoked)}
    chain = holder.chain
    for (before, record), digest in zip(pairwise(chain.records), chain.digests[1:], strict=True):
        if record.action == "revoke" and digest not in recorded:
            keys = [earlier.public_key for earlier in before.holders]
            return Revoked(
                **event_fields(holder),
                on=today(),
                record=digest,
                epoch=record.epoch,
                public_keys=tuple(key for key in keys if not record.holding(key)),
            )
    return None


def require_current_access(events: Iterable[Event], holder: Keyholder) -> None:
    """Raises if the ledger knows of a revocation that this clone's key predates."""
    own = holder.chain.newest.named(holder.name)
    for event in events:
        if not isinstance(event, Revoked) or event.record in holder.chain.digests:
            continue
        if own and own.public_key in event.public_keys:
            raise RuleError(
                f'"{event.holder}" revoked this key on {event.on}, so it draws and sends nothing.\n'
                "Ask a key holder to grant you access with a new one."
            )
        if holder.keyring.epoch < event.epoch:
            raise RuleError(
                f'"{event.holder}" revoked a key on {event.on}, and registry/access here is older, '
                "so nothing is drawn or sent.\nMerge the branch that changed access. Only if that "
                "change was abandoned, run `evalgap keys rotate`."
            )
