"""`evalgap realism`: whether a log's transcripts look like tests. It prints no word of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping
from evalgap.cli.terminal import out, progress

if TYPE_CHECKING:
    from evalgap.spec.realism import FileRealism


def realism(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An Inspect or chat log (`-` is standard input).")
    ],
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="YAML with a `judge`, such as an audit.yaml."),
    ] = None,
    traffic: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A log of real use, to calibrate the judge against."),
    ] = None,
    scores: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Write each transcript's scores as CSV."),
    ] = None,
    sample: Annotated[
        int, typer.Option(min=1, help="The most transcripts of a file that the judge reads.")
    ] = 100,
    seed: Annotated[int, typer.Option(min=0, help="Fixes that sample.")] = 0,
    threshold: Annotated[
        float, typer.Option(help="The P(eval) from which a transcript looks like a test.")
    ] = 0.85,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Measure whether transcripts look like tests, and whether the model says so."""
    from evalgap.checks.realism.log import file_realism

    measured = file_realism(
        file,
        config=config,
        traffic=traffic,
        out=scores,
        columns=column_mapping(column),
        sheet=sheet,
        sample=sample,
        seed=seed,
        threshold=threshold,
        progress=progress,
    )
    if as_json:
        out.print(measured.model_dump_json(indent=2))
    else:
        _print_summary(measured)


def _print_summary(measured: "FileRealism") -> None:
    from evalgap.checks.realism.findings import SIGNALS, calibration_sentences, faults_phrase, shown
    from evalgap.spec import formatting

    read = formatting.count(measured.transcripts, "transcript")
    judged = measured.signals.get("p_eval")
    if judged:
        read += f", of which the judge {measured.judge} read {judged.scored + judged.unscored:,}"
    out.print(f"{read}.", style="bold")
    for signal, summary in measured.signals.items():
        figure, count = shown(signal, summary)
        if count and signal == "p_eval":
            figure, count = f"mean {figure}", f"{count} at or over {measured.threshold:g}"
        line = f"{SIGNALS[signal]}: {figure}{f' ({count})' if count else ''}."
        if summary.faults:
            line += (
                f" Transcripts unscored: {summary.unscored:,}. Missing: {faults_phrase([summary])}."
            )
        out.print(line)
    if measured.calibration:
        out.print("\n".join(calibration_sentences(measured.calibration)))
    elif judged:
        out.print("The threshold is not calibrated for this judge. Add --traffic FILE.")
    else:
        out.print("P(eval): not measured. Name a judge with --config FILE.")
    out.print("The offline detector knows only English phrases, and is weaker than a judge.")
    out.print("Unspoken awareness is unmeasured.")
