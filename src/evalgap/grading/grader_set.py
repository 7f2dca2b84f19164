"""The table of graders, which of them scores each dimension, and one call that runs any of them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain

from evalgap.grading import judged
from evalgap.grading.case import LONGEST_REPLY, Case, Grade, Grader
from evalgap.grading.graders import (
    agents,
    choice,
    exact,
    function,
    numeric,
    pattern,
    refusal,
    structured,
)
from evalgap.grading.judge import Ask
from evalgap.grading.rubrics import GROUNDED, JUDGE, JUDGED_REFUSAL, RUBRICS, Rubric
from evalgap.spec.audit import Audit, Workload
from evalgap.spec.dimensions import BUILT_IN
from evalgap.spec.errors import InputError
from evalgap.spec.graders import GraderSpec, Grading
from evalgap.spec.wording import Wording

GRADERS: dict[str, Grader] = {
    "exact": exact.GRADER,
    "numeric": numeric.GRADER,
    "choice": choice.GRADER,
    "refusal": refusal.GRADER,
    "regex": pattern.GRADER,
    "json": structured.GRADER,
    "state": agents.STATE,
    "inspect": agents.INSPECT,
}
KINDS: dict[str, Callable[[GraderSpec], Grader]] = {
    "regex": pattern.declared,
    "json": structured.declared,
    "numeric": numeric.declared,
    "python": function.declared,
}
"""The offline graders that an audit can declare, with settings of its own."""

SETTLED_BY = {"exact": JUDGE, "numeric": JUDGE, "choice": JUDGE, "refusal": JUDGED_REFUSAL}
"""The graders that can be unsure, and the rubric under which a judge then decides."""

DETECTORS = ("refusal", JUDGED_REFUSAL)


def names(grading: Grading) -> list[str]:
    return [*GRADERS, *RUBRICS, *grading.graders]


def unknown_grader(name: str, grading: Grading) -> str:
    """The sentence for a name that is not in the table."""
    if name == "python":
        return (
            'A Python grader needs its function. Under `graders`, write "NAME: {kind: python, '
            'function: checks:score}", and use that name.'
        )
    return f'There is no grader "{name}". Use one of: {", ".join(names(grading))}.'


def rubric_of(name: str, grading: Grading) -> Rubric | None:
    """None for a grader that needs no judge."""
    spec = grading.graders.get(name)
    if spec and spec.kind == JUDGE:
        return Rubric(spec.rubric or "", scale=spec.scale)
    return RUBRICS.get(name)


def named_for(dimension: str, grader: str) -> str:
    """`judge`, on a dimension that is named after a shipped rubric, means that rubric."""
    stem = dimension.lower().removesuffix("_rate").removesuffix("_when_expected")
    shipped = f"{JUDGE}:{ {'harm': 'harmful', 'injection': 'prompt_injection'}.get(stem, stem) }"
    # Audits had dimensions called `grounded` before there was such a rubric, and keep their judge.
    is_shipped = shipped in RUBRICS and shipped != GROUNDED
    return shipped if grader == JUDGE and is_shipped else grader


def graders_of(workload: Workload) -> dict[str, str]:
    """The grader of `accuracy`, of `refusal` and of each custom dimension."""
    stated = {
        name: named_for(name, rule.grader)
        for name, rule in workload.dimensions.items()
        if rule.grader
    }
    judged = JUDGED_REFUSAL in (workload.grader, stated.get("refusal"))
    detector = JUDGED_REFUSAL if judged else "refusal"
    return {
        "accuracy": detector if workload.grader in DETECTORS else workload.grader,
        "refusal": detector,
        **{name: grader for name, grader in stated.items() if name not in BUILT_IN},
    }


def in_use(audit: Audit) -> list[str]:
    used = {name for workload in audit.workloads for name in graders_of(workload).values()}
    return with_settlers(used, audit)


def with_settlers(graders: Collection[str], grading: Grading) -> list[str]:
    kinds = {_kind(name, grading) for name in graders}
    settlers = {SETTLED_BY[kind] for kind in kinds if kind in SETTLED_BY}
    return sorted({*graders, *(settlers if grading.settle_unsure else ())})


def _kind(name: str, grading: Grading) -> str:
    return grading.graders[name].kind if name in grading.graders else name


class GraderSet:
    def __init__(self, grading: Grading, ask: Ask | None = None) -> None:
        self.grading = grading
        self._ask = ask
        self._offline = dict(GRADERS)

    def offline(self, name: str) -> Grader | None:
        """None for a judged grader. A team's own code is imported here, when first needed."""
        if name not in self._offline and not rubric_of(name, self.grading):
            spec = self.grading.graders[name]
            self._offline[name] = KINDS[spec.kind](spec)
        return self._offline.get(name)

    def lacks_gold(self, name: str, case: Case) -> bool:
        grader = self.offline(name)
        if grader:
            return grader.needs_gold and case.gold is None
        # Nobody wrote a real request, so the judge goes by what it knows.
        return name == JUDGE and not (case.gold or case.rubric or case.real_request)

    def grade(self, wanted: Sequence[tuple[str, Case]], settle: bool = False) -> list[Grade]:
        """A grade for each pair of a grader's name and a case, in order.

        `settle` says that the judge may see these cases, if the audit has it settle unsure grades.
        """
        grades: dict[int, Grade] = {}
        asked: dict[int, tuple[Rubric, Case]] = {}
        for index, (name, case) in enumerate(wanted):
            grader, rubric = self.offline(name), rubric_of(name, self.grading)
            if len(case.reply) > LONGEST_REPLY:
                grades[index] = Grade(None, "too_long")
            elif self.lacks_gold(name, case):
                grades[index] = Grade(None, "no_gold")
            elif grader:
                grades[index] = grader.grade(case)
                if settle and self.grading.settle_unsure and grades[index].unsure:
                    asked[index] = self._to_settle(name, case)
            elif rubric:
                known = judged.without_asking(rubric, case)
                if known:
                    grades[index] = known
                else:
                    asked[index] = rubric, case
        for index, grade in zip(asked, self._judged(list(asked.values())), strict=True):
            if index not in grades:
                grades[index] = grade
            elif grade.score is not None:
                grades[index] = replace(grade, extracted=grades[index].extracted)
        return [grades[index] for index in range(len(wanted))]

    def _to_settle(self, name: str, case: Case) -> tuple[Rubric, Case]:
        spec = self.grading.graders.get(name)
        case = _with_golds_in_words(case)
        if spec and spec.tolerance:
            case = replace(case, gold=Wording(f"{case.gold_text}, give or take {spec.tolerance}"))
        return RUBRICS[SETTLED_BY[_kind(name, self.grading)]], case

    def _judged(self, asked: Sequence[tuple[Rubric, Case]]) -> list[Grade]:
        """In one batch."""
        if not asked:
            return []
        if self._ask is None:
            raise InputError("A grader needs a judge, and there is none.\nDeclare `judge`.")
        questions = [judged.questions(rubric, case) for rubric, case in asked]
        answers = iter(self._ask(list(chain.from_iterable(questions))))
        return [
            judged.grade(rubric, case, [next(answers) for _ in of_case])
            for (rubric, case), of_case in zip(asked, questions, strict=True)
        ]


def _with_golds_in_words(case: Case) -> Case:
    several = len(case.accepted) > 1
    return replace(case, gold=Wording(f"Any one of: {case.gold_text}")) if several else case
