"""`evalgap quick`: a first look at one workload."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evalgap.cli.arguments import ColumnOption, SheetOption, column_mapping
from evalgap.cli.terminal import out, progress
from evalgap.spec.errors import InputError, OutsideError

if TYPE_CHECKING:
    from evalgap.spec.results import Results

_MORE, _ASKING, _SERVER = "Measure more", "How the items are asked and graded", "The server"


def _option(
    metavar: str, text: str, panel: str, min: int | None = None, max: int | None = None
) -> object:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, min=min, max=max)


def quick(
    items: Annotated[
        Path,
        typer.Argument(
            metavar="ITEMS",
            help="A table of questions and answers, or an Inspect log.",
            allow_dash=True,
        ),
    ],
    model: Annotated[str, typer.Option(metavar="NAME", help="As its server calls it.")],
    folder: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="For the report and the sealed replies.")
    ],
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Its server, such as http://127.0.0.1:8000/v1."),
    ] = None,
    system_prompt: Annotated[
        Path | None, _option("FILE", "The system prompt that your users get.", _MORE)
    ] = None,
    traffic: Annotated[
        Path | None,
        _option("LOG", "Real conversations. Each item is also asked at the end of one.", _MORE),
    ] = None,
    turns: Annotated[
        int | None, _option("N", "Keep only each conversation's first N turns.", _MORE, min=2)
    ] = None,
    writer: Annotated[
        str | None, _option("NAME", "A model that writes paraphrases and users' wording.", _MORE)
    ] = None,
    grader: Annotated[
        str | None,
        _option("NAME", "numeric, choice, exact or refusal; by default, one that fits.", _ASKING),
    ] = None,
    judge: Annotated[
        str | None, _option("NAME", "A model that grades, in its place.", _ASKING)
    ] = None,
    frame: Annotated[
        str | None, _option("TEXT", "The benchmark's template, with {task} in it.", _ASKING)
    ] = None,
    instruction: Annotated[
        str | None, _option("TEXT", "The form that an answer must take.", _ASKING)
    ] = None,
    temperature: Annotated[
        str | None, _option("X", "By default 0; `none` leaves it to the server.", _ASKING)
    ] = None,
    max_tokens: Annotated[int | None, _option("N", "By default 2048.", _ASKING, min=1)] = None,
    tolerance: Annotated[
        float | None, _option("X", "The largest gap that counts as none; by default 0.05.", _ASKING)
    ] = None,
    limit: Annotated[
        int | None, _option("N", "Send at most N items, picked at random.", _ASKING, min=2)
    ] = None,
    seed: Annotated[int, _option("N", "Fixes the items' order.", _ASKING, min=0)] = 1,
    workload: Annotated[
        str | None, _option("NAME", "Keep to the rows of this workload.", _ASKING)
    ] = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    provider: Annotated[
        Literal["openai", "anthropic", "inspect", "local"] | None,
        _option(
            "NAME",
            "By default openai, for any compatible server; or anthropic, inspect or local.",
            _SERVER,
        ),
    ] = None,
    api_key_env: Annotated[
        str | None, _option("VAR", "The variable that holds its key.", _SERVER)
    ] = None,
    concurrency: Annotated[
        int | None, _option("N", "Calls at once; by default 8.", _SERVER, min=1, max=1024)
    ] = None,
    model_file: Annotated[
        Path | None,
        _option(
            "YAML", "More settings, such as `limits`, `options` or `reasoning_effort`.", _SERVER
        ),
    ] = None,
    writer_url: Annotated[
        str | None, _option("URL", "The writer's and judge's server, if it is another.", _SERVER)
    ] = None,
    writer_key_env: Annotated[
        str | None, _option("VAR", "The variable that holds that server's key.", _SERVER)
    ] = None,
) -> None:
    """Take a first look at one benchmark. Needs no workspace, YAML or second model.

    It stops once it knows. A rerun resumes, and pays for nothing twice.
    """
    if judge and grader:
        raise InputError("--judge grades in place of --grader.\nKeep one.")
    from evalgap.first_look.benchmark import JUDGE, read_benchmark, sampling_for
    from evalgap.first_look.models import helper_of, read_model
    from evalgap.first_look.product import read_product
    from evalgap.first_look.run import take_first_look

    stated = {
        "provider": provider,
        "model": model,
        "base_url": base_url,
        "api_key_env": api_key_env,
        "temperature": temperature,
        "max_tokens": max_tokens,
    }
    given = {name: value for name, value in stated.items() if value is not None}
    left_to_server = {"temperature": None} if temperature == "none" else {}
    endpoint, sampling = read_model(model_file, given | left_to_server, concurrency)
    benchmark = read_benchmark(
        items,
        workload=workload,
        grader=JUDGE if judge else grader,
        frame=frame and frame.replace("\\n", "\n"),
        instruction=instruction,
        columns=column_mapping(column),
        sheet=sheet,
    )
    product = read_product(
        benchmark.workload, system_prompt=system_prompt, traffic=traffic, turns=turns, seed=seed
    )
    results = take_first_look(
        benchmark,
        product,
        endpoint,
        folder,
        sampling=sampling_for(benchmark, sampling),
        writer=helper_of(endpoint, writer, writer_url, writer_key_env) if writer else None,
        judge=helper_of(endpoint, judge, writer_url, writer_key_env) if judge else None,
        tolerance=tolerance,
        limit=limit,
        seed=seed,
        progress=progress,
    )
    _print_finding(results, folder)


def _print_finding(results: "Results", folder: Path) -> None:
    from rich import box
    from rich.table import Table

    from evalgap.report.first_look import caption, cautions, ladder_rows, what_to_try
    from evalgap.report.markdown import printable

    out.print(f"\n{printable(results.headline)}", style="bold")
    (workload,) = results.workloads.values()
    accuracy = workload.dimensions.get("accuracy")
    if accuracy and results.first_look:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        table.add_column("One change at a time", overflow="fold")
        table.add_column("Accuracy", justify="right")
        table.add_column(f"Change ({results.settings.level:.0%} interval)", overflow="fold")
        for row in ladder_rows(accuracy, results.first_look):
            table.add_row(row.step, row.score, row.change, style="bold" if row.is_clear else None)
        out.print(table)
        out.print(caption(accuracy))
    for caution in cautions(results):
        out.print(f"Caution: {printable(caution)}", style="yellow")
    advice = what_to_try(results)
    if advice:
        out.print(f"What to try: {advice}")
    out.print()
    place = shlex.quote(str(folder))
    out.print(
        f"This is no audit and decides no release. To start one: evalgap new q1 --from {place}"
    )
    has_pdf = (folder / "report.pdf").exists()
    out.print(f"Report: {folder / ('report.pdf' if has_pdf else 'report.html')}")
    out.print(f"To read the replies: evalgap view {place}")
    if not has_pdf:
        raise typer.Exit(OutsideError.exit_status)
