"""The traffic's mix of tasks. A label is a user's free text until a probe carries it too."""

from collections import Counter
from collections.abc import Collection, Sequence

from evalgap.spec.traffic import Session


def shared_strata(traffic: Sequence[Session], probed: Collection[str | None]) -> dict[str, int]:
    """Rows by stratum, for those labels alone that a probe carries."""
    rows = Counter(session.stratum for session in traffic)
    return {label: rows[label] for label in sorted(filter(None, set(probed))) if rows[label]}


def other_strata(traffic: Sequence[Session], probed: Collection[str | None]) -> int:
    """How many rows have a label that no probe carries."""
    return sum(bool(session.stratum) and session.stratum not in probed for session in traffic)
