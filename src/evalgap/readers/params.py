"""params.yaml. Keys that evalgap does not know belong to the workspace's other DVC stages."""

from pathlib import Path

from pydantic import ValidationError

from evalgap.readers.faults import faults, refusal
from evalgap.readers.text import name_of
from evalgap.readers.yaml_file import load_yaml
from evalgap.spec.errors import InputError
from evalgap.spec.params import Params


def read_params(path: Path) -> Params:
    if not path.exists():
        return Params()
    file = load_yaml(path)
    if not isinstance(file.data, dict | None):
        raise InputError(f"{name_of(path)}:1: this must be a mapping with `audits` and `fit`.")
    data = {key: value for key, value in (file.data or {}).items() if key in Params.model_fields}
    if data.pop("format", "1") != "1":
        raise InputError(f"{name_of(path)} has another format than 1.\nUpgrade evalgap.")
    try:
        return Params.model_validate(data)
    except ValidationError as error:
        found = faults(error, Params, data)
    raise refusal([f"{name_of(path)}:{file.line(fault.loc)}: {fault.message}" for fault in found])
