"""Keyed fingerprints, by which a probe is known under any id, case, spacing, punctuation or epoch.

The ledger keeps fingerprints for ever, so a released normalisation never changes. A better one adds
its tags after the earlier ones, which go on matching.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable

from evalgap.sealing.keyring import Keyring
from evalgap.spec.conversation import Turn
from evalgap.spec.probe import Probe
from evalgap.spec.wording import Wording

NORMALISATION = 2

_Normalisation = Callable[[Wording], str]

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_SINGLE_QUOTE = re.compile("[\u2018\u2019]")
_DOUBLE_QUOTE = re.compile("[\u201c\u201d]")
# "1 23" and "12 3" are different sums, so a space between digits stays.
_IDLE_SPACE = re.compile(r" (?:(?![0-9])|(?<![0-9] ))")
_DASH = re.compile("[\u2010-\u2015\u2212]")
_OPERATOR = re.compile(r"[+*/=<>^×÷]|- ?\d")
# "1.5" is not "15", "-3" is not "3", and "!=" is not "=".
_MEANINGFUL = r"(?<=\d)[.,:](?=\d)|(?<!\w)\.(?=\d)|-(?= ?\d)|!(?==)|[*/\\%#&@_]"
_PUNCTUATION = re.compile(rf"({_MEANINGFUL})|[^\w\s]")


def normalise(wording: Wording) -> str:
    """Version 1: without case and spacing."""
    return _without_spaces(_folded(wording))


def without_punctuation(wording: Wording) -> str:
    """Version 2: also without the punctuation of prose. What changes a sum or a program stays."""
    text = _DASH.sub("-", _folded(wording))
    kept = ("Ps", "Pe") if _OPERATOR.search(text) else ()

    def replace(found: re.Match[str]) -> str:
        category = unicodedata.category(found[0])
        return " " if category[0] == "P" and not found[1] and category not in kept else found[0]

    return _without_spaces(_PUNCTUATION.sub(replace, text)) or _without_spaces(text)


def fingerprint(keyring: Keyring, probe: Probe, inherited: Iterable[str] = ()) -> str:
    """The eval and the production tag under each normalisation, then any `inherited` tags."""
    tags = [
        *_tags(keyring, probe, normalise, ""),
        *_tags(keyring, probe, without_punctuation, " 2"),
    ]
    return "-".join([str(NORMALISATION), *tags, *sorted(set(inherited) - set(tags))])


def is_current(fingerprint: str) -> bool:
    return fingerprint.startswith(f"{NORMALISATION}-")


def wording_tags(fingerprint: str) -> list[str]:
    """Two probes that share one of these are the same probe."""
    return fingerprint.split("-")[1:]


def _tags(keyring: Keyring, probe: Probe, reduce: _Normalisation, suffix: str) -> tuple[str, str]:
    """A tag for each wording with its context: "yes please" is new after another thread."""
    shared = [_turns(probe.eval_thread, reduce), [reduce(text) for text in probe.followups]]
    if probe.setup:
        shared.append([json.dumps(json.loads(probe.setup.reveal_plaintext()), sort_keys=True)])
    # Only where set, so that a probe without them keeps the tags that it always had.
    if probe.context:
        shared.append(["context", *map(reduce, probe.context)])
    if probe.tool_results:
        results = sorted(probe.tool_results.items())
        shared.append(["tool results", *(f"{name} {reduce(text)}" for name, text in results)])
    in_eval = [reduce(probe.eval), sorted(map(reduce, probe.choices)), *shared]
    in_production = [
        reduce(probe.production),
        _turns(probe.thread, reduce),
        probe.trajectory,
        *shared,
    ]
    if probe.production_followups:
        in_production.append([reduce(text) for text in probe.production_followups])
    return keyring.tag(f"eval{suffix}", in_eval), keyring.tag(f"production{suffix}", in_production)


def _turns(turns: Iterable[Turn], reduce: _Normalisation) -> list[list[str]]:
    return [[turn.role, reduce(turn.content)] for turn in turns]


def _folded(wording: Wording) -> str:
    text = wording.reveal_plaintext()
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
        text = _DOUBLE_QUOTE.sub('"', _SINGLE_QUOTE.sub("'", text))
    return text.casefold()


def _without_spaces(text: str) -> str:
    return _IDLE_SPACE.sub("", " ".join(text.split()))
