"""Results and the gate, for a terminal."""

from rich import box
from rich.table import Table

from evalgap.cli.terminal import out
from evalgap.report.card import Card, card_of
from evalgap.report.decision import verdict, waiver_text
from evalgap.report.markdown import printable
from evalgap.spec import formatting
from evalgap.spec.findings import Finding
from evalgap.spec.gate import Gate
from evalgap.spec.results import Results

_NAME_WIDTH = 18
_STYLES = {"waived": "yellow", "warn": "yellow", "fail": "red"}


def print_results(results: Results, card: Card | None = None) -> None:
    card = card or card_of(results)
    if card.doubt:
        out.print(printable(card.doubt), style="bold red")
    out.print(card.headline, style="bold")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    longest = max((len(row.workload) for row in card.rows), default=0)
    table.add_column("Workload", overflow="fold", width=min(max(longest, 10), _NAME_WIDTH))
    production = "Prod." if card.real_requests else "Prod.-\nshaped"
    for title in ("Bench.", production, "Delta", "From signs\nof a test", "Finding"):
        table.add_column(title, overflow="fold")
    for row in card.rows:
        table.add_row(
            f"{printable(row.workload)}\n{printable(row.dimension)}",
            row.benchmark + (f"\npublished {row.published}" if row.published else ""),
            row.production,
            "\n".join(row.delta),
            "\n".join(row.residual),
            f"{printable(row.finding)} ({row.tolerance.replace('none set', 'no tolerance')})",
        )
    if table.rows:
        out.print(table)
    for line in filter(None, (card.source, *card.notes)):
        out.print(printable(line))
    if card.warnings:
        out.print(f"The report's section 9 has {formatting.count(card.warnings, 'warning')}.")


def gate_line(gate: Gate, audit: str) -> str:
    why = "" if gate.passed else f" `evalgap gate {audit}` says why."
    return f"The gate {verdict(gate)}.{why}"


def print_gate(gate: Gate) -> None:
    """The five questions, each with its checks. Those that passed are only counted."""
    for answer in gate.answers:
        out.print(f"{answer.question} {answer.reply}.", style="bold")
        for check in answer.raised:
            _print_check(check)
    _print_waivers(gate)
    out.print(f"The gate {verdict(gate)}.", style="bold")


def print_regressions(checked: Gate) -> None:
    for check in checked.checks:
        _print_check(check)
    _print_waivers(checked)
    out.print(f"The regression check {verdict(checked)}.", style="bold")


def _print_check(check: Finding) -> None:
    out.print(f"{check.outcome.upper():<7}{check.id}", style=_STYLES.get(check.outcome))
    for line in (check.detail, *check.hint.splitlines()):
        # Unwrapped, so that a waiver can be pasted.
        out.print(f"{'':<7}{printable(line)}", soft_wrap=line.startswith("- {") or None)


def _print_waivers(gate: Gate) -> None:
    for use in gate.waivers:
        out.print(f"WAIVER {printable(use.waiver.check)}\n{'':<7}{printable(waiver_text(use))}")
