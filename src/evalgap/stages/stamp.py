"""A hash of a record's own content, kept among its inputs, so that an edit by hand shows.

It takes no key, so it stops an accident and not a forger. It is checked against the file as
written, and so outlives an upgrade that adds a field.
"""

import json
from pathlib import Path
from typing import TypeVar

from evalgap.spec.measures import Measures
from evalgap.spec.results import Results
from evalgap.stages.stored import data_digest

STAMP = "itself"

Stampable = TypeVar("Stampable", Measures, Results)


def stamped(record: Stampable) -> Stampable:
    data = record.model_dump(mode="json")
    data["inputs"].pop(STAMP, None)
    return record.model_copy(update={"inputs": record.inputs | {STAMP: data_digest(data)}})


def is_as_written(path: Path) -> bool:
    """For a file that `read_record` has accepted."""
    data = json.loads(path.read_bytes())
    stamp = data.get("inputs", {}).pop(STAMP, None)
    return bool(stamp == data_digest(data))
