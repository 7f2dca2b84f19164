"""The `monitoring` block of audit.yaml, and the stored series of scored production samples."""

import hashlib
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evalgap.spec.base import Record, UserRecord

Part = Literal["model", "prompt", "harness"]
PARTS: tuple[Part, ...] = ("model", "prompt", "harness")
"""What a sample carries a version label for."""


class MonitoringPlan(UserRecord):
    cadence: Literal["daily", "weekly"] = "daily"
    """The period that raw traffic is sampled over, and after which new samples are due."""
    samples_per_day: Annotated[int, Field(ge=1, le=10_000)] = 60
    """For each workload."""
    review_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    """Of the samples, for people to label."""
    since: date | None = None
    """The day on which the release went live. Earlier samples are left out."""

    @property
    def period(self) -> int:
        """In days."""
        return 7 if self.cadence == "weekly" else 1


class Observation(Record):
    """All that is kept of a sample besides its day."""

    model: str = ""
    prompt: str = ""
    harness: str = ""
    stratum: str = ""
    scores: dict[str, float | None]
    """None is unscored."""


class Count(Observation):
    samples: Annotated[int, Field(ge=1)]


class Batch(Record):
    """One line of a series: samples of one workload and one day, in UTC."""

    day: date
    workload: str
    counts: tuple[Count, ...]
    marks: Annotated[str, Field(pattern=r"^(#?[0-9a-f]+:[0-9]+( |$))+$")]
    """A word a sample, in order of arrival: its mark, a colon and its index in `counts`."""

    @model_validator(mode="after")
    def _marks_match_counts(self) -> Self:
        left = [count.samples for count in self.counts]
        for word in self.marks.split():
            if (index := int(word.partition(":")[2])) >= len(left):
                raise ValueError("a mark has no count")
            left[index] -= 1
        if any(left):
            raise ValueError("the counts do not match the marks")
        return self


class SeriesHead(Record):
    """The first line of a series."""

    format: Literal[1] = 1
    draw: str


class Sample(Record):
    day: date
    workload: str
    mark: str
    """A hash of its time; or, behind `#`, of its time and its id."""
    reading: Observation


def short_hash(*texts: str, digits: int = 12) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:digits]
