"""Puts [EMAIL], [PHONE], [CARD] and [KEY] in place of identifiers, everywhere in a session.

A bare run of digits is far more often an order number than a phone number, so a number counts
only by its layout, its check digit or the words before it. Every pattern takes linear time.

JSON stays valid JSON, and text with nothing to redact keeps every byte.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from evalgap.files.json import unique_keys
from evalgap.readers.conversation import as_wording
from evalgap.spec.conversation import Session, ToolDefinition, Turn
from evalgap.spec.wording import Wording

Place = tuple[int, int]
Finder = Callable[[str, str], Iterator[Place]]

_LETTER = r"A-Za-z0-9\u00c0-\u052f"
_EMAIL = re.compile(
    rf"(?<![{_LETTER}_.%+-])[{_LETTER}_.%+-]{{1,64}}(?:'[{_LETTER}_.+-]{{1,64}})?(?:@|%40)"
    rf"(?:[{_LETTER}-]{{1,63}}\.){{1,8}}(?!(?:png|jpe?g|svg|gif|webp)\b)[A-Za-z\u0400-\u04ff]{{2,24}}"
)

_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"sk-(?=[a-z_-]{0,200}[A-Z0-9])[A-Za-z0-9_-]{16,}|sk-[a-z]{20,}"
    r"|(?:[sr]k_(?:live|test)|whsec|gh[pousr]|hf|gsk|npm|r8|shpat)_[A-Za-z0-9]{16,}"
    r"|(?:github_pat_|glpat-|xai-|pplx-|nvapi-|pypi-|xox[abeprs]-|xapp-|AIza|ya29\.|lsv2_)"
    r"(?=[a-z_-]{0,200}[A-Z0-9])[A-Za-z0-9_-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|SG\.[\w-]{16,64}\.[\w-]{16,}"
    r"|(?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN[ A-Z]{0,30}PRIVATE KEY[ A-Z]{0,10}-----(?s:.*?)(?:-----END[ A-Z]{0,50}-----|\Z)"
)
_SECRET_NAME = (
    r"(?:api|access|secret|private|licen[sc]e|account|subscription)[ _-]?key|secret|token"
)
SECRET_FIELD = re.compile(
    r"(?:(?:api|access|secret|private)[ _-]?key|secret|(?:auth|access|refresh|api|^)[_-]?token"
    r"|password|passwd|passphrase|authorization|cvv|cvc)$",
    re.IGNORECASE,
)
"""The name of a JSON field whose whole value is a secret."""
_NAMED_KEY = re.compile(
    rf"""(?:{_SECRET_NAME})\\?["']?(?: is:? | {{0,9}}[:=] {{0,9}})\\?["']?"""
    r"""(?P<value>[^\s"'\\,;&<>(){}\[\]]{5,4096}[^\s"'\\,;&<>(){}\[\].?])(?![\w(\[])"""
    r"|\b(?:bearer|authorization: basic) (?P<bearer>[\w.~+/-]{16,}=*)"
    r"|://[^\s/:@]{1,100}:(?P<login>[^\s/]{1,200})@",
    re.IGNORECASE,
)

_KEY_WORD = r"(?:(?<![a-z])(?i:key|pass|pat|auth|credentials?|sig)|Key)"
_KEY_FIELD = re.compile(rf"{_KEY_WORD}$")
_ANY_KEY = re.compile(
    rf"""(?:{_KEY_WORD}\\?["']? {{0,9}}[:=] {{0,9}}\\?["']?|^)"""
    r"(?P<value>[A-Za-z0-9+/_.-]{15,4096}[A-Za-z0-9]=*)(?![\w(\[])"
)
"""MAPS_KEY=… may as well name a column or a file, so its value has to look random."""

# A password may hold any sign, so it runs to its closing quote, or else to the next space.
_PASSWORD = re.compile(
    r"[?&](?:password|passwd|pwd)=(?P<query>[^\s&\"']{1,4096})"
    r"""|(?:password|passwd|passphrase|pwd|passwort|contraseña|пароль|パスワ-ド|密码)\\?["']?"""
    r"(?:(?: for \S{1,80})? (?:is|will be|was|to|ist|es|[-–—]):?\s{1,4}|['’]s "
    r"|\*{0,2} ?[:=]\*{0,2}\s{0,9}|は| (?!http|\S{0,80}@\S{1,80}\.)(?=\S{0,80}[a-z]\S{0,80}\d))"
    r"""(?:\\?(["'`])(?P<quoted>[^\n]{4,200}?)\\?\2(?![^\s,.;:)}\]])"""
    r"|(?P<bare>[^\s。、]{5,4096}[^\s.,。、]))",
    re.IGNORECASE,
)
_TAIL = re.compile(r"""(?![&;,]\w+=)[^\s"'\\]{0,200}[A-Za-z0-9!@#$%^&*]""")
"""What follows an odd sign inside a secret, unless it is the next parameter."""
_CODE = re.compile(r"[A-Za-z_.]+[(\[].*[)\]];?")

_GAP = r"[ \u00a0\u202f.\u2010-\u2013-]"
_ALONE = r"(?<![A-Za-z0-9_])(?<!\d[.-])"
_ENDS = r"(?![A-Za-z0-9_]|[.:/-]\d)"
_CARD_GAP = r"[\s./_|*·\u2010-\u2015-]{1,3}"
"""The check digit makes it safe to take almost anything between a card's groups."""
_CARD = re.compile(
    rf"{_ALONE}(?=(\d{{13,19}}|\d{{4}}{_CARD_GAP}\d{{6}}{_CARD_GAP}\d{{4,5}}"
    rf"|\d{{4}}(?:{_CARD_GAP}\d{{4}}){{3}})(?![A-Za-z0-9_]|-\d)({_GAP}\d{{3}}\b)?)"
)
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6\d)\d{14,17}"
)
_CARD_WORD = re.compile(r"(?:card|visa|amex|カ-ド|卡)\D{0,16}$", re.IGNORECASE)

_INTERNATIONAL = re.compile(
    rf"(?<![A-Za-z0-9_+])(?:\((?=\+\d{{1,3}}\)))?\+ ?[1-9]"
    rf"(?:\)?(?:{_GAP}{{1,3}}| ?/ ?)?\(?\d){{7,15}}{_ENDS}"
)
_NATIONAL = re.compile(
    rf"{_ALONE}(?<![A-Za-z]-)(?:"
    rf"(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|[2-9]\d\d{_GAP})\d{{3}}{_GAP}\d{{4}}"
    rf"|0\d(?:{_GAP}\d\d){{4}}"
    rf"|(?:\(0\d{{1,4}}\) ?|0[1-9]\d{{0,3}}(?:{_GAP}|/))(?:\d{{6,8}}|\d{{3,4}}{_GAP}\d{{3,4}})"
    rf")(?:(?=x\d)|{_ENDS})"
)
_DIALLED = re.compile(rf"{_ALONE}\(?\d(?:\)?{_GAP}?\(?\d){{6,14}}{_ENDS}")
_PHONE_WORD = re.compile(
    r"(?:phone|(?<![a-z])(?:tel|tel[eé]fono|telefon|t[eé]l[eé]phone|mobile?|m[oó]vil|cell|handy|fax"
    r"|whatsapp|sms|call|dial|телефон|(?:text|ring|reach|contact) (?:me|us)|my number)(?![a-z])"
    r"|電話|携帯|电话|手机|전화)"
    r"(?:[\W_]|number|no\b|nr|me\b|us\b|back|is|at|on|to|please|here|es\b|ist|番号|号码|は|是){0,12}$",
    re.IGNORECASE,
)
_OTHER_NUMBER = re.compile(
    r"(?:order|invoice|ticket|tracking|ref(?:erence)?|isbn|sku|serial|case|part|account|booking)"
    r"(?:[\W_]|number|no\b|id\b|is\b){0,6}$|[$€£] ?$",
    re.IGNORECASE,
)
_DATE = re.compile(r"(?:19|20)\d\d[.-]\d\d?[.-]\d\d?|\d\d?[.-]\d\d?[.-](?:19|20)\d\d")
_AMOUNT = re.compile(r"\+?\d+\.\d+|\+?\d{1,3}(?:[ .\u00a0\u202f]\d{3})*[ .\u00a0\u202f]?000")
_UNIT = re.compile(r",\d\d\b| ?(?:[%$€£]|(?:EUR|USD|GBP|CHF)\b)")
_DIGITS = re.compile(r"\d\D{0,3}\d\D{0,3}\d\D{0,3}\d")
_LOOKBACK = 40


@cache
def _narrow(sign: str) -> str:
    """One character for one, so that a place in the result is that place in the original."""
    if sign.isdecimal():
        return str(int(sign))
    if sign in "ーｰ−―":  # What Japanese keyboards give for a hyphen.
        return "-"
    plain = unicodedata.normalize("NFKC", sign)
    return plain if len(plain) == 1 and not sign.isdigit() else sign


def _places(find: Finder, text: str, field: str) -> Iterable[Place]:
    """Searches the text as it looks: in narrow characters, and without those that do not show."""
    if text.isascii():
        return find(text, field)
    signs = set(text)
    invisible = {sign for sign in signs if unicodedata.category(sign) == "Cf"}
    table = {ord(sign): "" if sign in invisible else _narrow(sign) for sign in signs}
    places = find(text.translate(table), field)
    if not invisible:
        return places
    shown = [at for at, sign in enumerate(text) if sign not in invisible]
    return [(shown[start], shown[end - 1] + 1) for start, end in places]


def _before(text: str, at: int, field: str) -> str:
    return text[at - _LOOKBACK : at] if at > _LOOKBACK else f"{field[-_LOOKBACK:]} {text[:at]}"


def _keys(text: str, field: str) -> Iterator[Place]:
    yield from (match.span() for match in _KEY.finditer(text))
    for match in _NAMED_KEY.finditer(text):
        part = match.lastgroup or 0
        if part == "login" or _looks_like_a_key(match[part]):
            tail = _TAIL.match(text, match.end(part)) if part == "value" else None
            yield match.start(part), tail.end() if tail else match.end(part)
    for match in _ANY_KEY.finditer(text):
        is_named = match.start("value") > 0 or _KEY_FIELD.search(field)
        if is_named and _looks_random(match["value"]):
            yield match.span("value")
    for match in _PASSWORD.finditer(text):
        part = match.lastgroup or 0
        # As against a word ("the password is wrong!") or code.
        odd = re.search(r"\d|[!@#$%^*&].", match[part]) and not _CODE.fullmatch(match[part])
        if odd:
            yield match.span(part)


def _looks_like_a_key(value: str) -> bool:
    """As against a word or code ("token = self.token")."""
    mixed = sum(map(str.isupper, value)) in range(6, len(value) - 5)
    return len(value) >= 12 and (mixed or any(map(str.isdigit, value)))


def _looks_random(value: str) -> bool:
    """Whether letters and digits take turns, as they do not in created_at_2026 or report2.pdf."""
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 3


def _emails(text: str, field: str) -> Iterator[Place]:
    if "@" in text or "%40" in text:
        yield from (match.span() for match in _EMAIL.finditer(text))


def _cards(text: str, field: str) -> Iterator[Place]:
    for match in _CARD.finditer(text) if _DIGITS.search(text) else ():
        digits, start = _digits(match[1]), match.start()
        if match[2] and _is_card(digits + _digits(match[2])):
            yield start, match.end(2)
        elif _is_card(digits) or (
            len(digits) > 14 and _CARD_WORD.search(_before(text, start, field))
        ):
            yield match.span(1)


def _digits(text: str) -> str:
    return "".join(str(int(sign)) for sign in text if sign.isdecimal())


def _is_card(digits: str) -> bool:
    """By its issuer's prefix and length, and Luhn's check."""
    weighted = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return bool(_ISSUED.fullmatch(digits)) and sum(n // 10 + n % 10 for n in weighted) % 10 == 0


def _phones(text: str, field: str) -> Iterator[Place]:
    """By layout, since phonenumbers finds a national number only if it is told the country.

    Of its own examples for 244 regions, as dialled at home, it finds 29 when set to the US, and
    this finds 111. With a + in front, both find all but at most one.
    """
    if not _DIGITS.search(text):
        return
    for match in _INTERNATIONAL.finditer(text):
        is_sum = text[max(match.start() - 2, 0) : match.start()].strip()[-1:].isdigit()
        is_sum = is_sum and match[0].startswith("+ ")
        if not (is_sum or _AMOUNT.fullmatch(match[0]) or _UNIT.match(text, match.end())):
            yield match.span()
    for match in _NATIONAL.finditer(text):
        before = _before(text, match.start(), field)
        named = _OTHER_NUMBER.search(before) and not re.search("phone|mobile", before.lower())
        if len(_digits(match[0])) >= 9 and not named:
            yield match.span()
    for match in _DIALLED.finditer(text):
        if not _DATE.match(match[0]) and _PHONE_WORD.search(_before(text, match.start(), field)):
            yield match.span()


FINDERS: dict[str, Finder] = {
    "KEY": _keys,
    "EMAIL": _emails,
    "CARD": _cards,
    "PHONE": _phones,
}
"""In order of precedence. Each takes the text, and the name of the JSON field that holds it."""


class Redactor:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """How many of each kind were replaced."""

    def session(self, session: Session) -> Session:
        labels = {"id": session.id, "workload": session.workload, "stratum": session.stratum}
        changes = {
            **{name: self.text(text) for name, text in labels.items() if text},
            "messages": tuple(map(self._turn, session.messages)),
            "tools": tuple(map(self._tool, session.tools)),
        }
        return session.model_copy(update=changes)

    def text(self, text: str, field: str = "") -> str:
        """`field` is the name of the JSON field that holds the text."""
        if text.lstrip()[:1] in ("{", "["):
            try:
                return self._json(text, field)
            except (ValueError, RecursionError):
                pass
        for kind, find in FINDERS.items():
            pieces, done = [], 0
            places = _places(find, text, field)
            for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
                if start >= done:
                    pieces += [text[done:start], self._mark(kind)]
                done = max(done, end)
            text = "".join([*pieces, text[done:]])
        return text

    def _mark(self, kind: str) -> str:
        self.counts[kind] += 1
        return f"[{kind}]"

    def _json(self, text: str, field: str) -> str:
        """Read as data, since an escape can hide an identifier, and a number can be one.

        A repeated key would hide its first value, so such text is searched as text.
        """
        before = self.counts.total()
        data = self._data(json.loads(text, strict=False, object_pairs_hook=unique_keys), field)
        return text if self.counts.total() == before else json.dumps(data, ensure_ascii=False)

    def _data(self, value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [self._data(item, field) for item in value]
        if isinstance(value, dict):
            redacted: dict[str, Any] = {}
            for key, item in value.items():
                name = self.text(key)
                redacted[f"{name} {len(redacted)}" if name in redacted else name] = self._data(
                    item, key
                )
            return redacted
        if isinstance(value, bool) or not isinstance(value, str | int) or value in ("", "[KEY]"):
            return value
        if SECRET_FIELD.search(field):
            return self._mark("KEY")
        text = self.text(str(value), field)
        return value if text == str(value) else text

    def _wording(self, wording: Wording) -> Wording:
        return as_wording(self.text(wording.reveal_plaintext())) if len(wording) else wording

    def _turn(self, turn: Turn) -> Turn:
        calls = tuple(
            call.model_copy(update={"arguments": self._wording(call.arguments)})
            for call in turn.tool_calls
        )
        texts = {"content": self._wording(turn.content), "reasoning": self._wording(turn.reasoning)}
        return turn.model_copy(update={**texts, "tool_calls": calls})

    def _tool(self, tool: ToolDefinition) -> ToolDefinition:
        texts = {name: self._wording(getattr(tool, name)) for name in ("description", "parameters")}
        return tool.model_copy(update=texts)
