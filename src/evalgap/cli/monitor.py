"""`evalgap monitor`: production's scores against the audit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import (
    AuditName,
    ColumnOption,
    SheetOption,
    column_mapping,
    open_workspace,
)
from evalgap.cli.terminal import out, warn
from evalgap.spec.errors import RuleError

if TYPE_CHECKING:
    from evalgap.monitoring.findings import Monitored


def monitor(
    audit: AuditName,
    file: Annotated[
        Path, typer.Argument(help="Scored samples: timestamp, workload, accuracy, and versions.")
    ],
    traffic: Annotated[
        bool,
        typer.Option(
            "--traffic", help="FILE is a raw log: sample it, and score it with the audit's graders."
        ),
    ] = False,
    review: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="With --traffic: a new file, outside git, for the share that people label.",
        ),
    ] = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
) -> None:
    """Add production samples to the audit's series. Exits 1 while an alarm is open."""
    from evalgap.files.text import name_of
    from evalgap.spec import formatting

    outcome = open_workspace().monitor(
        audit, file, traffic=traffic, review=review, columns=column_mapping(column), sheet=sheet
    )
    rescored = f", {outcome.rescored:,} scored anew" if outcome.rescored else ""
    out.print(
        f"{formatting.count(outcome.added, 'new sample')}{rescored}, {outcome.known:,} "
        "known already. "
        f"The series is {name_of(outcome.series)}."
    )
    print_monitored(outcome.monitored)
    if outcome.monitored.alarmed:
        raise typer.Exit(RuleError.exit_status)


def print_monitored(monitored: "Monitored") -> None:
    for watch in monitored.watches:
        state, style = ("UNSURE", "bold yellow") if watch.doubt else ("OK", "bold")
        if watch.alarmed:
            state, style = "ALARM", "bold red"
        out.print(f"{state:<7}{watch.title}: {watch.latest}", style=style)
        forecast = watch.forecast.sentence if watch.forecast else ""
        for line in filter(None, (watch.expectation, watch.doubt, forecast)):
            out.print(f"{'':<7}{line}")
        for alarm in watch.alarms:
            for line in (alarm.finding, alarm.cause):
                out.print(f"{'':<7}{line}", style=None if alarm.open else "dim")
    for change in monitored.mix_changes:
        out.print(f"{'MIX':<7}{change}", style="yellow")
    if not monitored.watches:
        out.print(
            "Nothing is watched yet: no sample has a score that the audit has a tolerance for."
        )
    for gap in monitored.gaps:
        warn(gap)
