"""New probes and versions: none may repeat an id or a wording that another probe has had."""

import logging
import secrets
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import cycle
from typing import Protocol

from evalgap.files.validation import nearest
from evalgap.registry.everyday import EVERYDAY, words_of
from evalgap.registry.pools import Pools, refuse
from evalgap.registry.probe_file import ItemFile, ProbeFile, open_probe, seal_probe
from evalgap.registry.public_fields import id_reveals_wording, stratum_reveals_wording
from evalgap.sealing.fingerprint import fingerprint, is_current, without_punctuation, wording_tags
from evalgap.sealing.keyring import Keyring
from evalgap.spec.base import today
from evalgap.spec.probe import Probe, pool_key

log = logging.getLogger(__name__)


class ProbeInput(Protocol):
    """A probe and where the user wrote it."""

    @property
    def probe(self) -> Probe: ...

    @property
    def place(self) -> str: ...


def announce_new_pools(pools: Pools, workloads: Iterable[str]) -> None:
    """A mistyped workload opens a pool that no audit draws from."""
    known = {file.header.workload for file in pools.files()}
    new = sorted(set(workloads) - known)
    for name in new:
        others = {
            other.lower(): other for other in (*known, *new) if other < name or other in known
        }
        if near := nearest(name, others):
            log.warning(f'"{name}" is a new pool. Did you mean "{others[near]}"?')
        else:
            log.info(f'"{name}" is a new pool.')


class _InUse:
    """What the registry holds, and what has been offered so far."""

    def __init__(
        self, keyring: Keyring, pools: Pools, items: Sequence[ItemFile] = (), but: str = ""
    ) -> None:
        probes = [file for file in pools.files() if file.header.id != but]
        headers = [file.header for file in probes]
        others = [*(files[-1].header for files in pools.items.values()), *(f.header for f in items)]
        self._ids = {header.id.casefold(): "a probe in the registry" for header in headers}
        self._ids |= {header.id.casefold(): f"a {header.kind}" for header in others}
        self._trajectories = {header.id for header in others if header.kind == "trajectory"}
        self._workloads = {pool_key(f.header.workload): f.header.workload for f in pools.files()}
        self._wordings = {
            tag: f'"{file.header.id}" in the registry'
            for file in probes
            for tag in _current_tags(keyring, file)
        }
        # Probes that were distinct under an earlier normalisation can still be edited.
        for file in pools.versions.get(but, ()):
            for tag in _current_tags(keyring, file):
                self._wordings.pop(tag, None)
        # Somewhere it is tomorrow already.
        self._latest = today() + timedelta(days=1)

    def claim(
        self,
        keyring: Keyring,
        probe: Probe,
        file: ProbeFile,
        place: str,
        id_was_public: bool = False,
    ) -> list[str]:
        """What is wrong with the probe. Its id and wordings are taken from here on."""
        probe_id, tags, errors = file.header.id, wording_tags(file.header.fingerprint), []
        sides = [
            *zip(cycle(("eval", "production")), tags),
            *zip(cycle(("production", "eval")), _swapped_tags(keyring, probe)),
        ]
        if repeated := next(((side, tag) for side, tag in sides if tag in self._wordings), None):
            errors.append(
                f"the {repeated[0]} wording is a duplicate of {self._wordings[repeated[1]]}, "
                "case, spacing and punctuation aside. Leave this probe out."
            )
        elif id_reveals_wording(probe, probe.id) and not id_was_public:
            errors.append("its id repeats its wording, and ids are public. Give another, or none.")
        elif owner := self._ids.get(probe_id.casefold()):
            errors.append(f'the id "{probe_id}" is taken by {owner}. Give another, or none.')
        spelling = self._workloads.setdefault(pool_key(probe.workload), probe.workload)
        if spelling != probe.workload:
            errors.append(f'write the workload as "{spelling}", as other probes do.')
        if id_reveals_wording(probe, probe.incident):
            errors.append("its incident repeats its wording, and is public. Give a tracker's id.")
        if id_reveals_wording(probe, probe.family):
            errors.append("its family repeats its wording, and families are public. Use a number.")
        if stratum_reveals_wording(probe):
            errors.append("its stratum repeats its wording, and strata are public. Name a kind.")
        if probe.example and probe.regression:
            errors.append("an example is never drawn, so it cannot be `regression` too.")
        if probe.trajectory and probe.trajectory not in self._trajectories:
            errors.append(f'the registry has no trajectory "{probe.trajectory}". Seal that first.')
        if any(day and day > self._latest for day in (probe.written_on, probe.reviewed_on)):
            errors.append("written_on or reviewed_on lies in the future. Write it as 2026-12-01.")
        self._ids.setdefault(probe_id.casefold(), f"the probe at {place}")
        for tag in tags:
            self._wordings.setdefault(tag, f"the probe at {place}")
        return [f"{place}: {fault}" for fault in errors]


def seal_new(
    keyring: Keyring,
    pools: Pools,
    offered: Sequence[ProbeInput],
    by: str,
    drafted_by: str | None = None,
    items: Sequence[ItemFile] = (),
) -> list[ProbeFile]:
    """The sealed files, or an error that lists every probe at fault."""
    taken, files, errors = _InUse(keyring, pools, items), [], []
    for entry in offered:
        file = seal_probe(
            keyring,
            entry.probe,
            entry.probe.id or f"p-{secrets.token_hex(8)}",
            by=by,
            status="draft" if drafted_by else "active",
            drafted_by=drafted_by,
        )
        errors += taken.claim(keyring, entry.probe, file, entry.place)
        files.append(file)
    errors += _examples_from_customers(keyring, pools, offered)
    refuse(errors, "No probe was added.")
    return files


def _examples_from_customers(
    keyring: Keyring, pools: Pools, offered: Sequence[ProbeInput]
) -> list[str]:
    """An example is public, so it may repeat no turn of a real request, under any thread."""
    examples = [entry for entry in offered if entry.probe.example]
    if not examples:
        return []
    real = (open_probe(keyring, file) for file in pools.files() if file.header.consent)
    customers = {text for probe in real for text in _distinctive_turns(probe)}
    return [
        f"{entry.place}: it repeats a real request, and an example is public. Invent one."
        for entry in examples
        if customers & _distinctive_turns(entry.probe)
    ]


def _distinctive_turns(probe: Probe) -> set[str]:
    turns = (turn.content for turn in (*probe.thread, *probe.eval_thread))
    return {
        without_punctuation(text)
        for text in (probe.eval, probe.production, *probe.paraphrase, *turns)
        if not EVERYDAY.issuperset(words_of(text.reveal_plaintext()))
    }


def duplicates(keyring: Keyring, pools: Pools, probes: Sequence[Probe]) -> list[bool]:
    """For each probe, whether the registry or an earlier one of these has one of its wordings."""
    seen = {tag for file in pools.files() for tag in _current_tags(keyring, file)}
    found = []
    for probe in probes:
        tags = wording_tags(fingerprint(keyring, probe))
        found.append(not seen.isdisjoint([*tags, *_swapped_tags(keyring, probe)]))
        if not found[-1]:
            seen.update(tags)
    return found


def seal_edit(keyring: Keyring, pools: Pools, old: Probe, new: Probe, by: str) -> ProbeFile | None:
    """The next version of `old`, or none if `new` is the same. A new gold counts as reviewed."""
    name = str(old.id)
    header, errors = pools.versions[name][-1].header, []
    if new.id not in (None, name):
        errors.append(f'An edit keeps the id "{name}". Restore it, or leave it out.')
    if new.example != old.example:
        errors.append(
            "An edit cannot change `example`: what is public stays so, and so does a secret."
        )
    if old.erased:
        errors.append("It was erased, and stays so.")
    regolded = (new.gold, new.expect) != (old.gold, old.expect)
    kept: dict[str, object] = {"id": name, "written_on": new.written_on or old.written_on}
    kept["origin"] = old.origin  # Once a customer's words, always erasable as theirs.
    if new.reviewed_on in (None, old.reviewed_on):
        kept["reviewed_on"] = today() if regolded else old.reviewed_on
    new = new.model_copy(update=kept)
    file = seal_probe(
        keyring,
        new,
        name,
        header.version + 1,
        by=by,
        status=header.status,
        drafted_by=header.drafted_by,
        inherited=_inherited_tags(keyring, pools.versions[name], new),
    )
    errors += _InUse(keyring, pools, but=name).claim(
        keyring, new, file, f'"{name}"', id_was_public=id_reveals_wording(old, name)
    )
    refuse(errors, "Nothing was changed.")
    return None if new == old else file


def _current_tags(keyring: Keyring, file: ProbeFile) -> list[str]:
    """A file from before the present normalisation has to be opened for them."""
    stored = file.header.fingerprint
    return wording_tags(
        stored if is_current(stored) else fingerprint(keyring, open_probe(keyring, file))
    )


def _inherited_tags(keyring: Keyring, versions: Sequence[ProbeFile], new: Probe) -> Iterator[str]:
    """The stored tags of older wordings that `new` only repunctuates, so that it stays exposed."""
    now = wording_tags(fingerprint(keyring, new))
    for file in versions:
        if not is_current(file.header.fingerprint):
            stored = wording_tags(file.header.fingerprint)
            unpunctuated = _current_tags(keyring, file)[len(stored) :]
            yield from (old for old, tag in zip(stored, unpunctuated, strict=True) if tag in now)


def _swapped_tags(keyring: Keyring, probe: Probe) -> list[str]:
    """A model has seen both wordings, whichever of the two fields each stood in."""
    swapped = probe.model_copy(update={"eval": probe.production, "production": probe.eval})
    return wording_tags(fingerprint(keyring, swapped))
