"""Changes to what is sealed. Each is a new version beside the old, so no draw loses its pins."""

import secrets
from collections.abc import Callable, Sequence
from datetime import date
from difflib import get_close_matches

from evalgap.registry.adding import seal_edit
from evalgap.registry.keyholder import Keyholder
from evalgap.registry.pools import Pools, refuse
from evalgap.registry.probe_file import SealedFile, name_of, next_version, open_probe
from evalgap.spec.base import is_name, today
from evalgap.spec.errors import InputError, RuleError
from evalgap.spec.probe import Probe
from evalgap.spec.registry import ProbeHeader, RetiredFor

Changes = dict[str, object]


def find(pools: Pools, ids: Sequence[str]) -> list[Sequence[SealedFile]]:
    """The versions of each probe or item. An id is quoted only if it cannot be wording."""
    found: list[Sequence[SealedFile]] = []
    errors: list[str] = []
    for name in dict.fromkeys(ids):
        if versions := pools.versions.get(name) or pools.items.get(name):
            found.append(versions)
        elif is_name(name):
            near = (
                [] if errors else get_close_matches(name, [*pools.versions, *pools.items], 1, 0.8)
            )
            errors.append(
                f'No probe has the id "{name}".' + "".join(f' Did you mean "{n}"?' for n in near)
            )
        else:
            errors.append("An id is up to 80 letters, digits and . _ -")
    refuse(errors, "`evalgap probes list` prints the ids.")
    return found


def refuse_stale(holder: Keyholder, files: Sequence[SealedFile]) -> None:
    """A new version would pass off what a leaver may have written as a holder's work."""
    stale = [f"registry/{name_of(f)}" for f in files if f.header.epoch < holder.keyring.epoch]
    refuse(
        [f"{name} is sealed under a key from before the last re-key." for name in stale],
        "Check with `git log` that a key holder added it, then run `evalgap probes reseal`.",
    )


def approve(holder: Keyholder, ids: Sequence[str] | None) -> list[str]:
    """Makes drafts drawable; every draft, without `ids`. Approving a probe reviews its gold."""

    def changes(file: SealedFile) -> Changes:
        if file.header.status == "retired" and ids is not None:
            raise RuleError(f'"{file.header.id}" is retired.\nNothing was approved; leave it out.')
        if file.header.status != "draft":
            return {}
        reviewed = {"reviewed_on": today()} if isinstance(file.header, ProbeHeader) else {}
        return {"status": "active", **reviewed}

    return _change(holder, ids, changes)


def retire(holder: Keyholder, ids: Sequence[str], why: RetiredFor | None = None) -> list[str]:
    changes: Changes = {"status": "retired", "retired_for": why}
    return _change(holder, ids, lambda file: {} if file.header.status == "retired" else changes)


def was_decided(versions: Sequence[SealedFile]) -> bool:
    """Whether the last change was to approve or reject a draft."""
    newest = versions[-1].header
    if newest.status == "draft" or len(versions) < 2 or getattr(newest, "erased", False):
        return False
    return bool(newest.review) or versions[-2].header.status == "draft"


def reopen(holder: Keyholder, ids: Sequence[str]) -> list[str]:
    """Undoes the approval or rejection of drafts, so that they wait for review again."""
    for versions in find(holder.pools(), ids):
        if not was_decided(versions):
            name = versions[-1].header.id
            raise RuleError(f'"{name}" is no draft that was just decided.\nLeave it out.')
    return _change(holder, ids, lambda _: {"status": "draft", "retired_for": None})


def _review_mark(file: SealedFile, changes: Changes) -> Changes:
    """A decision on a draft gets a file name of its own, so that two people's can be merged."""
    decides = "status" in changes and "draft" in (file.header.status, changes["status"])
    return {"review": secrets.token_hex(4)} if decides else {}


def review(holder: Keyholder, ids: Sequence[str], on: date) -> list[str]:
    def changes(file: SealedFile) -> Changes:
        if not isinstance(file.header, ProbeHeader):
            raise InputError(f'"{file.header.id}" has no gold answer to review.\nLeave it out.')
        return {} if file.header.reviewed_on == on else {"reviewed_on": on}

    return _change(holder, ids, changes)


def edit(holder: Keyholder, base: ProbeHeader, probe: Probe) -> int | None:
    """The new version's number, or none if `probe` is what `base` holds."""
    with holder.sealing():
        pools = holder.pools()
        refuse(pools.damage, "Nothing was changed.")
        versions = pools.versions.get(base.id, [])
        if not versions or versions[-1].header != base:
            raise RuleError(f'"{base.id}" changed while you edited it.\nEdit it again.')
        refuse_stale(holder, versions)
        old = open_probe(holder.keyring, versions[-1])
        file = seal_edit(holder.keyring, pools, old, probe, holder.name)
        if file is None:
            return None
        holder.folder.commit({name_of(file): file.to_bytes()})
    return file.header.version


def _change(
    holder: Keyholder, ids: Sequence[str] | None, changes: Callable[[SealedFile], Changes]
) -> list[str]:
    """All or none. Returns the ids that changed."""
    with holder.sealing():
        pools = holder.pools()
        refuse(pools.damage, "Nothing was changed.")
        found = find(pools, [*pools.versions, *pools.items] if ids is None else ids)
        wanted = [(versions[-1], new) for versions in found if (new := changes(versions[-1]))]
        refuse_stale(holder, [file for file, _ in wanted])
        files = [
            next_version(holder.keyring, file, holder.name, new | _review_mark(file, new))
            for file, new in wanted
        ]
        holder.folder.commit({name_of(file): file.to_bytes() for file in files})
    return [file.header.id for file in files]
