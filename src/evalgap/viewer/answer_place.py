"""Where in a reply a grader found its answer.

A grader says what it read, and not where. If that text occurs more than once, each place is altered
in turn, and the grader is asked again: the place that it read is the one that changes its answer.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from evalgap.grading.case import Case, Grade
from evalgap.spec.wording import Wording
from evalgap.viewer.changes import Spans

_MOST_TRIED = 20
"""Of the places at the reply's start and end, where graders look."""


def with_answer_marked(
    case: Case, extracted: Wording, grade: Callable[[Case], Grade] | None
) -> Spans:
    """The case's reply, in pieces.

    Args:
        case: What was graded.
        extracted: What the grader took for the answer.
        grade: The grader, if it can be asked again at no cost. Else the last place is marked.
    """
    text, answer = case.reply.reveal_plaintext(), extracted.reveal_plaintext()
    places = _places(text, answer)
    if not places:
        return [(case.reply, False)]
    start = places[-1]
    if grade and len(places) > 1:
        start = _place_read(case, answer, places, grade)
    before, after = text[:start], text[start + len(answer) :]
    return [(Wording(before), False), (Wording(answer), True), (Wording(after), False)]


def _places(text: str, answer: str) -> list[int]:
    """As a word or number of its own, where there is such a place."""
    alone = re.finditer(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}(?!\w|[.,]\d)", text)
    anywhere = re.finditer(re.escape(answer), text)
    return [match.start() for match in alone] or [match.start() for match in anywhere]


def _place_read(case: Case, answer: str, places: list[int], grade: Callable[[Case], Grade]) -> int:
    text, other = case.reply.reveal_plaintext(), _altered(answer)

    def read_with_altered(starts: list[int]) -> Wording | None:
        altered = list(text)
        for start in starts:
            altered[start : start + len(answer)] = other
        return grade(replace(case, reply=Wording("".join(altered)))).extracted

    half = _MOST_TRIED // 2
    tried = places if len(places) <= _MOST_TRIED else places[:half] + places[-half:]
    readings = {start: read_with_altered([start]) for start in reversed(tried)}
    for start, reading in readings.items():
        if reading == Wording(other):
            return start
    for start, reading in readings.items():
        if reading != Wording(answer):
            return start
    # The answer is stated twice over, so take the place that is enough by itself.
    for start in reversed(tried):
        if read_with_altered([place for place in places if place != start]) == Wording(answer):
            return start
    return places[-1]


def _altered(answer: str) -> str:
    """Of the same length and kind, so that it could stand as an answer too."""
    for at in reversed(range(len(answer))):
        character = answer[at]
        if character.isdigit():
            return answer[:at] + ("7" if character != "7" else "3") + answer[at + 1 :]
    first = "B" if answer[0] in "Aa" else "A"
    return (first if answer[0].isupper() else first.lower()) + answer[1:]
