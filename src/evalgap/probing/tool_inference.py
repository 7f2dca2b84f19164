"""A JSON Schema that every logged call to a tool meets. It holds names and types, never a value."""

from collections.abc import Mapping, Sequence
from typing import Any

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
_DEEPEST = 6


def infer_parameters(calls: Sequence[Mapping[str, Any]], depth: int = 0) -> dict[str, Any]:
    """No argument is required: a few calls cannot show that one is."""
    names = dict.fromkeys(name for call in calls for name in call)
    properties = {name: _schema([c[name] for c in calls if name in c], depth) for name in names}
    return {"type": "object", "properties": properties}


def _schema(values: Sequence[Any], depth: int) -> dict[str, Any]:
    if not values or depth == _DEEPEST:
        return {}
    if all(isinstance(value, dict) for value in values):
        return infer_parameters(values, depth + 1)
    if all(isinstance(value, list) for value in values):
        items = [item for value in values for item in value]
        return {"type": "array", "items": _schema(items, depth + 1)}
    kinds = {_TYPES.get(type(value)) for value in values}
    return {"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}
