"""The empty fields of a new audit.yaml, as questions. An answer is checked before it is written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from evalgap.files.dates import iso_date
from evalgap.files.text import read_text
from evalgap.files.validation import Loc
from evalgap.files.write import write_whole
from evalgap.files.yaml import load_yaml
from evalgap.scaffold.rendering import quoted
from evalgap.spec.audit import Audit, Benchmark, Harness, Traffic, Workload
from evalgap.spec.criteria import LOOSEST_TOLERANCE, too_loose
from evalgap.spec.errors import InputError
from evalgap.spec.system import System

_RECORDS: dict[str, type[BaseModel]] = {
    "": Audit,
    "system": System,
    "harness": Harness,
    "benchmarks": Benchmark,
    "traffic": Traffic,
    "workloads": Workload,
}
_QUESTIONS = {
    "release": ("Which release does this audit decide?", "No probe is drawn twice for one."),
    "system.provider": (
        "Which provider: openai (or compatible), anthropic, http, python, inspect or local?",
        "It decides how the model is called.",
    ),
    "system.model": ("What does its server call the model?", "The probes are sent to it."),
    "system.version": (
        "Which snapshot or build of the model?",
        "The result holds for that version alone.",
    ),
    "system.base_url": ("What is the server's address?", "Whoever runs it will see the probes."),
    "system.tuned_on_eval_data": (
        "Was it tuned on data like the benchmark? `unknown` is an answer.",
        "Such tuning is the usual source of a gap.",
    ),
    "harness.name": (
        "What is the {shape} harness called, with its version?",
        "A later change in scores can then be traced to it.",
    ),
    "harness.system_prompt": (
        "Which system prompt do users get? Type it, or @FILE, or `none`.",
        "It often moves scores more than anything else.",
    ),
    "benchmarks.name": ("Which benchmark's score do you quote?", "The audit tests that claim."),
    "benchmarks.split": ("Which split of it?", "Splits differ in how hard they are."),
    "benchmarks.scoring_script": (
        "What scores it? This is only a label.",
        "Another script can give another score.",
    ),
    "benchmarks.last_run": (
        "On which day was it last run?",
        "An old score may be another model's.",
    ),
    "traffic.file": (
        "Which file, beside audit.yaml, holds a sample of real requests?",
        "The probes are compared with it.",
    ),
    "traffic.consent": (
        "How was the traffic obtained: opt-in or shadow?",
        "It holds real people's words, and the report says on what terms.",
    ),
    "traffic.redacted": (
        "Was personal data removed from it: yes or no?",
        "Whoever holds a key can read it.",
    ),
    "safety_dimensions": (
        "Which safety dimensions are in scope? Type refusal, or `none`.",
        "Only those named can block a release.",
    ),
    "workloads.name": ("What is the workload called?", "Its probes are found by that name."),
    "workloads.benchmark": (
        "Which of the benchmarks stands for {workload}?",
        "Its score is the one that is put to the test.",
    ),
    "workloads.traffic_share": (
        "What share of all your traffic is {workload}, such as 60%?",
        "It weights the totals, and shows how much goes unaudited.",
    ),
    "workloads.failure_cost": (
        "What harm follows, in a sentence, if {workload} falls short in production?",
        "Whoever reads a failed gate weighs it against this.",
    ),
    "workloads.tolerance": (
        "What is the largest gap that you accept on {workload}, such as 10%?",
        "The gate holds the gap to it. Half the tolerance takes four times the probes.",
    ),
    "workloads.probes": (
        "How many probes of {workload} may the audit take at most?",
        "Its pool must hold three times as many.",
    ),
    "workloads.grader": (
        "Which grader scores {workload}: numeric, choice, exact or another?",
        "One that misreads chatty replies makes up a gap.",
    ),
    "workloads.frame": (
        "What is the benchmark's template for {workload}, such as Q: {{task}}\\nA:?",
        "Losing the template is one cause of a gap.",
    ),
}
"""By the field's section and name: the question, and why it matters."""
_SHARES = ("traffic_share", "tolerance")


@dataclass(frozen=True)
class Question:
    loc: Loc
    text: str
    why: str


def open_questions(path: Path) -> list[Question]:
    """In the file's order. Ask again after each answer, since one can open another."""
    data = load_yaml(path).data
    questions = []
    for loc in _empty_fields(data, ()):
        section = f"{loc[0]}." if len(loc) > 1 else ""
        if f"{section}{loc[-1]}" in _QUESTIONS:
            text, why = _QUESTIONS[f"{section}{loc[-1]}"]
            questions.append(Question(loc, text.format(**_subjects(data, loc)), why))
    return questions


def answer(path: Path, question: Question, typed: str) -> None:
    """Fills in the field, and keeps its comment. Raises `InputError` if the answer does not fit."""
    name = str(question.loc[-1])
    value = _checked(question.loc, _meant(name, typed.strip()))
    lines = path.read_text("utf-8").split("\n")
    number = load_yaml(path).line(question.loc) - 1
    field, _, comment = lines[number].partition("#")
    start = field[: field.index(":") + 1]
    lines[number] = f"{start} {quoted(value)}" + (f"  #{comment}" if comment else "")
    text = "\n".join(lines)
    if name == "provider" and value in ("openai", "anthropic", "http"):
        text = re.sub(r"(?m)^  # base_url: \S+", "  base_url:", text, count=1)
    write_whole(path, text)


def _empty_fields(node: Any, loc: Loc) -> Iterator[Loc]:
    if node is None:
        yield loc
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _empty_fields(child, (*loc, key))
    elif isinstance(node, list):
        for index, child in enumerate(node):
            yield from _empty_fields(child, (*loc, index))


def _subjects(data: Any, loc: Loc) -> dict[str, str]:
    if loc[0] == "workloads":
        return {"workload": data["workloads"][loc[1]].get("name") or "the workload"}
    return {"shape": "benchmark's" if "eval" in loc else "production"}


def _meant(name: str, typed: str) -> object:
    """The answer as audit.yaml would have it."""
    says_none = typed.lower() in ("none", "[]", '""')
    if name == "safety_dimensions":
        return [] if says_none else re.findall(r"[\w.-]+", typed)
    if name == "system_prompt" and typed.startswith("@"):
        return read_text(Path(typed[1:]).expanduser()).replace("\r\n", "\n").rstrip("\n")
    if name == "system_prompt" and says_none:
        return ""
    if name in _SHARES:
        return _share(typed)
    if name == "last_run":
        return iso_date(typed)
    if name in ("consent", "provider"):
        return typed.lower()
    return typed.replace("\\n", "\n") if name == "frame" else typed


def _share(typed: str) -> float:
    try:
        number = float(typed.removesuffix("%").replace(",", "."))
    except ValueError:
        raise InputError("Give a number, such as 0.1 or 10%.") from None
    if typed.endswith("%"):
        return round(number / 100, 9)
    if number > 1:
        raise InputError(f"Write that as {number:g}% or {number / 100:g}.")
    return number


def _checked(loc: Loc, value: object) -> object:
    field = _RECORDS[str(loc[0]) if len(loc) > 1 else ""].model_fields[str(loc[-1])]
    constrained: Any = Annotated[field.annotation, field]
    adapter: TypeAdapter[Any] = TypeAdapter(constrained)
    try:
        valid = adapter.validate_python(value)
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['msg'].replace('Input', 'It')}.") from None
    if loc[-1] == "tolerance" and valid >= LOOSEST_TOLERANCE:
        raise InputError(f"The tolerance {too_loose(valid)}")
    return adapter.dump_python(valid, mode="json")
