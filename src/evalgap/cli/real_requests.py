"""`evalgap probes from-traffic` and `probes erase`: real users' requests as probes."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping, open_workspace
from evalgap.cli.terminal import out, progress, warn
from evalgap.spec.formatting import count as counted

if TYPE_CHECKING:
    from evalgap.real_requests.erasing import Erased
    from evalgap.real_requests.from_traffic import Sampled

_WRITER = "A writer of formal wordings, if you want one"


class Consent(StrEnum):
    opt_in = "opt-in"
    shadow = "shadow"


def _writer_option(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_WRITER)


def from_traffic(
    log: Annotated[
        Path,
        typer.Argument(metavar="LOG", help="Any log that `import traffic` reads.", allow_dash=True),
    ],
    workload: Annotated[
        str, typer.Option(metavar="NAME", help="Their pool. Rows of another workload are left out.")
    ],
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many new probes to add.")],
    consent: Annotated[
        Consent, typer.Option(help="Whether users agreed to this, or their traffic was copied.")
    ],
    with_reply: Annotated[
        bool,
        typer.Option("--with-reply", help="Only those whose reply was logged, for `pairwise`."),
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes the sample.")] = 0,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    writer: Annotated[
        str | None, _writer_option("NAME", "The model, as its provider calls it.")
    ] = None,
    provider: Annotated[str | None, _writer_option("NAME", "By default openai.")] = None,
    base_url: Annotated[str | None, _writer_option("URL", "Its server.")] = None,
    api_key_env: Annotated[str | None, _writer_option("VAR", "The variable with its key.")] = None,
    writer_file: Annotated[
        Path | None, _writer_option("YAML", "These and more, as for an audit's `judge`.")
    ] = None,
    allow_audited: Annotated[
        bool,
        typer.Option("--allow-audited", help="Even if it is under audit.", rich_help_panel=_WRITER),
    ] = False,
) -> None:
    """Seal a random sample of real requests, redacted, as probes that can be drawn at once.

    A fresh log tops the pool up. A request that the registry holds is passed over.
    """
    from evalgap.drafting.drafter import read_drafter
    from evalgap.spec.errors import InputError

    given = {
        "provider": provider,
        "model": writer,
        "base_url": base_url,
        "api_key_env": api_key_env,
    }
    if any(given.values()) and not (writer or writer_file):
        raise InputError("These options are for a writer, and none is named.\nAdd --writer NAME.")
    sampled = open_workspace().probes.from_traffic(
        log,
        workload=workload,
        count=count,
        consent="opt-in" if consent is Consent.opt_in else "shadow",
        with_reply=with_reply,
        seed=seed,
        columns=column_mapping(column),
        sheet=sheet,
        writer=read_drafter(writer_file, given) if writer or writer_file else None,
        allow_audited=allow_audited,
        progress=progress,
    )
    _print_sampled(sampled, workload, count, has_writer=bool(writer or writer_file))


def _print_sampled(sampled: "Sampled", workload: str, wanted: int, *, has_writer: bool) -> None:
    added = len(sampled.ids)
    out.print(
        f"Added {counted(added, 'real request')} to {workload}, from "
        f"{counted(sampled.conversations, 'conversation')}. "
        f"With a logged reply to compare with: {sampled.with_reference:,}."
    )
    if has_writer:
        out.print(f"With a formal wording: {sampled.formal:,}. The rest keep the user's own.")
    if sampled.known:
        out.print(f"Passed over {sampled.known:,} that the registry holds.")
    for reason, rows in sampled.left_out.items():
        out.print(f"Left out {rows:,} of the log's {sampled.rows:,} rows: {reason}.")
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in sorted(sampled.redacted.items()))
    out.print(f"Redacted: {kinds or 'nothing'}. Names and postal addresses are not found.")
    if sampled.repeated:
        out.print(f"Asked more than once, and taken once: {sampled.repeated:,}.")
    if sampled.strata_withheld:
        warn(
            f"left the stratum off {counted(sampled.strata_withheld, 'probe')}. Strata are public, "
            "and one that so few conversations share may be a customer's words."
        )
    if added < wanted:
        warn(f"the log gave only {added:,} of the {wanted:,} wanted. For more, add another log.")


def erase(
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]...", help="A probe from the conversation.", show_default=False
        ),
    ] = None,
    conversation: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="The log's own id for it. Repeat it for several."),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A log of just the conversations to erase.", allow_dash=True
        ),
    ] = None,
) -> None:
    """Erase a customer's conversation: its probes, their replies and its rows of sealed traffic.

    This cannot be undone. It says what git's history and DVC still hold.
    """
    from evalgap.spec.errors import RuleError

    erased = open_workspace().probes.erase(ids or (), conversations=conversation or (), log=log)
    if not (erased.probes or erased.traffic_rows or erased.replies or erased.trajectories):
        raise RuleError(
            "No probe and no sealed traffic sample holds that conversation, or it is erased "
            "already.\nIf the log had other ids, give the conversation itself with --log FILE."
        )
    _print_erased(erased)


def _print_erased(erased: "Erased") -> None:
    rows = sum(erased.traffic_rows.values())
    out.print(
        f"Erased {counted(len(erased.probes), 'probe')}, {erased.replies:,} of the models' replies "
        f"and {counted(rows, 'row')} of traffic. Commit this, and run `dvc push`."
    )
    out.print("Their scores hold no words, and stay. `evalgap run` brings an audit up to date.")
    for audit in erased.realism_audits:
        out.print(
            f"The judge's answers on realism in {audit} are gone, so its next run asks again."
        )
    for audit in erased.not_pulled:
        warn(f"the replies of {audit} are not here. Run `dvc pull`, and then this command again.")
    out.print("\nStill there, sealed, for anyone who has or had a key:")
    for name in erased.trajectories:
        out.print(
            f"- In the trajectory {name}, which `probes replay` sealed. Retire its probes, and "
            f"delete registry/pools/_items/{name}.*; audits that drew it cannot run again."
        )
    if erased.probes and erased.pools_in_git:
        out.print(
            "- In git's history, the probes as they were committed. Only rewriting it removes them."
            " A workspace made with `init --pools dvc` keeps probes out of git."
        )
    if rows:
        out.print("- In git's history, any traffic sample that was committed and not kept in DVC.")
    out.print(
        "- In DVC's cache and remote, earlier copies of all that DVC tracks. `dvc gc --workspace "
        "--cloud` deletes those, with all else that only other branches and commits use."
    )
    out.print("- In other clones and branches, until they merge this and erase it too.")
    out.print(
        "evalgap cannot reach your log, exported sheets, unsealed samples, the folders of `quick` "
        "or the models' providers."
    )
