"""YAML as it was typed, with the line of every value.

Scalars stay strings, so `007`, `no` and `2027.10` reach pydantic unchanged. No tag builds an
object, nesting and aliases are bounded, and no error quotes the file. ruamel.yaml composes the
nodes; this module checks them and turns them into plain data.
"""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from evalgap.files import limits
from evalgap.files.text import name_of, read_text
from evalgap.files.validation import looks_like_a_name
from evalgap.spec.errors import InputError

TYPED_KEYS = ("parameters", "schema", "json_schema", "options")
"""What lies under these is passed on as JSON, where 1 and "1" differ."""

_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_RADIX = re.compile(r"0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)")
_UNTAGGED = "tag:evalgap,2026:untagged"
_NUMBER_SIGN = re.compile(r" #[0-9]")
# The parser's own sentences can hold the file's text, so they are matched and never shown.
_HINTS = {
    "undefined alias": "this alias has no anchor above it. Put text that starts with * in quotes",
    "'\\t'": "a tab is used to indent. Use spaces",
    "mapping values are not allowed": "a colon is out of place. Check the indentation, and put "
    "text that holds a colon in quotes",
    "escape": "a backslash in double quotes is not a known escape. Double it, or use single quotes",
    "quoted scalar": "a quotation mark is never closed",
    "flow": "a bracket or brace is not closed, or a comma is missing. Put text that starts with "
    "[ or { in quotes",
    "could not find expected ':'": "a key has no colon after it",
}
_TOO_DEEP = f"nesting is over the limit of {limits.DEPTH} levels."
_GENERAL_HINT = "check the indentation, and put text that starts with a symbol in quotes"


@dataclass(frozen=True)
class YamlFile:
    """One document's data, and the lines that it came from."""

    data: Any = field(repr=False)
    _root: Node | None = field(repr=False)

    def line(self, loc: Sequence[str | int]) -> int:
        """The line of the value at `loc`, or of the nearest one above it that exists."""
        if self._root is None:
            return 1
        node, line = self._root, _line(self._root)
        for step in loc:
            if isinstance(node, MappingNode) and step in _entries(node):
                key, node = _entries(node)[str(step)]
                line = _line(key)
            elif isinstance(node, SequenceNode) and step in range(len(node.value)):
                node = node.value[step]
                line = _line(node)
            else:
                break
        return line


def load_yaml(path: Path) -> YamlFile:
    """The file's one document. An empty file's data is None."""
    name = name_of(path)
    documents = parse_yaml(read_text(path, limits.YAML_BYTES), name)
    if len(documents) > 1:
        raise InputError(
            f"{name}:{documents[1].line(())}: a second YAML document starts here. "
            "Remove the `---` above it."
        )
    return documents[0] if documents else YamlFile(None, None)


def parse_yaml(text: str, name: str, typed_keys: Collection[str] = TYPED_KEYS) -> list[YamlFile]:
    """Every document that is not empty.

    Args:
        text: The YAML.
        name: What errors call the file.
        typed_keys: Under these keys, unquoted numbers and truth values are not left as strings.
    """
    if len(text) > limits.YAML_BYTES:
        raise InputError(
            f"{name} is over the limit of {limits.megabytes(limits.YAML_BYTES)} for YAML. "
            "Split it, or use JSON Lines."
        )
    roots = _compose(text, name)
    checker = _Checker(text, name)
    for root in roots:
        checker.check(root)
    documents = [YamlFile(_data(root, typed_keys, typed=False), root) for root in roots]
    return [document for document in documents if document.data is not None]


class _AsTyped(VersionedResolver):
    """Guesses no type for an unquoted scalar."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and implicit[0]:
            return Tag(suffix=_UNTAGGED)
        return super().resolve(kind, value, implicit)


def _compose(text: str, name: str) -> list[Node]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _AsTyped
    yaml.max_depth = limits.DEPTH + 1
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(yaml.compose_all(text))
    except MaxDepthExceededError as error:
        raise InputError(f"{name}:{error.problem_mark.line + 1}: {_TOO_DEEP}") from None
    except MarkedYAMLError as error:
        problem = f"{error.context} {error.problem}"
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), _GENERAL_HINT)
        unclosed = any(sign in problem for sign in ("quoted scalar", "flow", "simple key"))
        mark = (unclosed and error.context_mark) or error.problem_mark
        line = mark.line + 1 if mark else 1
    except ReaderError as error:
        line, hint = text.count("\n", 0, error.position) + 1, "remove the control character"
    except (YAMLError, ValueError, AssertionError, OverflowError):
        line, hint = 1, _GENERAL_HINT
    raise InputError(f"{name}:{line}: this is not valid YAML: {hint}.")


@dataclass(frozen=True, slots=True)
class _Size:
    """Of a node with its aliases expanded."""

    values: int
    characters: int
    depth: int


class _Checker:
    """Refuses what would be misread or would fill memory. It visits each node once."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.anchored: dict[int, _Size | None] = {}
        """By a node's id. None while the node is still being checked."""
        self.aliased_values = self.aliased_characters = 0

    def check(self, node: Node) -> _Size:
        if id(node) in self.anchored:
            return self._alias(node)
        if node.anchor:
            self.anchored[id(node)] = None
        if node.tag != _UNTAGGED and not _CORE_TAG.fullmatch(str(node.tag)):
            raise self._error(
                node, "YAML tags are not read. Put text that starts with ! in quotes."
            )
        size = self._scalar(node) if isinstance(node, ScalarNode) else self._collection(node)
        if node.anchor:
            self.anchored[id(node)] = size
        return size

    def _error(self, node: Node, sentence: str) -> InputError:
        return InputError(f"{self.name}:{_line(node)}: {sentence}")

    def _alias(self, node: Node) -> _Size:
        size = self.anchored[id(node)]
        if size is None:
            raise self._error(node, "this alias has no finished anchor: a value holds itself.")
        self.aliased_values += size.values
        self.aliased_characters += size.characters
        if (
            self.aliased_values > limits.YAML_ALIASED_VALUES
            or self.aliased_characters > limits.YAML_ALIASED_CHARACTERS
        ):
            raise self._error(
                node,
                f"aliases expand past the limit of {limits.YAML_ALIASED_VALUES:,} values or "
                f"{limits.megabytes(limits.YAML_ALIASED_CHARACTERS)}. Use fewer of them.",
            )
        return size

    def _scalar(self, node: Node) -> _Size:
        if _is_plain(node) and node.value and _NUMBER_SIGN.match(self.text, node.end_mark.index):
            raise InputError(
                f"{self.name}:{node.end_mark.line + 1}: YAML would drop the text from # on, as a "
                "comment. Put the value in quotes, or put a space after the # if it is a comment."
            )
        return _Size(values=1, characters=len(node.value), depth=0)

    def _collection(self, node: Node) -> _Size:
        is_mapping = isinstance(node, MappingNode)
        children = chain.from_iterable(node.value) if is_mapping else node.value
        sizes = [self.check(child) for child in children]
        if isinstance(node, MappingNode):
            self._check_keys(node)
        depth = 1 + max((size.depth for size in sizes), default=0)
        if depth > limits.DEPTH:
            raise self._error(node, _TOO_DEEP)
        values = 1 + sum(size.values for size in sizes)
        return _Size(values, sum(size.characters for size in sizes), depth)

    def _check_keys(self, mapping: MappingNode) -> None:
        later_values = [value for _, value in mapping.value[1:]]
        if mapping.flow_style and any(_is_plain(node) and not node.value for node in later_values):
            raise self._error(
                mapping,
                "between braces a comma ends the value, and what follows it here has no value "
                "of its own. Put text that holds a comma in quotes.",
            )
        lines: dict[str, int] = {}
        for key, value in mapping.value:
            if not isinstance(key, ScalarNode):
                raise self._error(
                    key, "a key must be text. Put text that starts with { or [ in quotes."
                )
            if _is_merge(key):
                if not all(isinstance(source, MappingNode) for source in _merged(value)):
                    raise self._error(key, "`<<` can only merge mappings.")
            elif key.value in lines:
                what = f"the key {key.value}" if looks_like_a_name(key.value) else "this key"
                raise self._error(
                    key, f"{what} is also on line {lines[key.value]}. Keep one of them."
                )
            else:
                lines[key.value] = _line(key)


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _is_plain(node: Node) -> bool:
    """Whether it is a scalar that neither quotes nor `!!str` mark as text."""
    if not isinstance(node, ScalarNode) or node.style:
        return False
    return not str(node.tag).endswith(":str")


def _is_merge(key: Node) -> bool:
    return _is_plain(key) and key.value == "<<"


def _merged(value: Node) -> list[Node]:
    return list(value.value) if isinstance(value, SequenceNode) else [value]


def _entries(mapping: Node) -> dict[str, tuple[Node, Node]]:
    """Each key's node and its value's. A merged key gives way to one that is written out."""
    entries = {key.value: (key, value) for key, value in mapping.value if not _is_merge(key)}
    for key, value in mapping.value:
        if _is_merge(key):
            for source in _merged(value):
                for name, entry in _entries(source).items():
                    entries.setdefault(name, entry)
    return entries


def _data(node: Node, typed_keys: Collection[str], typed: bool) -> Any:
    if isinstance(node, MappingNode):
        return {
            name: _data(value, typed_keys, typed or name in typed_keys)
            for name, (_, value) in _entries(node).items()
        }
    if isinstance(node, SequenceNode):
        return [_data(child, typed_keys, typed) for child in node.value]
    if not _is_plain(node):
        return node.value
    if node.value in _NULLS:
        return None
    return _typed(node.value) if typed else node.value


def _typed(text: str) -> bool | int | float | str:
    """By the core schema of YAML 1.2."""
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    if _RADIX.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) else text
