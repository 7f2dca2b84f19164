"""The base of every record, and the field types that several share."""

import re
import unicodedata
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints


class Record(BaseModel):
    """Valid once built. An unknown field is a fault, and a fault never repeats its input."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,  # A command uses few of the records, and each takes a while to build.
    )


class UserRecord(Record):
    """One that people type. Its fields' docstrings are the hints in errors and in editors.

    Other records do without, since reading the source for them would slow every command's start.
    """

    model_config = ConfigDict(use_attribute_docstrings=True)


_LETTER = "A-Za-z0-9À-ÖØ-öø-ɏΆΈ-ҁҊ-ԯא-תء-يऀ-ॣก-๎Ḁ-ỿ々ぁ-ゖァ-ヺー㐀-䶿一-鿿가-힣"
"""As ranges, which mean the same to Python, to pydantic and to an editor's JSON Schema."""
NAME_PATTERN = rf"^[{_LETTER}][{_LETTER}._-]{{0,79}}$"


def _composed(name: object) -> object:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=NAME_PATTERN), BeforeValidator(_composed)
]
"""A public identifier that is safe as a file name, in a CSV cell and in Markdown."""

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
"""Public free text that must say something."""


def is_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def today() -> date:
    return datetime.now(UTC).date()


class Estimate(Record):
    mean: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def within(self, size: float) -> "Estimate":
        """With its interval cut off at ±`size`, unless the mean itself lies beyond that."""
        if abs(self.mean) > size:
            return self
        return Estimate(mean=self.mean, low=max(self.low, -size), high=min(self.high, size))


class Auc(Record):
    """With its 95% interval. A classifier that cannot tell the sides apart gets 0.5."""

    mean: float
    low: float
    high: float
