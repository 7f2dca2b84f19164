"""`evalgap demo`."""

import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli import terminal

if TYPE_CHECKING:
    from evalgap.fixes.explain import Explained
    from evalgap.fixes.trying import Tried
    from evalgap.monitoring.findings import Monitored
    from evalgap.spec.base import Estimate
    from evalgap.spec.gate import Gate
    from evalgap.spec.progress import Advance
    from evalgap.spec.results import Results


def demo(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where to leave the reports. Default: a temporary folder."
        ),
    ] = None,
) -> None:
    """Audit, mend and monitor a simulated model. Needs no key, workspace or network."""
    _say("This is a simulation: no real model is measured.", "bold")

    from evalgap.demo import live
    from evalgap.demo.stockroom import AFTER, BEFORE, EXPLAINED, HELD_OUT, PROBES
    from evalgap.demo.story import story

    with story(out) as told:
        with _step(
            "1. Audit",
            "A stockroom assistant has six workloads, each with one cause of a gap planted in it. "
            f"The audit sends {PROBES} sealed probes of each down the ladder.",
        ) as advance:
            before = told.audit(advance)
        _print_recovered(before.results)
        _print_gate(before.gate)

        with _step(
            "2. Explain",
            f"The loss on {EXPLAINED} comes with production's prompt, tool and settings. "
            "`evalgap explain` takes them apart.",
        ):
            explained = told.explain()
        _print_explained(explained)

        with _step("3. Try", "`evalgap try` measures two cures on the same probes."):
            tried = told.try_cures()
        _print_tried(tried)

        with _step(
            "4. Prove",
            "The team takes the new prompt, and meets the other five causes with post-training, "
            f"which here takes them out. A second audit draws {HELD_OUT} "
            "held-out probes a workload.",
        ) as advance:
            after = told.mitigate(advance)
        _print_mitigated(after.results)
        _print_gate(after.gate)

        with _step(
            "5. Monitor",
            f"The release serves traffic for {live.DAYS} days. On day {live.CHANGE_DAY}, its "
            f"system prompt gains a line: “{live.NEW_LINE}”",
        ) as advance:
            monitored = told.watch(advance)
        _print_alarms(monitored)

        name = "report.html" if told.no_pdf else "report.pdf"
        terminal.out.print(f"\nThe failed audit: {told.folders[BEFORE] / name}")
        terminal.out.print(f"The final report: {told.folders[AFTER] / name}")


def _say(text: str, style: str | None = None) -> None:
    width = min(terminal.out.width, 80)
    terminal.out.print(textwrap.fill(text, width, break_on_hyphens=False), style=style)


def _step(title: str, opening: str) -> AbstractContextManager["Advance"]:
    """In a log, the step's title is all the progress that a minute needs."""
    from evalgap.spec.progress import silent

    terminal.out.print(f"\n{title}", style="bold")
    _say(opening)
    return (terminal.progress if terminal.err.is_terminal else silent)("Running")


def _print_table(headings: Sequence[str], numeric: range, rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, heading in enumerate(headings):
        table.add_column(heading, justify="right" if at in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    terminal.out.print("", table, "")


def _points(value: float) -> str:
    from evalgap.spec.formatting import change

    return change(value, "rate").removesuffix(" points")


def _bounded(estimate: "Estimate") -> str:
    return f"{_points(estimate.mean)} ({_points(estimate.low)} to {_points(estimate.high)})"


def _print_recovered(results: "Results") -> None:
    from evalgap.demo.recovery import recoveries
    from evalgap.report.labels import AWARENESS

    recovered = f"Recovered\n({results.settings.level:.0%} interval)"
    _print_table(
        ("Workload", "Cause", "Planted", recovered, "Largest\nother", "Eval\nawareness"),
        range(2, 5),
        (
            (
                row.workload,
                row.cause,
                _points(row.planted),
                _bounded(row.recovered),
                _points(row.largest_other),
                AWARENESS[row.awareness],
            )
            for row in recoveries(results)
        ),
    )
    _say(
        "Figures are points of accuracy, production minus benchmark. The residual is the effect "
        "of signs of a test. It is measured twice, and eval awareness is supported only if both "
        "exclude zero: one alone is suggestive, and can be chance."
    )


def _print_explained(explained: "Explained") -> None:
    terminal.out.print()
    for culprit in explained.explanation.culprits:
        _say(culprit.sentence, "bold")
        if culprit.part.line:
            _say(f"> {explained.prompt_lines[culprit.part.line - 1]}")
    _say(f"That took {explained.calls:,} calls.")


def _print_tried(tried: "Tried") -> None:
    from evalgap.demo.stockroom import EXPLAINED

    rows = [
        (candidate.name, *map(_bounded, candidate.workloads[EXPLAINED].values()))
        for candidate in tried.candidates
    ]
    _print_table(("Candidate", "Accuracy", "Refusal"), range(1, 3), rows)
    best = f"{tried.winner.name} does best" if tried.winner else "Neither helps"
    _say(f"Figures are points, against today's production. {best}.")


def _print_mitigated(results: "Results") -> None:
    from evalgap.spec.formatting import dimension_phrase

    _print_table(
        ("Workload", "Dimension", "Delta\nbefore", "Delta after", "Untouched\nprobes", "Gap"),
        range(2, 5),
        (
            (
                one.workload,
                dimension_phrase(one.dimension),
                _points(one.before.delta.mean),
                _bounded(one.after.delta),
                f"{one.untouched} of {one.drawn}",
                one.verdict.replace("_", " "),
            )
            for one in results.mitigations
            if one.before and one.after and one.unit == "rate"
        ),
    )
    _say("Figures are points. The ledger shows which probes nothing had touched before.")


def _print_gate(gate: "Gate") -> None:
    from evalgap.spec.formatting import count

    if gate.passed:
        warned = ", ".join(dict.fromkeys(check.code for check in gate.having("warn")))
        _say(f"The gate passes{f', with warnings: {warned}' if warned else ''}.", "bold green")
    else:
        failed, checks = len(gate.having("fail")), count(len(gate.checks), "check")
        _say(f"The gate fails on {failed} of {checks}.", "bold red")


def _print_alarms(monitored: "Monitored") -> None:
    terminal.out.print()
    for watch in monitored.watches:
        for alarm in watch.alarms:
            _say(f"Alarm on {watch.title}.", "bold red")
            _say(f"{alarm.finding} {alarm.cause}")
    quiet = [watch.workload for watch in monitored.watches if not watch.alarms]
    if quiet:
        _say(f"No alarm on {', '.join(quiet)}.")
