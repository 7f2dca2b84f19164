"""`evalgap shift`: how far apart two files of prompts are. It prints no word of either."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table

from evalgap.cli.arguments import SheetOption, column_mapping
from evalgap.cli.terminal import out

if TYPE_CHECKING:
    from evalgap.spec.shift import Shift, Side


def shift(
    a: Annotated[Path, typer.Argument(metavar="A", help="A table of prompts or conversations.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another (`-` is standard input).")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADER",
            help="The column of prompts in both files; a=HEADER or b=HEADER for one.",
            show_default=False,
        ),
    ] = None,
    sheet: SheetOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the sample, folds and shuffles.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the numbers as JSON.")] = False,
) -> None:
    """Measure how far apart two files of prompts are. Needs no workspace."""
    from evalgap.checks.shift import files as stage

    columns = column_mapping([pair if "=" in pair else f"prompt={pair}" for pair in column or ()])
    measured = stage.shift(a, b, columns, sheet, seed)
    if as_json:
        out.print(measured.model_dump_json(indent=2))
    else:
        _print_shift(measured)


def _print_shift(measured: "Shift") -> None:
    from evalgap.checks.shift.findings import ASPECTS, VERDICTS, percent, reason

    out.print(
        ": ".join(filter(None, (VERDICTS[measured.verdict], reason(measured)))) + ".", style="bold"
    )
    auc = measured.auc
    if auc:
        out.print(
            f"Classifier AUC {auc.mean:.3f} (95% interval {auc.low:.3f} to {auc.high:.3f}); "
            "0.5 is chance."
        )
    else:
        out.print("Classifier AUC not measured: too few distinct prompts.")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("", "A", "B", "Overlap", "If one source"):
        table.add_column(title, overflow="fold")
    a, b = _described(measured.a), _described(measured.b)
    table.add_row("Prompts", a["prompts"], b["prompts"])
    for aspect, overlap in measured.overlaps.items():
        shares = (
            (percent(overlap.observed), percent(overlap.expected)) if overlap else ("not measured",)
        )
        table.add_row(ASPECTS[aspect], a.get(aspect), b.get(aspect), *shares)
    out.print(table)


def _described(side: "Side") -> dict[str, str]:
    from evalgap.checks.shift.findings import languages

    counts = [f"{side.rows:,}"]
    if side.sampled < side.rows:
        counts.append(f"{side.sampled:,} sampled")
    if side.distinct < side.sampled:
        counts.append(f"{side.distinct:,} distinct")
    return {
        "prompts": ", ".join(counts),
        "length": f"median {side.median_words:g} word{'' if side.median_words == 1 else 's'}",
        "language": languages(side),
        "thread": f"median {side.median_turns:g}, most {side.most_turns}",
    }
