"""Secret text. A search for `reveal_plaintext` finds every place that could leak it."""

from typing import Any, NoReturn

from pydantic import BaseModel, GetCoreSchemaHandler
from pydantic_core import core_schema

_HIDDEN = "<wording>"
_REVEAL = object()


class Wording:
    """Text from a probe, a reply or a user. Printing, logging or dumping it shows nothing."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal_plaintext(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return _HIDDEN

    def __len__(self) -> int:
        return len(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Wording) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __deepcopy__(self, memo: object) -> "Wording":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("Wording cannot be pickled: it would reach the disk unsealed.")

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        def unwrap(value: object) -> object:
            return value._text if isinstance(value, cls) else value

        def dump(value: "Wording", info: core_schema.SerializationInfo) -> str:
            return value._text if info.context is _REVEAL else _HIDDEN

        return core_schema.no_info_after_validator_function(
            cls,
            core_schema.no_info_before_validator_function(unwrap, core_schema.str_schema()),
            serialization=core_schema.plain_serializer_function_ser_schema(dump, info_arg=True),
        )


def reveal_plaintext_fields(record: BaseModel) -> dict[str, Any]:
    """The record as JSON-ready data with its wording in the clear, and defaults left out.

    Leaving defaults out keeps sealed bytes and hashes the same when a record gains a field.
    """
    return record.model_dump(mode="json", context=_REVEAL, exclude_defaults=True)
