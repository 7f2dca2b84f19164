"""`evalgap keys`: your own key, and who can open the registry."""

from typing import Annotated

import typer

from evalgap.cli.arguments import open_workspace
from evalgap.cli.terminal import err, out, print_rows, warn
from evalgap.spec.errors import EvalgapError

app = typer.Typer(help="Make a key, and give or take access to the probes.", no_args_is_help=True)

HolderName = Annotated[str, typer.Argument(metavar="NAME", help="The key holder's name.")]


@app.command()
def new(
    passphrase: Annotated[
        bool,
        typer.Option(
            "--passphrase", help="Lock the file with a passphrase, typed or in EVALGAP_PASSPHRASE."
        ),
    ] = False,
) -> None:
    """Write your key file and print its public key."""
    from evalgap.sealing.key_file import ask_passphrase, create_identity, key_path

    identity = create_identity(ask_passphrase("New passphrase", twice=True) if passphrase else None)
    err.print(f"Wrote {key_path()}. Back it up and keep it out of git. Its public key:")
    out.print(str(identity.public))


@app.command()
def public() -> None:
    """Print the public key of your key file."""
    from evalgap.sealing.key_file import own_public_key

    out.print(own_public_key())


@app.command()
def grant(
    name: HolderName,
    public_key: Annotated[str, typer.Argument(help="The line that `evalgap keys new` printed.")],
) -> None:
    """Let someone open every probe and transcript."""
    registry = open_workspace().registry
    holder = registry.keyholder()
    holder.grant(name, public_key)
    try:
        registry.ledger().anchor()
    except EvalgapError as error:
        warn(f"{error}\nThen run `evalgap upgrade`, so that no clone can count from zero.")
    out.print(f"Granted {name} access. Commit registry/ to share it.")
    _print_record(holder.chain.digests[-1])


@app.command()
def revoke(name: HolderName) -> None:
    """Take someone's access away, and seal the probes under a new key."""
    registry = open_workspace().registry
    vault = registry.unlock()
    holder = vault.holder
    count = holder.revoke(name)
    try:
        vault.record_revocations()
    except EvalgapError as error:
        warn(f"{error}\nUntil your next draw, a clone that has not pulled can still use that key.")
    out.print(f"Revoked {name}. Probe files resealed: {count}. Commit registry/ to share it.")
    out.print(
        "Their key still opens what the history holds, so every probe so far is marked exposed. "
        + {
            "keep": "Reports say so; `exposed: retire` in registry/policy.yaml stops drawing them.",
            "retire": "The policy retires them: `evalgap status` says how many to write.",
        }[registry.policy.exposed]
    )
    _print_record(holder.chain.digests[-1])


@app.command()
def rotate() -> None:
    """Seal the probes under a new key, for the same holders. If a key file was lost, revoke it."""
    holder = open_workspace().registry.keyholder()
    count = holder.rotate()
    out.print(f"Changed the key. Probe files resealed: {count}. Commit registry/ to share it.")
    _print_record(holder.chain.digests[-1])


@app.command("list")
def list_holders() -> None:
    """List who has access, and who had. Needs no key."""
    chain = open_workspace().registry.chain
    rows = []
    for holder in chain.newest.holders:
        grant = chain.granting(holder)
        rows.append([holder.name, grant.signed_on, grant.signer, holder.public_key])
    print_rows(["name", "since", "granted by", "public key"], rows)
    for leaver in chain.leavers:
        out.print(f"Revoked on {leaver.revoked_on}: {leaver.name}")
    out.print(f"Epoch {chain.newest.epoch}. The newest record is {chain.digests[-1]}")


def _print_record(digest: str) -> None:
    from evalgap.registry.trust import TRUSTED_VARIABLE

    out.print(f"Once that is merged, give CI the newest record: {TRUSTED_VARIABLE}={digest}")
