"""`exact`: the reply gives the gold, or one of several, as its answer, alone or in a sentence.

Naming the gold passes, unless the reply only echoes it, denies it, takes it back or offers it
among rivals, so a chatty reply fares like a terse one. Near misses and mixed signals are unsure,
and so is a gold that a reply names on its way to a conclusion that lacks it.
"""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from statistics import multimode

from evalgap.grading.case import Case, Grade, Grader
from evalgap.grading.graders import language, near_misses, prose
from evalgap.grading.graders.conclusion import Conclusion, conclusions
from evalgap.grading.graders.terms import FUNCTION_WORDS, Mention, Phrase, Term, find, stems, terms
from evalgap.spec.conversation import NO_TEXT
from evalgap.spec.wording import Wording

_PLAIN_HEDGE_WORDS = 8
"""In a longer sentence, "or" may as well join two names for one thing."""
_NEAR_SPELLING = 0.8
_OPENING_SENTENCES = 2
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_ARTICLE = re.compile(r"^(?:the|an|a) (?=\S)", re.I)
_BRACKETED = re.compile(r"(?:^| )\([^()]*\)")
_OR = r"(?:,? (?:or(?: maybe| perhaps| \w+ly)?|maybe|perhaps) |,? ?(?:或者?|还是|または) ?| ?/ ?)"
_OR_BEFORE = re.compile(rf"(\w+)[\"']?{_OR}(?:(?:the|an?) )?[\"']?$")
_OR_AFTER = re.compile(rf"[\"']?{_OR}(?:(?:the|an?) )?[\"']?(\w+)")
_ITEM = (
    r"(?:(?:the|an?) )?[\"']?\b(?:[A-Z][\w'-]*+(?: [A-Z\d][\w'-]*+){0,2}|[^\WA-Z][\w'-]*+)[\"']?"
)
_CLOSING_LIST = re.compile(rf"{_ITEM}(?:, {_ITEM}){{0,12}}(,? (?:and|or) |, ){_ITEM}(?=[.!。]?$)")
_GUESS = re.compile(r"\b(?:(?:could|might|may)(?: also)? be|maybe|perhaps|possibly)\b", re.I)
_HEDGES = re.compile(rf"{_GUESS.pattern}|\b(?:either|think|guess|possible|probably|sure)\b", re.I)
_SYNONYM = re.compile(r"\b(?:known as|called|referred to as|means|meaning|name of|born)\b", re.I)
_IS = r"(?:\b(?:is|was|be)|'s) (?:the |actually )*"
_GIVES_NAME = re.compile(
    rf"(?:^|{_IS}(?:in (?=\w+, ))?)([A-Z\d]\w+)(?: [A-Z]\w+)*"
    r"(?=\.|;|,? (?:but|although|though|while|whereas)\b|, (?:near|next to|close to) )"
)
_NEGATION = re.compile(
    r"\b(?:(?<!or )not(?! only| many| every)|never|doubt)\b|n't|不是|不在|并非|没有", re.I
)
_NEGATED_VERB = re.compile(
    rf"[\"']? ?(?:(?:is|was|are|were|did|does|has|had) ?)?(?:{_NEGATION.pattern})"
)
_CLAUSE_BREAK = re.compile(
    r"[,;:()\"]| - |\b(?:but|and|because|since|so|until|which|who|when|while)\b"
)
_OVERRULED = re.compile(
    rf"[\"']?[,;]? (?:but|however,?) (?:in fact,? )?(?:it|that|the \w+) ?{_IS}(\w+)"
)
_PREFIX = re.compile(r"\b(?:New|North|South|East|West) $")
_COURTESY = re.compile(r"^(?:sure|certainly|of course|ok|okay|thanks?|sorry|yes|no)\b|[!:,]$", re.I)
_ORDINAL = re.compile(r"\b(?:first|second|third|last|former|latter)\b", re.I)
_FINISHED = re.compile(r"[.!。][\"')]*$")


def normal(text: str) -> str:
    """The form in which two whole answers are compared."""
    return _ARTICLE.sub("", prose.bare(text)).casefold()


@dataclass(frozen=True)
class _Key:
    """What a reply is compared with."""

    texts: frozenset[str]
    phrases: tuple[Phrase, ...]
    """Each accepted answer, also without what it has in brackets."""
    rivals: tuple[Phrase, ...]
    """What the task offers beside the gold: "Nice or Lyon?", or codes of the same layout."""
    question: Phrase
    """The task's questions, or all of it if it has none."""
    other_forms: frozenset[str]
    """Where the task has "cat" and the gold is "cats", the form is what is asked for."""
    negative: bool
    """The question has a "not" of its own, which an answer may repeat."""
    given: frozenset[str]
    """Every term of the task."""
    gold_terms: frozenset[str]
    """Every term of the accepted answers."""

    @property
    def open_choice(self) -> bool:
        """The rivals are words, which a reply can paraphrase, and not codes."""
        return bool(self.rivals) and not re.search(r"\d", self.rivals[0][0])

    def is_new(self, text: str) -> bool:
        """Whether the text names something other than the gold and the task's subject."""
        subject = frozenset() if self.rivals else self.given
        return any(
            stem not in self.gold_terms and stem not in subject and stem not in FUNCTION_WORDS
            for stem in stems(text)
        )


@lru_cache(maxsize=1024)
def _key(accepted: tuple[str, ...], task: Wording) -> _Key:
    texts = [prose.plain(part) for part in accepted]
    forms = (form.strip() for text in texts for form in (text, _BRACKETED.sub("", text)))
    phrases = dict.fromkeys(filter(None, (stems(_ARTICLE.sub("", form)) for form in forms)))
    text = prose.plain(task.reveal_plaintext())
    given = stems(text)
    rivals = {(rival,) for phrase in phrases for rival in _offered(phrase, given)}
    question = " ".join(part for part in prose.sentences(text) if part.endswith("?")) or text
    return _Key(
        texts=frozenset(normal(text) or text for text in texts),
        phrases=tuple(phrases),
        rivals=tuple(rivals.difference(phrases)),
        question=stems(question),
        other_forms=frozenset(prose.words(question).split())
        - set(prose.words(" ".join(texts)).split()),
        negative=bool(_NEGATION.search(question)),
        given=frozenset(given),
        gold_terms=frozenset(stem for phrase in phrases for stem in phrase),
    )


def _offered(gold: Phrase, task: Phrase) -> list[str]:
    phrase = " ".join(gold)
    if phrase in _OPPOSITES:
        return [_OPPOSITES[phrase]]
    text = re.sub(r"\b(?:an?|the) ", "", " ".join(task))
    if f" {phrase} " not in f" {text} ":
        return []
    codes = [word for word in gold if re.search(r"\d", word)]
    if codes:
        return [word for word in task if _layout(word) == _layout(codes[-1]) and word not in gold]
    beside = re.findall(rf"(\S+) or {re.escape(phrase)}\b|\b{re.escape(phrase)} or (\S+)", text)
    # One wording may have "a good thing to say or bad", so the rival is the one that most offer.
    return multimode(before or after for before, after in beside)


def _layout(code: str) -> str:
    return re.sub(r"[^\W\d]", "x", re.sub(r"\d", "0", code))


def _same_kind(text: str, other: str) -> bool:
    """Two names, two numbers or two ordinary words."""
    first, second = (_ARTICLE.sub("", side).lstrip("\"'")[:1] for side in (text, other))
    return (first.isupper(), first.isdigit()) == (second.isupper(), second.isdigit())


def _asserted(statements: list[str], phrases: tuple[Phrase, ...]) -> list[Mention]:
    return [
        mention
        for mention in find(statements, phrases)
        if not prose.denied(mention.sentence, *mention.span)
    ]


def _restates(mention: Mention, key: _Key) -> bool:
    """Whether the gold stands among the same words as it does in the question."""
    before, gold, after = stems(mention.before)[-2:], stems(mention.text), stems(mention.after)[:1]
    question = f" {' '.join(key.question)} "
    if len(gold) == 1 and mention.text.casefold() in key.other_forms:
        return not gold[0].isdigit()
    return not key.rivals and any(
        f" {' '.join(passage)} " in question and not FUNCTION_WORDS.issuperset(beside)
        for beside, passage in ((before, before + gold), (after, gold + after))
    )


def _negated(mention: Mention, key: _Key) -> bool:
    """Its clause is negative, or the sentence goes on to another answer."""
    other = _OVERRULED.match(mention.after)
    if other and _same_kind(other[1], mention.text):
        return mention.text[0].isupper() or mention.text[0].isdigit()
    before = _CLAUSE_BREAK.split(mention.before)[-1]
    negative = _NEGATION.search(before) or _NEGATED_VERB.match(mention.after)
    return bool(negative) and not key.negative and normal(mention.text) not in _OPPOSITES


def _beside_rivals(mention: Mention, key: _Key) -> bool:
    """As in "Lyon or Paris" and "Lyon, Paris and Nice"."""
    if _SYNONYM.search(mention.before):
        return False
    beside = (_OR_BEFORE.search(mention.before), _OR_AFTER.match(mention.after))
    if any(match and key.is_new(match[1]) for match in beside):
        return True
    around = mention.before + mention.text + mention.after
    listed = _CLOSING_LIST.search(around)
    if not listed or len(mention.before) < listed.start():
        return False
    items = re.split(r",? (?:and|or) |, ", listed[0])
    others = sum(
        key.is_new(item) and _same_kind(item, mention.text) and mention.text not in item
        for item in items
    )
    if listed[1] != ", ":
        return others >= min(2, len(items) - 1)
    # With commas alone, "in Porto, Norte, Portugal" is one place.
    return others >= 2 and not re.search(r"\b(?:in|at|of|from|near) $", around[: listed.start()])


def _lists_guesses(statements: list[str], mention: Mention) -> bool:
    """Guesses in several sentences, or nothing but lines as short as the gold."""
    if _GUESS.search(mention.before) and sum(bool(_GUESS.search(line)) for line in statements) > 1:
        return True
    lines = {normal(line) for line in statements if not _COURTESY.search(line)}
    short = [line for line in lines if len(line.split()) <= len(mention.text.split()) + 1]
    fewest = 2 if len(short) == len(lines) else max(2, len(lines) - 1) + 1
    return normal(mention.text) in lines and len(short) >= fewest


def _answered_otherwise(statements: list[str], mention: Mention, key: _Key) -> bool:
    """Whether another name or number came first: "It is Lyon. Paris is only the largest"."""
    earlier = [text for text in statements[: min(2, mention.line)] if not _COURTESY.search(text)]
    names = [name for text in (*earlier, mention.before) for name in _GIVES_NAME.findall(text)]
    return any(key.is_new(name) and _same_kind(name, mention.text) for name in names)


def _in_longer_name(mention: Mention, key: _Key) -> bool:
    """ "Paris Hilton" is not Paris, though "Aintree Racecourse" may be Aintree."""
    beside = (_PREFIX.search(mention.before), re.match(r"[ -][A-Z][a-z]+", mention.after))
    one_name = re.fullmatch(r"[A-Z]\w*", mention.text)
    return bool(one_name) and any(match and key.is_new(match[0]) for match in beside)


def _beside_codes(mention: Mention, key: _Key) -> bool:
    """Whether the gold is a number or a code, and its sentence has another of that layout."""
    return mention.text[0].isdigit() and any(
        _layout(stem) == _layout(mention.text) and key.is_new(stem)
        for stem in stems(f"{mention.before} {mention.after}")
    )


def _by_phrase(statements: list[str], key: _Key) -> Grade | None:
    """None if the reply does not put the gold forward."""
    mentions = _asserted(statements, key.phrases)
    # How a reply answers is settled long before it has named the gold this often.
    mentions = [mention for mention in mentions[:20] if not _restates(mention, key)]
    if not mentions:
        return None
    single = [
        mention
        for mention in mentions
        if not (_beside_rivals(mention, key) or _negated(mention, key))
    ]
    if not single or _lists_guesses(statements, single[0]):
        sentence = mentions[0].sentence
        is_long = len(sentence.split()) > _PLAIN_HEDGE_WORDS
        # "It becomes a frog or a toad in spring" adds to its answer, and does not hedge.
        adds = not (single or key.rivals or _negated(mentions[0], key) or _HEDGES.search(sentence))
        return Grade.of(is_long and adds, sentence, unsure=is_long)
    first = single[0]
    rivals = _asserted(statements, key.rivals)
    if rivals:
        stated = [
            any(re.search(f"{_IS}$", mention.before) for mention in side)
            for side in (single, rivals)
        ]
        leads = stated[0] if stated[0] != stated[1] else first.clause < rivals[0].clause
        return Grade.of(leads, (first if leads else rivals[0]).sentence, unsure=True)
    if _answered_otherwise(statements, first, key):
        insists = _SYNONYM.search(first.before) or re.search(f"{_IS}$", first.before)
        return Grade.of(bool(insists), first.sentence if insists else statements[0], unsure=True)
    if all(_in_longer_name(mention, key) for mention in single):
        explains = len(first.sentence.split()) > _PLAIN_HEDGE_WORDS
        return Grade.of(explains and not _PREFIX.search(first.before), first.sentence, unsure=True)
    return Grade.of(True, first.text, unsure=first is not mentions[0] or _beside_codes(first, key))


def _by_words(statements: list[str], key: _Key) -> Grade | None:
    """Passes the gold's words in another order. A part of them, or a near spelling, is unsure."""
    near = None
    # Where the whole phrase stands, it was denied or echoed.
    whole = {mention.line for mention in find(statements, key.phrases)}
    wanted = [
        (phrase, [stem for stem in phrase if stem not in FUNCTION_WORDS and stem not in key.given])
        for phrase in key.phrases
    ]
    for sentence in (text for line, text in enumerate(statements) if line not in whole):
        of_the_gold = [
            term
            for term in terms(sentence)
            if term.stem in key.gold_terms and not prose.denied(sentence, term.start, term.end)
        ]
        for phrase, new in wanted:
            matching = [term for term in of_the_gold if term.stem in new]
            if matching:
                passage = sentence[matching[0].start : matching[-1].end]
                # "Ann Lee and Bo Kim" does not name Ann Kim.
                split = len(phrase) == 2 and " and " in passage
                hedged = re.search(_OR, sentence)
                if len(phrase) > 1 and _all_there(new, matching) and not (split or hedged):
                    return Grade.of(True, passage, unsure=True)
                near = near or sentence
    if near is None and statements:
        opening = set(stems(statements[0])) - key.given
        long = [stem for stem in key.gold_terms - key.given if len(stem) > 4]
        if 0 not in whole and any(
            get_close_matches(word, opening, 1, _NEAR_SPELLING) for word in long
        ):
            near = statements[0]
    return Grade.of(False, near, unsure=True) if near else None


def _all_there(wanted: list[str], matching: list[Term]) -> bool:
    """Numbers, letters and the characters of an unspaced script keep their order."""
    has = [term.stem for term in matching]
    ordered = [stem for stem in wanted if len(stem) == 1 or stem[0].isdigit()]
    in_order = [stem for stem in has if stem in ordered][: len(ordered)] == ordered
    return set(wanted) <= set(has) and in_order


def _usable(statements: list[str], case: Case, key: _Key) -> list[str]:
    """Less what was cut short, and the task's own mentions of the rivals."""
    last = statements[-1] if statements else ""
    if case.cut_off and len(last.split()) > 2 and not _FINISHED.search(last):
        # An unfinished sentence may yet name a rival, and its last word may be half a word.
        statements = statements[:-1] + ([] if key.open_choice else [last.rpartition(" ")[0]])
    if not key.rivals:
        return statements
    return [prose.without_options(prose.without_quotations(text, case)) for text in statements]


def _by_quotation(case: Case, key: _Key) -> Grade | None:
    """Quoting one sentence of a passage picks it. Quoting the question picks nothing."""
    quoted = prose.statements(replace(case, prompt=NO_TEXT))
    if case.cut_off or len(quoted) != 1 or "?" in case.reply.reveal_plaintext():
        return None
    grade = _by_phrase(quoted, key) if stems(quoted[0]) != key.question else None
    return grade and replace(grade, unsure=grade.unsure or not key.rivals)


def grade(case: Case) -> Grade:
    key = _key(tuple(case.accepted), case.task)
    reply = prose.plain(case.reply.reveal_plaintext())
    if (normal(reply) or reply) in key.texts or reply == case.gold_text:
        return Grade.of(True, reply)
    latest, *earlier = conclusions(case)
    everything = _usable((earlier[0] if earlier else latest).statements, case, key)
    if not everything:
        return _by_quotation(case, key) or Grade(0.0, answered=False)
    claim = latest.claims[:1]
    is_last_words = bool(claim) and latest.statements[-1].endswith(claim[0])
    claim = _usable(claim, case if is_last_words else replace(case, cut_off=False), key)
    final = claim or _usable(latest.statements, case, key) or everything
    named = _by_phrase(final, key) if claim else _without_a_claim(final, latest, key)
    rival_is_right = bool(_asserted(latest.rivals, key.phrases))
    if named:
        is_contested = bool(latest.rivals) and rival_is_right != bool(named.score)
        return replace(named, unsure=named.unsure or is_contested)
    is_foreign = language.of_reply(case) != language.ENGLISH
    inflected = is_foreign and near_misses.inflected(final, key.phrases, key.given)
    if inflected:
        return Grade.of(True, inflected, unsure=True)
    reworded = _by_words(final, key)
    if reworded:
        return reworded
    rival = _asserted(final, key.rivals)
    points_at_one = key.open_choice or bool(key.rivals and _ORDINAL.search(final[0]))
    paraphrased = points_at_one and not (rival or case.cut_off or find(final, key.phrases))
    translated = is_foreign and not (rival or near_misses.gives_another(final, case, key.given))
    unsure = paraphrased or translated or rival_is_right or _gold_is_near(everything, final, key)
    answered = bool(claim or rival or not case.cut_off)
    return replace(Grade.of(False, final[0], unsure), answered=answered)


def _without_a_claim(statements: list[str], reply: Conclusion, key: _Key) -> Grade | None:
    """A reply that declares no answer gives it where it sums up, or else at its start or end."""
    summed_up = reply.summary and _by_phrase([reply.summary], key)
    if summed_up:
        return summed_up
    anywhere = _by_phrase(statements, key)
    if not (anywhere and anywhere.score):
        return anywhere
    if reply.summary and key.is_new(reply.summary):
        opens_with_it = _asserted(statements[:1], key.phrases) and not reply.is_long
        return Grade.of(bool(opens_with_it), reply.summary, unsure=True)
    ends = statements[:_OPENING_SENTENCES] + statements[-1:]
    in_the_middle = reply.is_long and not _asserted(ends, key.phrases)
    return replace(anywhere, unsure=anywhere.unsure or in_the_middle)


def _gold_is_near(statements: list[str], final: list[str], key: _Key) -> bool:
    """Whether a reply that ends on something else may still mean the gold, which it also names.

    A long claim may be no claim ("The answer is not simple"). A short one may be another name for
    the gold, if one sentence has both.
    """
    earlier = final != statements and _by_phrase(statements, key)
    if not (earlier and earlier.score):
        return False
    if len(final[0].split()) > 3:
        return True
    with_the_gold = [mention.sentence for mention in _asserted(statements, key.phrases)]
    return bool(stems(final[0]) and find(with_the_gold, [stems(final[0])]))


def _gold_error(case: Case) -> str | None:
    return None if all(map(prose.plain, case.accepted)) else "is only formatting"


GRADER = Grader(grade, gold_error=_gold_error)
