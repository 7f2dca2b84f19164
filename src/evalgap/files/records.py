"""The JSON files that stages hand to one another."""

import hashlib
import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from evalgap.files.text import name_of
from evalgap.files.write import write_whole
from evalgap.spec.errors import InputError

Stored = TypeVar("Stored", bound=BaseModel)

_BINARY_SNIFF = 8000
"""As in git, a file is binary if its start has a zero byte."""


def write_record(path: Path, record: BaseModel) -> None:
    write_json(path, record.model_dump(mode="json"))


def write_json(path: Path, data: object) -> None:
    write_whole(path, json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_record(path: Path, kind: type[Stored]) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        newer = any(problem["loc"] == ("format",) for problem in error.errors())
    if newer:
        raise InputError(f"{name_of(path)} has a format that this evalgap lacks.\nUpgrade evalgap.")
    raise InputError(
        f"{name_of(path)} is damaged, holds a merge conflict, or comes from a newer evalgap.\n"
        "Restore it from git, or write it again with `evalgap run`."
    )


def file_digest(path: Path, line_end: bytes = b"\n") -> str:
    """Of text with this line end, whichever it has: git converts them from clone to clone."""
    with path.open("rb") as file:
        is_text = b"\0" not in file.read(_BINARY_SNIFF)
        file.seek(0)
        digest = hashlib.sha256()
        for line in file:
            digest.update(
                line.replace(b"\r\n", b"\n").replace(b"\n", line_end) if is_text else line
            )
    return digest.hexdigest()


def data_digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
