"""A sampled production request."""

from evalgap.spec.conversation import Turn
from evalgap.spec.record import Record


class Session(Record):
    workload: str | None = None
    stratum: str | None = None
    messages: tuple[Turn, ...]
