"""Integrity, the rotation rules and the leak scan. What could not be checked is always said."""

import posixpath
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from evalgap.files.git import Git, GitError
from evalgap.files.text import STANDARD_INPUT
from evalgap.readers.audit import read_audit, read_params
from evalgap.registry.breaches import breaches
from evalgap.registry.leaks.files import Gap
from evalgap.registry.leaks.index import LeakIndex
from evalgap.registry.leaks.search import Leak, Search
from evalgap.registry.leaks.secrets import CANARY, KEY_OF, marks, wordings
from evalgap.registry.leaks.sources import is_probe_source, loose_files
from evalgap.registry.ledger import BRANCH
from evalgap.registry.pools import Pools
from evalgap.registry.probe_file import name_of
from evalgap.registry.rotation import recorded_id, require_pools, usage_by_pool
from evalgap.registry.store import Registry
from evalgap.registry.trust import KnownRecords
from evalgap.sealing.sealed_file import is_sealed
from evalgap.spec.errors import EvalgapError, InputError, NoKeyError, OutsideError, RuleError
from evalgap.spec.formatting import count
from evalgap.spec.ledger import Drawn, Event
from evalgap.workspace.folders import WorkspaceFolder
from evalgap.workspace.hashes import draw_order

_NAMED = 10


@dataclass
class Checked:
    errors: list[str] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failure: EvalgapError | None = None
    """What kept a part that was asked for from being done, so that the check cannot pass."""
    keyed: bool = False
    example: bool = False
    """Its key is public, so that it opens proves nothing."""
    sealed_files: int = 0
    files: int = 0

    @property
    def exit_status(self) -> int:
        if self.errors or self.leaks:
            return RuleError.exit_status
        return self.failure.exit_status if self.failure else 0


def check(
    workspace: WorkspaceFolder,
    paths: Sequence[Path] = (),
    history: bool = False,
    *,
    staged: bool = False,
    require_key: bool = False,
) -> Checked:
    """With `staged`, only a leak in the next commit fails, and the ledger is left alone."""
    checked = _check(workspace, paths, history, staged)
    used_private_key = checked.keyed and not checked.example
    if require_key and not used_private_key and not checked.failure:
        checked.failure = NoKeyError("--require-key was given, and no private key was used.")
    return checked


def _check(
    workspace: WorkspaceFolder, paths: Sequence[Path], history: bool, staged: bool
) -> Checked:
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise InputError(f"{path} does not exist.\nCheck the path.")
    checked = Checked()
    errors = checked.warnings if staged else checked.errors
    try:
        registry = Registry.at(workspace.root)
        pools = registry.pools()
    except (InputError, RuleError) as error:
        errors.append(str(error))
        checked.skipped.append("all else, until the policy and registry/access can be trusted.")
        return checked
    with suppress(OutsideError):
        KnownRecords(registry.root, registry.chain).remember()
    errors += pools.errors(registry.chain.newest.epoch)
    index = _index(registry, pools, checked, errors)
    if not staged:
        _rules(workspace, registry, pools, checked)
    sealed = {f"registry/{name_of(file)}" for file in pools.everything()}
    checked.sealed_files = len(sealed)
    sealed -= {f"registry/{name_of(file)}" for file in pools.files() if file.header.example}
    search = Search(index)
    tracked = _repository(workspace.root, search, sealed, checked, history, staged)
    if not registry.policy.example:
        checked.warnings += _plaintext_traffic(workspace, tracked)
    if not staged:
        _left_behind(workspace.root, index, sealed | tracked, checked)
    if paths:
        root = workspace.root.resolve()
        _given(paths, search, {f"{root}/{name}" for name in sealed}, checked)
    checked.leaks, checked.files = list(dict.fromkeys(search.leaks)), search.files
    checked.skipped += _unseen(search.gaps)
    return checked


def describe(leak: Leak) -> str:
    owner = leak.match.owner
    if owner == CANARY:
        what = f"{owner}, which marks exported wording"
    elif owner.startswith(KEY_OF):
        what = owner
    else:
        what = f"{'wording' if leak.match.whole else 'part of the wording'} of {owner}"
    return f"{leak.place}:{leak.match.line}: {what}" + (f" ({leak.within})" if leak.within else "")


def _index(registry: Registry, pools: Pools, checked: Checked, errors: list[str]) -> LeakIndex:
    secrets = marks(registry.chain.records)
    try:
        keyring = registry.keyholder().keyring
    except NoKeyError as error:
        checked.skipped.append(
            "the leak scan for probe wording, and authenticating the sealed files: both need a "
            f"key. {str(error).splitlines()[0]}"
        )
        return LeakIndex(secrets)
    checked.keyed, checked.example = True, registry.policy.example
    index = LeakIndex(chain(secrets, wordings(keyring, pools, errors)))
    if index.too_short:
        checked.skipped.append(
            f"wording too short to tell from ordinary text, in {_some(sorted(index.too_short))}."
        )
    return index


def _rules(workspace: WorkspaceFolder, registry: Registry, pools: Pools, checked: Checked) -> None:
    checked.warnings += [f"registry/policy.yaml is loose. {s}" for s in registry.policy.loosened]
    try:
        events = list(registry.events().values())
    except EvalgapError as error:
        if isinstance(error, OutsideError):
            checked.failure = error
        elif _is_elsewhere(registry):
            checked.warnings.append(str(error))
        else:
            checked.errors.append(str(error))
        checked.skipped.append("the rotation rules, which need the ledger.")
        return
    found = breaches(pools, events, registry.policy)
    for ids, what in (
        (found.over_cap, "more uses than the cap allowed"),
        (found.twice_in_a_release, "two uses in one release"),
    ):
        if ids:
            checked.errors.append(
                f"The ledger records {what} for {_some(ids)}.\nSee who drew with "
                "`git log -p probe-ledger`, then settle it with `evalgap probes retire ID...`."
            )
    if found.under_a_looser_cap:
        checked.warnings.append(
            f"A looser policy gave over {count(registry.policy.uses, 'use')} to "
            f"{_some(found.under_a_looser_cap)}."
        )
    if not pools.damage:
        _pools(workspace, registry, pools, events, checked)


def _pools(
    workspace: WorkspaceFolder,
    registry: Registry,
    pools: Pools,
    events: list[Event],
    checked: Checked,
) -> None:
    """A low pool fails only where `dvc repro` would be refused its draw."""
    names = workspace.audits()
    found = usage_by_pool(pools, events, registry.chain.exposed_through) if names else {}
    drawn = {event.draw for event in events if isinstance(event, Drawn)}
    for name in names:
        try:
            order = draw_order(name, read_audit(workspace.audit(name).spec))
            listed = name in read_params(workspace.params).audits
        except InputError as error:
            checked.skipped.append(f"the pools of audits/{name}: {str(error).splitlines()[0]}")
            continue
        done = recorded_id(events, registry.chain.newest.registry, order) in drawn
        if done:  # No audit's release is empty, so this stands for the next.
            order = order.model_copy(update={"release": ""})
        try:
            require_pools(found, order, registry.policy)
        except RuleError as error:
            if done:
                checked.warnings.append(f"audits/{name} is drawn; the next one cannot be. {error}")
            else:
                notes = checked.errors if listed else checked.warnings
                notes.append(f"audits/{name} cannot be drawn. {error}")


def _repository(
    root: Path, search: Search, sealed: set[str], checked: Checked, history: bool, staged: bool
) -> set[str]:
    """Returns the tracked files, from `root`."""
    try:
        repository = Git(root)
    except GitError as error:
        checked.skipped.append(f"tracked and staged files, and history: {error}")
        if history or staged:
            checked.failure = InputError(f"git cannot use {root}.\nWork in a clone.")
        return set()
    prefix = "".join(f"{part}/" for part in root.resolve().relative_to(repository.top).parts)
    entries = repository.staged() if staged else repository.index()
    if staged:
        search.staged(repository, entries)
    else:
        search.tracked(repository, entries, {prefix + name for name in sealed})
    tracked = {e.path.removeprefix(prefix) for e in entries if e.path.startswith(prefix)}
    shown = {leak.place.partition("!")[0] for leak in search.leaks}
    for name in sorted(tracked - sealed):
        if prefix + name not in shown and is_probe_source(root / name):
            checked.errors.append(
                f"{search.shown(prefix + name)} is in git, and holds probes in plaintext.\n"
                "Take it out with `git rm --cached`; `evalgap probes add` seals probes."
            )
    if history:
        search.history(repository)
        if repository.text("rev-parse", "--is-shallow-repository") == "true":
            checked.skipped.append(
                "history that this shallow clone lacks: `git fetch --unshallow`."
            )
    return tracked


def _plaintext_traffic(workspace: WorkspaceFolder, tracked: set[str]) -> Iterator[str]:
    """A sample can be written by hand, or by a shell's redirection, and is then not sealed."""
    samples = set()
    for folder in map(workspace.audit, workspace.audits()):
        with suppress(InputError):
            file = read_audit(folder.spec).traffic.file
            samples.add(posixpath.normpath(f"audits/{folder.name}/{file}"))
    for name in sorted(samples & tracked):
        if not is_sealed(workspace.root / name):
            yield (
                f"{name} is in git, and holds users' words in plaintext. To seal it, move it "
                f"out and run `evalgap import traffic FILE --out {name}`."
            )


def _left_behind(root: Path, index: LeakIndex, known: set[str], checked: Checked) -> None:
    for name in loose_files(root, known):
        search = Search(index, most_pieces=1)
        search.file(name, root / name)
        owners = sorted({leak.match.owner for leak in search.leaks})
        if owners or is_probe_source(root / name):
            checked.warnings.append(
                f"{search.shown(name)} is not in git, but is plaintext in the work tree"
                f"{f' ({_some(owners, 3)})' if owners else ''}. Move it out, or delete it."
            )


def _given(paths: Sequence[Path], search: Search, sealed: set[str], checked: Checked) -> None:
    before = len(search.gaps)
    for path in paths:
        if path == STANDARD_INPUT:
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("`-` reads standard input, and nothing is piped in.")
            search.stream("<stdin>", sys.stdin.buffer)
        elif path.is_dir():
            search.folder(path, sealed)
        else:
            search.file(str(path), path)
    if any(gap.kind == "unread" for gap in search.gaps[before:]):
        checked.failure = checked.failure or InputError(
            "Some of what you named could not be read.\nConvert it to text, and check that."
        )


def _unseen(gaps: Sequence[Gap]) -> list[str]:
    lines = [
        f"{gap.place}, which {gap.why}." for gap in dict.fromkeys(gaps) if gap.kind == "unread"
    ]
    if binary := [gap.place for gap in dict.fromkeys(gaps) if gap.kind == "binary"]:
        lines.append(f"pictures and other binary data, but for plain text, in {_some(binary)}.")
    return lines


def _is_elsewhere(registry: Registry) -> bool:
    """An unpacked archive has no ledger, and only the clone that drew has a local one."""
    try:
        own = Git(registry.root).refs(f"refs/heads/{BRANCH}", "refs/evalgap")
    except GitError:
        return True
    return registry.policy.ledger == "local" and not own


def _some(names: Sequence[str], most: int = _NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
