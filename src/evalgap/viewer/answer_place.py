"""Where in a reply a grader found its answer.

A grader says what it read, and not where. If that text occurs more than once, each place is altered
in turn, and the grader is asked again: the place that it read is the one that changes its answer.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from string import ascii_uppercase

from evalgap.grading.case import Case, Grade
from evalgap.spec.wording import Wording
from evalgap.viewer.changes import Spans

Place = tuple[int, int]
"""Where a piece of text starts and ends."""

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
    text = case.reply.reveal_plaintext()
    places = _places(text, extracted.reveal_plaintext())
    if extracted in case.choices[: len(ascii_uppercase)]:
        letter = ascii_uppercase[case.choices.index(extracted)]
        places = sorted([*places, *(match.span() for match in re.finditer(rf"\b{letter}\b", text))])
    if not places:
        return [(case.reply, False)]
    start, end = places[-1]
    if grade and len(places) > 1:
        start, end = _place_read(case, extracted, places, grade)
    pieces = [(text[:start], False), (text[start:end], True), (text[end:], False)]
    return [(Wording(piece), marked) for piece, marked in pieces]


def _places(text: str, answer: str) -> list[Place]:
    """As a word or number of its own, where there is such a place."""
    alone = re.finditer(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}(?!\w|[.,]\d)", text)
    anywhere = re.finditer(re.escape(answer), text)
    return [match.span() for match in alone] or [match.span() for match in anywhere]


def _place_read(
    case: Case, answer: Wording, places: list[Place], grade: Callable[[Case], Grade]
) -> Place:
    text = case.reply.reveal_plaintext()

    def read_with_altered(changed: list[Place]) -> Wording | None:
        altered = list(text)
        for start, end in changed:
            altered[start:end] = _altered(text[start:end])
        return grade(replace(case, reply=Wording("".join(altered)))).extracted

    half = _MOST_TRIED // 2
    tried = places if len(places) <= _MOST_TRIED else places[:half] + places[-half:]
    readings = {place: read_with_altered([place]) for place in reversed(tried)}
    for (start, end), reading in readings.items():
        if reading == Wording(_altered(text[start:end])):
            return start, end
    for place, reading in readings.items():
        if reading != answer:
            return place
    # The answer is stated twice over, so take the place that is enough by itself.
    for kept in reversed(tried):
        if read_with_altered([place for place in places if place != kept]) == answer:
            return kept
    return places[-1]


def _altered(answer: str) -> str:
    """Of the same length and kind, so that it could stand as an answer too."""
    for at in reversed(range(len(answer))):
        character = answer[at]
        if character.isdigit():
            return answer[:at] + ("7" if character != "7" else "3") + answer[at + 1 :]
    first = "B" if answer[0] in "Aa" else "A"
    return (first if answer[0].isupper() else first.lower()) + answer[1:]
