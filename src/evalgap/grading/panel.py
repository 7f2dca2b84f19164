"""Every grader that an audit can name, behind one call. The judge gets its cases in one batch."""

from collections.abc import Sequence

from evalgap.grading import judge
from evalgap.grading.asking import Ask, Question
from evalgap.grading.case import Case, Grade, Grader
from evalgap.grading.graders import GRADERS, KINDS, rubric_of
from evalgap.grading.rubrics import JUDGE, Rubric
from evalgap.spec.errors import InputError
from evalgap.spec.graders import Grading


class Panel:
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
        if grader := self.offline(name):
            return grader.needs_gold and case.gold is None
        return name == JUDGE and case.gold is None and case.rubric is None

    def grade(self, wanted: Sequence[tuple[str, Case]]) -> list[Grade]:
        """A grade for each pair of a grader's name and a case, in order."""
        grades: dict[int, Grade] = {}
        asked: dict[int, tuple[Rubric, Question]] = {}
        for index, (name, case) in enumerate(wanted):
            if self.lacks_gold(name, case):
                grades[index] = Grade(None, "no_gold")
            elif grader := self.offline(name):
                grades[index] = grader.grade(case)
            elif rubric := rubric_of(name, self.grading):
                if known := judge.settled(rubric, case):
                    grades[index] = known
                else:
                    asked[index] = rubric, judge.question(rubric, case)
        if asked:
            if self._ask is None:
                raise InputError("A grader needs a judge, and there is none.\nDeclare `judge`.")
            answers = self._ask([question for _, question in asked.values()])
            for (index, (rubric, _)), answer in zip(asked.items(), answers, strict=True):
                grades[index] = judge.grade(rubric, wanted[index][1], answer)
        return [grades[index] for index in range(len(wanted))]
