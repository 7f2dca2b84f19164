"""A frame pair that a registry keeps secret."""

from typing import Literal

from evalgap.spec.record import Record
from evalgap.spec.wording import Wording


class SealedPair(Record):
    format: Literal[1]
    eval: Wording
    twin: Wording
