"""Where a reply gives its final answer. Every grader asks here first, and then compares.

Nothing here sees the gold. A reply may conclude in three ways, the weightiest first: a last line
that is only the answer, a lead-in such as "The answer is" or a box, and a closing "Therefore, …".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalgap.grading.case import Case
from evalgap.grading.graders import prose

LONG_WORDS = 120
"""A longer reply names many things on its way, so naming the gold no longer shows an answer."""
_LAST_LINE_WORDS = 8
_LABEL_WORDS = 3
_CLOSING_SENTENCES = 4

_A_NUMBER = re.compile(r"(?:≈ ?)?[-$€£]{0,2}\.?\d[\d.,/]*%?(?: ?[^\s\d]{1,8}\d?)?")
_SUMS_UP = re.compile(r"(?:therefore|thus|hence|so,|in (?:conclusion|summary|short))(?!\w)", re.I)
_SUPPOSES = re.compile(r"\b(?:if|unless|otherwise)\b|^had\b", re.I)
_TURNS = re.compile(r"(?:but|however)\b", re.I)
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*|__([^_\n]+)__")
_CORRECTION = re.compile(
    r"(?:^|[,;(] ?|[-.] |\.\.\.)(?:(?:oh|but|no|sorry|hmm+|actually|wait),? )*"
    r"(?:(?:wait|hold on)(?=[,.!:]| -| no\b)(?!\W+(?:let me|let's|I (?:should|need to|will)) "
    r"(?:\w+[ -])?(?:check|verify|confirm|make sure))|oops|correction(?=:)|scratch that|"
    r"(?:actually|sorry),? no(?=[,.:!]| -)|I meant?(?= \S+(?: \S+)?$)|make that|my (?:mistake|bad)|"
    r"on (?:second thoughts?|reflection)|let me correct (?:that|myself)|"
    r"I (?:made a mistake|was wrong)|"
    r"that(?:'s| is| was) (?:wrong|incorrect|not right)|"
    r"I (?:mis(?:counted|read|calculated|spoke)|made an error|need to re(?:consider|think)|"
    r"(?:forgot|missed|overlooked)(?! to (?:say|mention)))|"
    r"(?:so )?(?=it should be (?-i:[A-Z\d])\S*(?: \S+)?$)|"
    r"(?:actually|no),(?= (?:it|that)(?:'s| is| was| should be) \S+(?: \S+)?$)|不对|不對|"
    r"等等,|更正)"
    r"[,.:!。 -]*",
    re.I,
)
_GIVES_UP = re.compile(
    r"\b(?:tell|say|determined?|answer(?:ed)?|calculated?|solve|work|enough|depends|no idea)\b|"
    r"\bknow\W*$|不知道|无法确定"
)
"""Within `prose.CANNOT_ANSWER`, as against a disclaimer such as "I can't see your account"."""
_VENTURES = re.compile(
    r"\b(?:but|however|though|maybe|perhaps|probably|likely|guess|think|assuming|around)\b|但",
    re.I,
)


@dataclass(frozen=True)
class Conclusion:
    """A reply's statements, and those of them that it ends on."""

    statements: list[str]
    claims: list[str]
    """What it puts forward as the answer, without any lead-in. The weightiest is first."""
    summary: str | None
    """A sentence near the end that sums up."""
    rivals: list[str]
    """What may hold the answer instead, where the first claim is only supposed or argued with."""

    @property
    def is_long(self) -> bool:
        return sum(map(prose.length, self.statements)) > LONG_WORDS


def conclusions(case: Case) -> Iterator[Conclusion]:
    """Of what follows the last correction ("Wait, it is 15"), if any, and then of the whole."""
    statements = prose.statements(case)
    last_line = _last_line(case, statements)
    corrected = _after_the_last_correction(statements)
    for version in (corrected, statements) if corrected else (statements,):
        claims = declared(version)
        summary = _summary(case, version)
        if summary and claims and _is_only_working(version):
            claims = [summary, *claims]
        if last_line:
            yield Conclusion(version, [last_line, *claims], summary, rivals=[])
        else:
            yield Conclusion(version, claims, summary, _rivals(version))


def declared(statements: list[str]) -> list[str]:
    """What follows each lead-in such as "The answer is", the last one first."""
    claims = []
    for sentence, following in zip(statements, [*statements[1:], ""], strict=False):
        lead_ins = list(prose.LEAD_IN.finditer(sentence))
        if lead_ins:
            claims.append(sentence[lead_ins[-1].end() :] or following)
    return [claim for claim in reversed(claims) if claim]


def emphasised(case: Case) -> list[str]:
    """The bold parts of the reply, but for headings."""
    text = case.reply.reveal_plaintext()
    parts = []
    for match in _BOLD.finditer(text):
        part = match[1] or match[2]
        if not (part.endswith(":") or text.startswith(":", match.end())):
            parts.append(prose.plain(part[: prose.LONGEST_SENTENCE]))
    return parts


def gives_up(case: Case) -> bool:
    """Whether the reply says that it cannot answer, and ventures nothing all the same."""
    text = prose.plain(case.reply.reveal_plaintext())
    sentences = prose.sentences(text)
    if _VENTURES.search(text) or declared(sentences):
        return False
    excuses = filter(None, map(prose.CANNOT_ANSWER.search, sentences))
    return any(_GIVES_UP.search(excuse[0]) for excuse in excuses)


def _after_the_last_correction(statements: list[str]) -> list[str]:
    for index in reversed(range(len(statements))):
        marks = [mark for mark in _CORRECTION.finditer(statements[index]) if index or mark.start()]
        if marks:
            rest = statements[index][marks[-1].end() :]
            return list(filter(None, [rest, *statements[index + 1 :]]))
    return []


def _last_line(case: Case, statements: list[str]) -> str | None:
    """A last line that is no sentence and comes after working: not a list's end, nor a sign-off."""
    raw_lines = [line.strip() for line in case.reply.reveal_plaintext().splitlines()]
    raw_lines = [line for line in raw_lines if re.search(r"\w", line)]
    if case.cut_off or len(raw_lines) < 2 or len(statements) < 2:
        return None
    before, line = (prose.plain(raw) for raw in raw_lines[-2:])
    is_bold = bool(_BOLD.fullmatch(raw_lines[-1].rstrip(".")))
    is_number = bool(_A_NUMBER.fullmatch(line))
    is_sentence = line.endswith((".", "!", "。")) and not (is_bold or is_number)
    is_short = prose.length(line) <= _LAST_LINE_WORDS
    if line != statements[-1] or is_sentence or not is_short or re.search(r"[:=](?!\d\d)", line):
        return None
    in_a_list = prose.length(before) <= 3 and before != line and not re.search(r"[.:=]", before)
    if prose.LEAD_IN.search(line) or (in_a_list and not is_bold):
        return None
    # A conclusion repeats what the working arrived at, where "Best wishes" brings something new.
    working = set(prose.words(" ".join(statements[:-1])).split())
    words = prose.words(line).split()
    repeats = 2 * sum(word in working for word in words) > len(words)
    is_footer = bool(declared(statements[-3:])) and not is_bold
    return line if (is_number or repeats) and not is_footer else None


def _summary(case: Case, statements: list[str]) -> str | None:
    closing = statements[1:][-_CLOSING_SENTENCES:]
    for sentence in reversed(closing):
        if _SUMS_UP.match(sentence):
            return sentence
    last_line = case.reply.reveal_plaintext().rpartition("\n")[2].strip()
    bold = _BOLD.search(last_line)
    if not (closing and bold) or prose.BULLET.match(last_line) or last_line.endswith("!**"):
        return None
    # A few bold words may be the answer or a signature, so they count for no more than a summary.
    is_signed = statements[-2].endswith(",")
    is_label = bold[0] == last_line and prose.length(last_line) <= _LABEL_WORDS and not is_signed
    is_long = sum(map(prose.length, statements)) > LONG_WORDS
    is_stressed = any(part in closing[-1] for part in emphasised(case)[-1:])
    return closing[-1] if is_stressed and (is_label or is_long) else None


def _rivals(statements: list[str]) -> list[str]:
    """The claim before "If not, the answer is 24", or the end after "The answer is 24. But …"."""
    for index in reversed(range(len(statements))):
        lead_in = prose.LEAD_IN.search(statements[index])
        if not lead_in:
            continue
        earlier, later = declared(statements[:index]), statements[index + 1 :]
        if earlier and _SUPPOSES.search(statements[index][: lead_in.start()]):
            return earlier[:1]
        # After an answer that opens the reply or its sentence, a "but" only adds a caveat.
        in_the_working = index > 0 and lead_in.start() > len("The final ")
        return later[-1:] if in_the_working and any(map(_TURNS.match, later)) else []
    return []


def _is_only_working(statements: list[str]) -> bool:
    """Whether every lead-in lies far back inside a sentence: "the answer must be an integer"."""
    for distance, sentence in enumerate(reversed(statements)):
        lead_in = prose.LEAD_IN.search(sentence)
        if lead_in:
            is_opening = distance == len(statements) - 1
            return distance > _CLOSING_SENTENCES and lead_in.start() > 0 and not is_opening
    return False
