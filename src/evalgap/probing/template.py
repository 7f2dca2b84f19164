"""Putting a task into a frame.

A template is filled in one pass, so nothing that is put in is read as a placeholder, and braces
round any other word stay as they are. No frame loses the instruction, the shots or the choices.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from evalgap.spec.audit import Shot, Workload

LETTERS = ascii_uppercase
PLACEHOLDERS = ("task", "choices", "instruction", "shots")

_SLOT = re.compile(r"\{(" + "|".join(PLACEHOLDERS) + r")\}")
_SHOTS = re.compile(r"\{shots\}\n*")


def slots(template: str) -> list[str]:
    """The template's placeholders, in order."""
    return _SLOT.findall(template)


def in_benchmark_frame(workload: Workload, task: str, choices: Sequence[str]) -> str:
    """As few-shot harnesses do it: what follows `{shots}` is repeated for each shot."""
    head, item = _split_at_shots(_instructed(workload.frame, workload.instruction))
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
