"""`evalgap probes list`, `show` and `history`. Only `show --wording` opens anything."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import err, out, print_rows
from evalgap.spec.errors import InputError

if TYPE_CHECKING:
    from evalgap.registry.listing import Listed

ProbeId = Annotated[str, typer.Argument(metavar="ID", help="A probe's id.")]
ProbeIds = Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Probes' ids.")]


def list_probes(
    workload: Annotated[str | None, typer.Argument(help="List this pool alone.")] = None,
) -> None:
    """List the probes, trajectories and frame pairs, with no wording. Needs no key."""
    from evalgap.registry.listing import describe, in_pool

    registry = open_workspace().registry
    _print_listed(describe(registry, in_pool(registry, workload)))


def show(
    ids: ProbeIds = None,
    drafts: Annotated[bool, typer.Option("--drafts", help="Every draft, for review.")] = False,
    wording: Annotated[
        bool, typer.Option("--wording", help="Print the secret text. The ledger records this.")
    ] = False,
    version: Annotated[int | None, typer.Option(min=1, help="An earlier version.")] = None,
) -> None:
    """Show what is public about probes or, with --wording, their text as YAML."""
    from evalgap.registry.editing import reveal_plaintext_yaml
    from evalgap.registry.listing import describe, named

    if bool(ids) == drafts:
        raise InputError("Name the probes to show, or give --drafts.")
    registry = open_workspace().registry
    chosen = named(registry, ids, version)
    if not chosen:
        err.print("There are no drafts.")
    elif wording:
        out.print(reveal_plaintext_yaml(registry.unlock(), chosen, "show"), end="")
    else:
        _print_listed(describe(registry, chosen))
        err.print("Add --wording to read the text; the ledger records that you did.")


def history(probe: ProbeId) -> None:
    """Show a probe's versions, and each time that its wording left the registry. Needs no key."""
    from evalgap.registry.history import changes, touches
    from evalgap.registry.listing import sound_pools
    from evalgap.registry.versions import find

    registry = open_workspace().registry
    pools = sound_pools(registry)
    (versions,) = find(pools, [probe])
    print_rows(
        ["version", "on", "by", "change"],
        [
            [file.header.version, file.header.written_on, file.header.by, change]
            for file, change in zip(versions, changes(versions), strict=True)
        ],
    )
    if probe not in pools.versions:
        return
    left = touches(registry.events(), pools.versions[probe])
    if left:
        out.print()
        print_rows(
            ["event", "on", "by", "what", "ledger commit"],
            [[touch.kind, touch.on, touch.holder, touch.what, touch.commit[:12]] for touch in left],
        )
    else:
        out.print("\nIt has not been drawn, shown or sent anywhere.")


def _print_listed(entries: Sequence["Listed"]) -> None:
    rows: list[list[object]] = []
    for entry in entries:
        state = [entry.id, entry.version, entry.status, entry.pool, entry.uses]
        rows.append([*state, entry.written_on, entry.reviewed_on, ", ".join(entry.notes)])
    print_rows(["id", "version", "status", "pool", "uses", "written", "reviewed", "notes"], rows)
