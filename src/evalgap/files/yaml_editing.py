"""Writing YAML that people go on to edit. What they wrote keeps its comments and quotes."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from evalgap.files.text import read_text
from evalgap.files.write import write_whole

_NO_FOLDING = 1 << 30


def load_to_edit(path: Path) -> Any:
    """For `write_yaml`. The file must have passed `load_yaml`, whose errors quote nothing."""
    return _yaml().load(read_text(path))


def write_yaml(path: Path, data: object) -> None:
    text = io.StringIO()
    _yaml().dump(data, text)
    write_whole(path, text.getvalue())


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, _NO_FOLDING
    yaml.indent(sequence=4, offset=2)
    return yaml
