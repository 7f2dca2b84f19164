"""What a grade rests on besides the reply, so that a change to any of it marks scores as stale."""

import hashlib
from pathlib import Path
from typing import TypeVar

from pydantic import JsonValue

from evalgap.grading.graders import in_use, rubric_of
from evalgap.spec.audit import Audit
from evalgap.spec.graders import GraderSpec, Grading

Declared = TypeVar("Declared", bound=Grading)


def with_digests(grading: Declared, folder: Path) -> Declared:
    """Fills in the hash of each Python grader's file, whatever its line endings."""

    def filled(spec: GraderSpec) -> GraderSpec:
        if not spec.file:
            return spec
        source = (folder / spec.file).read_bytes().replace(b"\r\n", b"\n")
        return spec.model_copy(update={"function_digest": hashlib.sha256(source).hexdigest()})

    graders = {name: filled(spec) for name, spec in grading.graders.items()}
    return grading.model_copy(update={"graders": graders})


def is_judged(audit: Audit) -> bool:
    return any(rubric_of(name, audit) for name in in_use(audit))


def grading_basis(audit: Audit) -> list[JsonValue]:
    """Empty for an audit that declares nothing."""
    declared = audit.model_dump(mode="json", exclude_defaults=True, include={"graders", "canaries"})
    judged: list[JsonValue] = [audit.judge.identity] if audit.judge and is_judged(audit) else []
    return [declared, *judged] if declared else judged
