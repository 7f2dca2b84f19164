"""A judge, graders and canaries read from a YAML file, for grading outside an audit."""

from pathlib import Path

from pydantic import ValidationError

from evalgap.grading.rules import Fault, grading_faults, judge_faults
from evalgap.readers.audit_rules import endpoint_faults
from evalgap.readers.faults import faults, refusal
from evalgap.readers.text import name_of
from evalgap.readers.yaml_file import load_yaml
from evalgap.spec.errors import InputError
from evalgap.spec.graders import Grading
from evalgap.systems import search_path


def read_grading(path: Path) -> Grading:
    """The file's other fields are passed over, so an audit.yaml serves."""
    file = load_yaml(path)
    fields = file.data if isinstance(file.data, dict) else {}
    data = {name: fields[name] for name in Grading.model_fields if name in fields}
    if not data:
        raise InputError(f"{name_of(path)}:1: there is no `judge` and no `graders`.\nDeclare one.")
    search_path.look_in(path.parent)
    found: list[Fault]
    try:
        grading = Grading.model_validate(data)
    except ValidationError as error:
        found = [(fault.loc, fault.message) for fault in faults(error, Grading, data)]
    else:
        found = list(endpoint_faults(("judge",), grading.judge)) if grading.judge else []
        found = [*(found or judge_faults(grading)), *grading_faults(grading)]
        if not found:
            return grading
    lines = sorted({(file.line(loc), text) for loc, text in found})
    raise refusal([f"{name_of(path)}:{line}: {text}" for line, text in lines])
