"""suite.yaml. Where it lists no failure modes of its own, the built-in list stands."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from evalgap.readers.audit_rules import Finding
from evalgap.readers.faults import faults, refusal
from evalgap.readers.text import name_of
from evalgap.readers.yaml_file import load_yaml
from evalgap.spec.errors import InputError
from evalgap.spec.files import write_whole
from evalgap.spec.suite import SuiteFile

SUITE_FILE = "suite.yaml"
_DEFAULT = Path(__file__).with_name(SUITE_FILE)


def read_suite(root: Path) -> SuiteFile:
    default = _read(_DEFAULT)
    if not (root / SUITE_FILE).exists():
        return default
    own = _read(root / SUITE_FILE)
    return default.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})


def write_default_suite(root: Path) -> Path:
    path = root / SUITE_FILE
    if path.exists():
        raise InputError(f"{name_of(path)} exists already.\nEdit it, or move it away first.")
    write_whole(path, _DEFAULT.read_bytes())
    return path


def _read(path: Path) -> SuiteFile:
    file = load_yaml(path)
    if not isinstance(file.data, dict | None):
        raise InputError(
            f"{name_of(path)}:1: this must be a mapping with `failure_modes` and `incidents`."
        )
    data = {key: value for key, value in (file.data or {}).items() if value is not None}
    if data.pop("format", "1") != "1":
        raise InputError(
            f"{name_of(path)} has another format than 1.\nWrite `format: 1`, or upgrade evalgap."
        )
    try:
        suite = SuiteFile.model_validate(data)
    except ValidationError as error:
        found = [(fault.loc, fault.message) for fault in faults(error, SuiteFile, data)]
    else:
        if not (found := list(_repeated(suite))):
            return suite
    raise refusal([f"{name_of(path)}:{file.line(loc)}: {text}" for loc, text in found])


def _repeated(suite: SuiteFile) -> Iterator[Finding]:
    lists = {
        "failure_modes": [mode.name for mode in suite.failure_modes],
        "incidents": [incident.id for incident in suite.incidents],
    }
    for key, names in lists.items():
        for index, name in enumerate(names):
            if name in names[:index]:
                yield (key, index), f'{key} lists "{name}" twice. Keep one.'
