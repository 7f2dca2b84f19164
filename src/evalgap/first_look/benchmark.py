"""The benchmark's side of a first look: the items, and the grader and frame that fit them."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from evalgap.drafting.draft import fitting_grader, validated_grader
from evalgap.files.text import STANDARD_INPUT, InputFile, name_of
from evalgap.files.validation import combined_error, field_errors
from evalgap.grading.grader_set import GRADERS
from evalgap.readers.inspect_task import InspectTask, read_task
from evalgap.readers.items import read_items
from evalgap.readers.logs.inspect import read_log
from evalgap.spec.base import is_name
from evalgap.spec.conversation import Sampling
from evalgap.spec.errors import InputError
from evalgap.spec.probe import Item

log = logging.getLogger(__name__)

JUDGE = "judge"
MAX_TOKENS = 2048
USUAL_FRAME = "Question: {task}\n{instruction}\nAnswer:"
"""The layout that most harnesses give a question."""

_SPLIT = re.compile(r"(?i)(test|train|dev|val|validation|eval)(-\d|$)")
_INSTRUCTIONS = {
    "numeric": "Work it out, and end with the final number.",
    "choice": "End your reply with the letter of the right choice.",
    "exact": "Reply with the answer alone.",
}
_WHY = {
    "numeric": "every gold answer is a number",
    "choice": "the items have choices",
    "exact": "the gold answers are text",
    "refusal": "the items have no gold answers, and some are to be refused",
}


@dataclass(frozen=True, repr=False)
class Benchmark:
    file: Path
    workload: str
    items: list[Item]
    grader: str
    frame: str
    instruction: str
    task: InspectTask | None
    """What the file says of its run, if it is an Inspect log."""
    columns: dict[str, str]
    sheet: str | None


def read_benchmark(
    file: Path,
    *,
    workload: str | None = None,
    grader: str | None = None,
    frame: str | None = None,
    instruction: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Benchmark:
    """Reads the items, works out what is not given, and logs each choice in a line.

    Args:
        file: A table of items, or an Inspect log.
        workload: Take only the rows of this workload. By default all, under the file's name.
        grader: By default one that fits the golds.
        frame: The benchmark's template. By default an Inspect log's own, or the usual one.
        instruction: The form that the answer must take. By default one that suits the grader.
        columns: The file's own header for a field.
        sheet: The sheet of a workbook.
    """
    if workload is not None and not is_name(workload):
        raise InputError("--workload is up to 80 letters, digits and . _ -\nRename it.")
    items = read_items(file, workload, columns=columns, sheet=sheet)
    if len({item.line for item in items}) < len(items):
        # A line names an item's probe, and JSON may have all of its items on one.
        items = [replace(item, line=position) for position, item in enumerate(items, 1)]
    task = _inspect_task(file)

    why_grader = "as you asked"
    if grader is None:
        grader = _fitting_grader(file, items)
        why_grader = f"since {_WHY[grader]}"
    if grader != JUDGE:
        if grader not in GRADERS:
            raise InputError(f'There is no grader "{grader}".\nUse {", ".join(GRADERS)}.')
        validated_grader(grader, GRADERS[grader], items)

    if frame is not None:
        why_frame, default_instruction = "as you asked", ""
    elif task and task.frame:
        frame, why_frame, default_instruction = task.frame, "from the log", task.instruction or ""
    else:
        frame, why_frame = USUAL_FRAME, "a usual one"
        default_instruction = _INSTRUCTIONS.get(grader, "")
    instruction = default_instruction if instruction is None else instruction

    filled = frame.replace("\n{instruction}", f"\n{instruction}" if instruction else "")
    shown = json.dumps(filled.replace("{instruction}", instruction), ensure_ascii=False)
    log.info(f"Grader: {grader}, {why_grader}. --grader changes it.")
    log.info(f"Frame: {shown}, {why_frame}. --frame changes it.")
    name = workload or workload_name(task.name if task else _named_after(file))
    return Benchmark(
        file, name, items, grader, frame, instruction, task, dict(columns or {}), sheet
    )


def workload_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[:80] or "items"


def _named_after(file: Path) -> str:
    """gsm8k/test.jsonl holds gsm8k."""
    stem = file.name.partition(".")[0]
    return file.absolute().parent.name if _SPLIT.match(stem) else stem


def _inspect_task(path: Path) -> InspectTask | None:
    if path == STANDARD_INPUT or not path.is_file():  # A pipe can be read only once.
        return None
    with InputFile(path) as file:
        is_log = read_log(file) is not None
    return read_task(path) if is_log else None


def _fitting_grader(file: Path, items: Sequence[Item]) -> str:
    golds = [item.gold.reveal_plaintext() for item in items if item.gold]
    if golds:
        return fitting_grader(golds, any(item.choices for item in items))
    if any(item.expect == "refuse" for item in items):
        return "refusal"
    raise InputError(
        f"{name_of(file)} has no gold answers, so no reply could be graded.\n"
        "Name their column with --column gold=HEADER, have a model grade with --judge NAME, or "
        "count refusals with --grader refusal."
    )


def sampling_for(benchmark: Benchmark, given: Mapping[str, object]) -> Sampling:
    """What is given, over an Inspect log's settings, over defaults that keep the noise low.

    Args:
        benchmark: Its log, if it is one, has the settings that it ran with.
        given: Fields of `Sampling`. None leaves one to the server.
    """
    logged = benchmark.task.settings if benchmark.task else {}
    settings = {name: value for name, value in logged.items() if name in Sampling.model_fields}
    data = {"temperature": 0, "max_tokens": MAX_TOKENS, **settings, **given}
    try:
        return Sampling.model_validate(data)
    except ValidationError as error:
        problems = field_errors(error, Sampling, data)
    raise combined_error([problem.message for problem in problems])
