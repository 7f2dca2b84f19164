"""The earlier release that an audit's production is compared with."""

from pydantic import ConfigDict, Field

from evalgap.spec.base import Record


class BaselineOrder(Record):
    """How the comparison is paired, as registered at the draw."""

    model_config = ConfigDict(extra="ignore")

    audit: str
    draw: str
    """The id of the earlier audit's draw."""
    resent: bool
    """The earlier system answers this draw's probes. Otherwise this draw takes the earlier one's
    probes again, as far as their uses allow."""


class EarlierScores(Record):
    """How the earlier release's production scored on some probes of one workload."""

    means: dict[str, dict[str, float]]
    """By column of scores.csv and by probe, over the repeats. An unscored probe is left out."""
    to_refuse: tuple[str, ...] = ()
    families: dict[str, str] = Field(default={})
    unsure: dict[str, dict[str, tuple[float, ...]]] = Field(default={})
    """By column and probe, the grader's score for each reply of which it was unsure."""
    repeats: int = 1


class BaselineScores(Record):
    """All that the gate needs of the earlier release, so that it reads no other audit."""

    audit: str
    stored: dict[str, EarlierScores]
    """By workload, from the earlier audit's own draw."""
    resent: dict[str, EarlierScores] = Field(default={})
    """By workload, from the earlier system's replies to this draw."""
    regraded: tuple[str, ...] = ()
    """Each `workload/column` that the earlier audit graded in another way."""
    doubt: str = ""
    """Why the earlier audit's numbers cannot be relied on, if they cannot."""
