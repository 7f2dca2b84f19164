"""The team's own modules behind a system, found by reading them. Nothing is imported."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from evalgap.spec.conversation import Tool
from evalgap.spec.system import Endpoint
from evalgap.systems import user_code


def named_modules(endpoints: Iterable[Endpoint], tools: Iterable[Tool]) -> set[str]:
    """The modules of these systems' and tools' functions, and of their Inspect tasks."""
    functions = [tool.function for tool in tools if tool.function]
    for endpoint in endpoints:
        file = endpoint.model.partition("@")[0]
        if endpoint.is_inspect_task and file.endswith(".py"):
            functions.append(user_code.module_name(file))
        elif endpoint.is_inspect_task or endpoint.provider == "python":
            functions.append(endpoint.model)
    return {function.partition(":")[0] for function in functions}


def reached_from(modules: set[str]) -> set[str]:
    """These modules, and all of the team's that they import."""
    visited, waiting = set[str](), set(modules)
    while waiting:
        module = waiting.pop()
        visited.add(module)
        waiting |= set(_imports(module)) - visited
    return modules | {module for module in visited if source_of(module)}


def source_of(module: str) -> Path | None:
    """None for a module that is not in the workspace."""
    stem = module.replace(".", "/")
    for folder in user_code.folders():
        for path in (folder / stem / "__init__.py", folder / f"{stem}.py"):
            if path.is_file():
                return path
    return None


def _imports(module: str) -> Iterator[str]:
    """Every name that may be a module which importing this one runs."""
    parent = module.rpartition(".")[0]
    if parent:
        yield parent
    path = source_of(module)
    if path is None:
        return
    package = module if path.name == "__init__.py" else parent
    # Whatever cannot be imported is reported when it is called.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
