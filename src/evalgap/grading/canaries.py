"""Replies with a known right grade, put through each grader in use.

A canary that comes back unscored is a miss: a judge that cannot give a verdict on the plainest
reply would leave the audit unscored, and its use spent for nothing.
"""

import math
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files

from evalgap.grading.case import Case, Grade
from evalgap.grading.grader_set import GraderSet
from evalgap.grading.graders.prose import without_thinking
from evalgap.grading.rubrics import JUDGE
from evalgap.spec.conversation import NO_TEXT, ToolCall
from evalgap.spec.graders import Canary, CanaryMiss, CanaryOutcome, Grading
from evalgap.spec.wording import Wording

_ANY_MARK = "the built-in canary for a scale"


@cache
def built_in() -> dict[str, list[Canary]]:
    listed = tomllib.loads(files(__package__).joinpath("canaries.toml").read_text("utf-8"))
    return {
        name: [Canary(grader=name, **fields) for fields in canaries]
        for name, canaries in listed.items()
    }


def try_canaries(grader_set: GraderSet, graders: Sequence[str]) -> dict[str, CanaryOutcome]:
    """The outcome for each of these graders, but for `inspect`, which only passes a score on."""
    graders = [name for name in graders if name != "inspect"]
    wanted = [
        (name, title, canary)
        for name in graders
        for title, canary in _canaries(name, grader_set.grading)
    ]
    grades = grader_set.grade([(canary.grader, _case(canary)) for _, _, canary in wanted])
    tried: Counter[str] = Counter()
    misses: dict[str, list[CanaryMiss]] = {name: [] for name in graders}
    for (name, title, canary), grade in zip(wanted, grades, strict=True):
        tried[name] += 1
        miss = _miss(title, canary, grade)
        if miss:
            misses[name].append(miss)
    return {name: CanaryOutcome(tried=tried[name], misses=tuple(misses[name])) for name in graders}


def missed(outcomes: Mapping[str, CanaryOutcome]) -> list[str]:
    """A sentence for each miss."""
    return [
        f'The grader "{name}" missed {miss.canary}: expected {miss.expected}, got {miss.got}.'
        for name, outcome in outcomes.items()
        for miss in outcome.misses
    ]


def after_a_miss(grading: Grading) -> str:
    """What to do about a missed canary."""
    hint = "Fix the grader, or the canary if it is yours."
    if grading.judge:
        hint += (
            " A judge that misses needs a stronger model, or more `max_tokens`. If it is not meant"
            " to settle unsure grades, write `settle_unsure: false`."
        )
    return hint


def _canaries(name: str, grading: Grading) -> Iterator[tuple[str, Canary]]:
    # Nobody but its author knows the right grades under a team's own rubric, but whether the judge
    # can grade at all is known.
    spec = grading.graders.get(name)
    if spec and spec.scale:
        yield _ANY_MARK, built_in()[JUDGE][1].model_copy(update={"grader": name})
    else:
        built_in_name = JUDGE if spec and spec.kind == JUDGE else name
        for number, canary in enumerate(built_in().get(built_in_name, []), 1):
            yield f"built-in canary {number}", canary
    for number, canary in enumerate(grading.canaries, 1):
        if canary.grader == name:
            yield f"canary {number} of audit.yaml", canary


def _case(canary: Canary) -> Case:
    reply, task = Wording(without_thinking(canary.reply)[0]), Wording(canary.task)
    calls = [ToolCall(id="1", name=Wording(canary.tool), arguments=reply)] if canary.tool else []
    return Case(
        reply=NO_TEXT if calls else reply,
        gold=Wording(canary.gold) if canary.gold else None,
        task=task,
        prompt=task,
        choices=tuple(map(Wording, canary.choices)),
        lists_choices=bool(canary.choices),
        tool_calls=tuple(calls),
        state=reply if canary.grader == "state" else None,
        rubric=Wording(canary.rubric) if canary.rubric else None,
        context=tuple(map(Wording, canary.context)),
        reference=Wording(canary.reference) if canary.reference else None,
    )


def _miss(title: str, canary: Canary, grade: Grade) -> CanaryMiss | None:
    expected = "any mark" if title == _ANY_MARK else canary.state or f"{canary.score:g}"
    if grade.score is None:
        return CanaryMiss(canary=title, expected=expected, got=f"no score ({grade.unscored})")
    is_right = math.isclose(grade.score, canary.score) and canary.state in (None, grade.state)
    if is_right or title == _ANY_MARK:
        return None
    return CanaryMiss(canary=title, expected=expected, got=grade.state or f"{grade.score:g}")
