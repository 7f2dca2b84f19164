"""`evalgap probes edit`, `retire`, `approve`, `review` and `hold`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.keys import find_registry
from evalgap.cli.probe_views import ProbeId, ProbeIds
from evalgap.cli.status import print_drift
from evalgap.cli.terminal import err, out, warn
from evalgap.spec.errors import InputError

if TYPE_CHECKING:
    from evalgap.registry.probe_file import ProbeFile
    from evalgap.registry.vault import Vault
    from evalgap.spec.probe import Probe


def edit(
    probe: ProbeId,
    file: Annotated[
        Path | None,
        typer.Argument(
            help="The whole new probe; - reads standard input. Without it, your editor opens.",
            allow_dash=True,
        ),
    ] = None,
) -> None:
    """Seal a new version of a probe. The old one is kept, and so is the count of uses."""
    from evalgap.registry import versions
    from evalgap.registry.pools import refuse

    if file is None and not _has_terminal():
        raise InputError(
            "There is no terminal for an editor.\n"
            "Give the new probe in a file, or pipe it to `evalgap probes edit ID -`."
        )
    # Read first, since `probes show` may be at the other end of the pipe.
    offered = _one_probe(file) if file else None
    registry = find_registry()
    vault = registry.unlock()
    pools = vault.holder.pools()
    refuse(pools.damage)
    versions.find(pools, [probe])
    if probe not in pools.versions:
        raise InputError(f'"{probe}" is no probe, and never changes.\nRetire it and add another.')
    files = pools.versions[probe]
    if offered:
        number = versions.edit(vault.holder, files[-1].header, offered)
    else:
        number = _in_editor(vault, files)
    out.print(f"Sealed version {number} of {probe}." if number else f"{probe} is unchanged.")
    warn_of_plaintext(registry.root, [file] if file else [])


def retire(
    ids: ProbeIds = None,
    drifted: Annotated[
        bool, typer.Option("--drifted", help="Those that `evalgap status` flags.")
    ] = False,
) -> None:
    """Keep probes out of later draws, or reject drafts. Earlier audits still reproduce."""
    from evalgap.registry import versions

    if bool(ids) == drifted:
        raise InputError("Name the probes to retire, or give --drifted.")
    registry = find_registry()
    holder = registry.keyholder()
    if drifted:
        from evalgap.checks.suite.drift import drift
        from evalgap.workspace.folders import WorkspaceFolder

        found = drift(WorkspaceFolder(registry.root), holder.pools())
        print_drift(found)
        ids = list(found.drifted)
    _print_done("Retired", versions.retire(holder, ids or [], "drift" if drifted else None))


def approve(
    ids: ProbeIds = None,
    every: Annotated[bool, typer.Option("--all", help="Every draft.")] = False,
) -> None:
    """Let drafts be drawn. Read them first with `probes show --drafts --wording`."""
    from evalgap.registry import versions

    if bool(ids) == every:
        raise InputError("Name the drafts to approve, or give --all.")
    _print_done("Approved", versions.approve(find_registry().keyholder(), ids or None))


def review(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Probes' ids.")],
) -> None:
    """Note that you have confirmed these probes' gold answers today."""
    from evalgap.registry import versions
    from evalgap.spec.base import today

    _print_done("Marked as reviewed", versions.review(find_registry().keyholder(), ids, today()))


def hold(
    ids: ProbeIds = None,
    workload: Annotated[str | None, typer.Option(help="Choose at random from this pool.")] = None,
    count: Annotated[
        int | None, typer.Option(min=1, help="Until it has this many untouched held-out probes.")
    ] = None,
) -> None:
    """Reserve never-used probes for proving a mitigation. This cannot be undone."""
    if ids and not (workload or count):
        held = find_registry().unlock().hold(ids)
    elif workload and count and not ids:
        held = find_registry().unlock().hold_count(workload, count)
    else:
        raise InputError("Name the probes to hold out, or give both --workload and --count.")
    _print_done("Held out", held)


def warn_of_plaintext(root: Path, files: list[Path]) -> None:
    for file in files:
        if file.is_file() and file.resolve().is_relative_to(root.resolve()):
            warn(f"{file} is plaintext inside the workspace. Move it out before you commit.")


def _print_done(what: str, ids: list[str]) -> None:
    out.print(f"{what}: {len(ids)}." if ids else f"{what}: 0. There was nothing to change.")


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _one_probe(file: Path) -> "Probe":
    from evalgap.readers.probes import read_probes

    first, *others = read_probes([file])
    if others:
        raise InputError(f"{others[0].place}: an edit takes one probe.\nLeave the others out.")
    return first.probe


def _in_editor(vault: "Vault", files: list["ProbeFile"]) -> int | None:
    from evalgap.registry import versions
    from evalgap.registry.editing import plaintext_file, reveal_plaintext_yaml, run_editor

    header = files[-1].header
    vault.holder.check_may_seal()
    with plaintext_file(f"{header.id}.yaml", reveal_plaintext_yaml(vault, [files], "edit")) as path:
        while True:
            run_editor(path)
            try:
                return versions.edit(vault.holder, header, _one_probe(path))
            except InputError as error:
                err.print(str(error), style="red")
            if not typer.confirm("Go back to the editor?", default=True, err=True):
                raise InputError("Nothing was changed.")
