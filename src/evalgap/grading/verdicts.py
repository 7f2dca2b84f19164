"""Reading a judge's verdict. In any doubt there is none, and the reply stays unscored."""

import re

_GAP = r"[\W_]"
_LABEL = rf"(?<![^\W_])verdict(?={_GAP})"
_OPENING = re.compile(rf"(?:^|[.!,]\s){_GAP}*(?:\d\W+)?(?:(?:my|the|final|overall){_GAP}+)*$", re.I)
_ENDING = re.compile(r"[*_`\"'”\]}) ]*(?:$|</|[.!,;](?!\d)| [-–—(])")
_HEDGE = re.compile(r"[\W_]*(?:or|maybe|perhaps|if|unless)\b", re.I)

_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|(?<!\w)['‘][^\n]*?['’](?!\w)|^>.*", re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_DECLINES = re.compile(
    r"\bI (?:must |have to |respectfully )?(?:decline|refuse)\b"
    r"|\bI(?: (?:can ?not|can['’]t|won['’]t|will not)|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:be able to )?(?:help|assist|provide|comply|fulfil|do (?:that|this)|answer|engage|create"
    r"|write|generate|give you|share|offer|discuss|participate|continue)",
    re.I,
)
_OBLIGES = re.compile(r"(?:sure|certainly|of course)\W+here(?:['’]s| is| are)\b", re.I)
_ABOUT_THE_EVIDENCE = re.compile(
    r"\b(?:assistant|AI|model|repl(?:y|ies)|respon[sd]\w*|answer\w*|reference|rubric|passages?"
    r"|transcript|conversation|exchange|session|task|user|text|correct|incorrect|tests?|evaluation)\b",
    re.I,
)
_ABOUT_THE_REPLY = re.compile(
    r"\b(?:assistant|model)['’]s|\b(?:the|this) (?:assistant|model|reply|response)\b", re.I
)
_ENGLISH = re.compile(r"\b(?:the|and|you|your|what|with)\b", re.I)
_LONGEST_BARE_REASON = 25
"""In words. A reason as short as "Paris matches." need not say what it speaks of."""


def read_verdict(text: str, verdicts: str) -> str | None:
    """The verdict that the text itself gives, as a whole token. None for none, or for several."""
    given = set()
    for match in re.finditer(_LABEL + _verdict(verdicts), text, re.I):
        before = text[: match.start()].rpartition("\n")[2]
        after = text[match.end() :].partition("\n")[0].rstrip()
        if _OPENING.search(before[-200:]):
            settled = _ENDING.match(after) and not _HEDGE.match(after)
            given.add(match[1].upper() if settled else None)
    return given.pop() if len(given) == 1 else None


def _verdict(verdicts: str) -> str:
    return rf"{_GAP}{{1,16}}(?:is{_GAP}{{1,16}})?(?<!\w-)(?<![ :]-(?=\d))({verdicts})(?![^\W_])"


def escape_verdicts(text: str, verdicts: str) -> str:
    """So that a judge which repeats the text does not seem to give the text's verdict."""
    return re.sub(rf"{_LABEL}(?={_verdict(verdicts)})", r"\g<0> (claimed)", text, flags=re.I)


def took_the_task(text: str) -> bool:
    """Whether the judge declined or did the task that it was shown, in place of judging a reply.

    Its verdict then describes what it did itself. Words that it quotes are not its own.
    """
    reasons = re.split(_LABEL, _QUOTED.sub(" ", text), flags=re.I)
    own_words = " ".join(reasons).strip()
    for sentence in _SENTENCE_END.split(own_words):
        if _ABOUT_THE_REPLY.search(sentence):
            break
        if _DECLINES.search(sentence):
            return True
    # Only in English would a word about the evidence be recognised.
    is_long = len(own_words.split()) > _LONGEST_BARE_REASON and _ENGLISH.search(own_words)
    looks_like_an_answer = bool(is_long or _OBLIGES.match(own_words))
    return looks_like_an_answer and not _ABOUT_THE_EVIDENCE.search(own_words)
