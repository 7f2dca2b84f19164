"""Which requests are of one conversation, whatever ids the log had: one begins with the other.

They are a family, so the statistics count them as one cluster. A family is a single line of turns.
An opening that many conversations share, such as "hi", therefore joins only one of them.
"""

import hashlib
import json
import secrets
from collections.abc import Iterable, Sequence

from evalgap.spec.conversation import Turn
from evalgap.spec.probe import Probe

Chain = tuple[bytes, ...]
"""For each of the user's turns, a hash of the conversation up to it."""


def chain_of(turns: Iterable[Turn]) -> Chain:
    so_far = hashlib.blake2b(digest_size=16)
    links = []
    for turn in turns:
        so_far.update(json.dumps([turn.role, turn.content.reveal_plaintext()]).encode())
        if turn.role == "user":
            links.append(so_far.digest())
    return tuple(links)


def chain_of_probe(probe: Probe) -> Chain:
    return chain_of([*probe.eval_thread, Turn(role="user", content=probe.production)])


def links_of_conversations(named: Sequence[Chain], known: Sequence[Chain]) -> set[bytes]:
    """The links of the named conversations, from their first turn to their last known one.

    Args:
        named: Each is a conversation, or an earlier part of one.
        known: All that there are. Where they go on from a named one in several ways, its words
            are an opening that other people use too, and none of those is taken for the same.
    """
    links = {link for chain in named for link in chain}
    earlier = {link for chain in named for link in chain[:-1]}
    for end in {chain[-1] for chain in named} - earlier:
        continuing = [chain for chain in known if end in chain]
        longest = max(continuing, key=len, default=())
        if all(chain[-1] in longest for chain in continuing):
            links.update(longest)
    return links


def with_families(new: Sequence[Probe], held: Iterable[Probe]) -> list[Probe]:
    """The new probes, each in the family of its conversation.

    Args:
        new: Real requests that have no family yet.
        held: Those that the pool has already, whose families the new ones may join.
    """
    families = _Families()
    for probe in held:
        if probe.family:
            families.add(probe.family, chain_of_probe(probe))
    chains = [chain_of_probe(probe) for probe in new]
    names: dict[int, str] = {}
    for index in sorted(range(len(new)), key=lambda index: -len(chains[index])):
        names[index] = families.of(chains[index]) or f"c-{secrets.token_hex(8)}"
        families.add(names[index], chains[index])
    return [probe.model_copy(update={"family": names[index]}) for index, probe in enumerate(new)]


class _Families:
    def __init__(self) -> None:
        self._longest: dict[str, Chain] = {}
        self._ending_at: dict[bytes, str] = {}
        self._passing: dict[bytes, str] = {}

    def of(self, chain: Chain) -> str | None:
        """The family that holds this request, or that this request continues."""
        if chain[-1] in self._passing:
            return self._passing[chain[-1]]
        continued = (self._ending_at[link] for link in reversed(chain) if link in self._ending_at)
        return next(continued, None)

    def add(self, family: str, chain: Chain) -> None:
        longest = self._longest.get(family, ())
        if len(chain) > len(longest):
            if longest:
                self._ending_at.pop(longest[-1], None)
            self._longest[family] = chain
            self._ending_at[chain[-1]] = family
            for link in chain:
                self._passing.setdefault(link, family)
