"""`choice`: the one option that a reply picks, by its letter or its text.

A grade is unsure where the reply puts the gold forward beside other options and declares none.
"""

import re
from dataclasses import replace
from itertools import pairwise
from string import ascii_uppercase

from evalgap.grading.case import NO_ANSWER, Case, Grade, Grader
from evalgap.grading.graders import conclusion, exact, language, prose
from evalgap.grading.graders.conclusion import Conclusion
from evalgap.spec.wording import Wording

_OPTION = re.compile(r"(?:^|\s)\(?([A-Z])[.):] +(.+?)(?=\s+\(?[A-Z][.):] |$)", re.M)
_LETTER = re.compile(r"(?<![\w'∠△-])(?<!\w\.)[A-Za-z](?![\w'-]|\.\w| ?[=<>^])")
_NAMED = re.compile(r"\b(?:option|choice|letter) \(?$", re.I)
_AFTER_A_LETTER = re.compile(
    rf"$|[.,:;!)\]\"/。]| [-({prose.UNSPACED}]| (?:is|or|and|because|since|seems|would be)\b"
)
_NOT_AN_OPTION = re.compile(
    r"(?i:\b(?:vitamin|plan|type|grade|hepatitis|class|group|point) |°|[点角] )$"
)
_VERDICT = re.compile(
    r"(?:\b(?:is|be|as|say|pick|choose|go with|leaves|sounds|seems|looks|overall,?)|'s|:) "
    r"(?:(?:the|a|an|very|mostly|clearly|quite|pretty|definitely|option) )*[\"'(]?$",
    re.I,
)
_IS_RIGHT = re.compile(r"\)? is (?:the )?(?:correct|right|best|answer)")
_OR = re.compile(r"\b(?:or|either|both|maybe|perhaps)\b|/|或|还是|または", re.I)
_JOINS = re.compile(r"[\"')]?(?:,|,? (?:and|和|と)) [\"'(]?(?:the )?")

_Pick = tuple[int, int, int]
"""Where an option is named in a sentence, and which one: start, end, index."""


def _texts(case: Case) -> list[str]:
    return [exact.normal(prose.plain(choice.reveal_plaintext())) for choice in case.choices]


def _golds(case: Case) -> list[int | None]:
    """The index of each right option. A choice may itself be a JSON list."""
    texts = _texts(case)
    whole = _index(case.gold_text, texts)
    return [whole] if whole is not None else [_index(gold, texts) for gold in case.accepted]


def _index(gold: str, texts: list[str]) -> int | None:
    """A choice's own text wins over its reading as a letter."""
    gold = exact.normal(prose.plain(gold))
    if gold in texts:
        return texts.index(gold)
    match = re.fullmatch(r"([a-z])(?:[.):] (.+))?", gold)
    index = ord(match[1]) - ord("a") if match else None
    if match and match[2] and texts:
        return index if texts[index:][:1] == [exact.normal(match[2])] else None
    return index if index is not None and index < (len(texts) or len(ascii_uppercase)) else None


def _with_options(case: Case) -> Case:
    """Where no choices are given, those lettered in the prompt, else letters alone."""
    if case.choices:
        return case
    listed = _OPTION.findall(case.prompt.reveal_plaintext())
    if len(listed) < 2 or not ascii_uppercase.startswith("".join(letter for letter, _ in listed)):
        listed = []
    return replace(case, choices=tuple(Wording(text) for _, text in listed), lists_choices=True)


def _letters(sentence: str, count: int) -> list[_Pick]:
    picks, whole = [], prose.bare(sentence)
    for match in _LETTER.finditer(sentence):
        letter, (start, end) = match[0], match.span()
        before = sentence[max(0, start - 12) : start]
        marked = (
            _NAMED.search(before)
            or whole == letter
            or (sentence.startswith(")", end) and not re.search(r"\w\($", before))
        )
        # "A" and "I" are also words, so what follows must show that a letter is meant.
        standing = letter.isupper() and (letter not in "AI" or _AFTER_A_LETTER.match(sentence, end))
        index = ascii_uppercase.index(letter.upper())
        if index < count and (marked or standing) and not _NOT_AN_OPTION.search(before):
            picks.append((start, end, index))
    return picks


def _picks(sentence: str, case: Case, texts: list[str]) -> list[_Pick]:
    """The options that a sentence puts forward. "Very good" does not also name "good"."""
    named = [
        (*span, index)
        for index, text in enumerate(texts)
        for span in prose.mentions(sentence, text)
    ]
    if case.lists_choices:
        letters = _letters(sentence, len(texts) or len(ascii_uppercase))
        taken = {pick[:2] for pick in named}
        named += [pick for pick in letters if pick[:2] not in taken]
    phrases = [(start, end) for start, end, _ in named if end - start > 1]
    return sorted(
        (start, end, index)
        for start, end, index in named
        if not any(a <= start and end <= b and b - a > end - start for a, b in phrases)
        and not prose.denied(sentence, start, end)
    )


def _only(picks: list[_Pick]) -> int | None:
    return picks[0][2] if len({index for *_, index in picks}) == 1 else None


def _hedges(sentence: str, picks: list[_Pick]) -> bool:
    gaps = [sentence[a[1] : b[0]] for a, b in pairwise(picks) if a[2] != b[2]]
    return any(_OR.search(gap) or _JOINS.fullmatch(gap) for gap in gaps)


def _is_verdict(sentence: str, pick: _Pick) -> bool:
    before, after = sentence[max(0, pick[0] - 48) : pick[0]], sentence[pick[1] :]
    return bool(_VERDICT.search(before) or _IS_RIGHT.match(after))


def _claimed(claim: str, picks: list[_Pick]) -> tuple[int, set[int]]:
    """The first option, unless it only leads up to another: "A is tempting, but it is C"."""
    start, end, first = picks[0]
    later = [pick for pick in picks if pick[2] != first and _is_verdict(claim, pick)]
    for at, _, index in later[-1:]:
        if re.match(r"(?i)since|as|while|although", claim[:start]) or " but " in claim[end:at]:
            return index, {first, index}
    return first, set()


def _extract(reply: Conclusion, case: Case) -> tuple[int | None, set[int]]:
    """The option picked, or None for none or several; and all that were in the running."""
    texts = _texts(case)
    for claim in map(prose.without_options, reply.claims):
        picks = _picks(claim, case, texts)
        if picks:
            return (None, set()) if _hedges(claim, picks) else _claimed(claim, picks)
    alone: list[_Pick] = []
    verdicts: list[_Pick] = []
    in_passing: list[_Pick] = []
    for sentence in reply.statements:
        picks = _picks(sentence, case, texts)
        if not picks or _hedges(sentence, picks):
            continue
        if _rest(sentence, picks):
            in_passing += picks
            verdicts += [pick for pick in picks if _is_verdict(sentence, pick)]
        else:
            alone += picks
    # A sentence that is nothing but an option is the answer, unless the reply recites the list.
    if _only(alone) is not None:
        return _only(alone), set()
    bold = [pick for part in conclusion.emphasised(case) for pick in _picks(part, case, texts)]
    summed_up = _picks(reply.summary or "", case, texts)
    for picks in (summed_up, bold if in_passing or alone else [], verdicts):
        picked = _only(picks)
        if picked is not None:
            return picked, {index for *_, index in verdicts} | {picked}
    if case.cut_off:
        in_passing = []
    return _only(alone + in_passing), {index for *_, index in in_passing}


def _rest(sentence: str, picks: list[_Pick]) -> str:
    """The words of a sentence beside the options that it names."""
    for start, end, _ in reversed(picks):
        sentence = sentence[:start] + sentence[end:]
    return re.sub(r"\b(?:the|an?|option)\b", "", prose.words(sentence)).strip()


def grade(case: Case) -> Grade:
    case = _with_options(case)
    golds = _golds(case)
    if None in golds:
        return Grade(None, "unreadable_gold") if case.choices else exact.grade(case)
    for reply in conclusion.conclusions(case):
        picked, running = _extract(reply, case)
        if picked is not None:
            break
    unsure = len(running) > 1 and not running.isdisjoint(golds)
    if picked is None:
        # In another language, an option may have been translated or inflected.
        is_foreign = bool(reply.statements) and language.of_reply(case) != language.ENGLISH
        return replace(NO_ANSWER, unsure=unsure or (is_foreign and not case.cut_off))
    text = case.choices[picked].reveal_plaintext() if case.choices else ascii_uppercase[picked]
    return Grade.of(picked in golds, text, unsure)


def _gold_error(case: Case) -> str | None:
    if case.choices and None in _golds(case):
        return "is neither one of its choices nor the letter of one"
    return exact.GRADER.gold_error(case)


GRADER = Grader(grade, gold_error=_gold_error)
