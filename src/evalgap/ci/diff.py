"""Compare the registry in the work tree with a git revision's, as a pull request would."""

import logging
from contextlib import suppress

from evalgap.files.git import Git, GitError
from evalgap.registry.chain import read_chain
from evalgap.registry.diff.changes import Review, compare
from evalgap.registry.diff.snapshot import Snapshot, read_snapshot
from evalgap.registry.diff.words import word_diff
from evalgap.registry.policy import read_policy
from evalgap.registry.pools import read_pools, refuse
from evalgap.registry.store import Registry
from evalgap.spec.errors import EvalgapError, InputError
from evalgap.spec.wording import Wording
from evalgap.workspace.folders import WorkspaceFolder

log = logging.getLogger(__name__)


def merge_base(workspace: WorkspaceFolder, revision: str) -> tuple[Git, str]:
    """The repository, and the last commit that HEAD shares with `revision`."""
    try:
        repository = Git(workspace.root)
    except GitError as error:
        raise InputError(f"git cannot use {workspace.root}: {error}\nWork in a clone.") from None
    commit = repository.commit_of(revision)
    if commit is None:
        raise InputError(
            f'git knows no commit "{revision}".\n'
            "Name a branch, tag or commit; in a shallow clone, fetch it first."
        )
    with suppress(GitError):
        commit = repository.text("merge-base", commit, "HEAD")
    return repository, commit


def diff(workspace: WorkspaceFolder, revision: str) -> tuple[Review, str]:
    """The review, and the commit that it starts from."""
    repository, commit = merge_base(workspace, revision)
    # Not through `Registry`, which refuses a replaced chain: a review must describe one.
    folder = workspace.root / "registry"
    chain = read_chain(folder)
    new = Snapshot(chain, read_policy(folder), read_pools(folder, chain.newest))
    if not (folder / "pools").is_dir():
        refuse(new.pools.damage)
    old = read_snapshot(repository, workspace.root, commit, new.pools)
    try:
        events = Registry.at(workspace.root).events()
    except EvalgapError as error:
        log.warning(str(error))
        events = None
    review = compare(old, new, None if events is None else list(events.values()))
    touched = {change.after.header.id for change in review.changes if change.before}
    touched |= old.pools.versions.keys() - new.pools.versions.keys()
    if touched:
        from evalgap.workspace.removed import last_scores, removed_among  # Brings in pandas.

        review.last_scores = last_scores(workspace, events or {})
        review.removed = removed_among(review.last_scores, new.pools, touched)
    return review, commit


def reveal(workspace: WorkspaceFolder, review: Review) -> Wording:
    vault = Registry.at(workspace.root).unlock()
    edits = [
        change
        for change in review.changes
        if change.before is None or change.before.header.content != change.after.header.content
    ]
    return word_diff(vault, edits)
