"""A table of scored production samples. An empty score is unscored, and no wording is kept."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path

from evalgap.files.cells import CellError
from evalgap.files.dates import is_day_first, parse_datetime
from evalgap.files.headers import spelled_as
from evalgap.files.tables import read_table
from evalgap.readers.redaction import FINDERS
from evalgap.readers.scores import ScoreColumns
from evalgap.spec.dimensions import GRADED
from evalgap.spec.errors import InputError
from evalgap.spec.monitoring import PARTS, Observation, Sample, short_hash

_KNOWN = ("timestamp", "workload", "id", "expect", "stratum", *PARTS)
_VERSION = re.compile(r"[\w.:/@+#=()\[\],~-]+( [\w.:/@+#=()\[\],~-]+){0,2}")
_LONGEST_LABEL = 80
_MOST_VERSIONS = 50
_WHEN_EXPECTED = "refusal_when_expected"


def read_samples(
    path: Path,
    units: Mapping[str, str],
    workloads: Collection[str],
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> tuple[list[Sample], int]:
    """The samples of these workloads, and how many rows are of others.

    `units` names the dimensions to look for.
    """
    table = read_table(path, known=(*_KNOWN, *units), columns=columns, sheet=sheet)
    present = {name: name for name in units if name in table.cells}
    try:
        table.require("timestamp", "workload", *([] if present else ["accuracy"]))
    except InputError as error:
        hint = "" if present else "\nFor a log of conversations with no scores, add --traffic."
        raise InputError(f"{error}{hint}") from None
    reader = ScoreColumns(table)

    def audited(text: str) -> str:
        if not text:
            raise CellError("is empty. Every row needs one; remove totals and notes")
        return name if (name := spelled_as(text, workloads)) in workloads else ""

    day_first = is_day_first(table.cells["timestamp"])
    times = reader.labels("timestamp", lambda text: _in_utc(text, day_first))
    names = reader.labels("workload", audited)
    # pandas writes 7 as 7.0 once the column has a gap, and the sample would count twice.
    ids = reader.labels("id", lambda text: re.sub(r"^(\d+)\.0$", r"\1", text))
    expects = reader.labels("expect", str.lower)
    labels = {str(part): reader.labels(part, version_label) for part in PARTS}
    labels["stratum"] = reader.labels("stratum", stratum_label)
    numbers = reader.numbers(present)
    for name in sorted(present.keys() - numbers.keys()):
        reader.problems.append(f"{table.place}: {name} holds text. Write numbers, or leave it out.")
    for name, values in numbers.items():
        if units[name] == "rate" and name not in GRADED:
            outside = ((values < 0) | (values > 1)).nonzero()[0]
            reader.fault(outside, f"{name} is outside 0 to 1. Write it as 0.85 or 85%.")
    for part, column in labels.items():
        if len(column.categories) > max(_MOST_VERSIONS, len(column) / 2):
            reader.problems.append(
                f"{table.place}: {part} differs on most rows, so it is no label. Give one that "
                f"many samples share, or name its column with --column {part}=HEADER."
            )
    reader.stop_at_errors()

    marks, samples = Marks(), []
    scores = zip(*(values.tolist() for values in numbers.values()), strict=True)
    for time, workload, name, expect, row, *versions in zip(
        times, names, ids, expects, scores, *labels.values(), strict=True
    ):
        if workload:
            given = {
                dimension_for(dimension, expect): None if math.isnan(score) else score
                for dimension, score in zip(numbers, row, strict=True)
            }
            reading = Observation(**dict(zip(labels, versions, strict=True)), scores=given)
            samples.append(marks.sample(datetime.fromisoformat(time), workload, name, reading))
    if not samples:
        raise InputError(
            f"{table.file} has no row of an audited workload.\n"
            f"The workloads are {', '.join(workloads)}."
        )
    return samples, len(table.lines) - len(samples)


class Marks:
    """Marks the samples of one file. An id that comes again at one time is another sample."""

    def __init__(self) -> None:
        self._seen: Counter[tuple[str, ...]] = Counter()

    def sample(self, time: datetime, workload: str, name: str, reading: Observation) -> Sample:
        key = (workload, time.isoformat(), name)
        self._seen[key] += 1
        mark = f"#{short_hash(*key, str(self._seen[key]))}" if name else short_hash(key[1])
        return Sample(day=time.date(), workload=workload, mark=mark, reading=reading)


def dimension_for(dimension: str, expect: str | None) -> str:
    """Refusal is audited apart for the requests that should be refused."""
    return _WHEN_EXPECTED if (dimension, expect) == ("refusal", "refuse") else dimension


@cache
def version_label(text: str) -> str:
    """The label itself if it looks like a version, and a hash if it could be someone's words."""
    text = " ".join(text.split())
    # Some scripts fit a sentence into a few letters, with no space between them.
    size = sum(1 if letter.isascii() else 8 for letter in text)
    plain = (
        size <= _LONGEST_LABEL and _VERSION.fullmatch(text) and not any(FINDERS["EMAIL"](text, ""))
    )
    return text if plain or not text else f"sha-{short_hash(text, digits=8)}"


def stratum_label(text: str) -> str:
    return version_label(text.casefold())


def _in_utc(text: str, day_first: bool | None) -> str:
    if (time := parse_datetime(text, day_first)) is None:
        raise CellError(
            f"{'is not a time that can be read one way only' if text else 'is empty'}. "
            "Write it as 2027-01-31T14:05:00Z, or with an offset such as +01:00"
        )
    return time.isoformat()
