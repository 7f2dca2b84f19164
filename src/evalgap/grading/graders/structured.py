"""`json`: the reply's JSON meets a schema, and its fields equal the gold's."""

import json
import re
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NoReturn

from evalgap.grading.case import NO_ANSWER, Case, Grade, Grader
from evalgap.spec.graders import GraderSpec

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_ABSENT: Any = object()
_FENCED = re.compile(r"```\w*+\s*+(.*?)```", re.S)
_OPENS = re.compile(r'\{\s*["}]|\[\s*[\[{"\d\]-]')
_CITATION = re.compile(r"\[\d{1,3}(?:, ?\d{1,3})*\]")
"""A mark such as [1] is JSON too, and is the answer only if nothing else could be."""


def _reject(constant: str) -> NoReturn:
    raise ValueError


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is given twice is two answers."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError
    return fields


_DECODER = json.JSONDecoder(parse_constant=_reject, object_pairs_hook=_once_each)


def parsed(text: str) -> Any:
    try:
        return _DECODER.decode(text.strip())
    except (ValueError, RecursionError):
        return _ABSENT


def extract(text: str) -> Any:
    """The whole text, else its last code block, else the last object or list among its prose."""
    for part in (text, *reversed(_FENCED.findall(text))):
        if (value := parsed(part)) is not _ABSENT:
            return value
    values, at = [], 0
    while opening := _OPENS.search(text, at):
        try:
            value, at = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            # A sound piece from inside a broken object is not the answer.
            return _ABSENT
        starts_a_line = text[max(0, opening.start() - 1) : opening.start()] in ("", "\n")
        is_own_line = starts_a_line and text[at : at + 1] in ("", "\n")
        is_citation = bool(_CITATION.fullmatch(text, opening.start(), at)) and not is_own_line
        values.append(((isinstance(value, dict), not is_citation), value))
    return max(reversed(values), key=itemgetter(0))[1] if values else _ABSENT


def matches(value: Any, gold: Any) -> bool:
    """An object may have more fields than the gold. 1 equals 1.0, and neither equals true."""
    if isinstance(gold, dict):
        return isinstance(value, dict) and all(
            matches(value.get(key, _ABSENT), part) for key, part in gold.items()
        )
    if isinstance(gold, list):
        same_length = isinstance(value, list) and len(value) == len(gold)
        return same_length and all(map(matches, value, gold))
    return isinstance(value, bool) == isinstance(gold, bool) and bool(value == gold)


def _at(value: Any, field: str) -> Any:
    for step in field.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _gold_error(fields: Sequence[str], case: Case) -> str | None:
    gold = parsed(case.gold_text)
    if gold is _ABSENT:
        return "is not JSON"
    lacking = [field for field in fields if _at(gold, field) is _ABSENT]
    return f"lacks the field {lacking[0]}" if lacking else None


def _compares(spec: GraderSpec) -> bool:
    return spec.json_schema is None or bool(spec.fields)


def _grade(spec: GraderSpec, case: Case) -> Grade:
    from referencing.exceptions import Unresolvable

    if _compares(spec) and _gold_error(spec.fields, case):
        return Grade(None, "unreadable_gold")
    if spec.tool:
        calls = case.arguments_to(spec.tool)
        value = parsed(calls[-1].reveal_plaintext()) if calls else _ABSENT
    else:
        value = extract(case.reply.reveal_plaintext())
    if value is _ABSENT:
        return NO_ANSWER
    gold = parsed(case.gold_text)
    pairs = [(_at(value, field), _at(gold, field)) for field in spec.fields] or [(value, gold)]
    try:
        right = not _compares(spec) or all(matches(*pair) for pair in pairs)
        right = right and _validator(spec.json_schema or {}).is_valid(value)
        return Grade.of(right, json.dumps(value, ensure_ascii=False))
    except (Unresolvable, RecursionError):
        return Grade(None, "grader_error")


def schema_error(schema: dict[str, Any]) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"is no JSON Schema: see {error.json_path}"
    if re.search(r'"\$ref": "(?!#)', json.dumps(schema)):
        return "refers to another document, which is never fetched"
    return None


def _validator(schema: dict[str, Any]) -> "Validator":
    """Imports late, since every command that reads an audit loads this module."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With a registry of its own, the validator fetches nothing.
    return validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def declared(spec: GraderSpec) -> Grader:
    if not _compares(spec):
        return Grader(partial(_grade, spec), needs_gold=False)
    return Grader(partial(_grade, spec), gold_error=partial(_gold_error, spec.fields))


GRADER = declared(GraderSpec(kind="json"))
