"""`numeric`: the one number or formula that a reply gives as its answer, against the gold.

A grade is unsure where the choice of that number was close, where it is near the gold or could be
read as the gold, or where the gold is only mentioned in passing.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from evalgap.grading.case import NO_ANSWER, Case, Grade, Grader
from evalgap.grading.graders import amounts, conclusion, formulas, language, number_choice, prose
from evalgap.grading.graders.amounts import Match, Tolerance
from evalgap.grading.graders.conclusion import Conclusion
from evalgap.grading.graders.number_choice import NumberMention
from evalgap.grading.graders.numerals import Numeral, numerals, spaced
from evalgap.spec.graders import GraderSpec
from evalgap.spec.wording import Wording

_RUNNERS_UP = 6
_CLOSING_SENTENCES = 3
_DOUBTFUL_GOLD = re.compile(r"#DIV/0!|\([$€£]?[\d., ]+\)|[\d., ]+-")
"""A spreadsheet's error, and accountants' negatives, which would read as positive."""
_TWO_NUMBERS = re.compile(r"-?\d+,\d\d?")
"""A gold of -1,4 is a decimal, unless the reply too is a list of two numbers."""
_A_LIST = re.compile(r"(?:^|:) ?-?\d+,(?: -?|-)\d+\W*\Z", re.M)
_SIGN_IN_WORDS = re.compile(r"\b(?:de(?:creas|clin|ficit)|drop|f[ae]ll|loss|down|outflow)", re.I)


@dataclass(frozen=True)
class _Value:
    """A gold or an answer."""

    text: str
    number: Numeral | None
    """None for a formula."""

    @property
    def latex(self) -> str:
        if self.number is None:
            return self.text
        value = self.number.value
        return rf"\frac{{{value.numerator}}}{{{value.denominator}}}"


@lru_cache(maxsize=4096)
def _gold(gold: str) -> _Value | None:
    """One number or formula. A worked solution counts if it ends in a declared answer."""
    if gold.strip().lower() == "n/a":  # An empty cell, and no quotient.
        return None
    stand_ins = formulas.StandIns()
    if formulas.is_formula(gold) and "\\boxed" not in gold:
        return _Value(gold.strip("$ "), None)
    text = prose.plain(stand_ins.put_into(gold))
    if _DOUBTFUL_GOLD.fullmatch(text):
        return None
    claim = spaced(next(iter(conclusion.declared(prose.sentences(text))), text))
    numbers = numerals(re.sub(r"(?<=[a-z])\^[23]", "", claim))
    return _value(claim, numbers[0], stand_ins) if len(numbers) == 1 else None


def _value(sentence: str, number: Numeral, stand_ins: formulas.StandIns) -> _Value:
    formula = stand_ins.formulas.get(abs(int(number.value)))
    if formula:
        return _Value(f"-({formula})" if number.value < 0 else formula, None)
    return _Value(sentence[number.start : number.end], number)


def _by_box(case: Case) -> Grade | None:
    """Tables of mathematics have the odd gold such as "east" or "4:30", for a boxed answer."""
    boxes = prose.unboxed(case.reply.reveal_plaintext(), "\0{}\0".format).split("\0")[1::2]
    gold = case.gold_text.strip()
    if not boxes or not re.fullmatch(r"\w[\w:.]*(?: [ap]\.?m\.?)?", gold):
        return None
    same = prose.words(prose.plain(boxes[-1])).replace(" ", "") == prose.words(gold).replace(
        " ", ""
    )
    return Grade.of(same or bool(formulas.equal(boxes[-1], gold)), boxes[-1])


@dataclass(frozen=True)
class _Comparison:
    """Compares any number of one reply with the golds."""

    case: Case
    golds: list[_Value]
    stand_ins: formulas.StandIns
    tolerance: Tolerance | None

    def value(self, mention: NumberMention) -> _Value:
        return _value(mention.sentence, mention.numeral, self.stand_ins)

    def match(self, mention: NumberMention) -> Match:
        return amounts.best([self._match(mention, gold) for gold in self.golds])

    def _match(self, mention: NumberMention, gold: _Value) -> Match:
        answer = self.value(mention)
        if answer.number is None or gold.number is None:
            equal = formulas.equal(answer.latex, gold.latex)
            return Match(bool(equal), unsure=equal is None)
        number = answer.number
        # The language is slow to find, and matters only to 1.234 and 1,234.
        written_in = language.of_reply(self.case) if number.swapped else language.ENGLISH
        asked = amounts.asked_in(self.case.task)
        match = amounts.compare(number, gold.number, asked, written_in, self.tolerance)
        if match == amounts.WRONG and number.value * gold.number.value < 0:
            # "Fell by 4%" is -4%, and a statement of accounts shows spending with either sign.
            opposite = replace(number, value=-number.value)
            same_size = amounts.compare(opposite, gold.number, asked, written_in, self.tolerance)
            in_words = bool(_SIGN_IN_WORDS.search(mention.sentence))
            if same_size.right and (in_words or number.scale > 1 or asked.unit > 1):
                return Match(in_words, unsure=True)
        return match


def grade(case: Case, tolerance: Tolerance | None = None) -> Grade:
    golds = list(filter(None, map(_gold, case.accepted)))
    if len(golds) < len(case.accepted):
        return _by_box(case) or Grade(None, "unreadable_gold")
    if _TWO_NUMBERS.fullmatch(case.gold_text) and _A_LIST.search(case.reply.reveal_plaintext()):
        golds.append(_Value(case.gold_text, None))
    stand_ins = formulas.StandIns(algebra=any(gold.number is None for gold in golds))
    comparison = _Comparison(case, golds, stand_ins, tolerance)
    text, task, prompt = (
        Wording(stand_ins.put_into(wording.reveal_plaintext()))
        for wording in (case.reply, case.task, case.prompt)
    )
    case = replace(case, reply=text, task=task, prompt=prompt)
    for reply in conclusion.conclusions(case):
        ranked = number_choice.candidates(reply, case)
        if ranked:
            break
    else:
        return replace(NO_ANSWER, unsure=not case.cut_off and _may_be_missed(reply, comparison))
    distinct = {mention.value: mention for mention in reversed(ranked)}
    answer = distinct.pop(ranked[0].value)
    match, extracted = comparison.match(answer), comparison.value(answer).text
    rivals = number_choice.mentions_in(reply.rivals)[-_RUNNERS_UP:]
    rival_is_right = any(comparison.match(rival).right for rival in rivals)
    is_contested = bool(rivals) and rival_is_right != match.right
    if is_contested or (match.right and _may_mean_another(answer, case)):
        return Grade.of(match.right, extracted, unsure=True)
    if match.right and not number_choice.is_put_forward(answer):
        if conclusion.gives_up(case):
            return Grade.of(False, extracted, unsure=True)
        return Grade.of(True, extracted, match.unsure or number_choice.restates(answer, case))
    # A choice made without the gold seldom hits it by chance, so any other pass is sure.
    if match != amounts.WRONG:
        return Grade.of(match.right, extracted, match.unsure)
    runners_up = list(distinct.values())[-_RUNNERS_UP:]
    was_close = any(comparison.match(mention).right for mention in runners_up)
    is_declared = any(answer.sentence == spaced(claim) for claim in reply.claims)
    unsure = was_close or (not is_declared and _may_be_missed(reply, comparison, answer))
    return Grade.of(False, extracted, unsure or any(_in_hundredths(answer, gold) for gold in golds))


def _may_mean_another(answer: NumberMention, case: Case) -> bool:
    """The gold's digits may stand for another year's figure, or for a fall where it is a rise."""
    if number_choice.is_of_another_year(answer, case):
        return True
    is_measured = answer.numeral.percent or answer.numeral.scale > 1
    is_a_fall = is_measured and answer.value > 0 and _SIGN_IN_WORDS.search(answer.before)
    return bool(is_a_fall) and not _SIGN_IN_WORDS.search(case.task.reveal_plaintext())


def _in_hundredths(answer: NumberMention, gold: _Value) -> bool:
    """The word after it may be a smaller unit: 85 cents for 0.85, 150 basis points for 1.5%."""
    if gold.number is None or not (gold.number.places or gold.number.percent):
        return False
    has_a_unit = re.match(r" ?[^\W\d]", answer.after)
    return bool(has_a_unit) and answer.value in (gold.number.value * 100, gold.number.value * 10**4)


def _may_be_missed(
    reply: Conclusion, comparison: _Comparison, answer: NumberMention | None = None
) -> bool:
    """Whether a reply that declares no answer may give the gold in a way that no rule here knows.

    `answer` is the other number that was taken for its answer, if any was.
    """
    statements = reply.statements
    if statements and language.of_reply(comparison.case) != language.ENGLISH:
        # The number may be spelt out, or have a word for its scale that is not known.
        if answer is None or any(_is_scaled(answer, gold) for gold in comparison.golds):
            return True
    elif reply.is_long:
        statements = [statements[0], reply.summary or "", *statements[-_CLOSING_SENTENCES:]]
    else:
        statements = [answer.sentence] if answer else []
    mentions = number_choice.mentions_in(statements)[-3 * _RUNNERS_UP :]
    return any(comparison.match(mention).right for mention in mentions)


def _is_scaled(answer: NumberMention, gold: _Value) -> bool:
    if gold.number is None or not re.match(r" ?[^\W\d]", answer.after):
        return False
    return any(answer.value * 10**power == gold.number.value for power in range(3, 13))


def _gold_error(case: Case) -> str | None:
    return None if all(map(_gold, case.accepted)) else "is not one number or formula"


def declared(spec: GraderSpec) -> Grader:
    tolerance = Tolerance.parse(spec.tolerance or "")
    return Grader(partial(grade, tolerance=tolerance), gold_error=_gold_error)


GRADER = Grader(grade, gold_error=_gold_error)
