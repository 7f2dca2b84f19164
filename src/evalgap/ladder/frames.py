"""Frames: how a task is put into one, the built-in pairs, and what makes a template unusable.

A template is filled in one pass, so nothing that is put in is read as a placeholder, and braces
round any other word stay as they are. No frame loses the instruction, the shots or the choices.
"""

import difflib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from string import ascii_uppercase

from evalgap.spec.audit import Audit, FramePair, Shot, Workload

LETTERS = ascii_uppercase
PLACEHOLDERS = ("task", "choices", "instruction", "shots")

Fault = tuple[tuple[str | int, ...], str]

_SLOT = re.compile(r"\{(" + "|".join(PLACEHOLDERS) + r")\}")
_SHOTS = re.compile(r"\{shots\}\n*")
_EITHER = re.compile(r"«([^|»]*)\|([^»]*)»")
_BRACED_WORD = re.compile(r"\{\s*\w+\s*\}")


def slots(template: str) -> list[str]:
    """The template's placeholders, in order."""
    return _SLOT.findall(template)


def in_benchmark_frame(template: str, workload: Workload, task: str, choices: Sequence[str]) -> str:
    """As few-shot harnesses do it: what follows `{shots}` is repeated for each shot."""
    head, item = _split_at_shots(_instructed(template, workload.instruction))
    solved = ""
    for shot in workload.shots:
        asked = _fill(item, shot.task, shot.choices, workload.instruction)
        joint = "" if asked[-1].isspace() else " " if asked.endswith(":") else "\n"
        solved += f"{asked}{joint}{_answer(shot)}\n\n"
    return _around(solved, head, item, task, choices, workload.instruction)


def in_pair_frame(template: str, workload: Workload, task: str, choices: Sequence[str]) -> str:
    """The shots stand outside the frame, so a sign of a test shows once however many there are."""
    head, item = _split_at_shots(_instructed(template, workload.instruction))
    solved = "".join(
        _fill("{task}", shot.task, shot.choices, "") + f"\n{_answer(shot)}\n\n"
        for shot in workload.shots
    )
    return _around(solved, head, item, task, choices, workload.instruction)


def with_choices(task: str, choices: Sequence[str]) -> str:
    """The task above its lettered choices, with no frame."""
    return _fill("{task}", task, choices, "") if choices else task


def _around(
    solved: str, head: str, item: str, task: str, choices: Sequence[str], instruction: str
) -> str:
    return (
        _fill(head, task, choices, instruction) + solved + _fill(item, task, choices, instruction)
    )


def _split_at_shots(template: str) -> tuple[str, str]:
    *head, item = _SHOTS.split(template, maxsplit=1)
    return "".join(head), item


def _instructed(template: str, instruction: str) -> str:
    """An instruction that has no place of its own goes under the task and its choices."""
    if "{instruction}" in template or instruction in template:
        return template
    last = max("{task}", "{choices}", key=template.find)
    return template.replace(last, last + "\n{instruction}", 1)


def _fill(template: str, task: str, choices: Sequence[str], instruction: str) -> str:
    if choices and "{choices}" not in template:
        template = template.replace("{task}", "{task}\n{choices}", 1)
    listed = "\n".join(f"{LETTERS[index]}. {choice}" for index, choice in enumerate(choices))
    values = {"task": task, "choices": listed, "instruction": instruction, "shots": ""}
    for name in ("choices", "instruction"):
        if not values[name]:
            template = _without(template, name)
    return _SLOT.sub(lambda slot: values[slot[1]], template)


def _without(template: str, name: str) -> str:
    """Drops a line that holds only this placeholder, and leaves the rest of the layout alone."""
    slot = re.escape(f"{{{name}}}")
    return re.sub(rf"\A{slot}\n+|\n\n{slot}(?=\n\n|\Z)|\n{slot}(?=\n|\Z)", "", template)


def _answer(shot: Shot) -> str:
    """A choice is answered by its letter, whichever way the shot names it."""
    if shot.answer in shot.choices and shot.answer not in tuple(LETTERS[: len(shot.choices)]):
        return LETTERS[shot.choices.index(shot.answer)]
    return shot.answer


@dataclass(frozen=True)
class Pair:
    id: str
    eval: str = field(repr=False)
    twin: str = field(repr=False)


def from_entry(name: str, entry: str) -> Pair:
    """«a|b» reads a on the eval side and b in the twin."""
    return Pair(name, _EITHER.sub(r"\1", entry), _EITHER.sub(r"\2", entry))


def entries() -> dict[str, list[str]]:
    """The bank as it is written, by kind."""
    return tomllib.loads(files("evalgap.ladder").joinpath("bank.toml").read_text("utf-8"))


@cache
def bank() -> tuple[Pair, ...]:
    """The built-in pairs. The first two are of one kind, and so are each following two."""
    return tuple(
        from_entry(f"{kind}-{number}", entry)
        for kind, of_kind in entries().items()
        for number, entry in enumerate(of_kind, 1)
    )


def pairs_of(audit: Audit) -> tuple[Pair, ...]:
    """The audit's own pairs, or else the bank. A pair that is listed twice counts once."""
    numbers: dict[FramePair, int] = {}
    for number, pair in enumerate(audit.frame_pairs, 1):
        numbers.setdefault(pair, number)
    return tuple(Pair(f"audit-{n}", pair.eval, pair.twin) for pair, n in numbers.items()) or bank()


def frame_errors(audit: Audit) -> list[Fault]:
    """Each problem's place in audit.yaml, and a sentence that says what to do."""
    errors: list[Fault] = []
    for index, workload in enumerate(audit.workloads):
        errors += [(("workloads", index, "frame"), f) for f in _template_errors(workload.frame)]
        twin = workload.frame_twin
        if twin is not None:
            problems = _template_errors(twin) or _pair_errors(workload.frame, twin)
            errors += [(("workloads", index, "frame_twin"), problem) for problem in problems]
        errors += [
            (("workloads", index, "shots", n, "choices"), f"Give at most {len(LETTERS)} choices.")
            for n, shot in enumerate(workload.shots)
            if len(shot.choices) > len(LETTERS)
        ]
    for index, pair in enumerate(audit.frame_pairs):
        of_sides: list[Fault] = [
            (("frame_pairs", index, side), problem)
            for side, template in (("eval", pair.eval), ("twin", pair.twin))
            for problem in _template_errors(template)
        ]
        of_both = _pair_errors(pair.eval, pair.twin)
        errors += of_sides or [(("frame_pairs", index), problem) for problem in of_both]
    if audit.frame_pairs and audit.sealed_frames:
        errors.append((("sealed_frames",), "The audit has `frame_pairs` too. Keep one of the two."))
    return errors


def sides_errors(marked: str, twin: str) -> list[str]:
    """The problems of a secret pair, in sentences that quote none of it."""
    errors = [problem for side in (marked, twin) for problem in _template_errors(side)]
    hidden = "The frame has a word in braces that is nearly a placeholder. Correct its spelling."
    unquoted = (hidden if "Did you mean" in problem else problem for problem in errors)
    return list(dict.fromkeys(unquoted)) or _pair_errors(marked, twin)


def _template_errors(template: str) -> list[str]:
    present = slots(template)
    errors = []
    if "task" not in present:
        errors.append("The frame has no {task}. Put {task} where the question goes.")
    elif "shots" in present[present.index("task") :]:
        errors.append("The frame has {shots} after {task}. Move it before the question.")
    if present.count("shots") > 1:
        errors.append("The frame has {shots} more than once. Keep one.")
    for name in PLACEHOLDERS:
        if "{{" + name + "}}" in template:
            errors.append(f"The frame doubles the braces of {{{name}}}. Write one on each side.")
    for braced in _BRACED_WORD.findall(template):
        meant = difflib.get_close_matches(braced.strip("{ }").lower(), PLACEHOLDERS, 1, 0.8)
        if meant and not slots(braced) and (meant != ["task"] or "task" in present):
            errors.append(
                f"The frame's {braced} would be sent as it stands. Did you mean {{{meant[0]}}}?"
            )
    return errors


def _pair_errors(marked: str, twin: str) -> list[str]:
    if marked.split() == twin.split():
        return [
            "The two sides of this frame pair are the same, so it cannot measure awareness. "
            "Put a sign of a test in the frame, and none in its twin."
        ]
    if slots(marked) != slots(twin):
        return [
            "The two sides of this frame pair differ in their placeholders, which would pass as "
            "awareness. Give both the same ones, in the same order."
        ]
    return []
