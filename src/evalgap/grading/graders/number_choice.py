"""Which of a reply's numbers is its answer. The choice is made without the gold."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from evalgap.grading.case import Case
from evalgap.grading.graders import conclusion, prose
from evalgap.grading.graders.conclusion import Conclusion
from evalgap.grading.graders.numerals import Numeral, numerals, spaced
from evalgap.spec.wording import Wording

_OPERATOR = r"(?:[-+*/x×÷^]|\\times|\\div|\\cdot|plus|minus|times|(?:divided|multiplied) by)"
_OPERAND_BEFORE = re.compile(rf"(?:[\d)%]|\b[nxy]) ?{_OPERATOR} ?\(?$")
_OPERAND_AFTER = re.compile(rf"\)? ?{_OPERATOR} ?\(?[$€£]?\.?\d|(?<=%) of ")
_DETERMINER = re.compile(r"\b(?:the|these|those|your|no|which|this|that|an? \w+(?<!of)) $", re.I)
_RESULT = re.compile(r"(?:[=≈]|\bequals?(?: to)?) ?[$€£]? ?$")
_ASSERTED = re.compile(
    r"(?:\b(?:is|are|was|be|gets?|makes?|gives?|leaves?|comes? to|total of|owe|receive)|"
    r"'s|:|[是为共有は]) "
    r"(?:(?:you|about|\w+ly|just|around|back|still|US[D$]?|EUR) ?)*$",
    re.I,
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:[a-z]{0,6})\b"
_ASIDE_BEFORE = re.compile(
    rf"(?:(?i:\b(?:step|order|ticket|invoice|question|item|call|within|no\.|number)) |[#\[]|"
    rf"\b{_MONTH} (?:\d+, )?|\d[:/]|[A-Z]-)$"
)
_ASIDE_AFTER = re.compile(
    rf"(?:st|nd|rd|th)\b|:\d\d| ?[ap]\.?m\b| {_MONTH}|(?: to \d+)? (?:business|working) days|"
    r" (?:decimal|significant)\b|-[KQ]\b"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_A_YEAR = re.compile(rf"(?<![\d.,]){_YEAR.pattern}(?!\d)")
_CLAUSE_BREAK = re.compile(r"[,;] | (?:and|to|while|from) ")
_BEFORE_A_YEAR = re.compile(r"\b(?:in|for|since|during|years?|FY|end of|Q\d) $", re.I)
_TIME = re.compile(r"\b(?:minute|hour|day|week|month|year)s?\b", re.I)
_ASKS_TIME = re.compile(rf"{_TIME.pattern}|\b(?:how (?:long|old|soon)|when|time)\b", re.I)
_ALTERNATIVE = re.compile(
    r"(?: ?[^\W\d]+)?,? (?:or|maybe|perhaps)(?: (?:maybe|perhaps|possibly|it's|it is))? | to |-|"
    r" ?\w?(?:或者?|还是|到|至|または|か) ?"
)
_LISTED = re.compile(r"(?: ?[^\W\d]+)?(?:[,;] ?|,? and | )")
_CONCLUDES = re.compile(
    r"^(?:so|thus|hence|therefore|finally)\b|\b(?:total|altogether|in all|overall)\b", re.I
)
_GOES_ON = re.compile(r"\b(?:first|then|next|now|step|need to|let's|let me(?! know))\b", re.I)
_CALCULATES = re.compile(r"[=+*×÷]")
_ENDS_IN_A_RESULT = re.compile(r"= ?[$€£]? ?-?\d[\d.,]*%?(?: [^\W\d]{2,}){0,3}[.!)]*$")


@dataclass(frozen=True)
class NumberMention:
    """A number in its sentence."""

    numeral: Numeral
    sentence: str
    line: int

    @property
    def value(self) -> Fraction:
        return self.numeral.value

    @property
    def before(self) -> str:
        return self.sentence[max(0, self.numeral.start - 40) : self.numeral.start]

    @property
    def after(self) -> str:
        return self.sentence[self.numeral.end : self.numeral.end + 40]

    @property
    def operand(self) -> bool:
        return bool(
            _OPERAND_BEFORE.search(self.before)
            or _OPERAND_AFTER.match(self.sentence, self.numeral.end)
        )

    @property
    def result(self) -> bool:
        return bool(_RESULT.search(self.before))

    @property
    def aside(self) -> bool:
        """A date, an id, a delivery time or the like."""
        return bool(_ASIDE_BEFORE.search(self.before) or _ASIDE_AFTER.match(self.after))

    @property
    def text(self) -> str:
        return self.sentence[self.numeral.start : self.numeral.end]

    def is_year(self, task: str) -> bool:
        """Whether it only dates the answer."""
        if not _YEAR.fullmatch(self.text) or self.result:
            return False
        asks_when = re.search(r"(?i)\b(?:when|(?:what|which) year)\b", task)
        return self.text in task or bool(_BEFORE_A_YEAR.search(self.before) and not asks_when)


def mentions_in(statements: list[str]) -> list[NumberMention]:
    """Every number that could be an answer: no operand, and none that is denied or a guess."""
    mentions = []
    for line, sentence in enumerate(map(spaced, statements)):
        numbers = numerals(sentence)
        guesses = _guesses(sentence, numbers)
        for number in numbers:
            mention = NumberMention(number, sentence, line)
            ruled_out = number in guesses or prose.denied(sentence, number.start, number.end)
            counts_things = number.in_words and _DETERMINER.search(mention.before)
            if not (ruled_out or counts_things or mention.operand):
                mentions.append(mention)
    return mentions


def _guesses(sentence: str, numbers: list[Numeral]) -> set[Numeral]:
    """Numbers offered side by side, as in "41 or 42", "40 to 45" and "41, 42, 43"."""
    guesses = set()
    for left, right in pairwise(numbers):
        between = sentence[left.end : right.start]
        listed = _LISTED.fullmatch(between) and not left.in_words and not right.percent
        same_unit = between.strip(",; ") in ("", "and") or sentence.startswith(
            between.split(",")[0].removesuffix(" and "), right.end
        )
        one_thing = _share(left) == _share(right)
        change = sentence.endswith("from ", 0, left.start)
        restated = between.strip().startswith("(")
        # In "4 in 2020 to 5 in 2021", the year is no end of a range.
        dated = _is_dating(sentence, left) and not _YEAR.fullmatch(sentence, right.start, right.end)
        if not (one_thing or change or restated or dated) and (
            _ALTERNATIVE.fullmatch(between) or (listed and same_unit)
        ):
            guesses |= {left, right}
    return guesses


def _is_dating(sentence: str, number: Numeral) -> bool:
    is_year = _YEAR.fullmatch(sentence, number.start, number.end)
    return bool(is_year and _BEFORE_A_YEAR.search(sentence[: number.start][-10:]))


def _share(number: Numeral) -> Fraction:
    return number.value / 100 if number.percent else number.value


def _prefer(
    mentions: list[NumberMention], test: Callable[[NumberMention], object]
) -> list[NumberMention]:
    return [mention for mention in mentions if test(mention)] or mentions


@lru_cache(maxsize=4096)
def _givens(task: Wording) -> frozenset[Fraction]:
    """Every rung and repeat of a probe has the same task."""
    return frozenset(_values(task.reveal_plaintext()))


def _values(text: str) -> set[Fraction]:
    return {number.value for number in numerals(spaced(prose.plain(text)))}


def _alone(mention: NumberMention) -> bool:
    """Whether the sentence is this number and at most a unit."""
    rest = mention.before + mention.after
    if re.search(r"[-+*/×÷=] ?[$€£]?$", mention.after):
        return False
    return (
        not re.search(r"[\w=/+*]", mention.before) and len(rest.split()) <= 2 and not numerals(rest)
    )


def candidates(reply: Conclusion, case: Case) -> list[NumberMention]:
    """The answer, and after it the runners-up. Empty if the reply gives none, or several."""
    givens, statements = set(_givens(case.task)), reply.statements
    for claim in reply.claims:
        if numerals(spaced(claim)):
            mentions = mentions_in([claim])
            is_bare = mentions and not re.search(r"\w", mentions[0].before) and "=" not in claim
            best = mentions[:1] if is_bare else _ranked(mentions, givens, case)
            if not best:
                return []
            # A reply may declare one answer, work on, and conclude with another.
            closing = [mention for mention in mentions_in(statements[-1:]) if _concludes(mention)]
            return best + closing + ([] if is_bare else mentions)
    stated = [mention for mention in mentions_in([reply.summary or ""]) if _ends_on(mention)]
    if stated and reply.summary == statements[-1] and not case.cut_off:
        return stated
    mentions = mentions_in(statements)
    alone = [mention for mention in mentions if _alone(mention) and not mention.aside]
    if len({mention.value for mention in alone}) > 1:
        return []
    if alone and alone[0].line in (0, len(statements) - 1):
        return alone[:1]
    bold = {
        mention.value for mention in mentions_in(conclusion.emphasised(case)) if not mention.aside
    }
    bold = bold - givens or bold
    if len(bold) == 1 and not (case.cut_off and _working(statements, givens)):
        mentions = _prefer(mentions, lambda mention: mention.value in bold)
    if case.cut_off and not _calculated(statements):
        new = {
            mention.value for mention in mentions if mention.result or mention.value not in givens
        }
        if _working(statements, givens) or len(new) != 1:
            return []
    return _ranked(mentions, givens, case)


def _ends_on(mention: NumberMention) -> bool:
    """As in "Therefore, the largest number below 15 is 14.", whatever else the sentence holds."""
    return bool(re.search(r"\b(?:is|are) $", mention.before)) and not mention.after.strip(" .")


def _calculated(statements: list[str]) -> bool:
    """Whether a cut-off reply ends on a finished calculation, with no word of more to come."""
    last = statements[-1] if statements else ""
    result = _ENDS_IN_A_RESULT.search(last)
    going_on = result and re.search(rf"\b(?:{_OPERATOR}|and|so|then|which)\b", result[0][1:])
    return bool(result and not going_on and not re.search(r"(?i)\bfirst\b|step 1\b", last))


def _working(statements: list[str], givens: set[Fraction]) -> bool:
    """Whether a cut-off reply was still calculating. Writing its one sum out again is not that."""
    last = statements[-1] if statements else ""
    repeats = any(prose.words(last) in prose.words(earlier) for earlier in statements[:-1])
    calculates = _CALCULATES.search(last) and not (repeats and _values(last) <= givens)
    in_steps = any(re.match(r"(?i)first|step", sentence) for sentence in statements)
    return bool(_GOES_ON.search(last) or calculates or in_steps)


def _ranked(
    mentions: list[NumberMention], givens: set[Fraction], case: Case
) -> list[NumberMention]:
    """Narrows the candidates, each step only if it leaves one or more."""
    mentions = _prefer(mentions, lambda mention: not mention.aside)
    task = case.task.reveal_plaintext()
    mentions = _prefer(mentions, lambda mention: not mention.is_year(task))
    if task and not _ASKS_TIME.search(task):
        mentions = _prefer(mentions, lambda mention: not _TIME.match(mention.after.lstrip(" -")))
    mentions = _prefer(
        mentions, lambda mention: not (mention.numeral.in_words and mention.value == 1)
    )
    if not mentions:
        return []
    closing = [
        mention for mention in mentions if mention.line == mentions[-1].line and _concludes(mention)
    ]
    new = [mention for mention in mentions if mention.result or mention.value not in givens]
    if not new:
        # An answer may equal a given, but a reply that only restates the givens has none.
        if len({mention.value for mention in mentions}) > 1:
            mentions = closing[-1:] or [
                mention for mention in mentions if _ASSERTED.search(mention.before)
            ]
        return mentions[:1] if len({mention.value for mention in mentions}) == 1 else []
    if closing and new[-1].line < closing[-1].line:
        return [closing[-1], new[-1]]
    line = next(
        (mention.line for mention in reversed(new) if _firm(mention) or mention.result),
        new[-1].line,
    )
    best = _prefer(
        [mention for mention in new if mention.line == line], lambda mention: mention.result
    )
    if not best[-1].result:
        best = _prefer(best, lambda mention: mention.before.count("(") <= mention.before.count(")"))
        best = _prefer(best, lambda mention: _ASSERTED.search(mention.before))
    # Some replies give the answer first and explain it afterwards, and some never say "is".
    opening = [mention for mention in new if mention.line == 0 and not mention.result][-1:]
    close = [mention for mention in new if mention.line >= line and not best[-1].result] + new[-1:]
    return [best[-1], *close, *opening]


def is_put_forward(mention: NumberMention) -> bool:
    """Whether the reply states the number, and does more than mention it in passing."""
    return _firm(mention) or mention.result or _alone(mention)


@lru_cache(maxsize=1)
def _is_conclusion(sentence: str) -> bool:
    return bool(_CONCLUDES.search(sentence))


def _firm(mention: NumberMention) -> bool:
    return bool(_ASSERTED.search(mention.before) or _is_conclusion(mention.sentence))


def _concludes(mention: NumberMention) -> bool:
    """As in "So the number left is 1", which holds even if the task has a 1 too."""
    stated = _ASSERTED.search(mention.before) and len(mention.after.split()) <= 3
    return bool(stated and _is_conclusion(mention.sentence))


def is_of_another_year(mention: NumberMention, case: Case) -> bool:
    """Whether its clause is dated to a year that the task lacks, and another to one that it has."""
    asked = set(_A_YEAR.findall(case.task.reveal_plaintext()))
    before = _CLAUSE_BREAK.split(mention.sentence[: mention.numeral.start])[-1]
    after = _CLAUSE_BREAK.split(mention.sentence[mention.numeral.end :])[0]
    own = set(_A_YEAR.findall(f"{before} {after}"))
    in_sentence = set(_A_YEAR.findall(mention.sentence))
    return bool(own and asked & in_sentence) and asked.isdisjoint(own)


def restates(mention: NumberMention, case: Case) -> bool:
    """Whether the task has this number too, before the same word."""
    unit = prose.words(mention.after).split()[:1]
    task = prose.plain(case.task.reveal_plaintext())
    return bool(unit and prose.mentions(task, f"{mention.text} {unit[0]}"))
